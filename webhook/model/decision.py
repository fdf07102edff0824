"""The engine's answer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from webhook.model.device_claims import ClaimCharge
from webhook.model.obstacles import Obstacle
from webhook.model.quantities import Resources, total
from webhook.model.workload import Identity


class Verdict(StrEnum):
    ADMIT = "admit"
    WAIT = "wait"
    DENY = "deny"
    SKIP = "skip"


class Reason(StrEnum):
    ADMITTED = "Admitted"
    INVALID = "Invalid"
    NO_QUEUE = "NoQueue"
    FORBIDDEN = "Forbidden"
    IMPOSSIBLE = "Impossible"
    OVER_QUOTA = "OverQuota"
    NO_ROOM = "NoRoom"
    UNAVAILABLE = "Unavailable"
    PREEMPTING = "Preempting"
    # The rest go with the verdict `skip`.
    NOT_GOVERNED = "NotGoverned"
    EXEMPT = "Exempt"
    UNQUEUED = "Unqueued"
    SUSPENDED = "Suspended"
    RELEASED = "Released"


class QuotaKey(NamedTuple):
    queue: str
    flavor: str
    resource: str


Charge = Mapping[QuotaKey, int]


def by_resource(charge: Charge) -> dict[str, int]:
    return total({key.resource: amount} for key, amount in charge.items())


@dataclass(frozen=True, slots=True)
class Assignment:
    """Where one pod set goes."""

    name: str
    count: int
    requests: Resources
    # One for each resource group that it uses, the accelerator's first.
    flavors: tuple[str, ...] = ()
    # Pods for each node, in rank order. Empty when no nodes were planned.
    nodes: Mapping[str, int] = field(default_factory=dict)
    # Labels that a pod copies from its planned node into its nodeSelector.
    pin: tuple[str, ...] = ()
    # Set when the engine cannot prove that the pod runs there, so that the pin is only a preference.
    soft: bool = False
    # The required domain, which every pod and every replacement stays inside.
    domain: Mapping[str, str] = field(default_factory=dict)
    # The label path of the finest slice level, and the pods in one such slice.
    slice_path: tuple[str, ...] = ()
    slice_size: int = 0
    # Whether its pods are of Guaranteed QoS. Set only where a plugin's accounting depends on it.
    guaranteed: bool = False
    # What plugins have decided, under the keys that the stamp stores it with.
    plugins: Mapping[str, str] = field(default_factory=dict)
    # The most that each of a pod's DRA claims may be given.
    claims: tuple[ClaimCharge, ...] = ()

    def with_plugin(self, key: str, value: str) -> "Assignment":
        return replace(self, plugins={**self.plugins, key: value}) if value else self


def by_flavor(replicas: Iterable[Assignment]) -> tuple[Assignment, ...]:
    """The assignments of one pod set's replicas, summed to one for each choice of flavors."""
    alike: dict[tuple[str, ...], list[Assignment]] = {}
    for each in replicas:
        alike.setdefault(each.flavors, []).append(each)
    return tuple(
        replace(parts[0], count=sum(each.count for each in parts), nodes=total(each.nodes for each in parts))
        for parts in alike.values()
    )


class NominationKind(StrEnum):
    PREEMPTOR = "Preemptor"
    WITHIN_QUOTA = "WithinQuota"
    LONGEST_WAITER = "LongestWaiter"
    # For the next pod of a Deployment or StatefulSet. It has no object yet, and so no stamp.
    REPLACEMENT = "Replacement"


class EvictionReason(StrEnum):
    # Kueue's four reasons for a preemption.
    IN_CLUSTER_QUEUE = "InClusterQueue"
    RECLAMATION = "InCohortReclamation"
    FAIR_SHARING = "InCohortFairSharing"
    RECLAIM_WHILE_BORROWING = "InCohortReclaimWhileBorrowing"
    TIME_LIMIT = "MaximumExecutionTimeExceeded"
    PODS_READY_TIMEOUT = "PodsReadyTimeout"
    QUEUE_STOPPED = "QueueStopped"
    REPLANNING = "Replanning"


class Victim(NamedTuple):
    identity: Identity
    uid: str
    queue: str
    reason: EvictionReason


@dataclass(frozen=True, slots=True)
class Nomination:
    """Quota and nodes that are kept for a workload that waits, and the work that is evicted for it."""

    kind: NominationKind
    assignments: tuple[Assignment, ...]
    victims: tuple[Victim, ...] = ()
    # Whether it will not borrow.
    within_quota: bool = False
    # When the time limits of the work that it waits for have run out; 0 if none has one. Unix microseconds.
    start_by: int = 0
    # When it became a nominee of this kind; 0 until that is stamped.
    at: int = 0


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: Verdict
    reason: Reason
    queue: str = ""
    # One for each pod set; in a preview of replicas, one for each choice of flavors that they take.
    assignments: tuple[Assignment, ...] = ()
    obstacles: tuple[Obstacle, ...] = ()
    warnings: tuple[str, ...] = ()
    priority: int = 0
    # Its place in the queue's line, from 1, when it waits.
    position: int = 0
    # For a child pod: the planned node whose slot it fills.
    slot: str = ""
    # What is kept for it while it waits.
    nomination: Nomination | None = None
    # How long it may run; 0 for no limit.
    limit_seconds: int = 0
