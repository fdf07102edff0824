"""What a pod needs of an NVIDIA GPU, and what GPU Feature Discovery's labels say that a node has."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto

from webhook.model import keys
from webhook.model.nodes import Node
from webhook.plugins.cuda.devices import gpu_labels

PREFIX = "nvidia.com/"
Version = tuple[int, int]

_MIB = 2**20
# What the device plugin adds to the name of a shared resource, under renameByDefault.
_RENAMED = ".shared"
# A card reports a little less than it is sold with: 81559 MiB for 80Gi.
_MEMORY_MARGIN = 0.99
# The first toolkit that builds for each compute capability, newest first.
_FIRST_TOOLKIT = (
    ((12, 1), (12, 9)),
    ((12, 0), (12, 8)),
    ((11, 0), (13, 0)),
    ((10, 3), (12, 9)),
    ((10, 0), (12, 8)),
    ((8, 9), (11, 8)),
    ((8, 7), (11, 4)),
    ((8, 0), (11, 0)),
    ((7, 5), (10, 0)),
    ((7, 0), (9, 0)),
    ((6, 0), (8, 0)),
    ((5, 0), (6, 5)),
)
# Code for one capability runs on later minor versions of it, except on Jetson modules such as this one.
_ORIN = (8, 7)
# Capabilities below the first were dropped by the second, a major version of the toolkit.
_DROPPED_BY = (((3, 5), 11), ((5, 0), 12), ((7, 5), 13))
_FAMILIES = {
    "kepler": (3, 5),
    "maxwell": (5, 0),
    "pascal": (6, 0),
    "volta": (7, 0),
    "turing": (7, 5),
    "ampere": (8, 0),
    "ada-lovelace": (8, 9),
    "hopper": (9, 0),
    "blackwell": (10, 0),
}
# The toolkit that each driver branch first ran, for a node that has no label for its CUDA version.
_DRIVER_BRANCHES = (
    (580, (13, 0)),
    (525, (12, 0)),
    (450, (11, 0)),
    (440, (10, 2)),
    (418, (10, 1)),
    (410, (10, 0)),
    (396, (9, 2)),
    (390, (9, 1)),
    (384, (9, 0)),
)
# From here on, a driver runs every minor version of its major one.
_MINOR_COMPATIBLE = 11


class Aspect(Enum):
    CUDA = auto()
    MEMORY = auto()
    SHARING = auto()


@dataclass(frozen=True, slots=True)
class GpuFilter:
    """What is not labelled passes, unless `must_be_known`."""

    resource: str
    cuda: Version | None = None
    # It carries PTX, which a newer GPU compiles for itself.
    ptx: bool = False
    memory: int = 0
    unshared: bool = False
    any_driver: bool = False
    same_minor: bool = False
    # The toolkit must know the GPU itself, and not only an earlier one of its major version.
    native: bool = False
    must_be_known: bool = False

    @property
    def advice(self) -> str:
        return (
            f"Use an image, a {keys.CUDA_VERSION}, a {keys.MIN_GPU_MEMORY} and a number of GPUs "
            "that suit its nodes, or use another queue."
        )

    def objection(self, node: Node) -> str | None:
        return next(iter(self.objections(node).values()), None)

    def objections(self, node: Node) -> dict[Aspect, str]:
        """Why not this node, as phrases that nodes can be grouped by."""
        if not node.capacity.get(self.resource):
            return {}
        node = replace(node, labels=gpu_labels(node)) if node.devices else node
        shared = "whose GPUs are time-sliced, so that two of them may be the same one"
        causes = {
            Aspect.CUDA: self.cuda
            and (
                self._gpu_objection(self.cuda, node)
                or self._driver_objection(self.cuda, node)
                or self._native_objection(self.cuda, node)
            ),
            Aspect.MEMORY: self.memory and self._memory_objection(node.labels),
            Aspect.SHARING: self.unshared and _is_shared(node, self.resource) and shared,
        }
        return {aspect: phrase for aspect, phrase in causes.items() if isinstance(phrase, str)}

    def _gpu_objection(self, cuda: Version, node: Node) -> str | None:
        capability = _capability(node)
        if capability is None:
            return f"without the label {PREFIX}gpu.compute.major to check CUDA by" if self.must_be_known else None
        whose = _whose(capability)
        first = _first_toolkit(capability if capability == _ORIN else (capability[0], 0))
        if cuda < first and not self.ptx:
            return f"{whose} need CUDA {shown(first)} or newer, not {shown(cuda)}"
        dropped = next((major for below, major in _DROPPED_BY if capability < below), None)
        return (
            f"{whose} need a CUDA older than {dropped}.0, not {shown(cuda)}" if dropped and cuda[0] >= dropped else None
        )

    def _native_objection(self, cuda: Version, node: Node) -> str | None:
        capability = _capability(node) if self.native and not self.ptx else None
        if capability is None or cuda >= (first := _first_toolkit(capability)):
            return None
        return (
            f"{_whose(capability)} came with CUDA {shown(first)}; {shown(cuda)} runs there only if "
            f"its code was built for an earlier {capability[0]}.x"
        )

    def _driver_objection(self, cuda: Version, node: Node) -> str | None:
        exact = _labelled(node.labels, "cuda.runtime-version", "cuda.runtime")
        driver = _labelled(node.labels, "cuda.driver-version", "cuda.driver")
        newest = exact or next((each for branch, each in _DRIVER_BRANCHES if driver and driver[0] >= branch), None)
        if newest is None or cuda <= newest or self.any_driver:
            return None
        if cuda[0] > newest[0] or cuda[0] < _MINOR_COMPATIBLE:
            most = f"{newest[0]}.x" if newest[0] >= _MINOR_COMPATIBLE else shown(newest)
            return f"whose driver runs CUDA up to {most}, not {shown(cuda)}"
        if self.same_minor and exact:
            return f"whose driver is for CUDA {shown(newest)}; {shown(cuda)} runs there only if its image allows that"
        return None

    def _memory_objection(self, labels: Mapping[str, str]) -> str | None:
        key = f"{self.resource.removesuffix(_RENAMED)}.memory"
        mebibytes = _number(_resource_label(labels, self.resource, "memory"))
        if mebibytes is None:
            return f"without the label {key} to check GPU memory by" if self.must_be_known else None
        if mebibytes * _MIB < self.memory * _MEMORY_MARGIN:
            return f"whose GPUs have {mebibytes} MiB of memory, not {-(-self.memory // _MIB)}"
        return None


@dataclass(frozen=True, slots=True)
class GpuRequest:
    resource: str
    cuda: Version | None = None
    # False when the version is only a guess from the image's tag.
    declared: bool = False
    ptx: bool = False
    memory: int = 0
    # Whether one container asks for several, and whether the queue then forbids shared GPUs.
    several: bool = False
    never_shared: bool = False

    def required(self, any_driver: bool) -> GpuFilter | None:
        """What rules a node out."""
        cuda, unshared = self.cuda if self.declared else None, self.several and self.never_shared
        if not (cuda or self.memory or unshared):
            return None
        return GpuFilter(self.resource, cuda, self.ptx, self.memory, unshared, any_driver)

    def preferred(self, any_driver: bool) -> GpuFilter:
        """What makes a node the second choice."""
        known = self.declared or bool(self.memory)
        return GpuFilter(
            self.resource, self.cuda, self.ptx, self.memory, self.several, any_driver, native=True, must_be_known=known
        )

    def warn_if(self, any_driver: bool) -> GpuFilter:
        """What is worth a warning."""
        return replace(self.preferred(any_driver), same_minor=True)


def parse_version(text: str) -> Version | None:
    match = re.fullmatch(r"([0-9]{1,2})(?:\.([0-9]{1,2})(?:\.[0-9]{1,3})?)?", text.strip())
    return (int(match[1]), int(match[2] or 0)) if match else None


def shown(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


def _number(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch("[0-9]{1,12}", text) else None


def _labelled(labels: Mapping[str, str], *spellings: str) -> Version | None:
    for each in spellings:
        if major := _number(labels.get(f"{PREFIX}{each}.major")):
            return major, _number(labels.get(f"{PREFIX}{each}.minor")) or 0
    return None


def _capability(node: Node) -> Version | None:
    return _labelled(node.labels, "gpu.compute") or _FAMILIES.get(node.labels.get(PREFIX + "gpu.family", ""))


def _whose(capability: Version) -> str:
    return f"whose GPUs (compute capability {shown(capability)})"


def _first_toolkit(capability: Version) -> Version:
    return next((toolkit for lowest, toolkit in _FIRST_TOOLKIT if capability >= lowest), (0, 0))


def _resource_label(labels: Mapping[str, str], resource: str, name: str) -> str:
    """Whole GPUs and each MIG profile have their own labels, under the name from before sharing renamed them."""
    return labels.get(f"{resource}.{name}") or labels.get(f"{resource.removesuffix(_RENAMED)}.{name}", "")


def _is_shared(node: Node, resource: str) -> bool:
    def label(name: str) -> str:
        return _resource_label(node.labels, resource, name)

    if resource.endswith(_RENAMED):
        return True
    if strategy := label("sharing-strategy"):
        return strategy != "none"
    # Some releases label a node's total as its replicas, so the units must also outnumber the GPUs.
    units = node.capacity.get(resource, 0)
    multiplied = (_number(label("replicas")) or 0) > 1 and units > (_number(label("count")) or 0)
    return multiplied or label("product").endswith("-SHARED")
