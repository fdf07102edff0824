"""Leader election on a Lease, which is also the write-ahead log of assumed workloads.

Every write is a compare-and-swap. That one write is the log, the fence against an earlier leader and the hand-over,
so no timing here is needed for exactness: a leader that has been replaced cannot write, and so cannot allow anything
that costs quota.
"""

import logging
import os
import secrets
import socket
import threading
import time
from dataclasses import dataclass

from webhook.kube import journal, recent_use
from webhook.kube.api import Api, ApiError
from webhook.kube.informers import Informers
from webhook.kube.journal import Journal
from webhook.kube.lease import Lease, LeaseRecord
from webhook.model.quantities import peak
from webhook.model.raw import Json
from webhook.model.workload import Identity
from webhook.state.assumed import COMMITTED_SECONDS, Assumed, AssumedPod
from webhook.state.cluster import ClusterState
from webhook.state.leadership import NotLeader, Unavailable
from webhook.state.shared import SharedState

log = logging.getLogger(__name__)

LEASE_SECONDS = 5.0
RENEW_SECONDS = 1.0
_POLL_SECONDS = 0.4
# A leader whose port refuses connections is dead once it misses one renewal. A firewall alone will not do.
_REFUSED_SECONDS = 1.25 * RENEW_SECONDS
_RECORD_SECONDS = 8.0
_RECENT_USE_SECONDS = 2.0
_LONGEST_GATHERING_SECONDS = 0.03


@dataclass(slots=True)
class _Batch:
    """The callers who wait for one write."""

    done: threading.Event
    error: Exception | None = None


class LeaderElector:
    """The Leadership of a replica that has an API server."""

    def __init__(self, api: Api, lease: Lease, shared: SharedState, informers: Informers, address: str) -> None:
        self.is_leader = False
        # Where to forward to; empty while there is no other leader.
        self.leader_address = ""
        self.predecessor_heard_at = 0.0
        self._api, self._lease, self._shared, self._informers, self._address = api, lease, shared, informers, address
        self._name = f"{socket.gethostname()}_{os.getpid()}_{secrets.token_hex(3)}"
        self._term = 0
        self._seen, self._seen_since = LeaseRecord(), 0.0
        self._last_journal = ""
        self._recent_use, self._recent_use_at = "", 0.0
        self._encoder = journal.Encoder()
        self._renewed_at = self._not_before = 0.0
        self._inherited_versions: dict[str, int] = {}
        self._batch = _Batch(threading.Event())
        self._wake = threading.Event()
        self._retiring = False
        self._retired = threading.Event()

    @property
    def any_stale(self) -> bool:
        return self._informers.any_stale

    def require_fresh(self) -> None:
        if fault := self._informers.fault():
            raise Unavailable(fault)

    def term(self) -> int:
        if not self.leader_address:
            self.require_fresh()
        now = time.monotonic()
        lapsed = now - self._renewed_at > LEASE_SECONDS
        if not self.is_leader or self._retiring or lapsed or now < self._not_before or self._informers.behind:
            raise NotLeader
        return self._term

    def record_assumed(self, term: int) -> None:
        # In this order, the batch is one of this term, and is written after the caller's commit.
        batch = self._batch
        if term != self._term:
            raise NotLeader
        self._wake.set()
        if not batch.done.wait(_RECORD_SECONDS):
            raise Unavailable("its admission could not be written to the Lease in time")
        if batch.error:
            raise batch.error

    def fetch(self, identity: Identity) -> Json | None:
        if not (kind := self._shared.watched.get(identity.resource)):
            return None
        try:
            return self._api.find(kind.path(identity.namespace, identity.name), timeout=4.0)
        except ApiError as error:
            if kind.optional and error.status == 403:
                return None
            raise Unavailable(f"the API server could not be asked about it ({error})") from None

    def look_again(self) -> None:
        """Reads the Lease again at once, for a request that could not reach the leader."""
        if not self.is_leader:
            self._wake.set()

    def retire(self) -> None:
        """Hands the Lease over, and never takes it again. Forwarding goes on."""
        self._retiring = True
        self._wake.set()
        self._retired.wait(LEASE_SECONDS)

    def run(self, stop: threading.Event) -> None:
        last_error = ""
        while not stop.is_set():
            self._wake.clear()
            started = time.monotonic()
            try:
                self.step()
                last_error = ""
            except Exception as error:
                if str(error) != last_error:
                    log.warning("the Lease: %s", error, exc_info=not isinstance(error, ApiError))
                last_error = str(error)
                stop.wait(0.1)
            if self._retiring and not self.is_leader:
                self._retired.set()
            if self.is_leader and self._wake.is_set():
                # Commits come faster than writes end. A pause lets more of them share the next one.
                stop.wait(min(time.monotonic() - started, _LONGEST_GATHERING_SECONDS))
            self._wake.wait(RENEW_SECONDS if self.is_leader and not last_error else _POLL_SECONDS)
            if not self.is_leader:
                stop.wait(0.02)

    def step(self) -> None:
        """Renews the Lease and writes the journal, or sees whether it is free, in one or two calls."""
        self._renew() if self.is_leader else self._campaign()

    def _renew(self) -> None:
        leaving = self._retiring or bool(self._informers.fault())
        with self._shared.locked() as state:
            batch, self._batch = self._batch, _Batch(threading.Event())
            # A successor gets the tentative ones too, so that it does not plan onto their nodes.
            all_assumed = tuple(each for each in state.assumed.values() if leaving or _is_worth_writing(each))
            all_assumed += self._informers.stale_jobs
            versions = {name: seen for name, seen in self._shared.versions.items() if name in state.kinds.by_resource}
            if leaving or time.monotonic() - self._recent_use_at >= _RECENT_USE_SECONDS:
                self._recent_use, self._recent_use_at = recent_use.encode(state.users.recent_use), time.monotonic()
            if leaving:
                self._step_down(state)
        started = time.monotonic()
        try:
            text = self._encoder.encode(Journal(self._address, peak((versions, self._inherited_versions)), all_assumed))
            if len(text) > journal.MAX_BYTES:
                batch.error = Unavailable("too many creates are in flight for the Lease to list them all")
                if leaving:
                    return
                text = self._seen.journal
            self._swap("" if leaving else self._name, text)
            self._renewed_at = started
        except NotLeader as error:
            batch.error = error
            with self._shared.locked() as state:
                self._step_down(state)
        except Exception as error:
            batch.error = Unavailable(f"its admission could not be written to the Lease ({error})")
            raise
        finally:
            batch.done.set()

    def _swap(self, holder: str, text: str) -> None:
        try:
            self._see(self._lease.swap(self._seen, holder, text, self._recent_use))
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            # Still ours if a write that seemed to fail was stored, or if someone edited or deleted it.
            current = self._lease.read()
            if current.version and current.holder != self._name:
                raise NotLeader from None
            if not current.version and time.monotonic() - self._renewed_at > _REFUSED_SECONDS + RENEW_SECONDS:
                raise NotLeader from None
            self._see(self._lease.swap(current, holder, text, self._recent_use))

    def _step_down(self, state: ClusterState) -> None:
        if not self.is_leader:
            return
        log.info("no longer holding the Lease")
        self.is_leader, self._term = False, self._term + 1
        self._batch.error = NotLeader()
        self._batch.done.set()
        for decision_id in list(state.assumed):
            state.forget(decision_id)

    def _campaign(self) -> None:
        seen_before = bool(self._last_journal)
        self._see(self._lease.read())
        seen, now = self._seen, time.monotonic()
        try:
            inherited: Journal | None = journal.decode(self._last_journal, now) if self._last_journal else Journal()
        except ValueError:
            inherited = None
        someone_else = seen.holder not in ("", self._name)
        self.leader_address = (
            inherited.address if inherited and someone_else and inherited.address != self._address else ""
        )
        unchanged = now - self._seen_since
        if someone_else:
            vacant = unchanged > LEASE_SECONDS or (unchanged > _REFUSED_SECONDS and self._leader_is_gone(inherited))
        else:
            # The leader of a Lease that was deleted gets time to put it back.
            vacant = bool(seen.version) or not seen_before or unchanged > LEASE_SECONDS
        if vacant and not self._retiring and not self._informers.fault():
            self._take_over(inherited, complete=inherited is not None and (bool(seen.version) or not seen_before))

    def _leader_is_gone(self, inherited: Journal | None) -> bool:
        if not self.leader_address:
            return inherited is not None and inherited.address == self._address
        host, _, port = self.leader_address.rpartition(":")
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=0.3).close()
        except (OSError, ValueError) as error:
            return isinstance(error, ConnectionRefusedError)
        return False

    def _take_over(self, inherited: Journal | None, *, complete: bool) -> None:
        """Takes the Lease. Without a complete journal, waits until every write that it might have covered has ended."""
        inherited, started = inherited or Journal(), time.monotonic()
        # We see its writes up to one poll late.
        self.predecessor_heard_at = self._seen_since - _POLL_SECONDS
        text = self._encoder.encode(Journal(self._address, inherited.versions, inherited.assumed))
        try:
            self._see(self._lease.swap(self._seen, self._name, text, self._seen.recent_use))
        except ApiError as error:
            if error.status == 409:
                self._wake.set()
                return
            raise
        self._informers.reach(inherited.versions)
        with self._shared.locked() as state:
            state.inherit(inherited.assumed)
            recent_use.restore(self._seen.recent_use, state)
            self._recent_use = self._seen.recent_use
            self._inherited_versions, self._batch = dict(inherited.versions), _Batch(threading.Event())
            self._renewed_at, self._not_before = started, 0.0 if complete else started + COMMITTED_SECONDS
            self.is_leader, self.leader_address = True, ""
            state.requeue()
        log.info(
            "holding the Lease, with %d assumed workloads%s",
            len(inherited.assumed),
            "" if complete else "; its journal was lost",
        )

    def _see(self, record: LeaseRecord) -> None:
        if record != self._seen or not self._seen_since:
            self._seen, self._seen_since = record, time.monotonic()
        self._last_journal = record.journal or self._last_journal


def _is_worth_writing(assumed: Assumed) -> bool:
    """A child within its slot waits for no write, but joins the next, in case its root ends before it is stored."""
    return assumed.committed and (isinstance(assumed, AssumedPod) or assumed.needs_lease)
