"""What a snapshot keeps of each object. Anything that is not listed here is left out."""

from collections.abc import Callable, Mapping
from typing import Any

from webhook.kube import journal, recent_use
from webhook.model import keys
from webhook.model.raw import Json, Raw
from webhook.workloads.controllers import CONTROLLER_TYPES
from webhook.workloads.kinds import ADAPTERS, adapter_for
from webhook.workloads.kubeflow import KubeflowAdapter

# True keeps a value whole. A mapping keeps the named keys, of a mapping or of each one in a list.
Shape = bool | Callable[[Any], Any] | Mapping[str, "Shape"]

REDACTED = "redacted"
_ANNOTATIONS = frozenset(
    (
        *keys.READ_ANNOTATIONS,
        keys.STAMP,
        keys.SUBMITTER,
        keys.MIRROR_POD,
        keys.MIN_MEMBER,
        keys.BETA_STORAGE_CLASS,
        "batch.kubernetes.io/job-completion-index",
        "volcano.sh/task-index",
    )
)


def redacted(obj: Json) -> Json:
    adapter = adapter_for(obj)
    shape = (_POD if adapter.is_pod else _JOB) if adapter else SHAPES.get(obj["kind"], {})
    kept: Json = _cut(obj, {"apiVersion": True, "kind": True, "metadata": _METADATA, **shape})
    return kept


def _cut(value: Any, shape: Shape) -> Any:
    if shape is True:
        return value
    if callable(shape):
        return shape(value)
    if isinstance(value, list):
        return [_cut(each, shape) for each in value]
    if not (isinstance(value, dict) and isinstance(shape, Mapping)):
        return None
    kept = ((key, _cut(value[key], inner)) for key, inner in shape.items() if value.get(key) is not None)
    return {key: inner for key, inner in kept if inner is not None}


def _whole(names: str) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), True)


def _mappings(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _annotations(value: Any) -> Json | None:
    found = value.items() if isinstance(value, dict) else ()
    return {key: text for key, text in found if key in _ANNOTATIONS} or None


def _journal(value: Any) -> Json | None:
    """Keeps the creates in flight and the users' recent use, and not the leader's address."""
    try:
        assumed = journal.decode(Raw(value).text(journal.ANNOTATION), 0).assumed
    except ValueError:
        return None
    use = Raw(value).text(recent_use.ANNOTATION)
    kept = {recent_use.ANNOTATION: use} if use else {}
    return {journal.ANNOTATION: journal.Encoder().encode(journal.Journal(assumed=assumed)), **kept}


def _env(value: Any) -> list[Json] | None:
    """Keeps only the fact that a container exposes devices, which the webhook refuses."""
    exposes = any(
        each.get("name") == keys.VISIBLE_DEVICES
        and (each.get("valueFrom") or each.get("value") not in (None, *keys.HARMLESS_VISIBLE_DEVICES))
        for each in _mappings(value)
    )
    return [{"name": keys.VISIBLE_DEVICES, "value": REDACTED}] if exposes else None


def _volumes(value: Any) -> list[Json]:
    """The type decides whether a volume ties a pod to a node. Its settings may hold credentials."""
    shape: Shape = {"name": True, "persistentVolumeClaim": _whole("claimName")}
    return [{**{kind: {} for kind in each}, **_cut(each, shape)} for each in _mappings(value)]


def _conditions(value: Any) -> list[Json]:
    """Keeps only the scheduler's message: others can quote a container's command or output."""
    return [
        _cut(each, _whole("type status reason" + " message" * (each.get("type") == "PodScheduled")))
        for each in _mappings(value)
    ]


def _roles(value: Any) -> Json | None:
    if not isinstance(value, dict):
        return None
    return {role: _cut(each, {"replicas": True, "template": _TEMPLATE}) for role, each in value.items()}


_METADATA: dict[str, Shape] = {
    **_whole("name generateName namespace uid labels creationTimestamp"),
    **_whole("deletionTimestamp deletionGracePeriodSeconds"),
    "annotations": _annotations,
    "ownerReferences": _whole("apiVersion kind name uid controller"),
}
_CONTAINER: Shape = {
    **_whole("name image resources restartPolicy"),
    "ports": _whole("hostPort containerPort protocol hostIP"),
    "env": _env,
}
_POD_SPEC: Shape = {
    **_whole("nodeName nodeSelector affinity tolerations topologySpreadConstraints schedulerName schedulingGates"),
    **_whole("priority priorityClassName runtimeClassName overhead resources resourceClaims hostNetwork restartPolicy"),
    "preemptionPolicy": True,
    "containers": _CONTAINER,
    "initContainers": _CONTAINER,
    "volumes": _volumes,
}
_TEMPLATE: Shape = {"metadata": _METADATA, "spec": _POD_SPEC}
_CONTAINER_STATUS: Shape = {"name": True, "state": {"waiting": _whole("reason")}}
_POD: dict[str, Shape] = {
    "spec": _POD_SPEC,
    "status": {
        **_whole("phase reason qosClass startTime"),
        "conditions": _conditions,
        "containerStatuses": _CONTAINER_STATUS,
        "initContainerStatuses": _CONTAINER_STATUS,
    },
}
_JOB: dict[str, Shape] = {
    "spec": {
        **_whole("parallelism completions completionMode suspend managedBy"),
        **_whole("queue schedulerName priorityClassName minAvailable networkTopology"),
        "template": _TEMPLATE,
        "tasks": {**_whole("name replicas topologyPolicy partitionPolicy"), "template": _TEMPLATE},
        "volumes": _whole("volumeClaimName"),
        "runPolicy": _whole("suspend schedulingPolicy managedBy"),
        **{each.roles_key: _roles for each in ADAPTERS if isinstance(each, KubeflowAdapter)},
        "replicatedJobs": {
            **_whole("name replicas"),
            "template": {"metadata": _METADATA, "spec": {**_whole("parallelism completions"), "template": _TEMPLATE}},
        },
    },
    "status": {
        **_whole("active succeeded failed failedIndexes startTime completionTime terminalState"),
        "replicatedJobsStatus": _whole("name succeeded"),
        "conditions": _conditions,
        "state": _whole("phase"),
    },
}
_WEBHOOKS: dict[str, Shape] = {
    # Not the URL, which may hold a token.
    "webhooks": {
        **_whole("name namespaceSelector matchConditions failurePolicy"),
        "clientConfig": _whole("caBundle"),
    }
}
_STORAGE = _whole("storageClassName accessModes volumeMode")
SHAPES: dict[str, dict[str, Shape]] = {
    "Node": {
        "spec": _whole("taints unschedulable"),
        "status": {**_whole("capacity allocatable addresses"), "conditions": _conditions},
    },
    "Namespace": {},
    **{kind: {"spec": _whole("replicas")} for _, kind in CONTROLLER_TYPES},
    "LimitRange": _whole("spec"),
    "PersistentVolumeClaim": {"spec": {**_STORAGE, **_whole("volumeName resources selector")}},
    "PersistentVolume": {
        "spec": {**_STORAGE, **_whole("nodeAffinity capacity"), "claimRef": _whole("namespace name")},
        "status": _whole("phase"),
    },
    "StorageClass": _whole("provisioner volumeBindingMode"),
    "PriorityClass": _whole("value globalDefault preemptionPolicy"),
    "PodDisruptionBudget": {"spec": _whole("selector"), "status": _whole("disruptionsAllowed")},
    "RuntimeClass": _whole("overhead scheduling"),
    "Queue": {"status": _whole("state")},
    "Numatopology": _whole("spec"),
    "NodeResourceTopology": _whole("zones attributes topologyPolicies"),
    "ConfigMap": {"data": _whole("tor_info")},
    "MutatingWebhookConfiguration": _WEBHOOKS,
    "ValidatingWebhookConfiguration": _WEBHOOKS,
    "Lease": {
        "metadata": {**_METADATA, "annotations": _journal},
        "spec": _whole("holderIdentity renewTime leaseDurationSeconds"),
    },
    "Certificate": {"status": _whole("notBefore notAfter")},
}
