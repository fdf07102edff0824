"""What the author of a workload should know about its plan."""

from collections.abc import Iterator

import numpy as np

from webhook.engine import numa
from webhook.engine.defaulting import UNMAPPED_TIERS
from webhook.engine.filters import with_gpus
from webhook.engine.flavor_assigner import ResolvedWorkload
from webhook.engine.flavors import FlavorChoice, merged
from webhook.engine.view import NodeView
from webhook.engine.zones import ALIGNING, NO_DATA
from webhook.model import ascend, keys
from webhook.model.decision import Assignment, Decision
from webhook.model.gpus import shown
from webhook.model.text import listed
from webhook.model.workload import PodSet

_MAX_NAMED = 3


def warnings_for(resolved: ResolvedWorkload, decision: Decision, nodes: NodeView) -> list[str]:
    warnings = []
    if any(each.has_device_claims for each in resolved.pod_sets):
        warnings.append("devices asked for through spec.resourceClaims (DRA) are not counted against any quota")
    warnings += (
        warning for each in resolved.pod_sets if each.count and numa.asks(each) for warning in _about_cpus(each)
    )
    for pod_set, assignment in zip(resolved.pod_sets, decision.assignments, strict=False):
        if assignment.count:
            choice = merged(resolved.policy, assignment.flavors)
            warnings += _about_pins(pod_set, assignment, choice)
            if numa.asks(pod_set):
                warnings += _about_zones(pod_set, assignment, nodes)
            if assignment.nodes:
                warnings += _about_devices(pod_set, assignment, choice, nodes)
    return list(dict.fromkeys(warnings))


def _about_pins(pod_set: PodSet, assignment: Assignment, choice: FlavorChoice) -> Iterator[str]:
    asked = (pod_set.topology is not None and bool(pod_set.topology.levels)) or bool(pod_set.switch_role)
    if choice.autoscaled:
        if asked:
            yield f"flavor {assignment.flavors[0]} is autoscaled, so the topology request is not enforced"
    elif not assignment.nodes:
        yield "no nodes have room now; it is admitted unpinned, so that the scheduler may preempt"
    elif UNMAPPED_TIERS in pod_set.unmodelled:
        yield "its queue has no Topology with a level above the host, so the network topology is left to Volcano"
    elif asked and pod_set.unmodelled:
        yield (
            f"gpuwarden does not model {listed(pod_set.unmodelled)}, so the planned hosts are only preferred, "
            "and the pods stay Pending if the required domain cannot satisfy them"
        )


def _about_cpus(pod_set: PodSet) -> Iterator[str]:
    policy = f"NUMA policy {pod_set.numa_policy}"
    if not pod_set.guaranteed:
        yield (
            f"{policy}: its pods are not Guaranteed, so their CPUs and memory are not aligned. "
            "Give every container cpu and memory limits, with requests equal to them"
        )
    elif "cpu" not in numa.needs_zone_data(pod_set):
        yield f"{policy}: CPUs are aligned only for a container that asks for a whole number of them"


def _about_zones(pod_set: PodSet, assignment: Assignment, nodes: NodeView) -> Iterator[str]:
    policy, table, names = f"NUMA policy {pod_set.numa_policy}", nodes.zones, list(assignment.nodes)
    if table is None or not names:
        yield f"{policy} is not checked: there is no zone data (Numatopology or NodeResourceTopology) to go by"
        return

    rows = np.array([nodes.row_of(name) for name in names])

    def named(among: np.ndarray) -> str:
        return listed((names[at] for at in np.flatnonzero(among)), _MAX_NAMED)

    known = table.kubelet[rows] != NO_DATA
    if unknown := named(~known):
        yield f"{policy} is not checked on {unknown}: there is no zone data (Numatopology or NodeResourceTopology)"
    if careless := named(known & (table.kubelet[rows] < ALIGNING)):
        yield f"{policy} is not enforced on {careless}: the kubelet's topologyManagerPolicy there is none"
    for resource in numa.needs_zone_data(pod_set):
        if unseen := named(known & ~table.reported[resource][rows] if resource in table.reported else known):
            yield f"{policy} is not checked for {resource} on {unseen}: there is no zone data for that resource"
    if assignment.soft and known.any():
        yield f"{policy}: gpuwarden does not model {listed(pod_set.unmodelled)}, so its hosts are only preferred"


def _about_devices(pod_set: PodSet, assignment: Assignment, choice: FlavorChoice, nodes: NodeView) -> Iterator[str]:
    if pod_set.switch_role and not assignment.switch_role:
        yield (
            f"{keys.TOR_AFFINITY} has no effect: no node's switch is known, from the policy's ascend.switchLabel "
            f"or from the ConfigMap {'/'.join(ascend.SWITCH_MAP)}"
        )
    if (request := pod_set.gpu) is None:
        return
    if assignment.soft and request.required(choice.cuda_forward_compatible):
        yield f"gpuwarden does not model {listed(pod_set.unmodelled)}, so hosts with suitable GPUs are only preferred"
    warn_if = request.warn_if(choice.cuda_forward_compatible)
    fine, causes = nodes.matching(with_gpus(warn_if)), dict[str, list[str]]()
    for name in assignment.nodes:
        if (node := nodes.node(name)) and not fine[nodes.row_of(name)]:
            for cause in warn_if.objections(node):
                causes.setdefault(cause, []).append(name)
    for cause, names in causes.items():
        warning = f"it is planned on {listed(names, _MAX_NAMED)}, {cause}"
        if request.cuda and not request.declared and "CUDA" in cause:
            warning += (
                f". CUDA {shown(request.cuda)} is read from its image's tag; set {keys.CUDA_VERSION} to enforce one"
            )
        yield warning
