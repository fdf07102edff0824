"""Room that is kept for the next pod of a Deployment or StatefulSet. Every replica works it out from its own cache."""

from collections.abc import Iterator
from dataclasses import dataclass

from webhook.engine.others import Nominee
from webhook.model.decision import Assignment, Nomination, NominationKind
from webhook.model.instant import MICROSECONDS
from webhook.model.workload import Identity, Owner
from webhook.state.owners import Owners
from webhook.state.pod_usage import PodUsage
from webhook.state.records import PodRecord
from webhook.workloads.adapter import MAIN

KEPT_SECONDS = 30


@dataclass(slots=True)
class _Kept:
    nominee: Nominee
    node: str
    until: int
    # The id of the decision that has put it to use.
    taken_by: str = ""


class Replacements:
    def __init__(self, owners: Owners) -> None:
        self._owners = owners
        # By namespace and service.
        self._kept: dict[tuple[str, Owner], list[_Kept]] = {}

    def __bool__(self) -> bool:
        return bool(self._kept)

    def keep(self, pod: PodRecord, usage: PodUsage, priority: int, now: int) -> None:
        """Call it when a pod has gone."""
        namespace = pod.identity.namespace
        if not (pod.owner and usage.charge and (service := self._owners.service(namespace, pod.owner))):
            return
        assignment = Assignment(MAIN, 1, usage.requests, usage.flavors, {usage.node: 1})
        nominee = Nominee(
            Identity("replacement", namespace, pod.uid),
            f"the next pod of {service.kind} {namespace}/{service.name}",
            usage.queue,
            priority,
            "",
            Nomination(NominationKind.REPLACEMENT, (assignment,), at=now),
            usage.charge,
            service.uid,
        )
        kept = _Kept(nominee, usage.node, now + KEPT_SECONDS * MICROSECONDS)
        self._kept.setdefault((namespace, service), []).append(kept)

    def take(self, namespace: str, owner: Owner, decision_id: str, node: str) -> None:
        """Call it when one of the owner's pods is admitted, and again when that is stored."""
        service = self._owners.service(namespace, owner)
        kept = self._kept.get((namespace, service), []) if service else []
        if not any(each.taken_by == decision_id for each in kept) and (free := [e for e in kept if not e.taken_by]):
            min(free, key=lambda each: each.node != node).taken_by = decision_id

    def give_back(self, decision_id: str) -> None:
        for each in (each for kept in self._kept.values() for each in kept if each.taken_by == decision_id):
            each.taken_by = ""

    def nominees(self, now: int) -> Iterator[Nominee]:
        for (namespace, service), kept in self._kept.items():
            free = [each.nominee for each in reversed(kept) if not each.taken_by and now < each.until]
            yield from free[: self._owners.lacking(namespace, service)] if free else ()

    def expire(self, now: int) -> bool:
        """Returns whether any has ended."""
        before = sum(map(len, self._kept.values()))
        lasting = {key: [each for each in kept if now < each.until] for key, kept in self._kept.items()}
        self._kept = {key: kept for key, kept in lasting.items() if kept}
        return sum(map(len, self._kept.values())) < before

    @property
    def next_expiry(self) -> int:
        return min(kept[0].until for kept in self._kept.values())
