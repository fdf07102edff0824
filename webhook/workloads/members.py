"""What a pod says of the gang that it is in, where that gang has no job object."""

import contextlib
import hashlib
import re
from collections.abc import Collection
from enum import Enum
from typing import NamedTuple

import msgspec

from webhook.model import keys
from webhook.model.raw import Json, Malformed, Raw
from webhook.model.workload import GANG_RESOURCE, Identity
from webhook.workloads.adapter import MAIN, read_owner, read_rank
from webhook.workloads.sizes import size_of
from webhook.workloads.trimming import POD_SPEC, cut

LEADER, WORKER = "leader", "worker"
# What a gated member's stamp has for its root, since the gang's object may not exist yet.
_KEY = "gang/"
_POD_INDEX = "apps.kubernetes.io/pod-index"
_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,200}[a-z0-9])?")
_AS_A_WHOLE = (keys.REQUIRED_TOPOLOGY, keys.PREFERRED_TOPOLOGY, keys.SLICE_TOPOLOGY, keys.SLICE_CONSTRAINTS)
# Annotations that bear on where a pod can go.
_PLACING = (
    *keys.TOPOLOGY_ANNOTATIONS,
    *keys.GPU_ANNOTATIONS,
    *keys.VOLCANO_QUEUE_ANNOTATIONS,
    keys.GROUP_NAME,
    keys.NUMA_POLICY,
    keys.NETWORK_MODE,
    keys.NETWORK_TIER,
    keys.PREEMPTABLE,
    keys.LWS_EXCLUSIVE,
)
_NOT_OF_A_TEMPLATE = ("schedulingGates", "nodeName")
_NOT_OF_A_SHAPE = ("containers", "initContainers", "resources", "overhead", "volumes", "restartPolicy")


class Source(Enum):
    """What makes the pods a gang. Each value is the resource of the object that says how large it is."""

    LEADER_WORKER_SET = "leaderworkersets.leaderworkerset.x-k8s.io"
    STATEFUL_SET = "statefulsets.apps"
    PLAIN = "pods"
    COSCHEDULING = "podgroups.scheduling.x-k8s.io"
    VOLCANO = "podgroups.scheduling.volcano.sh"

    @property
    def is_pod_group(self) -> bool:
        return self not in (Source.LEADER_WORKER_SET, Source.STATEFUL_SET)


class Member(NamedTuple):
    source: Source
    # The name of the gang's object, and that of the LeaderWorkerSet, StatefulSet or group.
    gang: str
    of: str
    pod_set: str = MAIN
    rank: int | None = None
    # The size of the gang, where the pod gives it.
    size: int = 0
    # For Kueue's groups.
    starts_alone: bool = False
    serving: bool = False
    retriable: bool = True

    def pod_set_among(self, names: Collection[str]) -> str:
        return MAIN if MAIN in names else self.pod_set


def gang_key(gang: Identity) -> str:
    return f"{_KEY}{gang.namespace}/{gang.name}"


def gang_named_by(root: str) -> Identity | None:
    namespace, _, name = root.removeprefix(_KEY).partition("/")
    return Identity(GANG_RESOURCE, namespace, name) if root.startswith(_KEY) else None


def read_member(pod: Raw, *, shaped: bool = False) -> Member | None:
    """`shaped` also works out the pod set of a group's pod, which costs more."""
    # A typo in one of these fields must not make the pod free.
    with contextlib.suppress(Malformed):
        member = _of_stateful_set(pod) or _of_group(pod.at("metadata"))
        if member and shaped and member.source.is_pod_group and not member.starts_alone:
            return member._replace(pod_set=f"role-{shape_of(as_template(pod))}")
        return member
    return None


def names_a_pod_group(metadata: Raw) -> bool:
    return (
        keys.COSCHEDULING_GROUP in metadata.at("labels").data or keys.VOLCANO_GROUP in metadata.at("annotations").data
    )


def asks_for_topology(template: Raw) -> bool:
    return not template.at("metadata", "annotations").data.keys().isdisjoint(_AS_A_WHOLE)


def as_template(pod: Raw) -> Json:
    """A pod or a template, cut down to what its placement depends on."""
    metadata, spec = pod.at("metadata"), cut(pod.at("spec").data, POD_SPEC)
    annotations = {key: value for key, value in metadata.text_map("annotations").items() if key in _PLACING}
    return {
        "metadata": {"labels": metadata.text_map("labels"), "annotations": annotations},
        "spec": {key: value for key, value in spec.items() if key not in _NOT_OF_A_TEMPLATE},
    }


def shape_of(template: Json) -> str:
    """Equal for pods that can take each other's place. Images, labels, volumes and spelling may differ."""
    spec = Raw(template).at("spec")
    size, containers = size_of(spec), spec.each("containers") + spec.each("initContainers")
    ports = [port for each in containers for one in each.each("ports") if (port := one.integer("hostPort"))]
    others = {key: value for key, value in spec.data.items() if value and key not in _NOT_OF_A_SHAPE}
    shape = [template["metadata"]["annotations"], size.requests, size.exclusive, ports, others]
    return _digest(msgspec.json.encode(shape, order="sorted"))


def gang_name(kind: str, name: str) -> str:
    """A label's value can hold what an object's name cannot."""
    if not _NAME.fullmatch(name):
        name = "-".join((*re.findall("[a-z0-9]+", name.lower()[:200]), _digest(name.encode(errors="replace"))))
    return f"{kind.lower()}.{name}"


def _of_stateful_set(pod: Raw) -> Member | None:
    metadata = pod.at("metadata")
    labels = metadata.at("labels")
    if not ((lws := labels.text(keys.LWS_NAME)) or asks_for_topology(pod)):
        return None
    if not (owner := read_owner(metadata)) or owner.kind != "StatefulSet":
        return None
    index = read_rank(labels.text(_POD_INDEX))
    if not lws:
        return Member(Source.STATEFUL_SET, gang_name(owner.kind, owner.name), owner.name, MAIN, index)
    # The labels for group and rank are added by a webhook that comes after us.
    group, pod_set, index = (metadata.text("name"), LEADER, 0) if owner.name == lws else (owner.name, WORKER, index)
    size = read_rank(metadata.at("annotations").text(keys.LWS_SIZE)) or 0
    return Member(Source.LEADER_WORKER_SET, gang_name("LeaderWorkerSet", group), lws, pod_set, index, size)


def _of_group(metadata: Raw) -> Member | None:
    labels, annotations = metadata.at("labels"), metadata.at("annotations")
    names = {
        Source.PLAIN: labels.text(keys.POD_GROUP) or annotations.text(keys.POD_GROUP),
        Source.COSCHEDULING: labels.text(keys.COSCHEDULING_GROUP),
        Source.VOLCANO: annotations.text(keys.VOLCANO_GROUP),
    }
    for source, name in names.items():
        if name:
            return Member(
                source,
                gang_name("PodGroup", name),
                name,
                rank=read_rank(labels.text(annotations.text(keys.POD_GROUP_INDEX_LABEL) or keys.POD_GROUP_INDEX)),
                size=read_rank(annotations.text(keys.POD_GROUP_SIZE)) or 0,
                starts_alone=annotations.text(keys.POD_GROUP_FAST) == "true",
                serving=annotations.text(keys.POD_GROUP_SERVING) == "true",
                retriable=annotations.text(keys.POD_GROUP_RETRIABLE) != "false",
            )
    return None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]
