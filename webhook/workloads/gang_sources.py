"""Describing a gang: from a LeaderWorkerSet, from a StatefulSet, or from the pods of a group."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from webhook.model import keys
from webhook.model.quantities import is_extended
from webhook.model.raw import Json, Raw
from webhook.model.watched import WatchedKind
from webhook.model.workload import Owner
from webhook.workloads.adapter import MAIN, read_count, read_owner, read_rank
from webhook.workloads.gang import Description, GangSet, Upkeep
from webhook.workloads.kueue_keys import labels_of_whole
from webhook.workloads.members import LEADER, WORKER, Member, as_template, asks_for_topology, shape_of
from webhook.workloads.pod import REPLACING_OWNERS
from webhook.workloads.sizes import size_of

_LEVELS = (keys.REQUIRED_TOPOLOGY, keys.PREFERRED_TOPOLOGY)


class PodGroup(NamedTuple):
    min_member: int
    # What names its queue, priority and time limit.
    metadata: Json


def _read_pod_group(raw: Raw) -> PodGroup:
    spec = raw.at("spec")
    annotations = {keys.VOLCANO_QUEUE: queue} if (queue := spec.text("queue")) else {}
    return PodGroup(read_count(spec, "minMember") or 0, {"labels": labels_of_whole(raw), "annotations": annotations})


POD_GROUP_KINDS = tuple(
    WatchedKind(version, "PodGroup", "podgroups", _read_pod_group, namespaced=True, optional=True)
    for version in ("scheduling.x-k8s.io/v1alpha1", "scheduling.volcano.sh/v1beta1")
)


def of_stateful_set(raw: Raw, replicas: int) -> Description | None:
    """None unless it asks for a topology, and is no part of a LeaderWorkerSet."""
    spec = raw.at("spec")
    template = spec.at("template")
    if not asks_for_topology(template) or template.at("metadata", "labels").text(keys.LWS_NAME):
        return None
    pod_set = GangSet(MAIN, replicas, read_count(spec.at("ordinals"), "start") or 0, as_template(template))
    return Description(
        {"labels": labels_of_whole(raw)}, (pod_set,), "service", _as_owner(raw, "apps/v1", "StatefulSet")
    )


def of_leader_worker_set(raw: Raw, api_version: str) -> Description:
    """One of its groups."""
    group, metadata = raw.at("spec", "leaderWorkerTemplate"), raw.at("metadata")
    size = 1 if (given := read_count(group, "size")) is None else given
    leader, worker = (as_template(group.at(key)) for key in ("leaderTemplate", "workerTemplate"))
    pod_sets: tuple[GangSet, ...] = (GangSet(MAIN, size, 0, worker),)
    annotations = {key: value for key, value in metadata.text_map("annotations").items() if key == keys.LWS_EXCLUSIVE}
    if group.at("leaderTemplate"):
        pod_sets = (GangSet(LEADER, 1, 0, leader), GangSet(WORKER, max(0, size - 1), 1, worker))
        asked = [[each["metadata"]["annotations"].get(key) for key in _LEVELS] for each in (leader, worker)]
        devices = [set(filter(is_extended, size_of(Raw(each["spec"])).requests)) for each in (leader, worker)]
        if asked[0] == asked[1] and (any(asked[0]) or devices[0] & devices[1]):
            # One rack or GPU model for the leader, and another for its workers, is never what is meant.
            annotations[keys.GROUP_NAME] = "group"
    for each in pod_sets:
        each.template["metadata"]["labels"][keys.LWS_NAME] = metadata.text("name")
        each.template["metadata"]["annotations"] = annotations | each.template["metadata"]["annotations"]
    top = _as_owner(raw, api_version, "LeaderWorkerSet")
    labels = labels_of_whole(raw) | labels_of_whole(Raw(worker)) | labels_of_whole(Raw(leader))
    return Description({"labels": labels}, pod_sets, "service", top)


def group_of_size(group: Description, size: int) -> Description:
    """A LeaderWorkerSet's group as its pods size it. Those of an older revision are not rebuilt from its spec."""
    last = group.pod_sets[-1]
    return group._replace(pod_sets=(*group.pod_sets[:-1], last._replace(size=max(0, size - last.first_rank))))


def group_number(gang: str) -> int:
    return read_rank(gang.rpartition("-")[2]) or 0


def of_pods(pods: Sequence[tuple[Member, Json]], size: int, group: PodGroup | None = None) -> Description:
    """One pod set for each shape. A first pod that may start alone stands for all `size`."""
    by_shape: dict[str, list[tuple[Member, Json]]] = {}
    for member, pod in pods[:1] if pods[0][0].starts_alone else pods[:size]:
        by_shape.setdefault(member.pod_set, []).append((member, pod))
    pod_sets = tuple(
        GangSet(
            name,
            size if alike[0][0].starts_alone else len(alike),
            0 if alike[0][0].starts_alone else min((member.rank or 0 for member, _ in alike)),
            reduce(_in_common, (Raw(pod) for _, pod in alike[1:]), as_template(Raw(alike[0][1]))),
        )
        for name, alike in sorted(by_shape.items())
    )
    owners = {owner.kind if (owner := read_owner(Raw(pod).at("metadata"))) else "" for _, pod in pods[:size]}
    upkeep: Upkeep = "service" if owners <= set(REPLACING_OWNERS) else "bare" if owners == {""} else "owned"
    inherited = group.metadata if group else {"labels": {}}
    first = Raw(pods[0][1])
    metadata = {**inherited, "labels": inherited["labels"] | labels_of_whole(first)}
    return Description(metadata, pod_sets, upkeep, pod_owner=read_owner(first.at("metadata")))


def of_alike(member: Member, pod: Json, count: int, group: PodGroup | None) -> Description:
    """So many pods like this one, as a part of a group: its slices need not come out even."""
    gang = of_pods([(member._replace(starts_alone=True), pod)], count, group)
    annotations = gang.pod_sets[0].template["metadata"]["annotations"]
    for key in (keys.SLICE_TOPOLOGY, keys.SLICE_SIZE, keys.SLICE_CONSTRAINTS, keys.GROUP_NAME):
        annotations.pop(key, None)
    return gang


def are_alike(one: Description, other: Description, *, but_for_size: bool = False) -> bool:
    """Whether a plan for one is a plan for the other."""

    def essence(gang: Description) -> object:
        pod_sets = [
            (each.name, but_for_size or each.size, shape_of(each.template), labels_of_whole(Raw(each.template)))
            for each in gang.pod_sets
        ]
        return gang.metadata, gang.top_owner, pod_sets

    return essence(one) == essence(other)


def _in_common(template: Json, pod: Raw) -> Json:
    """Without the labels and the volume claims that tell its pods apart."""
    labels, volumes = pod.at("metadata", "labels").data, pod.at("spec").each("volumes")
    claims = {"", *(each.at("persistentVolumeClaim").text("claimName") for each in volumes)}
    own = template["metadata"]["labels"]
    kept = (
        e.data
        for e in Raw(template).at("spec").each("volumes")
        if e.at("persistentVolumeClaim").text("claimName") in claims
    )
    return {
        "metadata": {**template["metadata"], "labels": {key: own[key] for key in own if labels.get(key) == own[key]}},
        "spec": {**template["spec"], "volumes": list(kept)},
    }


def _as_owner(raw: Raw, api_version: str, kind: str) -> Owner:
    metadata = raw.at("metadata")
    return Owner(kind, metadata.text("name"), metadata.text("uid"), api_version)
