"""The next size of a job that is scaled while it runs."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from webhook.engine.sizes import at_largest
from webhook.model.decision import Assignment, Decision, Reason, Verdict
from webhook.model.workload import Workload
from webhook.state.cluster import ClusterState
from webhook.state.records import JobRecord


def with_counts(workload: Workload, counts: Mapping[str, int]) -> Workload:
    pod_sets = tuple(replace(each, count=counts.get(each.name, 0)) for each in workload.pod_sets)
    return replace(workload, pod_sets=pod_sets)


def shrunk(job: JobRecord, state: ClusterState) -> Decision | None:
    """Its plan without the slots that it no longer wants. That waits until its operator has chosen which pods go."""
    plan, info = state.accounts.plan(job.uid), state.workloads.get(job.uid)
    if not (plan and info and job.adapter.resizes_unseen):
        return None
    assignments = []
    for each in plan.stamp.assignments:
        staying = Counter(pod.slot for pod in info.pods.values() if pod.pod_set == each.name and not pod.terminating)
        count = job.counts.get(each.name, 0)
        assignments.append(_cut_to(each, count, staying) if staying.total() <= count < each.count else each)
    changed = tuple(assignments) != plan.stamp.assignments
    return Decision(Verdict.ADMIT, Reason.ADMITTED, plan.stamp.queue, tuple(assignments)) if changed else None


def _cut_to(assignment: Assignment, count: int, filled: Counter[str]) -> Assignment:
    """Keeps the filled slots, and then the first of the vacant ones."""
    nodes, spare = {}, count - filled.total()
    for name, pods in assignment.nodes.items():
        kept = min(pods, filled[name])
        vacant = min(pods - kept, spare)
        nodes[name], spare = kept + vacant, spare - vacant
    return replace(assignment, count=count, nodes={name: pods for name, pods in nodes.items() if pods})


def grown(job: JobRecord, workload: Workload, decide: Callable[[Workload], Decision]) -> Decision:
    """Admits as many more replicas of one pod set as fit; or says why not one does."""
    assert job.stamp
    has, refusals = {each.name: each.count for each in job.stamp.assignments}, []

    def admitted(name: str, count: int) -> Decision | None:
        decision = decide(with_counts(workload, {**has, name: count}))
        refusals.append(decision)
        return decision if decision.verdict == Verdict.ADMIT else None

    for each in (each for each in workload.pod_sets if each.count > has.get(each.name, 0)):
        slices = each.topology.slices if each.topology else ()
        step = math.lcm(job.numbering.get(each.name, (1, 0))[0], *(one.size for one in slices))
        least = min(has.get(each.name, 0) + step, each.count)
        if first := admitted(each.name, least):
            return at_largest(range(least + step, each.count + 1, step), partial(admitted, each.name)) or first
    return refusals[0]
