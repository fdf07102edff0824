"""One try at fitting a whole workload into given quota and given nodes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from webhook.engine import flavors, joining, placement
from webhook.engine.node_search import first_pods
from webhook.engine.placer import LazyObstacle, Placed, Placer
from webhook.engine.pod_by_pod import Effort
from webhook.engine.quota import Ledger, charge_for, charge_of
from webhook.engine.resolving import ResolvedWorkload
from webhook.engine.room import Need
from webhook.engine.validation import accelerators
from webhook.model.decision import Assignment, Charge
from webhook.model.obstacles import Obstacle, QuotaShortfall
from webhook.model.quantities import CPU, Resources, scaled, total, total_requests
from webhook.model.workload import PodSet
from webhook.policy.compiled import Policy, Queue, Quota

# In one order of a workload's pod sets: how many other flavors may be tried for those that did fit.
_MAX_BACKTRACKS = 32


@dataclass(frozen=True, slots=True)
class Failure:
    obstacles: tuple[LazyObstacle, ...]
    # Whether some flavor had the quota and lacked only the nodes.
    within_quota: bool
    # False if the search may have missed a way to fit. It can cost as much again to find out.
    is_proved: Callable[[], bool]

    def explained(self) -> tuple[Obstacle, ...]:
        return tuple(each() for each in self.obstacles)


def assign_flavors(resolved: ResolvedWorkload, ledger: Ledger, placer: Placer) -> tuple[Assignment, ...] | Failure:
    """An assignment for every pod set, or what stopped the first that got none."""
    units, first = units_of(resolved), _Attempt(resolved, ledger, placer)
    if (found := first.run(units)) is not None:
        return found
    has_joiners = joining.has_joiners(resolved.pod_sets)
    if len(units) == 1 and not has_joiners:
        return Failure(tuple(first.obstacles), first.within_quota, first.is_proved)
    # It may need the nodes that others took before it; or, by its affinity, need others that came after it.
    others = [each for each in units if each is not first.stopped_at]
    orders = [units, [first.stopped_at, *others], [*others, first.stopped_at], units[::-1]]
    proved = _exceeds_all_flavors(resolved, ledger) or first.is_proved()
    failed = [(units, first)]
    if has_joiners:
        orders.append(joining.joined_first(units))
    for order in (each for at, each in enumerate(orders) if each not in orders[:at] and at):
        if not proved:
            attempt = _Attempt(resolved, ledger, placer)
            if (found := attempt.run(order)) is not None:
                return found
            proved = attempt.is_proved()
            failed.append((order, attempt))
    if has_joiners and not proved:
        effort = Effort(joining.MAX_STEPS)
        # The last order suits affinity best, so it has the first claim on the effort.
        for order, attempt in sorted(failed, key=lambda each: each[0] != orders[-1]):
            if (found := attempt.run_elsewhere(order, effort)) is not None:
                return found
    return Failure(tuple(first.obstacles), first.within_quota, lambda: proved)


@dataclass(slots=True)
class _Attempt:
    """The units in one order, each in the first flavor with which all the later ones fit too."""

    resolved: ResolvedWorkload
    ledger: Ledger
    placer: Placer
    # The first unit that fitted no flavor, and why.
    stopped_at: list[PodSet] = field(default_factory=list)
    obstacles: list[LazyObstacle] = field(default_factory=list)
    within_quota: bool = False
    # Each time that nodes fell short: the needs that had been placed, and last the one that was not.
    misfits: list[list[list[Need]]] = field(default_factory=list)
    backtracks: int = 0

    def run(self, units: list[list[PodSet]]) -> tuple[Assignment, ...] | None:
        pod_sets = self.resolved.pod_sets
        empty = [Assignment(each.name, 0, each.requests) for each in pod_sets if not each.count]
        if (found := self._assign(units, empty, [], self.placer)) is None:
            return None
        by_name = {each.name: each for each in found}
        return tuple(by_name[each.name] for each in pod_sets)

    def run_elsewhere(self, units: list[list[PodSet]], effort: Effort) -> tuple[Assignment, ...] | None:
        """After `run` has failed: runs again with pod sets moved to where others can join them."""
        for misfit in self.misfits:
            for placer in self.placer.making_room(misfit, effort):
                again = _Attempt(self.resolved, self.ledger, placer)
                if found := again.run(units) or again.run_elsewhere(units, effort):
                    return found
                effort.spend(len(units) + again.backtracks)
        return None

    def is_proved(self) -> bool:
        finished = self.backtracks <= _MAX_BACKTRACKS
        return finished and all(self.placer.cannot_hold(self.resolved, each) for each in self.misfits)

    def _assign(
        self, units: list[list[PodSet]], done: list[Assignment], earlier: list[list[Need]], placer: Placer
    ) -> list[Assignment] | None:
        if not units:
            return done
        resolved, (unit, *later) = self.resolved, units
        spent = charge_of(resolved.policy, resolved.queue_name, done)
        running = next(filter(None, (resolved.running.get(each.name) for each in unit)), None)
        if running:
            choices = [flavors.merged(resolved.policy, running.flavors)]
        elif resolved.choices:
            choices = [resolved.choices[unit[0].name]]
        else:
            choices = placer.order(resolved, unit[0], _flavor_choices(resolved, as_one(unit), self.ledger, spent))
        obstacles, within_quota = list[LazyObstacle](), False
        for choice in choices:
            self.backtracks += bool(self.stopped_at)
            if self.backtracks > _MAX_BACKTRACKS:
                return None
            needs = [_need(resolved, each, choice, running) for each in unit]
            if blocked := _blocked(resolved, needs, self.ledger, spent, placer):
                obstacles.append(partial(_known, blocked))
                continue
            unplanned = choice.autoscaled or (running and not running.nodes)
            placed = (
                [Placed(placement.unplanned(each.flavored), {}) for each in needs]
                if unplanned
                else placer.place(resolved, needs)
            )
            if not isinstance(placed, list):
                within_quota = True
                obstacles.append(placed)
                self.misfits.append([*earlier, needs])
                continue
            after = placer
            for pod_set, each in zip(unit, placed, strict=True) if later else ():
                after = after.after(pod_set, each.added)
            so_far = [*done, *(each.assignment for each in placed)]
            if (found := self._assign(later, so_far, earlier if unplanned else [*earlier, needs], after)) is not None:
                return found
        if not self.stopped_at:
            self.stopped_at, self.obstacles, self.within_quota = unit, obstacles, within_quota
        return None


def _exceeds_all_flavors(resolved: ResolvedWorkload, ledger: Ledger) -> bool:
    """Whether it asks for more of something than its queue's flavors have free together."""
    if (queue := resolved.queue) is None:
        return False
    free = total({pair[1]: max(0, ledger.available(queue, pair))} for pair in queue.pool.quotas)
    wanted = total_requests(resolved.pod_sets)
    return any(wanted.get(resource, 0) > free.get(resource, 0) for _, resource in queue.pool.quotas)


def units_of(resolved: ResolvedWorkload) -> list[list[PodSet]]:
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


def as_one(unit: list[PodSet]) -> PodSet:
    if len(unit) == 1:
        return unit[0]
    return replace(unit[0], count=1, requests=total_requests(unit))


def _need(
    resolved: ResolvedWorkload, pod_set: PodSet, choice: flavors.FlavorChoice, running_in_unit: Assignment | None
) -> Need:
    flavored, running = resolved.flavored(pod_set, choice), resolved.running.get(pod_set.name)
    if running_in_unit and not running and pod_set.group:
        flavored = replace(flavored, within=running_in_unit.domain)
    kept = first_pods(running.nodes, pod_set.count) if running else {}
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
        once = each.demand.amounts_once if each.demand else {}
        if once or each is not pod_sets[-1]:
            charge = charge_for(policy, resolved.queue_name, choice.flavors, each.requests)
            spent = total((spent, scaled(charge, each.count)))
        if once and (short := quota_shortfall(policy, resolved.queue, ledger, choice.flavors, once, 1, spent)):
            return short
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
                nominal=queue.pool.quotas.get(pair, Quota()).nominal,
                ceiling=Ledger().available(queue, pair),
                cohort=queue.pool.parent.name if queue.pool.parent else "",
            )
    return None


def without_nodes(assignment: Assignment) -> Assignment:
    """Keeps the required domain, since only the choice of host is left to the scheduler."""
    return replace(assignment, nodes={}, pin=(), slice_path=(), slice_size=0, plugins={})
