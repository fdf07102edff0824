"""gunicorn's threaded worker, changed so that silent clients cannot use up its threads.

The API server opens spare connections, finishes the handshake and sends nothing. The stock worker parks
a thread on each until none is left. Here the handshake never blocks, and a connection with nothing to read
goes back to the poller.
"""

import selectors
import ssl
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import partial
from typing import Any

from gunicorn import http, util
from gunicorn.workers.gthread import ThreadWorker

from webhook.server.app import CLOSE_CONNECTION
from webhook.server.replica import Replica

HANDSHAKE_SECONDS = 10.0
# For a client that stalls in the middle of a request.
STALL_SECONDS = 10.0
_LINGER_SECONDS, _LINGER_BYTES = 5.0, 64 * 2**20
_MAX_ATTENDANTS, _ATTEND_SECONDS = 24, 0.1
_HANDSHAKING = object()


class Worker(ThreadWorker):  # type: ignore[misc]
    def init_process(self) -> None:
        self._current = threading.local()
        self._handshakes: dict[Any, float] = {}
        self._attendants = threading.Semaphore(_MAX_ATTENDANTS)
        super().init_process()

    def load_wsgi(self) -> None:
        super().load_wsgi()
        application = self.wsgi  # type: ignore[has-type]

        def with_close(environ: dict[str, Any], start_response: Callable[..., object]) -> Iterable[bytes]:
            # gunicorn drops an application's own Connection header.
            environ[CLOSE_CONNECTION] = self._current.request.force_close
            return application(environ, start_response)  # type: ignore[no-any-return]

        self.wsgi = with_close

    @property
    def replica(self) -> Replica:
        replica: Replica = self.app.replica
        return replica

    def handle(self, conn: Any) -> object:
        try:
            if not conn.initialized and not self._shake_hands(conn):
                return _HANDSHAKING
            # True keeps it alive, in the poller.
            while self._has_request(conn):
                if not (kept := super().handle(conn)) or not self._next_comes_soon(conn):
                    return kept
        except OSError as error:
            self.log.debug("dropping a connection: %s", error)
            return False
        return True

    def handle_request(self, req: Any, conn: Any) -> object:
        self._current.request = req
        return super().handle_request(req, conn)

    def finish_request(self, conn: Any, fs: Future[object]) -> None:
        result = None if fs.cancelled() or fs.exception() else fs.result()
        if result is _HANDSHAKING:
            self._handshakes[conn] = conn.handshake_deadline
            self.poller.register(conn.sock, selectors.EVENT_READ, partial(self._continue_handshake, conn))
        elif result:
            super().finish_request(conn, fs)
        else:
            # The stock worker lingers here, on the one thread that accepts connections.
            self.nr_conns -= 1
            self.tpool.submit(_close_gently, conn)

    def murder_pending(self) -> None:
        now = time.monotonic()
        for conn in [conn for conn, deadline in self._handshakes.items() if deadline < now or not self.alive]:
            del self._handshakes[conn]
            self.poller.unregister(conn.sock)
            self.nr_conns -= 1
            conn.close()

    def handle_exit(self, sig: int, frame: object) -> None:
        def drain_then_exit() -> None:
            self.replica.drain()
            ThreadWorker.handle_exit(self, sig, None)

        threading.Thread(target=drain_then_exit, name="drain", daemon=True).start()

    def run(self) -> None:
        try:
            super().run()
        finally:
            self.replica.close()

    def _shake_hands(self, conn: Any) -> bool:
        if not isinstance(conn.sock, ssl.SSLSocket):
            conn.sock = self.replica.certificates.current.server.wrap_socket(
                conn.sock, server_side=True, do_handshake_on_connect=False
            )
            conn.handshake_deadline = time.monotonic() + HANDSHAKE_SECONDS
        try:
            conn.sock.do_handshake()
        except ssl.SSLWantReadError:
            return False
        conn.parser = http.get_parser(self.cfg, conn.sock, conn.client)
        conn.initialized = True
        # The stock `handle` makes the socket block for ever, and then calls this.
        conn.init = partial(conn.sock.settimeout, STALL_SECONDS)
        return True

    def _continue_handshake(self, conn: Any, _: object) -> None:
        del self._handshakes[conn]
        self.poller.unregister(conn.sock)
        self.enqueue_req(conn)

    def _next_comes_soon(self, conn: Any) -> bool:
        """Waits a moment for the next request.

        A busy connection keeps its thread, which saves two hand-overs for each request.
        """
        if not self.alive or not self._attendants.acquire(blocking=False):
            return False
        try:
            conn.sock.settimeout(_ATTEND_SECONDS)
            return self._has_request(conn)
        finally:
            self._attendants.release()

    def _has_request(self, conn: Any) -> bool:
        """Whether a request has begun. Readable is not enough: what came may be only TLS's own records."""
        if conn.parser.unreader.buf.getvalue():
            return True
        try:
            data = conn.sock.recv(65536)
        except (ssl.SSLWantReadError, TimeoutError):
            return False
        if not data:
            raise ConnectionResetError("closed by the client")
        conn.parser.unreader.unread(data)
        return True


def _close_gently(conn: Any) -> None:
    """Reads on before closing.

    A client that is still sending an oversized review reads our refusal only if we read on.
    """
    util.close_graceful(conn.sock, timeout=_LINGER_SECONDS, max_drain=_LINGER_BYTES)
