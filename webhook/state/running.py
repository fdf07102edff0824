"""Running work in the form that preemption reads. It is brought up to date only when it is asked for."""

from collections.abc import Collection, Iterable, Mapping
from typing import Protocol

from webhook.engine.others import Running
from webhook.model.decision import QuotaKey
from webhook.model.quantities import Resources, accumulate
from webhook.state.workloads import WorkloadInfo, Workloads


class Describer(Protocol):
    def stopped_with(self, info: WorkloadInfo) -> str:
        """The UID of what is evicted as a whole: its own, or that of the unstamped job whose pod it is."""

    def __call__(self, uid: str, members: list[WorkloadInfo]) -> Running | None: ...


class RunningIndex:
    """Call `refresh` before reading it."""

    def __init__(self, workloads: Workloads, describe: Describer) -> None:
        self.by_uid: dict[str, Running] = {}
        self.stopping: dict[str, Running] = {}
        self.limited: dict[str, Running] = {}
        self.endless_usage: dict[QuotaKey, int] = {}
        self.last_admitted_at = 0
        # For a reader that sets it: the UIDs of the workloads that have changed.
        self.refreshed: set[str] | None = None
        self._workloads, self._describe = workloads, describe
        self._by_queue: dict[str, dict[str, Running]] = {}
        self._by_node: dict[str, dict[str, Running]] = {}
        # By queue and submitter.
        self._used: dict[str, dict[str, dict[str, int]]] = {}
        self._root_of: dict[str, str] = {}
        self._members: dict[str, dict[str, WorkloadInfo]] = {}

    def in_queue(self, queue: str) -> Collection[Running]:
        return self._by_queue.get(queue, {}).values()

    def on_node(self, name: str) -> Iterable[Running]:
        return self._by_node.get(name, {}).values()

    def used_in(self, queue: str) -> Mapping[str, Resources]:
        """By submitter."""
        return self._used.get(queue, {})

    def invalidate(self) -> None:
        self._workloads.changed.update(self._root_of)

    def refresh(self, most: int | None = None) -> None:
        changed, roots = self._workloads.changed, set[str]()
        for _ in range(len(changed) if most is None else min(most, len(changed))):
            uid = changed.pop()
            roots.add(uid)
            if self.refreshed is not None:
                self.refreshed.add(uid)
            if before := self._root_of.pop(uid, ""):
                del self._members[before][uid]
                roots.add(before)
            if info := self._workloads.get(uid):
                root = self._root_of[uid] = self._describe.stopped_with(info)
                self._members.setdefault(root, {})[uid] = info
                roots.add(root)
        # In one order, so that ties fall alike in every process.
        for uid in sorted(roots):
            if old := self.by_uid.pop(uid, None):
                self._count(old, -1)
            if not (members := self._members.get(uid)):
                self._members.pop(uid, None)
            elif new := self._describe(uid, [members[each] for each in sorted(members)]):
                self.by_uid[uid] = new
                self._count(new, 1)
                self.last_admitted_at = max(self.last_admitted_at, new.admitted_at)

    def _count(self, running: Running, sign: int) -> None:
        indexes = [self._by_queue.setdefault(running.queue, {})]
        indexes += (self._by_node.setdefault(name, {}) for name in {each.node for each in running.node_usage})
        indexes += [self.stopping] if running.gone_by else [self.limited] if running.ends_at else []
        for index in indexes:
            if sign > 0:
                index[running.uid] = running
            else:
                del index[running.uid]
        for name in {each.node for each in running.node_usage if not self._by_node[each.node]}:
            del self._by_node[name]
        if running.endless:
            accumulate(self.endless_usage, running.usage, sign)
        for key, amount in running.usage.items() if running.submitter else ():
            by_user = self._used.setdefault(key.queue, {})
            accumulate(by_user.setdefault(running.submitter, {}), {key.resource: amount}, sign)
            if not by_user[running.submitter]:
                del by_user[running.submitter]
