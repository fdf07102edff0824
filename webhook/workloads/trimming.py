"""Cutting an object down to the fields that are read. Commands, variables and the settings of volumes go."""

from collections.abc import Callable, Mapping
from typing import Any

from webhook.model import keys
from webhook.model.raw import Json

# True keeps a value whole. A mapping keeps the named keys, of a mapping or of each one in a list.
Shape = bool | Callable[[Any], Any] | Mapping[str, "Shape"]

REDACTED = "redacted"
_ANNOTATIONS = frozenset(
    (
        *keys.READ_ANNOTATIONS,
        keys.STAMP,
        keys.SUBMITTER,
        keys.EVICTED,
        keys.MIRROR_POD,
        keys.MIN_MEMBER,
        keys.BETA_STORAGE_CLASS,
        "batch.kubernetes.io/job-completion-index",
        "volcano.sh/task-index",
    )
)


def cut(value: Any, shape: Shape) -> Any:
    if shape is True:
        return value
    if callable(shape):
        return shape(value)
    if isinstance(value, list):
        return [cut(each, shape) for each in value]
    if not (isinstance(value, dict) and isinstance(shape, Mapping)):
        return None
    kept = ((key, cut(value[key], inner)) for key, inner in shape.items() if value.get(key) is not None)
    return {key: inner for key, inner in kept if inner is not None}


def whole(names: str) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), True)


def mappings(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _annotations(value: Any) -> Json | None:
    found = value.items() if isinstance(value, dict) else ()
    return {key: text for key, text in found if key in _ANNOTATIONS} or None


def _env(value: Any) -> list[Json] | None:
    """Keeps only the fact that a container exposes devices, which the webhook refuses."""
    exposes = any(
        each.get("name") == keys.VISIBLE_DEVICES
        and (each.get("valueFrom") or each.get("value") not in (None, *keys.HARMLESS_VISIBLE_DEVICES))
        for each in mappings(value)
    )
    return [{"name": keys.VISIBLE_DEVICES, "value": REDACTED}] if exposes else None


def _volumes(value: Any) -> list[Json]:
    """The type decides whether a volume ties a pod to a node. Its settings may hold credentials."""
    shape: Shape = {"name": True, "persistentVolumeClaim": whole("claimName")}
    return [{**{kind: {} for kind in each}, **cut(each, shape)} for each in mappings(value)]


_CONTAINER: Shape = {
    **whole("name image resources restartPolicy"),
    "ports": whole("hostPort containerPort protocol hostIP"),
    "env": _env,
}
POD_SPEC: dict[str, Shape] = {
    **whole("nodeName nodeSelector affinity tolerations topologySpreadConstraints schedulerName schedulingGates"),
    **whole("priority priorityClassName runtimeClassName overhead resources resourceClaims hostNetwork restartPolicy"),
    "preemptionPolicy": True,
    "containers": _CONTAINER,
    "initContainers": _CONTAINER,
    "volumes": _volumes,
}
METADATA: dict[str, Shape] = {
    **whole("name generateName namespace uid labels creationTimestamp"),
    **whole("deletionTimestamp deletionGracePeriodSeconds"),
    "annotations": _annotations,
    "ownerReferences": whole("apiVersion kind name uid controller"),
}
TEMPLATE: Shape = {"metadata": METADATA, "spec": POD_SPEC}
JOBSET_SPEC: dict[str, Shape] = {
    "replicatedJobs": {
        **whole("name replicas"),
        "template": {"metadata": METADATA, "spec": {**whole("parallelism completions"), "template": TEMPLATE}},
    },
}
