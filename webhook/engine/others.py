"""The other workloads, as one that competes with them sees them. The state layer answers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from webhook.engine.plugin import NodeUse
from webhook.engine.room import NodeSnapshot
from webhook.model.decision import Charge, Nomination
from webhook.model.quantities import Resources
from webhook.model.selectors import Requirement
from webhook.model.workload import Identity, Owner, Workload
from webhook.workloads.adapter import Stop


@dataclass(frozen=True, slots=True, eq=False)
class Running:
    """A root that has quota or room. Times are Unix microseconds."""

    uid: str
    identity: Identity
    queue: str
    usage: Charge
    node_usage: tuple[NodeUse, ...]
    accelerators: int
    priority: int = 0
    queued_at: int = 0
    admitted_at: int = 0
    submitter: str = ""
    local_queue: str = ""
    stop: Stop = Stop.NEVER
    # A pod without a controller.
    bare: bool = False
    # False if it has opted out, which counts only in a queue that goes by deserved shares.
    preemptable: bool = True
    # A service without a time limit.
    endless: bool = False
    # When its time limit runs out; 0 without one.
    ends_at: int = 0
    # While all of it is stopping: when it should be gone.
    gone_by: int = 0
    # For a pod of a Deployment or StatefulSet: the UID of that.
    service: str = ""
    # How often it has had others evicted since it last ran for long.
    preemptions: int = 0
    # One of its pods that is not stopping yet.
    live_pod: Identity | None = None
    top_owner: Owner | None = None


def without_work(nodes: NodeSnapshot, gone: Sequence[Running]) -> NodeSnapshot:
    return nodes.without([use for each in gone for use in each.node_usage], [each.identity for each in gone])


@dataclass(frozen=True, slots=True, eq=False)
class Nominee:
    identity: Identity
    title: str
    queue: str
    priority: int
    submitter: str
    nomination: Nomination
    charge: Charge
    # For a replacement: the UID of its Deployment or StatefulSet.
    owner: str = ""


class Budget(NamedTuple):
    """A PodDisruptionBudget."""

    # None matches no pod.
    selector: tuple[Requirement, ...] | None
    allowed: int

    def selects(self, labels: Mapping[str, str]) -> bool:
        return self.selector is not None and all(each.matches(labels) for each in self.selector)


class Others(Protocol):
    @property
    def now(self) -> int: ...

    @property
    def nodes(self) -> NodeSnapshot: ...

    @property
    def nominees(self) -> Sequence[Nominee]: ...

    def service_of(self, workload: Workload) -> str:
        """The UID of the Deployment or StatefulSet that a pod belongs to, if any."""

    def is_replacing(self, workload: Workload) -> bool:
        """Whether it is a pod of one of those, and another of its pods is stopping."""

    def running(self, uid: str) -> Running | None: ...

    def in_queue(self, queue: str) -> Iterable[Running]: ...

    def on_node(self, name: str) -> Iterable[Running]: ...

    @property
    def stopping(self) -> Iterable[Running]: ...

    def is_replaced(self, running: Running) -> bool:
        """Whether its room will be kept for its owner's next pod, unless it was evicted."""

    @property
    def endless_usage(self) -> Charge: ...

    def used_by(self, queue: str, workload: Workload) -> Resources:
        """What its submitter's other work is charged in the queue."""

    def budgets(self, namespace: str) -> Mapping[str, Budget]: ...
