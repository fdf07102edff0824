"""A decision whose object the watch has not shown yet."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from webhook.model.decision import Decision
from webhook.model.pod_rules import Neighbor
from webhook.model.quantities import Resources, excess
from webhook.model.raw import Json
from webhook.model.stamp import Stamp
from webhook.model.workload import Identity, Workload
from webhook.state.records import JobRecord, PodRecord
from webhook.workloads.evictability import UNKNOWN, Evictability

# From /mutate to /validate. One that lapses costs only a second look.
TENTATIVE_SECONDS = 10.0
# The API server abandons a write 34 s after it began.
COMMITTED_SECONDS = 35.0


@dataclass(frozen=True, slots=True)
class MutateResult:
    """What /mutate leaves for /validate."""

    # With our patch, and as it was submitted.
    patched: Workload
    submitted: Workload
    decision: Decision
    stamp_text: str
    patch: list[Json]
    # Context for the audit record, as it was at the moment of the decision.
    context: Json


@dataclass(frozen=True, slots=True)
class Assumed:
    """Tentative from /mutate, and committed from /validate. A job's pod is mostly committed at once."""

    identity: Identity
    # Empty until the API server has given a new object its UID.
    uid: str
    stamp: Stamp
    deadline: float
    committed: bool = False
    result: MutateResult | None = None
    # How long past its deadline a tentative one may stay, once it is known to be part of a burst.
    grace: float = 0.0
    # By pod set. The Lease does not hold them, so one that is inherited has none until its object is seen.
    neighbors: Mapping[str, Neighbor] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.stamp.id

    @property
    def key(self) -> Identity:
        """What it is filed under beside stored objects. It may have no name, or share one with another create."""
        return Identity("assumed", self.identity.namespace, self.id)

    @property
    def allowed_at(self) -> float:
        return self.deadline - (COMMITTED_SECONDS if self.committed else TENTATIVE_SECONDS)

    @property
    def needs_lease(self) -> bool:
        """Whether it must be in the Lease before the object may be stored. A later policy may charge it otherwise."""
        # The next leader must know of a preemptor before it sees the room that its victims leave.
        preempts = self.stamp.nomination and self.stamp.nomination.victims
        return bool(preempts or (self.stamp.queue and self.stamp.assignments))

    def shown_by(self, record: PodRecord | JobRecord) -> bool:
        return self.uid in ("", record.uid) and record.id == self.id


@dataclass(frozen=True, slots=True)
class AssumedWorkload(Assumed):
    """A root: a job object, or a pod that pays for itself."""

    # For a create that a controller sent: that controller's UID.
    owner: str = ""
    evictability: Evictability = UNKNOWN


@dataclass(frozen=True, slots=True)
class AssumedResize(AssumedWorkload):
    def shown_by(self, record: PodRecord | JobRecord) -> bool:
        """A resize cannot change the stamp, so the pod's new size is what shows that it was stored."""
        if not isinstance(record, PodRecord) or self.uid not in ("", record.uid):
            return False
        return not excess(self.stamp.assignments[0].requests, record.requests)


@dataclass(frozen=True, slots=True)
class AssumedPod(Assumed):
    """A child, in a slot of its root's plan."""

    # What it really asks for, and whether its root has paid for all of that.
    requests: Resources = field(default_factory=dict)
    is_covered: bool = False

    @property
    def needs_lease(self) -> bool:
        return not self.is_covered
