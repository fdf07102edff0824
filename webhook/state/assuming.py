"""Counting what is assumed in each index that it bears on, until the watch shows it or it is forgotten."""

from webhook.model.pod_rules import NOBODY
from webhook.model.stamp import State
from webhook.model.workload import POD_RESOURCE, Owner
from webhook.state.assumed import Assumed, AssumedPod, AssumedWorkload
from webhook.state.indexes import Indexes
from webhook.state.pod_usage import assigned_usage
from webhook.state.records import JobRecord, PodRecord, pod_assignment


def assume(state: Indexes, assumed: Assumed) -> None:
    old = state.assumed.get(assumed.id)
    if old and not _is_filed_alike(old, assumed):
        withdraw(state, old)
    state.assumed[assumed.id] = assumed
    if state.replacements and assumed.stamp.assignments and (owner := _owner_of_pod(state, assumed)):
        node = next(iter(assumed.stamp.assignments[0].nodes), "")
        state.replacements.take(assumed.identity.namespace, owner, assumed.id, node)
    if isinstance(assumed, AssumedPod):
        _assume_pod(state, assumed)
    elif isinstance(assumed, AssumedWorkload):
        _assume_workload(state, assumed)


def withdraw(state: Indexes, assumed: Assumed) -> None:
    del state.assumed[assumed.id]
    if isinstance(assumed, AssumedWorkload):
        state.accounts.forget(assumed)
        state.pending.remove(assumed.key)
        state.owners.forget(assumed)
        state.nominees.forget(assumed)
    else:
        state.accounts.put_pod_usages({assumed.key: None})


def withdraw_shown(state: Indexes, record: PodRecord | JobRecord) -> None:
    for assumed in (state.assumed.get(record.id), *state.accounts.assumed_for(record.identity)):
        if assumed and assumed.id in state.assumed and assumed.shown_by(record):
            withdraw(state, assumed)


def _is_filed_alike(old: Assumed, new: Assumed) -> bool:
    """A child is counted under its decision's id, so learning its name moves nothing."""
    if isinstance(old, AssumedPod) or isinstance(new, AssumedPod):
        return type(old) is type(new) and old.key == new.key
    return old.identity == new.identity


def _assume_pod(state: Indexes, pod: AssumedPod) -> None:
    namespace, assigned = pod.identity.namespace, pod_assignment(pod.stamp)
    neighbor, root = next(iter(pod.neighbors.values()), NOBODY), state.job_in(namespace, assigned.root)
    usage = assigned_usage(namespace, assigned, pod.requests, neighbor, root, state.reassigner)
    state.accounts.put_pod_usages({pod.key: usage})


def _assume_workload(state: Indexes, assumed: AssumedWorkload) -> None:
    state.owners.assume(assumed)
    state.nominees.assume(assumed, state.policy)
    state.accounts.assume(assumed)
    if assumed.stamp.state == State.WAITING and not state.record(assumed.identity):
        state.pending.put(assumed.key, assumed.stamp.queue, assumed.stamp, None)
    if assumed.committed:
        state.accounts.note_charge(assumed.identity, assumed.uid)


def _owner_of_pod(state: Indexes, assumed: Assumed) -> Owner | None:
    if assumed.identity.resource != POD_RESOURCE:
        return None
    known = assumed.result.patched if assumed.result else state.record(assumed.identity)
    return known.owner if known else None
