"""From a workload to what it asks of its queue."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from webhook.engine.defaulting import defaulted, priority_of, with_levels
from webhook.engine.flavors import FlavorChoice
from webhook.engine.plugin import Plugin
from webhook.engine.room import PodSetInFlavor
from webhook.engine.terms import limit_of, refusal_of_terms
from webhook.engine.validation import accelerators, check_against_queue, guard, resolve_queue, skip_reason
from webhook.engine.view import PolicyView
from webhook.model.decision import Assignment, Decision, Reason, Verdict
from webhook.model.obstacles import Objection
from webhook.model.quantities import CPU
from webhook.model.text import listed
from webhook.model.workload import Identity, PodSet, Workload
from webhook.policy.compiled import Policy, Queue


@dataclass(frozen=True, slots=True)
class ResolvedWorkload:
    policy: Policy
    queue: Queue | None
    pod_sets: tuple[PodSet, ...]
    plugins: Sequence[Plugin]
    placeable: bool = True
    # What a running Job has, by pod set, when it asks to grow.
    running: Mapping[str, Assignment] = field(default_factory=dict)
    identity: Identity | None = None
    priority: int = 0
    limit_seconds: int = 0
    # By pod set, where the flavor is not left to choose.
    choices: Mapping[str, FlavorChoice] = field(default_factory=dict)

    @property
    def queue_name(self) -> str:
        return self.queue.name if self.queue else ""

    def flavored(self, pod_set: PodSet, choice: FlavorChoice) -> PodSetInFlavor:
        running = self.running.get(pod_set.name)
        main_resource = next(iter(accelerators(self.policy, pod_set)), CPU)
        rules = tuple(filter(None, (each.required(pod_set, choice) for each in self.plugins)))
        return PodSetInFlavor(
            pod_set,
            choice,
            main_resource,
            self.placeable,
            rules,
            running.domain if running else {},
            transient_taints=self.policy.settings.transient_taints,
        )


def resolve(workload: Workload, view: PolicyView, running_in: str = "") -> ResolvedWorkload | Decision:
    """What it asks of its queue, or the answer when it does not get that far. Running work keeps its queue."""
    policy, plugins = view.policy, view.plugins
    if reason := skip_reason(workload, policy, plugins):
        return Decision(Verdict.SKIP, reason)
    queue = guard(workload, policy) or resolve_queue(workload, policy, view.catalog)
    if isinstance(queue, Decision):
        return queue
    queue = policy.queues.get(running_in, queue)
    behaviour = policy.behaviour(queue.name if queue else "")
    pod_sets = with_levels(
        tuple(defaulted(workload, each, behaviour, view, queue) for each in workload.pod_sets), policy, queue
    )
    for pod_set in pod_sets:
        if refused := check_against_queue(pod_set, policy, queue, plugins):
            return refused
    priority, limit = priority_of(workload, view), limit_of(workload, behaviour, policy)
    if (
        not running_in
        and workload.settled_priority is None
        and (refused := refusal_of_terms(workload, priority, policy, queue))
    ):
        return refused
    if missing := [name for each in pod_sets if each.demand and each.count for name in each.demand.missing]:
        return _without_its_claims(workload, missing, queue.name if queue else "", priority, can_wait=not running_in)
    return ResolvedWorkload(
        policy, queue, pod_sets, plugins, workload.placeable, {}, workload.identity, priority, limit if queue else 0
    )


def _without_its_claims(
    workload: Workload, missing: list[str], queue: str, priority: int, *, can_wait: bool
) -> Decision:
    """It waits whatever the queue says, since a template may be applied, or made by a driver, a moment later."""
    if workload.suspended:
        return Decision(Verdict.SKIP, Reason.SUSPENDED, queue)
    verdict = Verdict.WAIT if can_wait and workload.placeable else Verdict.DENY
    return Decision(verdict, Reason.NO_ROOM, queue, obstacles=(lacks_claims(missing),), priority=priority)


def lacks_claims(missing: Iterable[str]) -> Objection:
    return Objection(
        f"needs the {listed(dict.fromkeys(missing))}, which its namespace does not have yet", lasting=False
    )
