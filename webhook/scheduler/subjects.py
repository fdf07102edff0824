"""The objects that an Event is attached to: those that the workload's user would look at."""

from webhook.model.workload import GANG_RESOURCE, Owner
from webhook.mutation.gangs import Gang
from webhook.scheduler.actions import Notify
from webhook.state.cluster import ClusterState
from webhook.workloads.controllers import Controller
from webhook.workloads.kinds import POD


def subjects_of(event: Notify, state: ClusterState) -> list[Owner]:
    """A job and its top owner. For a gang, its source and its first pod stand in."""
    identity, job = event.identity, state.jobs.get(event.identity)
    if identity.resource != GANG_RESOURCE:
        kind = state.watched.get(identity.resource)
        own = Owner(kind.kind, identity.name, event.uid, kind.api_version) if kind else None
        return list(filter(None, (own, job.top_owner if job else None)))
    source = Gang(identity, state).source
    top = source.gang.top_owner if isinstance(source, Controller) and source.gang else None
    first = min(state.members.of(identity), key=lambda each: (each.finished, each.identity), default=None)
    pod = Owner(POD.kind, first.identity.name, first.uid, POD.api_version) if first else None
    return list(filter(None, (top, pod)))
