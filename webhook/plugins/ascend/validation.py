"""How many devices one pod may ask for, and which kind of virtual NPU."""

from collections.abc import Sequence

from webhook.engine.flavors import FlavorChoice, mismatch
from webhook.model.obstacles import FlavorMismatch
from webhook.model.workload import PodSet
from webhook.plugins.ascend import devices
from webhook.policy.compiled import Policy


def count_mismatch(policy: Policy, choice: FlavorChoice, pod_set: PodSet) -> FlavorMismatch | None:
    counts = next(filter(None, (each.device_counts for each in choice.members)), ())
    if not counts:
        return None
    for name, amount in pod_set.requests.items():
        if amount not in counts and policy.is_accelerator(name) and not devices.is_vnpu(name):
            *most, last = map(str, counts)
            allowed = f"{', '.join(most)} or {last}" if most else last
            cause = f"a pod there takes {allowed} {name}, not {amount}. Ask for one of those; nothing is rounded"
            return FlavorMismatch(choice.name, cause, chosen=False)
    return None


def count_mismatches(policy: Policy, choices: Sequence[FlavorChoice], pod_set: PodSet) -> tuple[FlavorMismatch, ...]:
    """Why each flavor refuses its count; empty unless all that it could otherwise use do."""
    found = [count_mismatch(policy, choice, pod_set) for choice in choices if not mismatch(choice, pod_set)]
    return tuple(filter(None, found)) if all(found) else ()


def virtual_device_problem(policy: Policy, pod_set: PodSet) -> str:
    static = policy.settings.ascend.preset_virtual_device
    if static is None:
        return ""
    for name in pod_set.requests:
        if static and name == devices.DYNAMIC_VNPU:
            return f"asks for {name}, but this cluster's vNPUs are cut in advance. Ask for one by its template's name"
        if not static and devices.is_static_vnpu(name):
            return f"asks for {name}, but this cluster cuts vNPUs on demand. Ask for {devices.DYNAMIC_VNPU} instead"
    return ""
