"""Volcano counts gated pods as demand, so a waiter in one of its queues shrinks the share of every other."""

from webhook.diagnosis.survey import Survey
from webhook.model import keys
from webhook.model.raw import Raw
from webhook.model.workload import Identity

ADVICE = (
    "Volcano's proportion plugin counts a waiter's gated pods as its queue's demand. Use the capacity plugin in its "
    "place, or one Volcano queue for all; docs/volcano.md has the settings. Deleting the waiter helps at once."
)


def rival_waiters(survey: Survey, pod: Identity) -> dict[Identity, str]:
    """The waiters with gated pods in another Volcano queue than this pod's, each with that queue."""
    state = survey.state
    if not _is_volcanos(survey, pod):
        return {}
    # One that is on hold keeps its gated pods. One that can be suspended has none while it waits.
    held = (job.identity for job in map(state.job, state.lookups.gated) if job and job.stamp and not job.running)
    waiters = {
        each
        for each in (*held, *(each.identity for each in state.pending))
        if each in survey.workloads and not survey.adapter(each).suspend_path
    }
    record = state.pods[pod]
    owner = state.owner_of(pod.namespace, record.owner.uid) if record.owner else None
    has_group = owner and owner.adapter.makes_pod_group
    own = _queue_of(survey, owner.identity if owner and has_group else pod)
    queues = {each: _queue_of(survey, each) for each in sorted(waiters) if _is_volcanos(survey, each)}
    return {each: queue for each, queue in queues.items() if queue != own}


def _is_volcanos(survey: Survey, identity: Identity) -> bool:
    default = keys.DEFAULT_SCHEDULER if identity in survey.state.pods else keys.VOLCANO
    return (Raw(survey.workloads[identity]).at("spec").text("schedulerName") or default) == keys.VOLCANO


def _queue_of(survey: Survey, identity: Identity) -> str:
    """As Volcano reads it, whatever queue it is charged to."""
    raw = Raw(survey.workloads[identity])
    if path := survey.adapter(identity).volcano_queue_path:
        return raw.at(*path[:-1]).text(path[-1]) or "default"
    return raw.at("metadata", "annotations").text(keys.VOLCANO_QUEUE) or "default"
