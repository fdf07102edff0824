"""Nodes on which a Deployment's or StatefulSet's pod got stuck, for its replacement to stay off."""

from collections.abc import Iterable

from webhook.model.workload import Owner

_MAX_OWNERS = 1024
_MAX_NODES = 8


class Avoided:
    """Only a preference, so it lives in memory and forgets the oldest."""

    def __init__(self) -> None:
        self._by_owner: dict[str, tuple[str, ...]] = {}

    def remember(self, owner: Owner, nodes: Iterable[str]) -> None:
        earlier = self._by_owner.pop(owner.uid, ())
        self._by_owner[owner.uid] = tuple(dict.fromkeys((*nodes, *earlier)))[:_MAX_NODES]
        if len(self._by_owner) > _MAX_OWNERS:
            del self._by_owner[next(iter(self._by_owner))]

    def nodes(self, owner: Owner | None) -> tuple[str, ...]:
        return self._by_owner.get(owner.uid, ()) if owner else ()
