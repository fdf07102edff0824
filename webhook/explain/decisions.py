"""A whole decision in words."""

from webhook.explain.amounts import describe_requests
from webhook.explain.nominations import describe_nomination, describe_preempting
from webhook.explain.obstacles import describe_obstacle
from webhook.model.decision import Assignment, Decision, Reason, Verdict
from webhook.model.obstacles import FlavorMismatch, QuotaShortfall, SearchGaveUp
from webhook.model.text import listed, printable
from webhook.model.workload import Workload

_MAX_OBSTACLES = 8
_SKIPPED = {
    Reason.NOT_GOVERNED: "asks for no accelerator, queue or topology, so gpuwarden leaves it alone.",
    Reason.EXEMPT: "is in an exempt namespace, so gpuwarden leaves it alone.",
    Reason.UNQUEUED: "has no queue, and the policy lets such work pass as it is.",
    Reason.SUSPENDED: "is suspended, and costs nothing until it is resumed.",
}
_SURGE_ADVICE = (
    "If this is a rolling update, the old pods still hold the quota: "
    "set strategy.rollingUpdate.maxSurge: 0 and maxUnavailable: 1."
)


def describe(workload: Workload, decision: Decision) -> str:
    """One line, or one for each flavor or fault when there are several."""
    return "\n".join(map(printable, _lines(workload, decision)))


def describe_place(decision: Decision) -> str:
    line = f"queue {decision.queue}" if decision.queue else "line"
    certain = decision.reason != Reason.IMPOSSIBLE and SearchGaveUp() not in decision.obstacles
    condition = "" if certain else " if it ever fits"
    return f"It waits at position {decision.position} in {line}, and will start by itself{condition}."


def describe_nodes(assignment: Assignment, most: int = 8) -> str:
    return listed((name if pods == 1 else f"{name} x{pods}" for name, pods in assignment.nodes.items()), most)


def _lines(workload: Workload, decision: Decision) -> list[str]:
    if decision.reason == Reason.NOT_GOVERNED and workload.managed_by:
        return [
            f"{workload.title} is managed by {workload.managed_by}, so gpuwarden leaves it alone. "
            "Any pods that are made for it in this cluster are decided one by one."
        ]
    if decision.verdict == Verdict.SKIP:
        cause = next(map(describe_obstacle, decision.obstacles), _SKIPPED[decision.reason])
        return [f"{workload.title} {cause}"]
    if decision.verdict == Verdict.ADMIT:
        return [f"{workload.title} {_admitted(decision)}{_in_part(workload, decision)}"]
    if decision.nomination and decision.reason == Reason.PREEMPTING:
        return [f"{workload.title} {describe_preempting(decision.nomination)}"]
    waiting = decision.verdict == Verdict.WAIT
    # Flavors that it ruled out itself are worth a mention only when no other is left.
    distinct = list(dict.fromkeys(decision.obstacles))
    obstacles = [each for each in distinct if not (isinstance(each, FlavorMismatch) and each.chosen)] or distinct
    causes = [
        describe_obstacle(each, waiting=waiting, name_pod_set=len(workload.pod_sets) > 1)
        for each in obstacles[:_MAX_OBSTACLES]
    ]
    lines = [f"{workload.title} {causes[0]}"]
    for obstacle, cause in zip(obstacles[1:], causes[1:], strict=False):
        flavor = "" if isinstance(obstacle, QuotaShortfall) else getattr(obstacle, "flavor", "")
        lines.append(
            f"  In flavor {flavor} it {cause}" if flavor and f"flavor {flavor}" not in cause else f"  It {cause}"
        )
    if len(obstacles) > len(causes):
        lines.append(f"  And {len(obstacles) - len(causes)} more like these.")
    rolling = workload.owner is not None and workload.owner.kind == "ReplicaSet"
    if rolling and decision.reason == Reason.OVER_QUOTA and any(isinstance(each, QuotaShortfall) for each in obstacles):
        lines.append(f"  {_SURGE_ADVICE}")
    if decision.nomination:
        lines.append(f"  {describe_nomination(decision.nomination)}")
    if decision.position:
        lines.append(f"  {describe_place(decision)}")
    return lines


def _admitted(decision: Decision) -> str:
    assignments = decision.assignments
    start = f"is admitted to queue {decision.queue}" if decision.queue else "is admitted"
    # Replicas that take several flavors share their pod set's name.
    is_split = len({each.name for each in assignments}) < len(assignments)
    shares = ", and ".join(_given((each,)) for each in assignments) if is_split else _given(assignments)
    return f"{start} {shares}." if shares else f"{start}."


def _in_part(workload: Workload, decision: Decision) -> str:
    asked, got = (sum(each.count for each in pod_sets) for pod_sets in (workload.pod_sets, decision.assignments))
    return (
        f" Only {got} of its {asked} pods fit, so it runs that many at once."
        if workload.min_count and got < asked
        else ""
    )


def _given(assignments: tuple[Assignment, ...]) -> str:
    parts = []
    if amounts := describe_requests(assignments):
        parts.append(f"with {amounts}")
    if flavors := list(dict.fromkeys(each.flavors[0] for each in assignments if each.flavors)):
        parts.append(f"of flavor {listed(flavors)}")
    several = len(assignments) > 1
    if nodes := [describe_nodes(each) + f" for {each.name}" * several for each in assignments if each.nodes]:
        parts.append(f"on {'; '.join(nodes)}")
    return " ".join(parts)
