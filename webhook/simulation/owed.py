"""Owed time: for how long each queue had a waiter that fitted inside its unused nominal quota."""

import itertools
from collections.abc import Iterator

from webhook.engine.flavors import flavor_choices, mismatch
from webhook.engine.quota import charge_for
from webhook.engine.resolving import ResolvedWorkload, resolve
from webhook.model.decision import QuotaKey
from webhook.model.quantities import scaled, total
from webhook.simulation.jobs import Job, Shape
from webhook.state.cluster import ClusterState

# With several pod sets the choices of flavor multiply.
_MAX_OPTIONS = 32
# For one choice of flavors: the most that its queue may use of each thing, for it still to fit.
_Ceilings = dict[QuotaKey, int]


class OwedTime:
    def __init__(self, state: ClusterState) -> None:
        self.seconds: dict[str, int] = {}
        self._state = state
        self._waiting: dict[Shape, set[Job]] = {}
        self._ceilings: dict[Shape, list[tuple[str, _Ceilings]]] = {}

    def note(self, job: Job, *, waits: bool) -> None:
        alike = self._waiting.setdefault(job.shape, set())
        (alike.add if waits else alike.discard)(job)
        if not alike:
            del self._waiting[job.shape]
            self._ceilings.pop(job.shape, None)
        elif job.shape not in self._ceilings:
            self._ceilings[job.shape] = list(self._ceilings_of(job.shape))

    def count(self, seconds: int) -> None:
        """Takes in that the state stays as it is for this long."""
        usage = self._state.usage
        owed = {
            queue
            for options in self._ceilings.values()
            for queue, ceilings in options
            if all(usage.get(key, 0) <= most for key, most in ceilings.items())
        }
        for queue in owed:
            self.seconds[queue] = self.seconds.get(queue, 0) + seconds

    def _ceilings_of(self, shape: Shape) -> Iterator[tuple[str, _Ceilings]]:
        resolved, policy = resolve(shape.workload, self._state), self._state.policy
        if not (isinstance(resolved, ResolvedWorkload) and (queue := resolved.queue)):
            return
        charges = [
            [
                scaled(charge_for(policy, queue.name, choice.flavors, each.requests), each.count)
                for choice in flavor_choices(policy, queue, each)
                if not mismatch(choice, each)
            ]
            for each in resolved.pod_sets
        ]
        for parts in itertools.islice(itertools.product(*charges), _MAX_OPTIONS):
            owned = ((key, amount) for key, amount in total(parts).items() if queue.owns(key[1:]))
            yield queue.name, {key: queue.pool.total.get(key[1:], 0) - amount for key, amount in owned}
