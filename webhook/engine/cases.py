"""The circumstances in which a workload is decided."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from webhook.model.decision import Assignment, NominationKind
from webhook.model.obstacles import Restarting


@dataclass(frozen=True, slots=True)
class New:
    """It asks to start: a create, a resume, or a move to another queue."""

    # Places that failed it, newest first. They are used again only when nothing else fits.
    avoid: tuple[str, ...] = ()
    # For a pod that replaces an evicted one: as in Pending.
    preemptions: int = 0
    # For what is made from an object that was accepted earlier. Nobody would read its refusal.
    waits: bool = False


@dataclass(frozen=True, slots=True)
class Pending:
    """It is stored and waits, so whatever does not fit goes on waiting."""

    avoid: tuple[str, ...] = ()
    restarting: Restarting | None = None
    # False for a pod that has lost its owner: it waits, but has no place in a queue.
    queued: bool = True
    # The nominations to look for. With none, it keeps the one that it has, unchecked.
    seeks: Collection[NominationKind] = ()
    queued_at: int = 0
    # The UIDs of running work that has refused to be evicted.
    immovable: Collection[str] = ()
    # How often it has had others evicted, and been evicted soon after.
    preemptions: int = 0


@dataclass(frozen=True, slots=True)
class Growing:
    """It runs, and asks for more. It cannot wait, and keeps its queue and what it has by pod set."""

    queue: str
    running: Mapping[str, Assignment]


Case = New | Pending | Growing
NEW = New()
