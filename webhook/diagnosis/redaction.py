"""What a snapshot keeps of each object. Anything that is not listed here is left out."""

from functools import partial
from typing import Any

from webhook.kube import journal, recent_use
from webhook.model.raw import Json, Raw
from webhook.workloads.adapter import Adapter
from webhook.workloads.controllers import CONTROLLER_TYPES
from webhook.workloads.declared import DescribedAdapter, steps
from webhook.workloads.kinds import BUILT_IN, GANG, Kinds
from webhook.workloads.ray import CLUSTER_FIELDS
from webhook.workloads.trainjob import RUNTIME_KINDS, RUNTIME_SPEC, TRAINJOB_SPEC
from webhook.workloads.trimming import JOBSET_SPEC, METADATA, POD_SPEC, TEMPLATE, Shape, cut, mappings, whole


def redacted(obj: Json, kinds: Kinds = BUILT_IN) -> Json:
    adapter = kinds.adapter_for(obj)
    shape = _shape_of(adapter) if adapter else SHAPES.get(obj["kind"], {})
    kept: Json = cut(obj, {"apiVersion": True, "kind": True, "metadata": METADATA, **shape})
    return kept


def _shape_of(adapter: Adapter) -> Json:
    if not isinstance(adapter, DescribedAdapter):
        return _POD if adapter.is_pod else whole("data") if adapter is GANG else _JOB
    described, shape = adapter.described, dict(_JOB)
    for paths in described.pod_sets:
        item = _with({} if paths.map or paths.list else shape, paths.template, TEMPLATE)
        item = _with(_with(item, paths.count, True), paths.name_path, True)
        shape = _with(shape, paths.map, partial(_each_value, item)) if paths.map else _with(shape, paths.list, item)
        shape = shape if paths.map or paths.list else item
    for path in (described.suspend, described.finished.path, described.priority_class, described.volcano_queue):
        shape = _with(shape, path, True)
    return shape


def _with(shape: Json, path: str | None, inner: Shape) -> Json:
    if not path:
        return shape
    first, *rest = steps(path)
    if not rest:
        return {**shape, first: inner}
    known = shape.get(first, {})
    return (
        shape
        if known is True
        else {**shape, first: _with(known if isinstance(known, dict) else {}, ".".join(rest), inner)}
    )


def _journal(value: Any) -> Json | None:
    """Keeps the creates in flight and the users' recent use, and not the leader's address."""
    try:
        assumed = journal.decode(Raw(value).text(journal.ANNOTATION), 0).assumed
    except ValueError:
        return None
    use = Raw(value).text(recent_use.ANNOTATION)
    kept = {recent_use.ANNOTATION: use} if use else {}
    return {journal.ANNOTATION: journal.Encoder().encode(journal.Journal(assumed=assumed)), **kept}


def _conditions(value: Any) -> list[Json]:
    """Keeps only the scheduler's message: others can quote a container's command or output."""
    return [
        cut(each, whole("type status reason" + " message" * (each.get("type") == "PodScheduled")))
        for each in mappings(value)
    ]


def _each_value(shape: Shape, value: Any) -> Json | None:
    return {key: cut(each, shape) for key, each in value.items()} if isinstance(value, dict) else None


_CONTAINER_STATUS: Shape = {"name": True, "state": {"waiting": whole("reason")}}
_POD: dict[str, Shape] = {
    "spec": POD_SPEC,
    "status": {
        **whole("phase reason qosClass startTime"),
        "conditions": _conditions,
        "containerStatuses": _CONTAINER_STATUS,
        "initContainerStatuses": _CONTAINER_STATUS,
        **whole("resourceClaimStatuses extendedResourceClaimStatus"),
    },
}
_RAY_CLUSTER: dict[str, Shape] = {
    **whole("suspend enableInTreeAutoscaling"),
    "autoscalerOptions": whole("resources"),
    "headGroupSpec": {"template": TEMPLATE},
    "workerGroupSpecs": {
        **whole("groupName replicas minReplicas maxReplicas numOfHosts suspend"),
        "template": TEMPLATE,
    },
}
_JOB: dict[str, Shape] = {
    "spec": {
        **whole("parallelism completions completionMode suspend managedBy"),
        **whole("queue schedulerName priorityClassName minAvailable networkTopology"),
        "template": TEMPLATE,
        "tasks": {**whole("name replicas topologyPolicy partitionPolicy"), "template": TEMPLATE},
        "volumes": whole("volumeClaimName"),
        "runPolicy": whole("suspend schedulingPolicy managedBy"),
        "elasticPolicy": whole("minReplicas maxReplicas"),
        **JOBSET_SPEC,
        **_RAY_CLUSTER,
    },
    "status": {
        **whole("active succeeded failed failedIndexes startTime completionTime terminalState"),
        "replicatedJobsStatus": whole("name succeeded"),
        "conditions": _conditions,
        "state": whole("phase"),
    },
}
_WEBHOOKS: dict[str, Shape] = {
    # Not the URL, which may hold a token.
    "webhooks": {
        **whole("name namespaceSelector matchConditions failurePolicy"),
        "clientConfig": whole("caBundle"),
    }
}
# Not its config, which is opaque.
_CLAIM: Shape = {"devices": whole("requests constraints")}
_STORAGE = whole("storageClassName accessModes volumeMode")
SHAPES: dict[str, dict[str, Shape]] = {
    "Node": {
        "spec": whole("taints unschedulable"),
        "status": {**whole("capacity allocatable addresses"), "conditions": _conditions},
    },
    "Namespace": {},
    **{kind: {"spec": whole("replicas")} for _, kind in CONTROLLER_TYPES},
    "StatefulSet": {"spec": {**whole("replicas ordinals"), "template": TEMPLATE}},
    "LeaderWorkerSet": {
        "spec": {
            "replicas": True,
            "leaderWorkerTemplate": {"size": True, "leaderTemplate": TEMPLATE, "workerTemplate": TEMPLATE},
        }
    },
    "TrainJob": {"spec": TRAINJOB_SPEC, "status": {"conditions": _conditions}},
    **{each.kind: {"spec": RUNTIME_SPEC} for each in RUNTIME_KINDS},
    **{
        kind: {
            "spec": {**whole("suspend managedBy clusterSelector shutdownAfterJobFinishes"), field: _RAY_CLUSTER},
            "status": whole("jobDeploymentStatus"),
        }
        for kind, field in CLUSTER_FIELDS.items()
    },
    "PodGroup": {"spec": whole("minMember queue")},
    "DeviceClass": {"spec": whole("selectors extendedResourceName")},
    "ResourceSlice": whole("spec"),
    "ResourceClaim": {
        "spec": _CLAIM,
        "status": {"allocation": {"nodeSelector": True, "devices": whole("results")}, "reservedFor": True},
    },
    "ResourceClaimTemplate": {"spec": {"spec": _CLAIM}},
    "LimitRange": whole("spec"),
    "PersistentVolumeClaim": {"spec": {**_STORAGE, **whole("volumeName resources selector")}},
    "PersistentVolume": {
        "spec": {**_STORAGE, **whole("nodeAffinity capacity"), "claimRef": whole("namespace name")},
        "status": whole("phase"),
    },
    "StorageClass": whole("provisioner volumeBindingMode"),
    "PriorityClass": whole("value globalDefault preemptionPolicy"),
    "PodDisruptionBudget": {"spec": whole("selector"), "status": whole("disruptionsAllowed")},
    "RuntimeClass": whole("overhead scheduling"),
    "Queue": {"status": whole("state")},
    "Numatopology": whole("spec"),
    "NodeResourceTopology": whole("zones attributes topologyPolicies"),
    "ConfigMap": {"data": whole("tor_info")},
    "MutatingWebhookConfiguration": _WEBHOOKS,
    "ValidatingWebhookConfiguration": _WEBHOOKS,
    "Lease": {
        "metadata": {**METADATA, "annotations": _journal},
        "spec": whole("holderIdentity renewTime leaseDurationSeconds"),
    },
    "Certificate": {"status": whole("notBefore notAfter")},
}
