"""Who waits in each queue, in order. It is built from stamps, so it survives a restart."""

import bisect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from webhook.model.raw import Json, Malformed
from webhook.model.stamp import Stamp
from webhook.model.workload import Identity, Workload
from webhook.state.records import JobRecord, PodRecord
from webhook.workloads.adapter import Adapter
from webhook.workloads.kinds import kind_of

Read = Callable[[Adapter, Json, str], Workload]


class QueueKey(NamedTuple):
    """The order within a queue."""

    negated_priority: int
    # Work that is planned again has waited its turn once already, and goes first.
    first_wait: bool
    # By its submitter's recent use; 0 without `userFairness`.
    user_rank: int
    queued_at: int
    identity: Identity


@dataclass(eq=False)
class PendingWorkload:
    """Any change to it, or to its queue or its namespace's LimitRanges, makes a new one. Only its place moves."""

    key: QueueKey
    queue: str
    stamp: Stamp
    # None while it is only assumed.
    record: PodRecord | JobRecord | None
    read: Read
    # False if the policy refuses it, or lets it pass, whatever is free. None until that is worked out, or once the
    # policy, its Namespace or a RuntimeClass has changed.
    needs_room: bool | None = None

    @property
    def identity(self) -> Identity:
        return self.key.identity

    @cached_property
    def workload(self) -> Workload:
        """It, as if it were running. One that cannot be read has that as its problem, and so is refused."""
        assert self.record and self.record.source is not None
        identity, adapter = self.identity, self.record.adapter
        try:
            read = self.read(adapter, self.record.source, identity.namespace)
        except Malformed as error:
            return Workload(
                identity.resource, kind_of(identity), *identity[1:], uid=self.record.uid, problems=(str(error),)
            )
        return replace(
            read, suspended=False, settled_priority=self.stamp.priority, limit_seconds=self.stamp.limit_seconds
        )


_KEY = attrgetter("key")


class PendingQueues:
    def __init__(self, read: Read) -> None:
        self._read = read
        self._queues: dict[str, list[PendingWorkload]] = {}
        self._by_identity: dict[Identity, PendingWorkload] = {}
        # By queue and submitter.
        self._ranks: dict[str, Mapping[str, int]] = {}

    def __len__(self) -> int:
        return len(self._by_identity)

    def __iter__(self) -> Iterator[PendingWorkload]:
        return iter(self._by_identity.values())

    def get(self, identity: Identity) -> PendingWorkload | None:
        return self._by_identity.get(identity)

    def queue_names(self) -> list[str]:
        return list(self._queues)

    def queues(self) -> dict[str, list[Identity]]:
        return {queue: [each.identity for each in line] for queue, line in self._queues.items()}

    def line(self, queue: str) -> Sequence[PendingWorkload]:
        return self._queues.get(queue, ())

    def after(self, queue: str, key: QueueKey | None) -> PendingWorkload | None:
        """The next in the queue; the first when there is no key."""
        line = self.line(queue)
        index = bisect.bisect_right(line, key, key=_KEY) if key else 0
        return line[index] if index < len(line) else None

    def ahead(self, queue: str, priority: int, identity: Identity, submitter: str = "") -> int:
        """How many are before the one with this name if it is in this queue, or else before a newcomer."""
        line, known = self.line(queue), self._by_identity.get(identity)
        if known and known.queue == queue:
            return bisect.bisect_left(line, known.key, key=_KEY)
        return bisect.bisect_right(line, (-priority, True, self._rank(queue, submitter)), key=lambda each: each.key[:3])

    def rank_users(self, queue: str, ranks: Mapping[str, int]) -> bool:
        """Returns whether that changed the order of the queue."""
        if ranks == self._ranks.get(queue, {}):
            return False
        self._ranks[queue], line = ranks, self._queues.get(queue, [])
        before = list(line)
        for each in line:
            each.key = each.key._replace(user_rank=self._rank(queue, each.stamp.submitter))
        line.sort(key=_KEY)
        return line != before

    def _rank(self, queue: str, submitter: str) -> int:
        return self._ranks.get(queue, {}).get(submitter, 0)

    def put(self, identity: Identity, queue: str, stamp: Stamp, record: PodRecord | JobRecord | None) -> None:
        self.remove(identity)
        key = QueueKey(
            -stamp.priority, not stamp.replans, self._rank(queue, stamp.submitter), stamp.queued_at, identity
        )
        pending = self._by_identity[identity] = PendingWorkload(key, queue, stamp, record, self._read)
        bisect.insort(self._queues.setdefault(queue, []), pending, key=_KEY)

    def remove(self, identity: Identity) -> None:
        if known := self._by_identity.pop(identity, None):
            line = self._queues[known.queue]
            del line[bisect.bisect_left(line, known.key, key=_KEY)]
            if not line:
                del self._queues[known.queue]
