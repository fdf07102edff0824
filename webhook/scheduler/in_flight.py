"""The writes that actions have begun, and the backoff after those that failed."""

from dataclasses import dataclass

from webhook.model.instant import Instant
from webhook.model.workload import Identity
from webhook.scheduler.actions import Admit, Cycle, Evict, Update, Write
from webhook.state.cluster import ClusterState
from webhook.state.stale import stale_kinds

# Few enough that no assumption lapses while its write waits for a thread.
MAX_IN_FLIGHT = 32
_LONGEST_BACKOFF_SECONDS = 30.0
# A write that assumes nothing leaves no sign of when the cache shows it, so it is given this long.
_SETTLING_SECONDS = 2.0
# Fewer failures in a row than this can be conflicts with somebody's edit.
_LASTING_FAILURES = 3
_UNSTARTABLE_SECONDS = 3600.0


@dataclass(slots=True)
class _Write:
    decision_id: str = ""
    in_flight: bool = False
    is_start: bool = False
    failures: int = 0
    not_before: float = 0.0
    error: str = ""


class Writes:
    def __init__(self) -> None:
        self._writes: dict[Identity, _Write] = {}
        self._count_in_flight = 0
        self._unstartable_until: dict[Identity, float] = {}

    @property
    def full(self) -> bool:
        return self._count_in_flight >= MAX_IN_FLIGHT

    def begin(self, cycle: Cycle, action: Write) -> None:
        """Adds the action to the cycle, and counts it as in flight until `end`."""
        write = self._writes.setdefault(action.identity, _Write())
        stamp = action.mutation.stamp if isinstance(action, Update) else None
        write.decision_id = action.decision_id if isinstance(action, Evict) else stamp.id if stamp else ""
        write.in_flight, write.is_start = True, isinstance(action, Admit)
        self._count_in_flight += 1
        cycle.actions.append(action)

    def end(
        self, identity: Identity, state: ClusterState, now: Instant, error: str = "", refused: bool = False
    ) -> None:
        """Takes in how a write ended. `refused` says that it is certain not to be stored."""
        write, was_full = self._writes[identity], self.full
        write.in_flight = False
        self._count_in_flight -= 1
        if error:
            self._back_off(write, now, error)
            if self.lasting_error(identity):
                # It can neither start nor have its nomination taken off.
                state.nominees.disregard(identity)
                if write.is_start and refused:
                    self._unstartable_until[identity] = now.monotonic + _UNSTARTABLE_SECONDS
            assumed = state.assumed.get(write.decision_id)
            # A committed write that got no clear answer may yet be stored.
            if assumed and (refused or not assumed.committed):
                state.forget(assumed.id)
        else:
            write.failures, write.not_before = 0, now.monotonic + (0.0 if write.decision_id else _SETTLING_SECONDS)
        # The watch can show an evicted job in its queue before its write has ended.
        passed_over = state.pending.get(identity) and not self.under_way(identity, state)
        if error or was_full or passed_over:
            state.requeue()

    def fault(self, cycle: Cycle, identity: Identity, now: Instant, error: Exception) -> None:
        """Sets aside a workload that we failed on, as after a failed write, so that the others go on."""
        write = self._writes.setdefault(identity, _Write())
        self._back_off(write, now, "gpuwarden failed on it through a fault of its own, and has logged that")
        cycle.faults.append((identity, error))
        cycle.run_again(write.not_before)

    def under_way(self, identity: Identity, state: ClusterState) -> bool:
        """Whether a write to it has begun that the cache does not show yet."""
        write = self._writes.get(identity)
        return write is not None and (write.in_flight or (write.decision_id in state.assumed and not write.failures))

    def not_before(self, identity: Identity) -> float:
        write = self._writes.get(identity)
        return write.not_before if write else 0.0

    def busy(self, identity: Identity, state: ClusterState, now: Instant) -> bool:
        return self.under_way(identity, state) or now.monotonic < self.not_before(identity)

    def may_write(self, identity: Identity, state: ClusterState, now: Instant) -> bool:
        enforced = state.policy.enforces(identity.namespace) and identity.resource not in stale_kinds(state)
        return enforced and not self.busy(identity, state, now) and not self.full

    def lasting_error(self, identity: Identity) -> str:
        write = self._writes.get(identity)
        return write.error if write and write.failures >= _LASTING_FAILURES else ""

    def cannot_start(self, identity: Identity, now: Instant) -> bool:
        """Whether the API server has lately kept refusing to resume it, so that others would give way in vain."""
        return now.monotonic < self._unstartable_until.get(identity, 0.0)

    def forget_finished(self, state: ClusterState, now: Instant) -> None:
        self._unstartable_until = {
            key: until for key, until in self._unstartable_until.items() if state.pending.get(key)
        }
        for identity, write in list(self._writes.items()):
            remembered = _LONGEST_BACKOFF_SECONDS if write.failures else 0
            if not self.under_way(identity, state) and now.monotonic > write.not_before + remembered:
                del self._writes[identity]

    @staticmethod
    def _back_off(write: _Write, now: Instant, error: str) -> None:
        write.failures, write.error = write.failures + 1, error
        write.not_before = now.monotonic + min(0.1 * 2 ** min(write.failures, 10), _LONGEST_BACKOFF_SECONDS)
