"""Changes of a charge that no decision or release shows, as when one pod of a job ends. They go in the next record."""

import itertools
from collections import deque

from webhook.audit.context import queue_usage
from webhook.model.decision import Charge
from webhook.model.instant import MICROSECONDS, format_timestamp
from webhook.model.raw import Json
from webhook.policy.compiled import Policy
from webhook.state.cluster import ClusterState
from webhook.state.records import PodRecord
from webhook.state.workloads import WorkloadInfo
from webhook.workloads.kinds import kind_of

FIELD = "usageUpdates"
# Workloads in one look, which is under the lock; and updates in one record, and in memory.
_MAX_LOOKED_AT, _MAX_ATTACHED, _MAX_KEPT = 500, 20, 20_000
_LONGEST_UNWRITTEN = 10 * MICROSECONDS


class UsageUpdates:
    """Call `restate`, `look` and `forget` under the lock."""

    def __init__(self) -> None:
        self._unwritten = deque[Json](maxlen=_MAX_KEPT)
        # As last logged: by UID, and by queue.
        self._charges: dict[str, Charge] = {}
        self._levels: dict[str, Json] = {}
        # What the last look saw, and the queues that a record has stated since.
        self._seen: tuple[Policy | None, Charge] = (None, {})
        self._stated = deque[str](maxlen=_MAX_KEPT)
        # While every charge is being stated again: since when, and the UIDs that are left.
        self._restating_since = 0
        self._unstated: set[str] = set()
        # When a charge first changed that is yet to be written; 0 if none has.
        self._changed_at = 0

    @property
    def is_idle(self) -> bool:
        return not (self._unwritten or self._restating_since)

    def attach(self, record: Json) -> Json:
        if record.get("dryRun"):
            return record
        if record.get("queueUsage"):
            self._levels[record["queue"]] = record["queueUsage"]
            self._stated.append(record["queue"])
        updates = list[Json]()
        while self._unwritten and len(updates) < _MAX_ATTACHED:
            try:
                updates.append(self._unwritten.popleft())
            except IndexError:
                break
        self._changed_at *= bool(self._unwritten)
        return {**record, FIELD: updates} if updates else record

    def is_overdue(self, now: int, *, closing: bool = False) -> bool:
        """Whether it needs a record of its own, since no other comes."""
        return bool(self._changed_at) and (closing or now - self._changed_at > _LONGEST_UNWRITTEN)

    def restate(self, state: ClusterState) -> None:
        """Has the next looks state every charge, for a reader who has missed some records."""
        self._restating_since = state.wall()
        self._unstated = {each.uid for name in state.policy.queues for each in state.workloads.in_queue(name)}

    def forget(self, state: ClusterState) -> None:
        state.running(0).refreshed = None
        self._stated.clear()
        self._charges, self._levels, self._restating_since, self._unstated = {}, {}, 0, set()

    def look(self, state: ClusterState) -> bool:
        """Returns whether there is more to look at."""
        index, holders = state.running(_MAX_LOOKED_AT), dict[str, list[Json]]()
        index.refreshed = changed = index.refreshed or set()
        uids = list(itertools.islice(changed or self._unstated, _MAX_LOOKED_AT))
        for uid in uids:
            for queue, holder in self._changes(state, uid, restated=uid in self._unstated):
                holders.setdefault(queue, []).append(holder)
        changed.difference_update(uids)
        self._unstated.difference_update(uids)
        complete = 0 if self._unstated else self._restating_since
        doubtful = self._doubtful(state)
        for queue in dict.fromkeys((*holders, *(state.policy.queues if complete else doubtful))):
            level = queue_usage(state.policy, queue, state.usage, {})
            if queue in holders or (complete and level) or level != self._levels.get(queue, {}):
                update = {"time": format_timestamp(state.wall()), "queue": queue, "queueUsage": level}
                update |= {"holders": holders.get(queue, [])}
                self._unwritten.append(update | ({"completeSince": format_timestamp(complete)} if complete else {}))
                self._levels[queue] = level
        self._restating_since -= complete
        return bool(changed or self._unstated)

    def _doubtful(self, state: ClusterState) -> list[str]:
        """The logged queues whose level may have changed."""
        (policy, usage), self._seen = self._seen, (state.policy, dict(state.usage))
        names = {key.queue for key, _ in usage.items() ^ state.usage.items()}
        names.update(self._stated.popleft() for _ in range(len(self._stated)))
        return [each for each in list(self._levels) if each in names or policy is not state.policy]

    def _changes(self, state: ClusterState, uid: str, *, restated: bool) -> list[tuple[str, Json]]:
        info = state.workloads.get(uid)
        if not (info and info.release):
            # It is not committed yet, or has been released.
            self._charges.pop(uid, None)
            return []
        record = info.record
        was_decided = not isinstance(record, PodRecord) or record.assigned
        logged = self._charges.get(uid, _accelerators(state, info.release.charge) if was_decided else {})
        charge = self._charges[uid] = _accelerators(state, info.usage)
        if not restated:
            if charge == logged:
                return []
            self._changed_at = self._changed_at or state.wall()
        return [(queue, _holder(info, charge, queue)) for queue in sorted({key.queue for key in (*charge, *logged)})]


def _accelerators(state: ClusterState, charge: Charge) -> Charge:
    return {key: amount for key, amount in charge.items() if state.policy.is_accelerator(key.resource)}


def _holder(info: WorkloadInfo, charge: Charge, queue: str) -> Json:
    assert info.release
    identity, record, by_flavor = info.release.identity, info.record, dict[str, dict[str, int]]()
    for key, amount in charge.items():
        if key.queue == queue:
            by_flavor.setdefault(key.flavor, {})[key.resource] = amount
    return {
        "kind": kind_of(identity),
        "namespace": identity.namespace,
        "name": identity.shown_name,
        "uid": info.uid,
        "ownerUid": record.owner.uid if record and record.owner else None,
        "submitter": info.seniority.submitter or None,
        "charge": by_flavor,
    }
