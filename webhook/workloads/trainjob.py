"""The JobSet that Kubeflow's Trainer, 2.0 to 2.3, makes from a TrainJob and its runtime, as far as we read it."""

from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

from webhook.model.raw import Json, Raw, quoted
from webhook.model.watched import WatchedKind
from webhook.model.workload import Identity
from webhook.workloads.adapter import read_count
from webhook.workloads.kueue_keys import labels_of_whole
from webhook.workloads.trimming import JOBSET_SPEC, METADATA, POD_SPEC, Shape, cut, whole

_API_VERSION = "trainer.kubeflow.org/v1alpha1"
_OWN_CONTROLLER = "trainer.kubeflow.org/trainjob-controller"
_STEP = "trainer.kubeflow.org/trainjob-ancestor-step"
# The name of the container that trains, and of MPI's workers.
_NODE = "node"
_TEMPLATE = {"metadata": METADATA, "spec": JOBSET_SPEC}
RUNTIME_SPEC: Shape = {"mlPolicy": {"numNodes": True, "mpi": whole("runLauncherAsNode")}, "template": _TEMPLATE}
TRAINJOB_SPEC: Shape = {
    **whole("runtimeRef suspend managedBy labels"),
    "trainer": whole("numNodes resourcesPerNode"),
    "podSpecOverrides": {"targetJobs": True, **POD_SPEC},
    "podTemplateOverrides": {"targetJobs": True, "metadata": METADATA, "spec": POD_SPEC},
    "runtimePatches": {"trainingRuntimeSpec": {"template": _TEMPLATE}},
}


class Runtime(NamedTuple):
    spec: Json


def _read_runtime(raw: Raw) -> Runtime:
    return Runtime(cut(raw.at("spec").data, RUNTIME_SPEC))


RUNTIME_KINDS = tuple(
    WatchedKind(_API_VERSION, kind, f"{kind.lower()}s", _read_runtime, namespaced=namespaced, optional=True)
    for kind, namespaced in (("ClusterTrainingRuntime", False), ("TrainingRuntime", True))
)


class RuntimeNotFound(Exception):
    def __init__(self, runtime: Identity) -> None:
        kind = next(each.kind for each in RUNTIME_KINDS if each.resource == runtime.resource)
        super().__init__(
            f"its {kind} {quoted(runtime.name)} was not found, so this says nothing of whether it fits. "
            "Its JobSet is decided when it is made"
        )


def runtime_named_by(raw: Raw, namespace: str) -> Identity | None:
    """None for a TrainJob that is handed to another controller."""
    spec = raw.at("spec")
    if spec.text("managedBy") not in ("", _OWN_CONTROLLER):
        return None
    kind = RUNTIME_KINDS[spec.at("runtimeRef").text("kind") == RUNTIME_KINDS[1].kind]
    return Identity(kind.resource, namespace if kind.namespaced else "", spec.at("runtimeRef").text("name"))


def jobset_of(raw: Raw, runtime: Runtime) -> Json:
    spec, own = raw.at("spec"), Raw(runtime.spec, ("its runtime's spec",))
    jobset = reduce(_patched, _patches(spec), own.at("template").data)
    # Trainer does not pass these on, so we do.
    labels = {**labels_of_whole(raw), **Raw(jobset).at("metadata").text_map("labels")}
    jobs = [_sized(each, spec.at("trainer"), own) for each in Raw(jobset).at("spec").each("replicatedJobs")]
    metadata = {**Raw(jobset).at("metadata").data, "labels": labels}
    return {"metadata": metadata, "spec": {"replicatedJobs": jobs, "suspend": spec.flag("suspend")}}


def _patches(spec: Raw) -> Iterator[Json]:
    """Each release has its own field."""
    yield {"metadata": {key: spec.at(key).data for key in ("labels", "annotations")}}
    for key in ("podSpecOverrides", "podTemplateOverrides"):
        for each in spec.each(key):
            fields = {name: value for name, value in each.data.items() if name != "targetJobs"}
            job = {"spec": {"template": {"spec": fields} if key == "podSpecOverrides" else fields}}
            targets = ({"name": target.text("name"), "template": job} for target in each.each("targetJobs"))
            yield {"spec": {"replicatedJobs": list(targets)}}
    yield from (each.at("trainingRuntimeSpec", "template").data for each in spec.each("runtimePatches"))


def _patched(value: Any, patch: Any) -> Any:
    """A strategic merge: mappings merge, and so do lists whose items have names."""
    if isinstance(value, dict) and isinstance(patch, dict):
        return value | {key: _patched(value.get(key), each) for key, each in patch.items() if each is not None}
    if not (isinstance(value, list) and isinstance(patch, list)):
        return patch
    if not all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in (*value, *patch)):
        return patch
    by_name = {each["name"]: each for each in value}
    for each in patch:
        by_name[each["name"]] = _patched(by_name.get(each["name"]), each)
    return list(by_name.values())


def _sized(job: Raw, trainer: Raw, runtime: Raw) -> Json:
    policy, nodes = runtime.at("mlPolicy"), read_count(trainer, "numNodes")
    is_trainer = job.at("template", "metadata", "labels").text(_STEP) == "trainer"
    is_mpi = policy.data.get("mpi") is not None
    is_worker, launcher_trains = is_mpi and job.text("name") == _NODE, policy.at("mpi").flag("runLauncherAsNode")
    count = read_count(job.at("template", "spec"), "parallelism")
    if is_trainer:
        count = read_count(policy, "numNodes") if nodes is None or is_mpi else nodes
    if is_worker and nodes is not None:
        count = max(nodes - 1, 1) if launcher_trains else nodes
    count = 1 if count is None else count
    spec: Json = {"parallelism": count, "completions": count}
    if (resources := trainer.at("resourcesPerNode").data) and (is_trainer or (is_worker and launcher_trains)):
        containers = job.at("template", "spec", "template", "spec").each("containers")
        if any(each.text("name") == _NODE for each in containers):
            spec["template"] = {"spec": {"containers": [{"name": _NODE, "resources": resources}]}}
    sized: Json = _patched(job.data, {"template": {"spec": spec}, **({"replicas": 1} if is_trainer else {})})
    return sized
