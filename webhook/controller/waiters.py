"""The line, read once and sorted into groups of like workloads, so that a pass looks at groups and not at waiters."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from webhook.controller.stored import stored_candidate
from webhook.model.quantities import Resources, is_extended
from webhook.model.stamp import Stamp
from webhook.model.workload import Identity, Workload
from webhook.state.cluster import ClusterState
from webhook.state.pending import QueueKey, queue_key
from webhook.state.records import JobRecord, PodRecord
from webhook.state.shared import SharedState
from webhook.workloads.kinds import BY_RESOURCE
from webhook.workloads.requests import ContainerDefaults


@dataclass(frozen=True, slots=True, order=True)
class PendingWorkload:
    place: QueueKey
    record: PodRecord | JobRecord = field(compare=False)
    stamp: Stamp = field(compare=False)


@dataclass(slots=True, eq=False)
class Group:
    """Waiters of which all fit or none does."""

    # Any one of them, without its name and priority.
    workload: Workload
    # Equal for groups that differ only in `size`: their pod counts, CPU and memory.
    family: str
    size: Resources
    waiters: list[PendingWorkload] = field(default_factory=list)


class Waiters:
    """Only one thread may use it."""

    def __init__(self, shared: SharedState) -> None:
        self._shared = shared
        self._groups: dict[str, Group] = {}
        self._known: dict[Identity, tuple[str, PendingWorkload]] = {}
        # What each namespace's LimitRanges said when its waiters were read.
        self._defaults: dict[str, ContainerDefaults] = {}
        with shared.locked() as state:
            self._changed = state.pending.follow()

    def groups(self) -> Iterator[Group]:
        return iter(self._groups.values())

    def catch_up(self) -> None:
        with self._shared.locked() as state:
            self._notice_limit_ranges(state)
            changed = list(self._changed)
            self._changed.clear()
        for identity in changed:
            with self._shared.locked():
                self._remove(identity)
                self._add(identity, state)

    def _notice_limit_ranges(self, state: ClusterState) -> None:
        for namespace, defaults in list(self._defaults.items()):
            if state.catalog.container_defaults(namespace) != defaults:
                del self._defaults[namespace]
                self._changed.update(each for each in self._known if each.namespace == namespace)
        if not self._known:
            self._defaults.clear()

    def _remove(self, identity: Identity) -> None:
        if known := self._known.pop(identity, None):
            key, waiter = known
            waiters = self._groups[key].waiters
            del waiters[bisect.bisect_left(waiters, waiter)]
            if not waiters:
                del self._groups[key]

    def _add(self, identity: Identity, state: ClusterState) -> None:
        record = state.record(identity)
        if record is None or record.source is None or record.waiting is None or identity not in state.pending:
            return
        self._defaults.setdefault(identity.namespace, state.catalog.container_defaults(identity.namespace))
        workload = _anonymous(stored_candidate(BY_RESOURCE[identity.resource], record.source, state).workload)
        key, waiter = repr(workload), PendingWorkload(queue_key(identity, record.waiting), record, record.waiting)
        if key not in self._groups:
            self._groups[key] = Group(workload, *_family_and_size(workload))
        bisect.insort(self._groups[key].waiters, waiter)
        self._known[identity] = (key, waiter)


def _anonymous(workload: Workload) -> Workload:
    pod_sets = tuple(replace(each, priority=None, priority_class="") for each in workload.pod_sets)
    return replace(workload, name="", generate_name="", uid="", owner=None, warnings=(), pod_sets=pod_sets)


def _family_and_size(workload: Workload) -> tuple[str, Resources]:
    if len(workload.pod_sets) != 1:
        return repr(workload), {}
    pod_set = workload.pod_sets[0]
    # Device counts can have rules of their own, so fewer devices failing says nothing about more.
    requests = {name: amount if is_extended(name) else 0 for name, amount in pod_set.requests.items()}
    family = replace(workload, pod_sets=(replace(pod_set, count=0, requests=requests),))
    return repr(family), {**pod_set.requests, "": pod_set.count}
