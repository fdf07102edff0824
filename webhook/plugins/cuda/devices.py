"""GPU Feature Discovery's labels, as far as the attributes of NVIDIA's DRA driver give them."""

from collections.abc import Mapping
from functools import lru_cache

from webhook.model.devices import Layout, Quantity, Version
from webhook.model.nodes import Node

_DRIVER = "gpu.nvidia.com"
_VERSIONS = {
    "cudaComputeCapability": "gpu.compute",
    "cudaDriverVersion": "cuda.runtime-version",
    "driverVersion": "cuda.driver-version",
}


def gpu_labels(node: Node) -> Mapping[str, str]:
    return {**_from_devices(node.devices.layout), **node.labels} if node.devices else node.labels


@lru_cache(maxsize=8192)
def _from_devices(layout: Layout) -> dict[str, str]:
    """Where a node's GPUs differ, the least counts, since the scheduler may choose any."""
    least: dict[str, tuple[int, ...]] = {}
    for shape in (each for each in layout.shapes if each.driver == _DRIVER):
        found = {
            label: tuple(int(part) for part in value.text.split(".")[:2] if part.isdecimal())
            for name, label in _VERSIONS.items()
            if isinstance(value := shape.own(name), Version)
        }
        if isinstance(memory := shape.own("memory"), Quantity):
            resource = f"mig-{shape.own('profile')}" if shape.own("type") == "mig" else "gpu"
            found[f"{resource}.memory"] = (memory.thousandths // 1000 // 2**20,)
        least |= {label: min(value, least.get(label, value)) for label, value in found.items()}
    return {
        f"nvidia.com/{label}{suffix}": str(number)
        for label, value in least.items()
        for suffix, number in zip(("",) if label.endswith(".memory") else (".major", ".minor"), value, strict=False)
    }
