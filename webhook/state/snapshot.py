"""The state as a decision sees it, with what-if changes laid over it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from webhook.engine.placer import NodePlacer
from webhook.engine.plugin import NodeUse, Plugin
from webhook.engine.quota import Ledger, usage_without
from webhook.engine.resolving import resolve
from webhook.engine.room import NodeSnapshot
from webhook.model.decision import Charge, Decision
from webhook.model.quantities import total
from webhook.model.workload import Identity, Workload
from webhook.policy.compiled import Policy
from webhook.state.catalog import Catalog
from webhook.state.cluster import ClusterState
from webhook.state.pending import PendingWorkload
from webhook.state.workloads import WorkloadInfo


@dataclass(frozen=True, slots=True)
class Snapshot:
    """It copies nothing and changes nothing, so it is good only while the state's lock stays taken."""

    state: ClusterState
    # The charge of the name that is being decided, which counts as free.
    credit: Charge = field(default_factory=dict)
    # What else counts as gone: quota, pods and slots, and the plans of these jobs.
    freed: Charge = field(default_factory=dict)
    vacated: tuple[NodeUse, ...] = ()
    plans: tuple[Identity, ...] = ()

    def without(self, workloads: Iterable[WorkloadInfo]) -> "Snapshot":
        """The snapshot as if these had ended and their pods had gone. Name each once, and not the one being decided."""
        gone = list(workloads)
        return replace(
            self,
            freed=total((self.freed, *(each.usage for each in gone))),
            vacated=(*self.vacated, *(use for each in gone for use in each.node_usage)),
            plans=(*self.plans, *filter(None, (each.identity for each in gone))),
        )

    def replacing(self, workload: Workload, *, with_credit: bool = True) -> "Snapshot":
        """The snapshot for deciding this workload: its charge counts as free, and so do the nodes of an earlier try."""
        accounts, identity = self.state.accounts, workload.identity
        credit = accounts.credit(identity, workload.uid) if with_credit else {}
        return Snapshot(self.state, credit, self.freed, (*self.vacated, *accounts.assumed_slots(identity)), self.plans)

    @property
    def policy(self) -> Policy:
        return self.state.policy

    @property
    def catalog(self) -> Catalog:
        return self.state.catalog

    @property
    def plugins(self) -> Sequence[Plugin]:
        return self.state.plugins

    @property
    def ledger(self) -> Ledger:
        return Ledger(usage_without(self.state.usage, total((self.credit, self.freed))), self.credit)

    @property
    def nodes(self) -> NodeSnapshot:
        live = NodeSnapshot(self.state.nodes)
        return live.without(self.vacated, self.plans) if self.vacated or self.plans else live

    @property
    def placer(self) -> NodePlacer:
        return NodePlacer(self.nodes)

    def ahead(self, queue: str, priority: int, identity: Identity) -> int:
        return self.state.pending.ahead(queue, priority, identity)

    def is_behind(self, queue: str, priority: int, identity: Identity) -> bool:
        return any(map(self._has_a_turn, islice(self.state.pending.line(queue), self.ahead(queue, priority, identity))))

    def _has_a_turn(self, pending: PendingWorkload) -> bool:
        """Whether it holds up a StrictFIFO queue: not if it is starting, or if no room would help it."""
        if pending.record is None:
            return True
        if self.state.is_starting(pending.identity) or not self.policy.enforces(pending.identity.namespace):
            return False
        return not isinstance(resolve(pending.workload, self), Decision)
