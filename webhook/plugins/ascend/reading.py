"""Ascend's labels, and its rules for virtual NPUs."""

from webhook.model import keys
from webhook.model.quantities import is_extended
from webhook.model.raw import Raw, quoted
from webhook.model.text import listed, suggestion
from webhook.model.workload import PodSet
from webhook.plugins.ascend import devices
from webhook.workloads.requests import Remarks

NAME = "ascend"
_LARGE_SCHEMA, _NORMAL_SCHEMA = "large-model-schema", "normal-schema"
_LEAST_LARGE_PODS = 4
_LABEL_VALUES = {
    keys.TOR_AFFINITY: (_LARGE_SCHEMA, _NORMAL_SCHEMA, "null"),
    "vnpu-level": ("low", "high"),
    "vnpu-dvpp": ("yes", "no", "null"),
}


def switch_role(pod_set: PodSet) -> str:
    """What switch affinity takes the job for; empty when it does not ask for that."""
    role: str = pod_set.plugins.get(NAME, "")
    return role


def with_ascend_rules(objects: list[Raw], pod_sets: list[PodSet], remarks: Remarks) -> list[PodSet]:
    """The pod sets with their switch roles. `objects` are the object and its templates, or a pod alone."""
    asked = [name for each in pod_sets for name in each.requests if is_extended(name)]
    if not asked:
        return pod_sets
    if virtual := sorted({name for name in asked if devices.is_vnpu(name)}):
        _check_virtual(objects, pod_sets, remarks)
    schema = _label(objects, keys.TOR_AFFINITY, remarks)
    if schema not in (_LARGE_SCHEMA, _NORMAL_SCHEMA):
        return pod_sets
    if virtual:
        remarks.problems.append(f"{keys.TOR_AFFINITY} needs whole NPUs, not {listed(virtual)}; remove the label")
    if len(objects) == 1:
        # A lone pod cannot be far from itself.
        return pod_sets
    bound = {each.name: each.count for each in pod_sets if any(map(is_extended, each.requests))}
    large = devices.LARGE if sum(bound.values()) >= _LEAST_LARGE_PODS else devices.FILLER
    role = large if schema == _LARGE_SCHEMA else devices.NORMAL
    return [each.with_plugin(NAME, role) if each.name in bound else each for each in pod_sets]


def _check_virtual(objects: list[Raw], pod_sets: list[PodSet], remarks: Remarks) -> None:
    for pod_set in pod_sets:
        slices = {name: amount for name, amount in pod_set.requests.items() if name.startswith(devices.TRAINING_VNPU)}
        if (count := sum(slices.values())) > 1:
            remarks.problems.append(
                f"a training pod can use only one vNPU, and this asks for {count} ({listed(slices)}); "
                "ask for one larger vNPU, or for whole NPUs"
            )
    if any(devices.DYNAMIC_VNPU in each.requests for each in pod_sets):
        _label(objects, "vnpu-level", remarks)
        _label(objects, "vnpu-dvpp", remarks)


def _label(objects: list[Raw], key: str, remarks: Remarks) -> str:
    allowed = _LABEL_VALUES[key]
    for each in objects:
        labels = each.at("metadata", "labels")
        if value := labels.text(key):
            if value not in allowed:
                remarks.problem(
                    labels, key, f"{quoted(value)} is not one of {listed(allowed)}{suggestion(value, allowed)}"
                )
            return value
    return ""
