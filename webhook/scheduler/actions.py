"""What a cycle asks the controller to do."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from webhook.engine.others import Running
from webhook.model.decision import EvictionReason
from webhook.model.raw import Json
from webhook.model.workload import Identity, Owner
from webhook.mutation.admit import Mutation
from webhook.workloads.adapter import Stop


@dataclass(frozen=True, slots=True)
class Notify:
    """Send an Event."""

    identity: Identity
    uid: str
    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True, slots=True)
class Update:
    """Store the mutation's object in place of its candidate's. If it has a stamp, assume it before the next cycle."""

    mutation: Mutation
    # To send once it is stored.
    event: Notify | None = None

    @property
    def identity(self) -> Identity:
        return self.mutation.candidate.workload.identity


class Admit(Update):
    """Start a waiter."""


class Ungate(Update):
    """Give a gated pod its slot."""


class Adopt(Update):
    """Bring the slots of a job that was resumed or resized without our decision in line with its size."""


class LetGo(Update):
    """Resume a waiter whose namespace is no longer enforced."""


class Nominate(Update):
    """Give a waiter its nomination, or another, or take it away."""


class Create(Update):
    """Store a gang, with its decision."""


@dataclass(frozen=True, slots=True)
class Amend:
    """Merge these fields into an object. It changes no stamp."""

    identity: Identity
    uid: str
    fields: Json


class Preemptor(NamedTuple):
    identity: Identity
    uid: str
    queue: str


@dataclass(frozen=True, slots=True)
class Evict:
    """Stop an admitted workload. For a job, `eviction.back_in_queue` makes the update from the stored object."""

    identity: Identity
    uid: str
    reason: EvictionReason
    # Continues "Planning it again:", or else "It is evicted".
    cause: str
    stop: Stop
    # The places that failed it.
    avoid: tuple[str, ...]
    # For a job: the ids of its next stamp, and of the one that it runs with.
    decision_id: str = ""
    failed_id: str = ""
    # For a pod: its owner, whose next pod should stay away from those.
    owner: Owner | None = None
    # Not for one that is planned again.
    running: Running | None = None
    preemptor: Preemptor | None = None
    # For a pod: delete it, whatever its disruption budget says.
    past_budgets: bool = False


@dataclass(frozen=True, slots=True)
class Delete:
    identity: Identity
    uid: str
    # With no grace period, for a pod that is terminating already.
    at_once: bool = False


Write = Update | Evict | Delete | Amend
Action = Write | Notify


@dataclass(slots=True)
class Cycle:
    """The answer of one cycle. The end of each action but Notify must be reported to `Scheduler.writes`."""

    actions: list[Action] = field(default_factory=list)
    # The monotonic time at which to run again, if the state has not changed by then.
    again_at: float = math.inf
    # Faults of our own, each with the workload that it was about, if any. They stopped nobody else.
    faults: list[tuple[Identity | None, Exception]] = field(default_factory=list)

    def run_again(self, at: float) -> None:
        self.again_at = min(self.again_at, at)

    @contextmanager
    def going_on_after_a_fault(self, about: Identity | None = None) -> Iterator[None]:
        """Notes an exception in place of raising it. The actions so far count as in flight, and must be carried out."""
        try:
            yield
        except Exception as error:
            self.faults.append((about, error))
