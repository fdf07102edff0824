"""A TCP proxy on loopback: a stand-in for a Service, and a way to make connections slow or silent."""

import contextlib
import itertools
import socket
import threading
import time

from webhook.sandbox.processes import LOOPBACK, free_port


class Proxy:
    def __init__(self, ports):
        """Each new connection goes to the next of `ports` that accepts it. Tests may change the list."""
        self.ports = list(ports)
        self.port = free_port()
        self.delay_seconds = 0
        self._listener = socket.create_server((LOOPBACK, self.port), backlog=1024)
        self._turn = itertools.count()
        self._sockets = []
        self._silenced = set()
        self._silence_new = False

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for each in (self._listener, *self._sockets):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def silence(self, *, new_too=False):
        """Open connections stay open, and carry nothing ever again."""
        self._silence_new = new_too
        self._silenced.update(self._sockets)

    def heal(self):
        self._silence_new = False

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._connect(client)

    def _connect(self, client):
        ports, turn = list(self.ports), next(self._turn)
        for offset in range(len(ports)):
            with contextlib.suppress(OSError):
                server = socket.create_connection((LOOPBACK, ports[(turn + offset) % len(ports)]))
                self._sockets += [client, server]
                if self._silence_new:
                    self._silenced.update((client, server))
                for source, target in ((client, server), (server, client)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=(source, target), daemon=True).start()
                return
        client.close()

    def _pump(self, source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if self.delay_seconds:
                    time.sleep(self.delay_seconds)
                if source not in self._silenced:
                    target.sendall(data)
        if source not in self._silenced:
            with contextlib.suppress(OSError):
                target.shutdown(socket.SHUT_RDWR)
            source.close()
