"""What a simulation is given, and what it leaves. Times are whole seconds of the history's own clock."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from webhook.model.quantities import total_requests
from webhook.model.raw import Json
from webhook.model.workload import Identity, Workload
from webhook.policy.compiled import Policy
from webhook.workloads.adapter import Stop
from webhook.workloads.evictability import Evictability
from webhook.workloads.kinds import JOB

SUSPENDABLE = Evictability(Stop.SUSPEND)


@dataclass(frozen=True, slots=True, eq=False)
class Shape:
    """What a job asks for. Equal jobs share one, so that a long history stays small."""

    # Without a name. Whatever its kind, it is played as a Job.
    workload: Workload
    evictability: Evictability = SUSPENDABLE

    @property
    def pods(self) -> int:
        return sum(each.count for each in self.workload.pod_sets)

    def accelerators(self, policy: Policy) -> int:
        requests = total_requests(self.workload.pod_sets)
        return sum(amount for name, amount in requests.items() if policy.is_accelerator(name))


@dataclass(frozen=True, slots=True, eq=False)
class Job:
    name: str
    shape: Shape
    submit: int
    # Only the simulator reads it, never the scheduler.
    duration: int
    user: str = ""
    # When it is submitted again, for as long as it is refused.
    retries: tuple[int, ...] = ()

    @property
    def identity(self) -> Identity:
        return Identity(JOB.resource, self.shape.workload.namespace, self.name)


@dataclass(slots=True)
class History:
    # In the order of their submission.
    jobs: list[Job]
    # Labels by namespace, for those that the cluster lacks.
    namespaces: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # The Unix time of second 0, if it is known.
    origin: int | None = None
    remarks: list[str] = field(default_factory=list)


class Outcome(StrEnum):
    FINISHED = "finished"
    PREEMPTED = "preempted"
    TIMED_OUT = "timedOut"


class Run(NamedTuple):
    job: Job
    # In the order of their starts.
    number: int
    queue: str
    start: int
    end: int
    # Pods by node.
    nodes: Mapping[str, int]
    outcome: Outcome
    # Its progress before this run, and how much of this run it must do again.
    done_before: int
    lost: int
    racks: int

    def to_json(self) -> Json:
        namespace = self.job.identity.namespace
        return {
            "name": self.job.name,
            **({} if namespace == "default" else {"namespace": namespace}),
            "start": self.start,
            "end": self.end,
            "nodes": dict(self.nodes),
            "outcome": self.outcome.value,
        }


class Unfinished(NamedTuple):
    """A job that was refused, that is in no queue, or that still waited when nothing else was left."""

    job: Job
    verdict: str
    reason: str
    message: str


@dataclass(slots=True)
class Schedule:
    # Of the whole cluster.
    nodes: int
    accelerators: int
    runs: list[Run] = field(default_factory=list)
    unfinished: list[Unfinished] = field(default_factory=list)
    # The first few that submitters would have been shown.
    warnings: list[str] = field(default_factory=list)
    # By queue.
    owed_seconds: dict[str, int] = field(default_factory=dict)
