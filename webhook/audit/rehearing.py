"""One logged decision, made again under another policy. Nodes are taken to be as the record found them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import cast

from webhook.audit.context import read_charge
from webhook.audit.workload_format import RUNTIME_CLASS, WORKLOAD
from webhook.engine import flavors
from webhook.engine.decide import History, resolve
from webhook.engine.flavor_assigner import ResolvedWorkload, as_one, quota_shortfall, units
from webhook.engine.quota import Ledger, charge_of
from webhook.engine.view import ClusterView
from webhook.model.decision import Assignment, Charge, Decision, Reason, Verdict
from webhook.model.obstacles import FlavorMismatch, Objection, Obstacle
from webhook.model.raw import Json, Raw
from webhook.model.workload import PodSet, Workload
from webhook.plugins.ascend.validation import count_mismatch
from webhook.plugins.registry import PLUGINS
from webhook.policy.compiled import Policy
from webhook.state.catalog import NAMESPACES, RUNTIME_CLASSES, Catalog
from webhook.state.node_index import NodeIndex


@dataclass(frozen=True, slots=True)
class Case:
    """A record's `replay` section, read."""

    workload: Workload
    queue: str
    catalog: Catalog
    usage: Charge
    # The queues that `usage` speaks for, idle ones included.
    queues: tuple[str, ...]
    abridged: bool
    credit: Charge
    charge: Charge
    # The flavor that each pod set got.
    flavors: Mapping[str, str] = field(default_factory=dict)
    # Flavors and pod sets for which nodes could never do; an empty pod set stands for all.
    no_nodes: frozenset[tuple[str, str]] = frozenset()
    no_room: bool = False
    behind_in_line: bool = False
    # It runs already, and asks for more.
    growing: bool = False


@dataclass(frozen=True, slots=True)
class _CatalogOnly:
    catalog: Catalog
    nodes: NodeIndex = field(default_factory=lambda: NodeIndex(PLUGINS))


def read_case(record: Json, policy: Policy) -> Case:
    """Raises Malformed."""
    raw = Raw(record)
    replay, catalog = raw.at("replay"), Catalog()
    names = {key: raw.text(key) for key in ("kind", "namespace", "name", "uid")}
    workload: Workload = WORKLOAD.read(replay.at("workload"), **names)
    catalog.put(NAMESPACES, "", workload.namespace, replay.text_map("namespaceLabels"))
    for name in replay.at("runtimeClasses").data:
        catalog.put(RUNTIME_CLASSES, "", name, RUNTIME_CLASS.read(replay.at("runtimeClasses", name)))
    credit = read_charge(replay.at("credit"))
    unplanned = raw.text("verdict") == Verdict.ADMIT and any(
        each.integer("count") and not each.at("nodes") and not flavors.merged(policy, (each.text("flavor"),)).autoscaled
        for each in raw.each("podSets")
    )
    growing = bool(credit) and raw.text("operation") == "UPDATE"
    return Case(
        workload=workload,
        queue=raw.text("queue"),
        catalog=catalog,
        usage=read_charge(replay.at("usage")),
        queues=tuple(replay.at("usage").data),
        abridged=replay.flag("usageAbridged"),
        credit=credit,
        charge=read_charge(replay.at("charge")),
        flavors={each.text("name"): each.text("flavor") for each in raw.each("podSets")},
        no_nodes=frozenset((each.text("flavor"), each.text("podSet")) for each in replay.each("noNodes")),
        no_room=raw.text("reason") == Reason.NO_ROOM or (unplanned and not growing),
        behind_in_line=replay.flag("behindInLine"),
        growing=growing,
    )


def rehear(case: Case, policy: Policy, ledger: Ledger, *, in_line: bool) -> Decision:
    """Follows engine.decide, with the record in place of the nodes."""
    workload, view = case.workload, cast(ClusterView, _CatalogOnly(case.catalog))
    resolved = resolve(workload, policy, view, History(queue=case.queue if case.growing else ""))
    if isinstance(resolved, Decision):
        return resolved
    queue, behaviour = resolved.queue_name, policy.behaviour(resolved.queue_name)
    assignments, obstacles = _fit(case, resolved, Ledger() if workload.suspended else ledger)
    can_wait = workload.placeable and not case.growing
    if workload.suspended and not (obstacles and behaviour.impossible == "Reject"):
        return Decision(Verdict.SKIP, Reason.SUSPENDED, queue)
    action: str
    if obstacles:
        _, lasting = _fit(case, resolved, Ledger())
        reason, action = (
            (Reason.IMPOSSIBLE, behaviour.impossible) if lasting else (Reason.OVER_QUOTA, behaviour.over_quota)
        )
        obstacles = lasting or obstacles
    elif _lacks_room(case, policy, assignments) and not (can_wait and behaviour.no_room == "Admit"):
        reason, action = Reason.NO_ROOM, behaviour.no_room
        obstacles = (Objection("is within quota, but no nodes had room for it at the time", lasting=False),)
    elif case.behind_in_line and resolved.queue and resolved.queue.strict_fifo:
        reason, action = Reason.OVER_QUOTA, "Wait"
        obstacles = (Objection(f"is behind others in the StrictFIFO queue {queue}", lasting=False),)
    else:
        return Decision(Verdict.ADMIT, Reason.ADMITTED, queue, assignments)
    waits = in_line or (action == "Wait" and can_wait)
    return Decision(Verdict.WAIT if waits else Verdict.DENY, reason, queue, obstacles=obstacles)


def _lacks_room(case: Case, policy: Policy, assignments: tuple[Assignment, ...]) -> bool:
    return case.no_room and not all(flavors.merged(policy, each.flavors).autoscaled for each in assignments)


def _fit(case: Case, resolved: ResolvedWorkload, ledger: Ledger) -> tuple[tuple[Assignment, ...], tuple[Obstacle, ...]]:
    """Assignments for every pod set, or else what stops the first that has none."""
    done: list[Assignment] = []
    for unit in units(resolved):
        obstacles = []
        for choice in _flavor_choices(case, resolved, unit):
            tried = [Assignment(each.name, each.count, each.requests, choice.flavors) for each in unit]
            blocked = (
                _obstacle(case, resolved, ledger, choice, each, [*done, *tried[:at]]) for at, each in enumerate(unit)
            )
            if not (obstacle := next(filter(None, blocked), None)):
                done += tried
                break
            obstacles.append(obstacle)
        else:
            return (), tuple(obstacles)
    return tuple(done), ()


def _flavor_choices(case: Case, resolved: ResolvedWorkload, unit: list[PodSet]) -> list[flavors.FlavorChoice]:
    """The flavor that it really got comes first, since only that one is known to have had nodes."""
    choices = flavors.flavor_choices(resolved.policy, resolved.queue, as_one(unit))
    if case.growing:
        held = {key.flavor for key in case.credit}
        choices = [each for each in choices if held.issuperset(each.flavors)] or choices
    return sorted(choices, key=lambda each: case.flavors.get(unit[0].name) not in each.flavors)


def _obstacle(
    case: Case,
    resolved: ResolvedWorkload,
    ledger: Ledger,
    choice: flavors.FlavorChoice,
    pod_set: PodSet,
    earlier: list[Assignment],
) -> Obstacle | None:
    policy, spent = resolved.policy, charge_of(resolved.policy, resolved.queue_name, earlier)
    found = (
        flavors.mismatch(choice, pod_set)
        or count_mismatch(policy, choice, pod_set)
        or quota_shortfall(policy, resolved.queue, ledger, choice.flavors, pod_set.requests, pod_set.count, spent)
    )
    if found or choice.autoscaled or not case.no_nodes & {(choice.name, pod_set.name), (choice.name, "")}:
        return found
    return FlavorMismatch(choice.name or "(none)", "its nodes could not hold it at the time")
