"""Any kind of job, reduced to sets of identical pods."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from webhook.model.device_claims import ClaimRef, Demand
from webhook.model.pod_rules import NO_RULES, NOBODY, Neighbor, PodRules
from webhook.model.quantities import Resources
from webhook.model.selectors import NodeAffinity, Toleration

POD_RESOURCE = "pods"
# Among what is unmodelled, unless the policy counts them.
UNCOUNTED_CLAIMS = "DRA claims"
# Where a gang that has no job object is kept, under a name like statefulset.web.
GANG_RESOURCE = "controllerrevisions.apps"
_GANG_KINDS = {each.lower(): each for each in ("LeaderWorkerSet", "StatefulSet", "PodGroup")}


def gang_kind(name: str) -> str:
    return _GANG_KINDS.get(name.partition(".")[0], "Gang")


class Identity(NamedTuple):
    """What the API server keeps unique. The name is empty until it has expanded a generateName."""

    resource: str
    namespace: str
    name: str

    @property
    def shown_name(self) -> str:
        return self.name.split(".", 1)[-1] if self.resource == GANG_RESOURCE else self.name


class QueueName(NamedTuple):
    """The queue that a workload names. False when it names none."""

    name: str = ""
    # Set when it came from a scheduler's own field, which names a cluster's queue sooner than a LocalQueue.
    direct: bool = False

    def __bool__(self) -> bool:
        return bool(self.name)

    @property
    def label(self) -> str:
        """The name, if the queue label gave it."""
        return "" if self.direct else self.name


NO_QUEUE = QueueName()


@dataclass(frozen=True, slots=True)
class Owner:
    kind: str
    name: str
    uid: str
    api_version: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class Slice:
    level: str
    size: int


@dataclass(frozen=True, slots=True)
class TopologyRequest:
    mode: Literal["required", "preferred", "unconstrained"] = "unconstrained"
    level: str = ""
    # Coarsest first.
    slices: tuple[Slice, ...] = ()
    # Set while the levels are tiers, counted up from the host, because the queue's Topology is not known yet.
    by_tier: bool = False

    @property
    def levels(self) -> tuple[str, ...]:
        named = tuple(each.level for each in self.slices)
        return (self.level, *named) if self.level else named


UNCONSTRAINED = TopologyRequest()


@dataclass(frozen=True, slots=True)
class PodSet:
    name: str
    count: int
    # Of one pod, including its one `pods` slot. This is what quota counts; nodes hold `node_requests`.
    requests: Resources
    selector: Mapping[str, str] = field(default_factory=dict)
    # Every one of them must hold.
    affinities: tuple[NodeAffinity, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology: TopologyRequest | None = None
    rules: PodRules = NO_RULES
    # The API server adds to a Job's labels between our two webhooks.
    labels: Mapping[str, str] = field(default_factory=dict, compare=False)
    # Set with the defaults: how other pods will see its own, and the controller of a pod that is one of several.
    neighbor: Neighbor = field(default=NOBODY, compare=False)
    owner: Owner | None = field(default=None, compare=False)
    # Constraints that the scheduler enforces and the engine does not model.
    unmodelled: tuple[str, ...] = ()
    volume_claims: tuple[str, ...] = ()
    node_name: str = ""
    runtime_class: str = ""
    has_overhead: bool = False
    priority_class: str = ""
    priority: int | None = None
    # Containers that set NVIDIA_VISIBLE_DEVICES to expose devices.
    exposing_containers: tuple[str, ...] = ()
    has_device_claims: bool = False
    claim_refs: tuple[ClaimRef, ...] = ()
    # Set where the policy counts those. Their devices are then among `requests`.
    demand: Demand | None = None
    marked: bool = False
    # One of Kueue's, which cannot start unless we see all its pods.
    in_pod_group: bool = False
    # Empty for the default scheduler.
    scheduler: str = ""
    # Pod sets of one group share a flavor and a topology domain.
    group: str = ""
    # Whether its pods are of Guaranteed QoS, and what the kubelet gives each container for itself alone.
    guaranteed: bool = False
    exclusive: tuple[Resources, ...] = ()
    # Requests that are charged, and that no node lists as allocatable.
    quota_only: frozenset[str] = frozenset()
    # What each plugin has read, by its name.
    plugins: Mapping[str, Any] = field(default_factory=dict)

    @property
    def node_requests(self) -> Resources:
        if not self.quota_only:
            return self.requests
        return {name: amount for name, amount in self.requests.items() if name not in self.quota_only}

    @property
    def resources(self) -> Collection[str]:
        """Those that it requests, and those of shared claims that another pod is charged for."""
        return {**self.requests, **self.demand.amounts}.keys() if self.demand else self.requests.keys()

    def with_plugin(self, name: str, request: object) -> "PodSet":
        return replace(self, plugins={**self.plugins, name: request})

    @property
    def levels(self) -> tuple[str, ...]:
        """The topology levels that it names."""
        return self.topology.levels if self.topology else ()


@dataclass(frozen=True, slots=True)
class Workload:
    """Equal workloads get the same decision, so the names that the API server fills in are not compared."""

    resource: str
    kind: str
    namespace: str
    name: str = field(default="", compare=False)
    generate_name: str = field(default="", compare=False)
    uid: str = field(default="", compare=False)
    queue_name: QueueName = NO_QUEUE
    pod_sets: tuple[PodSet, ...] = ()
    owner: Owner | None = None
    # The TrainJob, RayJob or the like that it was made from.
    top_owner: Owner | None = field(default=None, compare=False)
    suspended: bool = False
    # False for pods whose node is already settled: DaemonSet, mirror and nodeName pods.
    placeable: bool = True
    # Another controller than its kind's own, such as MultiKueue, which runs its pods elsewhere.
    managed_by: str = ""
    # Its WorkloadPriorityClass.
    priority_class: str = ""
    # Once it waits or runs: the priority that it was given, which neither its labels nor the policy then change.
    settled_priority: int | None = None
    # False if its pods say `preemptionPolicy: Never`.
    preempts: bool = True
    # The time limit that it asks for, and the fewest pods with which it may start; 0 for none.
    limit_seconds: int = 0
    min_count: int = 0
    # Who created it, or the owner that it was made for. It is in the stamp, and not in the object.
    submitter: str = field(default="", compare=False)
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    warnings_if_waiting: tuple[str, ...] = ()

    @property
    def identity(self) -> Identity:
        return Identity(self.resource, self.namespace, self.name)

    @property
    def title(self) -> str:
        return f"{self.kind} {self.namespace}/{self.identity.shown_name or self.generate_name + '*'}"
