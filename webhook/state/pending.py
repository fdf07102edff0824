"""Who waits in each queue, in order. Built from stamps, so it survives a restart."""

import bisect
from collections.abc import Iterator
from typing import NamedTuple

from webhook.model.stamp import Stamp
from webhook.model.workload import Identity


class QueueKey(NamedTuple):
    negated_priority: int
    since: int
    identity: Identity


def queue_key(identity: Identity, stamp: Stamp) -> QueueKey:
    return QueueKey(-stamp.priority, stamp.since, identity)


class PendingQueues:
    def __init__(self) -> None:
        self._queues: dict[str, list[QueueKey]] = {}
        self._places: dict[Identity, tuple[str, QueueKey]] = {}
        self._followers: list[set[Identity]] = []

    def __contains__(self, identity: Identity) -> bool:
        return identity in self._places

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Identity]:
        return iter(self._places)

    def queues(self) -> dict[str, list[Identity]]:
        return {queue: [place.identity for place in places] for queue, places in self._queues.items()}

    def follow(self) -> set[Identity]:
        """A set that gains each waiter who joins, changes or leaves. Its reader empties it."""
        self._followers.append(set(self._places))
        return self._followers[-1]

    def put(self, identity: Identity, stamp: Stamp | None) -> None:
        """None takes it out of line."""
        if known := self._places.pop(identity, None):
            places = self._queues[known[0]]
            del places[bisect.bisect_left(places, known[1])]
            if not places:
                del self._queues[known[0]]
        if stamp:
            place = queue_key(identity, stamp)
            bisect.insort(self._queues.setdefault(stamp.queue, []), place)
            self._places[identity] = (stamp.queue, place)
        for changed in self._followers if known or stamp else ():
            changed.add(identity)

    def ahead(self, queue: str, priority: int, identity: Identity) -> int:
        """Of the one with this name if it is in this line, or else of a newcomer."""
        places = self._queues.get(queue, [])
        if (known := self._places.get(identity)) and known[0] == queue:
            return bisect.bisect_left(places, known[1])
        return bisect.bisect_right(places, -priority, key=lambda place: place.negated_priority)
