"""Kinds that make job objects, gangs or pods, and what they would make."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from webhook.model import keys
from webhook.model.raw import Json, Raw
from webhook.model.workload import GANG_RESOURCE, Identity, Owner
from webhook.workloads import gang_sources, ray, trainjob
from webhook.workloads.adapter import MAX_PODS, Adapter, has_condition, read_count, read_owner, read_queue_name
from webhook.workloads.gang import Description, gang_object
from webhook.workloads.kinds import GANG, JOB, JOBSET, OPERATOR_TYPES, POD, RAY_CLUSTER
from webhook.workloads.kueue_keys import labels_of_whole
from webhook.workloads.members import gang_name

_REPLICATED = ("Deployment", "ReplicaSet", "StatefulSet")
CONTROLLER_TYPES = (
    *(("apps/v1", kind) for kind in (*_REPLICATED, "DaemonSet")),
    ("batch/v1", "CronJob"),
    *OPERATOR_TYPES,
)
# An edit to one of these replaces what runs, and so is checked as its create is.
ROLLING_KINDS = ("LeaderWorkerSet", "RayService")
_API_VERSIONS = {kind: version for version, kind in CONTROLLER_TYPES}
# By kind, CEL for the list of what bears labels and pods inside the object {0}. A TrainJob has nothing.
CEL_TEMPLATES = {
    **dict.fromkeys((*_REPLICATED, "DaemonSet"), "[{0}.spec.template]"),
    "CronJob": "[dyn({0}.spec.jobTemplate), dyn({0}.spec.jobTemplate.spec.template)]",
    "TrainJob": "[]",
    **{kind: ray.cel_templates_in(f"{{0}}.?spec.?{field}") for kind, field in ray.CLUSTER_FIELDS.items()},
    "LeaderWorkerSet": "['leaderTemplate', 'workerTemplate'].map(k, {0}.?spec.?leaderWorkerTemplate[?k].orValue({}))",
}


class Eviction(Enum):
    """How the job object that it has made is stopped."""

    # That object is suspended. Our webhook keeps it so while it waits.
    DIRECT = auto()
    # The same; but one that is not to come back is stopped through its owner, which would otherwise resume it.
    FOR_GOOD_BY_OWNER = auto()
    # The owner is suspended, which deletes it, and then resumed, which makes another.
    BY_OWNER = auto()
    # The owner would fail.
    FATAL = auto()


class Controller(NamedTuple):
    """All that is kept of one."""

    uid: str
    queue_label: str
    # None for a kind that does not say.
    replicas: int | None
    owner: Owner | None
    submitter: str = ""
    # Its labels for priority and time limit, if its kind has them passed on.
    labels: tuple[tuple[str, str], ...] = ()
    gang: Description | None = None
    eviction: Eviction = Eviction.DIRECT
    suspended: bool = False
    finished: bool = False
    # Whether it was we who suspended it.
    evicted: bool = False


class Made(NamedTuple):
    adapter: Adapter
    obj: Json
    # How many at once.
    copies: int = 1


def is_controller(obj: Json) -> bool:
    return (obj.get("apiVersion"), obj.get("kind")) in CONTROLLER_TYPES


def makes_whole(obj: Json) -> bool:
    """Whether it makes a job object or a gang that is decided in its name."""
    if obj.get("kind") == "StatefulSet":
        return is_controller(obj) and gang_sources.of_stateful_set(Raw(obj), 0) is not None
    return (obj.get("apiVersion"), obj.get("kind")) in OPERATOR_TYPES


def resource_of(kind: str) -> str:
    return f"{kind.lower()}s.{_API_VERSIONS[kind].partition('/')[0]}"


def read_controller(kind: str, raw: Raw) -> Controller:
    metadata, spec = raw.at("metadata"), raw.at("spec")
    replicas = _replicas(spec) if kind in (*_REPLICATED, "LeaderWorkerSet") else None
    if replicas and metadata.text("deletionTimestamp"):
        replicas = 0
    annotations = metadata.at("annotations")
    controller = Controller(
        metadata.text("uid"),
        read_queue_name(raw).label,
        replicas,
        read_owner(metadata),
        annotations.text(keys.SUBMITTER),
        gang=_gang_of(kind, raw, replicas or 0),
    )
    if kind not in (*JOBSET.made_by, *RAY_CLUSTER.made_by):
        return controller
    status = raw.at("status").text("jobDeploymentStatus")
    finished = has_condition(raw, ("Complete", "Failed")) or status in ("Complete", "Failed", "ValidationFailed")
    eviction = Eviction.FOR_GOOD_BY_OWNER if kind == "TrainJob" else Eviction.DIRECT
    if kind == "RayJob" and not finished:
        # KubeRay fails one that is suspended without this field, and does not suspend one that waits for its user.
        survives = spec.flag("shutdownAfterJobFinishes") and status != "Waiting"
        eviction = Eviction.BY_OWNER if survives else Eviction.FATAL
    return controller._replace(
        labels=tuple(labels_of_whole(raw).items()),
        eviction=eviction,
        suspended=spec.flag("suspend"),
        finished=finished,
        evicted=eviction == Eviction.BY_OWNER and keys.EVICTED in annotations.data,
    )


def _gang_of(kind: str, raw: Raw, replicas: int) -> Description | None:
    if kind == "LeaderWorkerSet":
        return gang_sources.of_leader_worker_set(raw, _API_VERSIONS[kind])
    return gang_sources.of_stateful_set(raw, replicas) if kind == "StatefulSet" else None


def _replicas(spec: Raw) -> int:
    replicas = read_count(spec, "replicas")
    return 1 if replicas is None else replicas


def made_whole(
    obj: Json,
    namespace: str,
    find_runtime: Callable[[Identity], object],
    governed: Callable[[Description], Description | None],
) -> Made | None:
    """The job object or gang that it makes. Raises RuntimeNotFound."""
    raw = Raw(obj)
    kind, metadata = raw.text("kind"), raw.at("metadata")
    name = metadata.text("name") or metadata.text("generateName")
    if kind == "TrainJob" and (named := trainjob.runtime_named_by(raw, namespace)):
        if not isinstance(runtime := find_runtime(named), trainjob.Runtime):
            raise trainjob.RuntimeNotFound(named)
        return _named(JOBSET, trainjob.jobset_of(raw, runtime), name)
    if kind in ray.CLUSTER_FIELDS and (cluster := ray.cluster_of(raw)):
        return _named(RAY_CLUSTER, cluster, name)
    controller = read_controller(kind, raw)
    if not (controller.replicas and controller.gang and (gang := governed(controller.gang))):
        return None
    copies = _bounded(raw, controller.replicas) if kind == "LeaderWorkerSet" else 1
    return Made(GANG, gang_object(Identity(GANG_RESOURCE, namespace, gang_name(kind, name)), gang), copies)


def made_by(obj: Json) -> Made | None:
    """The Jobs or pods that one of Kubernetes' own controllers makes, one by one."""
    raw = Raw(obj)
    spec, kind = raw.at("spec"), (raw.text("apiVersion"), raw.text("kind"))
    if kind == ("batch/v1", "CronJob"):
        adapter: Adapter = JOB
        template, copies = spec.at("jobTemplate"), 1
    elif kind[0] == "apps/v1" and kind[1] in _REPLICATED:
        adapter, template, copies = POD, spec.at("template"), _bounded(raw, _replicas(spec))
    else:
        return None
    metadata = {**template.at("metadata").data, "name": None, "generateName": raw.at("metadata").text("name") + "-"}
    if kind[1] == "Deployment":
        # A new revision's hash is its own, so `matchLabelKeys` with it passes over the pods of earlier ones.
        metadata["labels"] = {**template.at("metadata").text_map("labels"), "pod-template-hash": "(new)"}
    if kind[1] in ("Deployment", "ReplicaSet"):
        # A pod with a controller leaves room for its siblings. A StatefulSet's would also wait for claims to appear.
        owner = {"kind": "ReplicaSet", "name": raw.at("metadata").text("name"), "uid": "(new)", "controller": True}
        metadata["ownerReferences"] = [owner]
    return Made(adapter, {**template.data, "metadata": metadata}, copies) if copies else None


def _bounded(raw: Raw, copies: int) -> int:
    if copies > MAX_PODS:
        raise raw.at("spec").error("replicas", f"{copies} is more than the limit of {MAX_PODS}")
    return copies


def _named(adapter: Adapter, obj: Json, name: str) -> Made:
    metadata = {**Raw(obj).at("metadata").data, "name": name}
    return Made(adapter, {**obj, "apiVersion": adapter.api_version, "kind": adapter.kind, "metadata": metadata})
