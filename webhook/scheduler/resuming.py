"""Resuming the RayJobs that an eviction has suspended, once their clusters have gone."""

from webhook.model import keys
from webhook.model.instant import Instant
from webhook.scheduler.actions import Amend, Cycle
from webhook.scheduler.in_flight import Writes
from webhook.state.cluster import ClusterState
from webhook.state.stale import stale_kinds
from webhook.workloads.kinds import RAY_CLUSTER

_RESUMED = {"metadata": {"annotations": {keys.EVICTED: None}}, "spec": {"suspend": False}}


def resume_evicted(state: ClusterState, now: Instant, writes: Writes, cycle: Cycle) -> None:
    """Also where we no longer enforce, since nobody else would."""
    for identity, uid in state.owners.evicted.items() if RAY_CLUSTER.resource not in stale_kinds(state) else ():
        has_cluster = any(job and job.top_owner for job in map(state.job, state.owners.below(uid)))
        if not (has_cluster or writes.full or writes.busy(identity, state, now)):
            writes.begin(cycle, Amend(identity, uid, _RESUMED))
