"""A pod, or a pod template, read as a PodSet."""

from webhook.model import keys
from webhook.model.device_claims import read_claim_refs
from webhook.model.raw import Malformed, Raw
from webhook.model.selectors import read_node_affinity, read_tolerations
from webhook.model.workload import UNCOUNTED_CLAIMS, PodSet
from webhook.workloads.pod_rules import read_claims, read_rules
from webhook.workloads.requests import ContainerDefaults, Remarks
from webhook.workloads.sizes import size_of
from webhook.workloads.topology import read_topology

# Volume types that put no constraint on the node. Claims are looked up later.
_PORTABLE_VOLUMES = frozenset(
    ("name", "configMap", "csi", "downwardAPI", "emptyDir", "hostPath", "image", "nfs", "projected", "secret")
) | {"persistentVolumeClaim"}
# Its webhook adds the rules to each pod, after we have seen it.
EXCLUSIVE_PLACEMENT = "JobSet's exclusive topology"


def read_pod_set(
    name: str, count: int, template: Raw, priority_class: str, remarks: Remarks, defaults: ContainerDefaults
) -> PodSet:
    metadata, spec = template.at("metadata"), template.at("spec")
    containers, volumes = spec.each("containers"), spec.each("volumes")
    if not containers:
        remarks.problem(spec, "containers", "is required")
    containers, size = spec.each("initContainers") + containers, size_of(spec, defaults)
    remarks.problems += size.problems
    remarks.warnings += size.warnings
    priority = spec.integer("priority")
    if priority and not -(2**31) <= priority < 2**31:
        remarks.problem(spec, "priority", "must fit in 32 bits")
    affinity = read_node_affinity(spec.at("affinity", "nodeAffinity", keys.REQUIRED_AFFINITY))
    # A pod is its own template, and so has no path.
    rules, beyond_us = read_rules(spec, is_pod=not template.path)
    claims = read_claim_refs(template, size.requests)
    annotations, scheduler = metadata.at("annotations"), spec.text("schedulerName")
    return PodSet(
        name=name,
        count=count,
        requests=size.requests,
        selector=spec.text_map("nodeSelector"),
        affinities=(affinity,) if affinity else (),
        tolerations=read_tolerations(spec),
        topology=read_topology(annotations, remarks),
        labels=metadata.text_map("labels"),
        unmodelled=(*beyond_us, *_unmodelled(annotations, bool(claims), volumes)),
        rules=rules,
        volume_claims=read_claims(spec),
        node_name=spec.text("nodeName"),
        runtime_class=spec.text("runtimeClassName"),
        has_overhead=bool(spec.at("overhead")),
        priority_class=priority_class,
        priority=priority,
        exposing_containers=exposing_containers(containers),
        has_device_claims=bool(claims),
        claim_refs=claims,
        quota_only=frozenset(each.entry for each in claims if each.spec),
        marked=keys.POD_SET in metadata.at("labels").data,
        in_pod_group=keys.POD_GROUP in metadata.at("labels").data or keys.POD_GROUP in annotations.data,
        scheduler="" if scheduler == keys.DEFAULT_SCHEDULER else scheduler,
        group=annotations.text(keys.GROUP_NAME),
        guaranteed=size.guaranteed,
        exclusive=size.exclusive,
    )


def claim_names(template: Raw) -> list[str]:
    """Of the ResourceClaims and templates that it names."""
    try:
        return [each.template or each.claim for each in read_claim_refs(template, {})]
    except Malformed:
        return []


def exposing_containers(containers: list[Raw]) -> tuple[str, ...]:
    return tuple(each.text("name") for each in containers if any(map(_exposes_devices, each.each("env"))))


def _exposes_devices(variable: Raw) -> bool:
    # A valueFrom could be anything.
    return variable.data.get("name") == keys.VISIBLE_DEVICES and (
        bool(variable.at("valueFrom")) or variable.text("value") not in keys.HARMLESS_VISIBLE_DEVICES
    )


def _unmodelled(annotations: Raw, has_claims: bool, volumes: list[Raw]) -> tuple[str, ...]:
    found = {
        "volumes": any(volume.data.keys() - _PORTABLE_VOLUMES for volume in volumes),
        UNCOUNTED_CLAIMS: has_claims,
        "LeaderWorkerSet's exclusive topology": keys.LWS_EXCLUSIVE in annotations.data,
        EXCLUSIVE_PLACEMENT: keys.EXCLUSIVE_TOPOLOGY in annotations.data,
    }
    return tuple(name for name, present in found.items() if present)
