"""One try at fitting a whole workload into given quota and given nodes."""

from dataclasses import dataclass, replace
from functools import partial

from webhook.engine import flavors, placement
from webhook.engine.placer import LazyObstacle, Placed, Placer
from webhook.engine.quota import Ledger, charge_for, charge_of
from webhook.engine.resolving import ResolvedWorkload
from webhook.engine.room import Need
from webhook.engine.validation import accelerators
from webhook.model.decision import Assignment, Charge
from webhook.model.obstacles import Obstacle, QuotaShortfall
from webhook.model.quantities import CPU, Resources, scaled, total
from webhook.model.workload import PodSet
from webhook.policy.compiled import Policy, Queue


@dataclass(frozen=True, slots=True)
class Failure:
    obstacles: tuple[LazyObstacle, ...]
    # Whether some flavor had the quota and lacked only the nodes.
    within_quota: bool


def assign_flavors(resolved: ResolvedWorkload, ledger: Ledger, placer: Placer) -> tuple[Assignment, ...] | Failure:
    """An assignment for every pod set, or what stops the first that gets none."""
    done = {each.name: Assignment(each.name, 0, each.requests) for each in resolved.pod_sets if not each.count}
    for unit in _units(resolved):
        spent = charge_of(resolved.policy, resolved.queue_name, done.values())
        result = _assign(resolved, unit, ledger, spent, placer)
        if isinstance(result, Failure):
            return result
        for pod_set, placed in zip(unit, result, strict=True):
            done[pod_set.name] = placed.assignment
            if len(done) < len(resolved.pod_sets):
                placer = placer.after(pod_set, placed.added)
    return tuple(done[each.name] for each in resolved.pod_sets)


def _units(resolved: ResolvedWorkload) -> list[list[PodSet]]:
    """Pod sets that share a flavor and a domain, or else one alone."""

    def size(pod_set: PodSet) -> tuple[int, int, int]:
        devices = sum(pod_set.requests[name] for name in accelerators(resolved.policy, pod_set))
        return devices, pod_set.count, pod_set.requests.get(CPU, 0)

    found: dict[tuple[str, str], list[PodSet]] = {}
    pod_sets = [each for each in resolved.pod_sets if each.count]
    # Large pods first: small ones placed earlier could break up the only nodes that hold them.
    for each in sorted(pod_sets, key=size, reverse=True) if len(pod_sets) > 1 else pod_sets:
        by = next((plugin.name for plugin in resolved.plugins if plugin.places_together(each)), "")
        key = ("group", each.group) if each.group else ("plugin", by) if by else ("alone", each.name)
        found.setdefault(key, []).append(each)
    return list(found.values())


def _assign(
    resolved: ResolvedWorkload, unit: list[PodSet], ledger: Ledger, spent: Charge, placer: Placer
) -> list[Placed] | Failure:
    """Places the unit in the first flavor where quota and nodes both fit."""
    running = next(filter(None, (resolved.running.get(each.name) for each in unit)), None)
    if running:
        choices = [flavors.merged(resolved.policy, running.flavors)]
    else:
        choices = placer.order(unit[0], _flavor_choices(resolved, _as_one(unit), ledger, spent))
    obstacles: list[LazyObstacle] = []
    within_quota = False
    for choice in choices:
        needs = [_need(resolved, each, choice, running) for each in unit]
        if blocked := _blocked(resolved, needs, ledger, spent, placer):
            obstacles.append(partial(_known, blocked))
            continue
        within_quota = True
        if choice.autoscaled or (running and not running.nodes):
            return [Placed(placement.unplanned(each.flavored), {}) for each in needs]
        placed = placer.place(resolved, needs)
        if isinstance(placed, list):
            return placed
        obstacles.append(placed)
    return Failure(tuple(obstacles), within_quota)


def _as_one(unit: list[PodSet]) -> PodSet:
    if len(unit) == 1:
        return unit[0]
    return replace(unit[0], count=1, requests=total(scaled(each.requests, each.count) for each in unit))


def _need(
    resolved: ResolvedWorkload, pod_set: PodSet, choice: flavors.FlavorChoice, running_in_unit: Assignment | None
) -> Need:
    flavored, running = resolved.flavored(pod_set, choice), resolved.running.get(pod_set.name)
    if running_in_unit and not running and pod_set.group:
        flavored = replace(flavored, within=running_in_unit.domain)
    kept = placement.first_pods(running.nodes, pod_set.count) if running else {}
    return Need(flavored, pod_set.count - sum(kept.values()), kept)


def _blocked(
    resolved: ResolvedWorkload, needs: list[Need], ledger: Ledger, spent: Charge, placer: Placer
) -> Obstacle | None:
    """What rules a flavor out before any node is chosen."""
    policy, choice, pod_sets = resolved.policy, needs[0].flavored.choice, [each.flavored.pod_set for each in needs]
    for each in pod_sets:
        by_plugins = (plugin.mismatch(each, policy, choice) for plugin in resolved.plugins)
        if mismatch := flavors.mismatch(choice, each) or next(filter(None, by_plugins), None):
            return mismatch
    for each in pod_sets:
        if short := quota_shortfall(policy, resolved.queue, ledger, choice.flavors, each.requests, each.count, spent):
            return short
        if each is not pod_sets[-1]:
            charge = charge_for(policy, resolved.queue_name, choice.flavors, each.requests)
            spent = total((spent, scaled(charge, each.count)))
    return None if choice.autoscaled else placer.kept_for_others(resolved, needs, ledger)


def _known(obstacle: Obstacle) -> Obstacle:
    return obstacle


def _flavor_choices(
    resolved: ResolvedWorkload, pod_set: PodSet, ledger: Ledger, spent: Charge
) -> list[flavors.FlavorChoice]:
    choices = flavors.flavor_choices(resolved.policy, resolved.queue, pod_set)
    if resolved.queue and resolved.queue.avoid_borrowing:
        choices.sort(key=lambda choice: _borrowing_height(resolved, pod_set, choice, ledger, spent))
    return choices


def least_borrowing(resolved: ResolvedWorkload, ledger: Ledger) -> int | None:
    """Looks at quota alone: how far up the cohort tree it must borrow, or None if some pod set cannot fit."""
    height = 0
    for pod_set in resolved.pod_sets:
        heights = [
            _borrowing_height(resolved, pod_set, choice, ledger, {})
            for choice in flavors.flavor_choices(resolved.policy, resolved.queue, pod_set)
            if not flavors.mismatch(choice, pod_set)
            and not quota_shortfall(
                resolved.policy, resolved.queue, ledger, choice.flavors, pod_set.requests, pod_set.count, {}
            )
        ]
        if pod_set.count and not heights:
            return None
        height = max(height, min(heights, default=0))
    return height


def _borrowing_height(
    resolved: ResolvedWorkload, pod_set: PodSet, choice: flavors.FlavorChoice, ledger: Ledger, spent: Charge
) -> int:
    queue = resolved.queue
    if queue is None:
        return 0
    charge = charge_for(resolved.policy, queue.name, choice.flavors, pod_set.requests)
    heights = (
        ledger.borrowing_height(queue, key[1:], amount * pod_set.count + spent.get(key, 0))
        for key, amount in charge.items()
    )
    return max(heights, default=0)


def quota_shortfall(
    policy: Policy,
    queue: Queue | None,
    ledger: Ledger,
    flavor_names: tuple[str, ...],
    requests: Resources,
    count: int,
    spent: Charge,
) -> QuotaShortfall | None:
    if queue is None:
        return None
    charge = charge_for(policy, queue.name, flavor_names, requests)
    for key in sorted(charge, key=lambda each: not policy.is_accelerator(each.resource)):
        pair, needed = (key.flavor, key.resource), charge[key] * count + spent.get(key, 0)
        if needed > (available := ledger.available(queue, pair)):
            return QuotaShortfall(
                *key,
                count=count,
                per_pod=charge[key],
                needed=needed,
                available=available,
                used=ledger.used(queue.pool, pair),
                nominal=queue.pool.quotas[pair].nominal,
                ceiling=Ledger().available(queue, pair),
                cohort=queue.pool.parent.name if queue.pool.parent else "",
            )
    return None


def without_nodes(assignment: Assignment) -> Assignment:
    """Keeps the required domain, since only the choice of host is left to the scheduler."""
    return replace(assignment, nodes={}, pin=(), slice_path=(), slice_size=0, plugins={})
