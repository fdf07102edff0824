"""Custom resources that cannot be read now, and the work that depends on them."""

from collections.abc import Mapping

from webhook.engine.resolving import ResolvedWorkload, resolve
from webhook.model import keys
from webhook.model.workload import Workload
from webhook.state.assumed import AssumedWorkload
from webhook.state.catalog import VOLCANO_QUEUES
from webhook.state.claims import DRA_KINDS
from webhook.state.cluster import ClusterState

# They are kept in the catalog under this name, so that a kind's return is a requeue like any other change there.
_STALE = "stale"


def stale_kinds(state: ClusterState) -> Mapping[str, str]:
    """The cause, by resource."""
    return state.catalog.all(_STALE)


def set_stale(state: ClusterState, resource: str, cause: str | None) -> None:
    state.put(_STALE, ("", resource), cause)


def unlistable_jobs(state: ClusterState) -> list[AssumedWorkload]:
    """The running jobs of stale kinds, in the form that the next leader inherits, since it cannot list them."""
    stale = stale_kinds(state)
    return [
        AssumedWorkload(identity, job.uid, job.stamp, 0.0, committed=True)
        for identity, job in state.jobs.items()
        if identity.resource in stale and job.stamp and job.running and state.accounts.reserves(job.uid)
    ]


def stale_dependency(workload: Workload, state: ClusterState) -> str:
    """Why it cannot be decided; empty when it depends on no stale kind."""
    stale = stale_kinds(state)
    resource = next((each for each in _dependencies(workload, state) if each in stale), "") if stale else ""
    return resource and f"gpuwarden cannot read {resource} ({stale[resource]})"


def _dependencies(workload: Workload, state: ClusterState) -> list[str]:
    found = [workload.identity.resource]
    if any(each.demand for each in workload.pod_sets):
        found += (each.resource for each in DRA_KINDS)
    resolved = None if workload.suspended else resolve(workload, state)
    if isinstance(resolved, ResolvedWorkload):
        asked = (plugin for plugin in state.plugins if any(map(plugin.governs, resolved.pod_sets)))
        found += [kind.resource for plugin in asked for kind in plugin.watched_kinds]
        # Volcano is told the queue only if it has one of that name, and that cannot be put right later.
        by_volcano = any(each.scheduler == keys.VOLCANO for each in resolved.pod_sets)
        if by_volcano and resolved.queue and not resolved.queue.volcano:
            found.append(VOLCANO_QUEUES)
    return found
