"""From what someone typed, such as job/train, to the objects that it names."""

import itertools

from webhook.diagnosis.privacy import is_visible
from webhook.diagnosis.survey import Survey, reference_to
from webhook.files.errors import unusable
from webhook.model.raw import quoted
from webhook.model.text import listed, suggestion
from webhook.model.workload import GANG_RESOURCE, Identity
from webhook.state.cluster import ClusterState
from webhook.state.records import JobRecord
from webhook.state.stale import stale_kinds
from webhook.workloads.adapter import Adapter
from webhook.workloads.controllers import CONTROLLER_TYPES
from webhook.workloads.kinds import kind_of
from webhook.workloads.members import gang_name

# Kinds that are known only through what they own, with kubectl's short names.
_OWNERS = {
    "Deployment": "deploy",
    "ReplicaSet": "rs",
    "StatefulSet": "sts",
    "DaemonSet": "ds",
    "CronJob": "cj",
    "TrainJob": "",
    "RayJob": "",
    "RayService": "",
    "LeaderWorkerSet": "lws",
    "PodGroup": "pg",
}
_MAX_SUGGESTED_BY_THE_LEADER = 200
_GROUPS = {kind: version.partition("/")[0] for version, kind in CONTROLLER_TYPES}


def find_targets(survey: Survey, reference: str, namespace: str) -> list[Identity]:
    """One object; or for a Deployment and its like, all that it owns."""
    word, _, name = reference.rpartition("/")
    word = word.lower()
    kinds = survey.state.kinds.submitted
    adapters = [each for each in kinds if not word or word in _names_of(each)]
    owner = next((kind for kind, short in _OWNERS.items() if word in _owner_names(kind, short)), None)
    if not (adapters or owner):
        known = [*dict.fromkeys(each.short_name or each.kind.lower() for each in kinds), *map(str.lower, _OWNERS)]
        raise unusable(reference, f"unknown kind {quoted(word)}{suggestion(word, known)}; use {listed(known, 40)}")
    state = survey.state
    if owner and (owned := _gangs_of(state, owner, name, namespace) or _owned_by(state, owner, name, namespace)):
        return owned
    # A job object before a pod of the same name.
    for adapter in sorted(adapters, key=lambda each: each.is_pod):
        if state.record(identity := Identity(adapter.resource, namespace, name)):
            return [identity]
    raise unusable(reference, _not_found(survey, {each.resource for each in adapters}, name, namespace, owner))


def pods_of(state: ClusterState, root: JobRecord) -> list[Identity]:
    """Its own pods and those of the job objects below it, less the finished ones."""
    if root.gang:
        return sorted(each.identity for each in state.members.of(root.identity) if not each.finished)
    uids = {root.uid, *state.owners.below(root.uid)}
    return sorted(
        identity
        for identity, pod in state.pods.items()
        if pod.owner and pod.owner.uid in uids and not pod.finished and identity.namespace == root.identity.namespace
    )


def _names_of(adapter: Adapter) -> set[str]:
    plain = {adapter.kind.lower(), adapter.plural, adapter.short_name or ("po" if adapter.is_pod else adapter.plural)}
    return plain | {f"{each}.{adapter.group}" for each in plain if adapter.group}


def _owner_names(kind: str, short: str) -> set[str]:
    tails = ("", f".{_GROUPS[kind]}") if kind in _GROUPS else ("", ".scheduling.x-k8s.io", ".scheduling.volcano.sh")
    return {short, *(f"{kind.lower()}{plural}{tail}" for plural in ("", "s") for tail in tails)} - {""}


def _gangs_of(state: ClusterState, kind: str, name: str, namespace: str) -> list[Identity]:
    """Each gang; or its pods, while it is not stored. A LeaderWorkerSet's group may also be named by itself."""
    gangs = {*state.members.made_from(namespace, name), Identity(GANG_RESOURCE, namespace, gang_name(kind, name))}
    return [
        found
        for gang in sorted(each for each in gangs if kind_of(each) == kind)
        for found in ([gang] if gang in state.jobs else sorted(pod.identity for pod in state.members.of(gang)))
    ]


def _owned_by(state: ClusterState, kind: str, name: str, namespace: str) -> list[Identity]:
    found = []
    for identity in [each for kind in (state.jobs, state.pods) for each in kind if each.namespace == namespace]:
        record = state.record(identity)
        if record and record.owner and not record.finished:
            owner = (record.owner.kind, record.owner.name)
            if kind == "Deployment" and owner[0] == "ReplicaSet":
                owner = (kind, owner[1].rpartition("-")[0])
            if owner == (kind, name):
                found.append(identity)
    # A RayJob's cluster before its submitter.
    return sorted(found, key=lambda each: (not (each in state.jobs and state.jobs[each].top_owner), each))


def _not_found(survey: Survey, resources: set[str], name: str, namespace: str, owner: str | None) -> str:
    if owner and (found := survey.state.owners.named(owner, namespace, name)) and (found.suspended or found.finished):
        return f"it {'has finished' if found.finished else 'is suspended'}, and has no pod or job"
    if owner in _GROUPS and owner in survey.others and not survey.state.owners.named(owner, namespace, name):
        owner = None
    if owner:
        return (
            f"no {owner} of that name has a pod or job in namespace {namespace}. If they are being refused, "
            f"`kubectl get events -n {namespace} --field-selector reason=FailedCreate` says why"
        )
    if unreadable := sorted(resources & stale_kinds(survey.state).keys()):
        return f"not found, but {listed(unreadable)} cannot be listed: `gpuwarden doctor` says why"
    visible = (each for kind in (survey.state.jobs, survey.state.pods) for each in kind if is_visible(survey, each[1]))
    known = list(itertools.islice(visible, _MAX_SUGGESTED_BY_THE_LEADER if survey.is_shared else None))
    if elsewhere := [each for each in known if each.name == name]:
        return f"not found in namespace {namespace}; did you mean {listed(map(reference_to, sorted(elsewhere)), 3)}?"
    names = [each.name for each in known if each.namespace == namespace and each.resource in resources]
    return (
        f"not found in namespace {namespace}{suggestion(name, names)}. A refused workload is never stored: "
        "`gpuwarden check -f FILE` repeats the answer, and `gpuwarden audit list --verdict deny` has the original"
    )
