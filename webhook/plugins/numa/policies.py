"""Which nodes can serve a pod's NUMA policy, and when Volcano may be told about it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from webhook.engine.topology.tree import BoolArray, IntArray
from webhook.model import keys
from webhook.model.quantities import CPU, is_extended
from webhook.model.workload import PodSet
from webhook.plugins.numa import reports
from webhook.plugins.numa.reading import numa_request
from webhook.plugins.numa.zones import ALIGNING, NO_DATA, RANK, RESTRICTED, SINGLE, ZoneTable, zone_room

_WIDTHS_TRIED = (1, 2)


class Preference(NamedTuple):
    """More than the policy demands, to be tried first."""

    # Only nodes where Volcano accepts the policy.
    for_volcano: bool = False
    # The most zones for one container; 0 for any number.
    widest: int = 0


NO_PREFERENCE = Preference()


def asks(pod_set: PodSet) -> bool:
    return numa_request(pod_set).policy not in ("", reports.NONE)


def asked_rank(pod_set: PodSet) -> int:
    """The strictness of its policy. Auto wants few zones, and leaves it to each node how strictly."""
    return ALIGNING if numa_request(pod_set).policy == reports.AUTO else RANK.get(numa_request(pod_set).policy, 0)


def bound_to_volcano(pod_set: PodSet, table: ZoneTable) -> bool:
    """Whether Volcano's plugin will keep the pod off every node whose policy is not exactly the pod's."""
    return (
        asks(pod_set)
        and not numa_request(pod_set).inherited
        and pod_set.guaranteed
        and pod_set.scheduler == keys.VOLCANO
        and bool((table.volcano != NO_DATA).any())
    )


def needs_zone_data(pod_set: PodSet) -> list[str]:
    """The resources that it aligns. Memory is left out: few kubelets align it."""
    return list(dict.fromkeys(name for part in pod_set.exclusive for name in part if name == CPU or is_extended(name)))


def within_zones(
    pod_set: PodSet, table: ZoneTable, preference: Preference, room: IntArray, in_flavor: BoolArray, ideal: bool
) -> IntArray:
    """The room that zones leave. `in_flavor` has the nodes that the pod could use if they were healthy."""
    asked = asked_rank(pod_set)
    if preference.for_volcano or bound_to_volcano(pod_set, table):
        auto = numa_request(pod_set).policy == reports.AUTO
        accepted = table.volcano >= ALIGNING if auto else table.volcano == asked
        room = room * accepted
        if not preference.for_volcano:
            in_flavor = in_flavor & accepted
    if pod_set.exclusive and (asked >= RESTRICTED or preference.widest):
        room = room * _best_informed(pod_set, table, in_flavor)
    # Its last slice may be rounded up.
    most = pod_set.count + (pod_set.topology.slices[0].size if pod_set.topology and pod_set.topology.slices else 0)
    return zone_room(table, pod_set.exclusive, asked, preference.widest, room, most, ideal)


def _best_informed(pod_set: PodSet, table: ZoneTable, in_flavor: BoolArray) -> BoolArray:
    """Nodes that are known to align it. Only a flavor with none of those falls back on others, with a warning."""
    aligning, seen = table.kubelet >= ALIGNING, table.kubelet != NO_DATA
    for name in needs_zone_data(pod_set):
        if name in table.reported and (seen & table.reported[name] & in_flavor).any():
            seen = seen & table.reported[name]
    return next((each for each in (aligning & seen, seen) if (each & in_flavor).any()), in_flavor)


def preferences(pod_set: PodSet, table: ZoneTable) -> Iterator[Preference]:
    """The best first."""
    widths = [each for each in _WIDTHS_TRIED if each < table.zones and pod_set.exclusive]
    if asked_rank(pod_set) == SINGLE:
        widths = []
    could_be_told = pod_set.scheduler in ("", keys.VOLCANO) and not bound_to_volcano(pod_set, table)
    choices = (True, False) if could_be_told and (table.volcano >= ALIGNING).any() else (False,)
    yield from filter(any, (Preference(for_volcano, widest) for widest in (*widths, 0) for for_volcano in choices))


def policy_for_volcano(pod_set: PodSet, table: ZoneTable, rows: Sequence[int]) -> str:
    """The policy to write on pods that are pinned to these nodes; empty if Volcano would refuse any of them."""
    ranks = set(table.volcano[list(rows)].tolist())
    if pod_set.scheduler not in ("", keys.VOLCANO) or len(ranks) != 1 or (rank := ranks.pop()) < ALIGNING:
        return ""
    return reports.POLICIES[rank] if numa_request(pod_set).policy in (reports.AUTO, reports.POLICIES[rank]) else ""


def needs_a_host(pod_set: PodSet, table: ZoneTable, rows: Sequence[int], eligible: BoolArray, pin: str) -> bool:
    """Whether a scheduler that cannot see zones might choose worse than the plan."""
    if asks(pod_set):
        return bool((table.kubelet[list(rows)] != NO_DATA).any())
    return pin == "Host" and bool(pod_set.exclusive) and bool((eligible & (table.kubelet >= RESTRICTED)).any())
