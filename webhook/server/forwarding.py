"""Getting a call to the replica that can decide it."""

import logging
import threading
import time
from typing import NamedTuple

import urllib3

from webhook.admission.admitter import Admitter, Phase
from webhook.admission.review import Request, render_review
from webhook.kube.leader_election import LEASE_SECONDS, LeaderElector
from webhook.state.leadership import NotLeader
from webhook.tls.contexts import Certificates, Credentials

log = logging.getLogger(__name__)

FORWARDED_HEADER = "X-Gpuwarden-Forwarded"
THREADS = 256
# Some threads always stay free for probes.
_MAX_WAITING = THREADS - 32
_RETRY_SECONDS = 0.05


class Reply(NamedTuple):
    body: bytes
    forwarded: bool = False


class Dispatcher:
    def __init__(self, admitter: Admitter, leadership: LeaderElector | None, certificates: Certificates) -> None:
        self._admitter, self._leadership, self._certificates = admitter, leadership, certificates
        self._waiting = threading.Semaphore(_MAX_WAITING)
        self._pool: tuple[str, Credentials, urllib3.HTTPSConnectionPool] | None = None

    def answer_here(self, phase: Phase, request: Request) -> Reply:
        """Answers without forwarding. Raises NotLeader."""
        return Reply(render_review(request.uid, self._admitter.respond(phase, request)))

    def answer(self, phase: Phase, request: Request, body: bytes, patience: float) -> Reply:
        deadline = time.monotonic() + patience
        # Even what we could answer here: after an edit, our policy and the leader's differ for a while.
        if self._leadership and self._leadership.leader_address and self._waiting.acquire(blocking=False):
            try:
                if reply := self._forward(phase, body, patience):
                    return reply
            finally:
                self._waiting.release()
        try:
            return self.answer_here(phase, request)
        except NotLeader:
            pass
        if not self._waiting.acquire(blocking=False):
            return self._give_up(request, "too many requests are waiting for a replica to take the Lease")
        try:
            while (left := deadline - time.monotonic()) > 0:
                if reply := self._forward(phase, body, left):
                    return reply
                time.sleep(_RETRY_SECONDS)
                try:
                    return self.answer_here(phase, request)
                except NotLeader:
                    continue
        finally:
            self._waiting.release()
        return self._give_up(request, "no gpuwarden replica that holds the Lease could be reached")

    def _give_up(self, request: Request, cause: str) -> Reply:
        return Reply(render_review(request.uid, self._admitter.give_up(request, cause)))

    def _forward(self, phase: Phase, body: bytes, seconds: float) -> Reply | None:
        assert self._leadership
        if address := self._leadership.leader_address:
            headers = {"Content-Type": "application/json", FORWARDED_HEADER: "1"}
            # By then a leader that hangs has been replaced.
            timeout = urllib3.Timeout(total=min(seconds, LEASE_SECONDS + 2))
            try:
                response = self._pool_for(address).request(
                    "POST", f"/{phase}", body=body, headers=headers, timeout=timeout
                )
                if response.status == 200:
                    return Reply(response.data, forwarded=True)
            except urllib3.exceptions.HTTPError as error:
                level = logging.WARNING if isinstance(error, urllib3.exceptions.SSLError) else logging.DEBUG
                log.log(level, "forwarding to %s: %s", address, error)
        self._leadership.look_again()
        return None

    def _pool_for(self, address: str) -> urllib3.HTTPSConnectionPool:
        credentials, pool = self._certificates.current, self._pool
        if pool is None or pool[0] != address or pool[1] is not credentials:
            host, _, port = address.rpartition(":")
            connections = urllib3.HTTPSConnectionPool(
                host,
                int(port),
                maxsize=THREADS,
                retries=False,
                ssl_context=credentials.client,
                server_hostname=credentials.peer_name,
            )
            pool = self._pool = (address, credentials, connections)
        return pool[2]
