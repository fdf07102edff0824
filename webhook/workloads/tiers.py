"""Volcano's network tiers, as levels of a Topology. Tier 1 is the narrowest level above the host."""

from dataclasses import replace

from webhook.model import keys
from webhook.model.workload import PodSet, TopologyRequest

UNMAPPED_TIERS = "Volcano's network tiers"
UNMAPPED_WARNING = "its queue has no Topology with a level above the host, so the network topology is left to Volcano"


def tiers_as_levels(pod_set: PodSet, levels: tuple[str, ...]) -> PodSet:
    request = pod_set.topology
    if request is None or not request.by_tier:
        return pod_set
    tiers = [level for level in reversed(levels) if level != keys.HOSTNAME]
    if not tiers:
        return replace(pod_set, topology=None, group="", unmodelled=(*pod_set.unmodelled, UNMAPPED_TIERS))

    def level_of(tier: str) -> str:
        if tier.isascii() and tier.isdigit() and len(tier) < 20:
            return tiers[max(int(tier), 1) - 1] if int(tier) <= len(tiers) else ""
        return next((level for level in levels if tier in (level, level.rpartition("/")[2])), tier)

    slices = tuple(replace(each, level=level) for each in request.slices if (level := level_of(each.level)))
    level = level_of(request.level)
    if request.level and not level:
        # Past the widest level the whole cluster is allowed, and closer is still better.
        return replace(pod_set, topology=TopologyRequest("preferred", tiers[-1], slices))
    return replace(pod_set, topology=TopologyRequest(request.mode, level, slices))
