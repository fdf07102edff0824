"""Ascend's switch affinity: which leaf switches a job may span, given the jobs that span some already."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from webhook.engine.topology.tree import IntArray
from webhook.model.workload import Identity
from webhook.plugins.ascend.devices import FILLER, NORMAL
from webhook.policy.settings import Ascend

NO_SWITCH = -1
# The role of a pod set whose nodes switch affinity chose.
STAMP_KEY = "switchRole"
# Pairs of shared switches are tried among this many of the emptiest.
_MAX_PAIRED = 48


class Crossing(NamedTuple):
    """A job with pods under more than one switch."""

    role: str
    switches: frozenset[int]


@dataclass(frozen=True, slots=True)
class Fabric:
    # For each row of the node index, a position in `names`.
    switch_of: IntArray
    names: Sequence[str]
    crossings: Mapping[Identity, Crossing]


class Rules:
    """For one job, among the others."""

    def __init__(self, settings: Ascend, role: str, others: Sequence[Crossing]) -> None:
        self.settings, self.role = settings, role
        self._on: dict[int, list[Crossing]] = {}
        for each in others:
            for switch in each.switches:
                self._on.setdefault(switch, []).append(each)

    def is_idle(self, switch: int) -> bool:
        return switch not in self._on

    def may_span(self, switches: Set[int]) -> bool:
        if len(switches) <= 1:
            return True
        if self.role == FILLER:
            return False
        shared = [each for each in switches if not self.is_idle(each)]
        if self.settings.nslb_version == "1.0":
            return all(self.role == other.role == NORMAL for each in shared for other in self._on[each])
        # Joining a switch that one job had to itself gives that job another shared switch too.
        most = self.settings.shared_tor_num
        newly = Counter(self._on[each][0] for each in shared if len(self._on[each]) == 1)
        return len(shared) <= most and all(
            more + sum(len(self._on[each]) > 1 for each in other.switches) <= most for other, more in newly.items()
        )

    def choose(self, room: Mapping[int, int], count: int, kept: Set[int] = frozenset()) -> set[int] | None:
        """Switches with room for `count` more pods, together with those that the job has already."""
        if kept:
            count -= sum(room.get(each, 0) for each in kept)
            if count <= 0:
                return set(kept)
        elif holding := [each for each in room if room[each] >= count]:
            return {min(holding, key=room.__getitem__)}
        largest_first = sorted((each for each in room if each not in kept), key=lambda each: -room[each])
        idle = [each for each in largest_first if self.is_idle(each)]
        busy = [each for each in largest_first if not self.is_idle(each)]
        if self.settings.nslb_version == "1.0":
            # Traffic of two jobs meets only when the idle switches are too few.
            joinable = [each for each in busy if self.role == NORMAL and all(o.role == NORMAL for o in self._on[each])]
            chosen = _fill(idle, room, count) or _fill(idle + joinable, room, count)
        else:
            chosen = self._whole_then_shared(idle, busy, room, count, kept)
        return chosen | kept if chosen and self.may_span(chosen | kept) else None

    def _whole_then_shared(
        self, idle: list[int], busy: list[int], room: Mapping[int, int], count: int, kept: Set[int]
    ) -> set[int] | None:
        """Takes idle switches whole, and shared ones for the rest, so that idle ones stay whole for others."""
        whole: set[int] = set()
        for switch in idle:
            if room[switch] > count:
                break
            whole.add(switch)
            count -= room[switch]
        if not count:
            return whole
        options = [{each} for each in busy]
        if self.settings.shared_tor_num > 1:
            options += map(set, itertools.combinations(busy[:_MAX_PAIRED], 2))
        enough = sorted(
            (held, index) for index, each in enumerate(options) if (held := sum(room[at] for at in each)) >= count
        )
        shared = next((options[index] for _, index in enough if self.may_span(options[index] | whole | kept)), None)
        rest = shared or _fill([each for each in idle if each not in whole], room, count)
        return whole | rest if rest else None


def _fill(switches: list[int], room: Mapping[int, int], count: int) -> set[int] | None:
    """Takes switches in order until one can hold the rest, and then the smallest such."""
    chosen: set[int] = set()
    for position, switch in enumerate(switches):
        if room[switch] >= count:
            return {*chosen, min((each for each in switches[position:] if room[each] >= count), key=room.__getitem__)}
        chosen.add(switch)
        count -= room[switch]
    return None
