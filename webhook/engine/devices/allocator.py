"""Which of one node's devices the scheduler would give to a pod's claims."""

import itertools
from collections.abc import Iterator, Sequence
from functools import lru_cache

from webhook.model.device_claims import ALL, ClaimSpec, Constraint, DeviceRequest
from webhook.model.device_selectors import mask_of, select
from webhook.model.devices import Layout

# Kubernetes' own limit for one claim.
MAX_DEVICES = 32
# Combinations of alternatives, and of constraints' values, that are tried for one pod.
MAX_TRIES = 256

Specs = tuple[ClaimSpec, ...]


def positions(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


@lru_cache(maxsize=8192)
def tainted(layout: Layout) -> int:
    return mask_of(each.tainted for each in layout.shapes)


@lru_cache(maxsize=2**16)
def pods_held(specs: Specs, layout: Layout, taken: int) -> int:
    pods = 0
    while given := allocate(specs, layout, taken):
        pods, taken = pods + 1, taken | given
    return pods


@lru_cache(maxsize=2**16)
def allocate(specs: Specs, layout: Layout, taken: int) -> int:
    """The devices that one pod gets, the first ones that do; 0 if it cannot have all."""
    claims = [number for number, spec in enumerate(specs) for _ in spec.requests]
    choices = itertools.product(*(each for spec in specs for each in spec.requests))
    tries = (each for chosen in choices for each in _within_constraints(specs, claims, chosen, layout, taken))
    return next(filter(None, map(_matched, itertools.islice(tries, MAX_TRIES))), 0)


def _within_constraints(
    specs: Specs, claims: list[int], chosen: Sequence[DeviceRequest], layout: Layout, taken: int
) -> Iterator[list[int]]:
    """For each value that the constraints could have: the candidates for each device that is wanted."""
    masks = [select(each.selectors, layout).matching for each in chosen]
    counts = [mask.bit_count() if each.number == ALL else each.number for each, mask in zip(chosen, masks, strict=True)]
    per_claim = (sum(n for n, own in zip(counts, claims, strict=True) if own == each) for each in set(claims))
    if not all(counts) or max(per_claim, default=0) > MAX_DEVICES:
        yield []
        return
    bound = [
        (binding, alike(each, layout))
        for number, spec in enumerate(specs)
        for each in spec.constraints
        if (binding := [at for at, request in enumerate(chosen) if claims[at] == number and each.binds(request)])
    ]
    for groups in itertools.product(*(groups for _, groups in bound)):
        free = [each & ~taken for each in masks]
        for (binding, _), group in zip(bound, groups, strict=True):
            for at in binding:
                free[at] &= group
        enough = all(each.bit_count() >= count for each, count in zip(free, counts, strict=True))
        yield [each for each, count in zip(free, counts, strict=True) for _ in range(count)] if enough else []


@lru_cache(maxsize=8192)
def alike(constraint: Constraint, layout: Layout) -> tuple[int, ...]:
    """The devices of each value of its attribute."""
    values = [layout.value(at, constraint.attribute) for at in range(len(layout.shapes))]
    return tuple(mask_of(one == each for one in values) for each in dict.fromkeys(values) if each is not None) or (0,)


def _matched(candidates: list[int]) -> int:
    """One device for each, by augmenting paths; 0 if there are not enough."""
    given: dict[int, int] = {}

    def find(wanted: int, seen: set[int]) -> bool:
        for at in sorted(positions(candidates[wanted]), key=given.__contains__):
            if at not in seen:
                seen.add(at)
                if at not in given or find(given[at], seen):
                    given[at] = wanted
                    return True
        return False

    return sum(1 << at for at in given) if all(find(each, set()) for each in range(len(candidates))) else 0
