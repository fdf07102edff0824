"""Any kind of job, reduced to sets of identical pods."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from webhook.model.gpus import GpuRequest
from webhook.model.quantities import Resources
from webhook.model.selectors import NodeAffinity, Toleration

POD_RESOURCE = "pods"


class Identity(NamedTuple):
    """What the API server keeps unique. The name is empty until it has expanded a generateName."""

    resource: str
    namespace: str
    name: str


@dataclass(frozen=True, slots=True)
class Owner:
    kind: str
    name: str
    uid: str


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

    @property
    def levels(self) -> tuple[str, ...]:
        named = tuple(each.level for each in self.slices)
        return (self.level, *named) if self.level else named


@dataclass(frozen=True, slots=True)
class PodSet:
    name: str
    count: int
    # Of one pod, including its one `pods` slot.
    requests: Resources
    selector: Mapping[str, str] = field(default_factory=dict)
    # Every one of them must hold.
    affinities: tuple[NodeAffinity, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology: TopologyRequest | None = None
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
    marked: bool = False
    # Empty for the default scheduler.
    scheduler: str = ""
    # Pod sets of one group share a flavor and a topology domain.
    group: str = ""
    numa_policy: str = ""
    # Whether that policy is the queue's, and so is not written on the pod yet.
    numa_inherited: bool = False
    guaranteed: bool = False
    # What the kubelet would align to NUMA zones, container by container.
    aligned: tuple[Resources, ...] = ()
    gpu: GpuRequest | None = None
    # What Ascend's switch affinity takes the job for, when it asks for that.
    switch_role: str = ""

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
    queue_name: str = ""
    pod_sets: tuple[PodSet, ...] = ()
    owner: Owner | None = None
    suspended: bool = False
    # False for pods whose node is already settled: DaemonSet, mirror and nodeName pods.
    placeable: bool = True
    problems: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def identity(self) -> Identity:
        return Identity(self.resource, self.namespace, self.name)

    @property
    def title(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name or self.generate_name + '*'}"
