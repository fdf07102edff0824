"""A workload as the log stores it, for replay. docs/audit.md describes it.

The stored names are spelled out here, so that renaming an attribute cannot change the format.
A field at its default is left out, and an unknown one is passed over.
"""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, replace
from typing import Any, NamedTuple

from webhook.engine.view import RuntimeClass
from webhook.model.nodes import read_amounts
from webhook.model.quantities import format_resources
from webhook.model.raw import Json, Raw
from webhook.model.selectors import NodeTerm, Requirement, Toleration
from webhook.model.workload import PodSet, QueueName, Slice, TopologyRequest, Workload
from webhook.plugins.ascend.plugin import Ascend
from webhook.plugins.cuda.gpus import GpuRequest, parse_version, shown
from webhook.plugins.cuda.plugin import Cuda
from webhook.plugins.numa.plugin import Numa
from webhook.plugins.numa.reading import NumaRequest


class Codec(NamedTuple):
    write: Callable[[Any], object]
    read: Callable[[Raw, str], object]


class Layout:
    """The stored form of one dataclass: for each attribute, its stored name and its codec."""

    def __init__(self, kind: Any, **stored: tuple[str, Codec]) -> None:
        self.kind, self.stored = kind, stored
        defaults = {
            each.name: each.default if each.default_factory is MISSING else each.default_factory()
            for each in fields(kind)
        }
        self._rows = [(attribute, name, codec, defaults[attribute]) for attribute, (name, codec) in stored.items()]

    def write(self, value: object) -> Json:
        return {
            name: codec.write(found)
            for attribute, name, codec, default in self._rows
            if (found := getattr(value, attribute)) != default
        }

    def read(self, raw: Raw, **given: object) -> Any:
        for attribute, name, codec, default in self._rows:
            if raw.data.get(name) is not None:
                given[attribute] = codec.read(raw, name)
            elif default is MISSING:
                raise raw.error(name, "is missing")
        return self.kind(**given)

    @property
    def one(self) -> Codec:
        return Codec(self.write, lambda raw, key: self.read(raw.at(key)))

    @property
    def many(self) -> Codec:
        return Codec(
            lambda values: [self.write(each) for each in values], lambda raw, key: tuple(map(self.read, raw.each(key)))
        )


TEXT = Codec(str, Raw.text)
TEXTS = Codec(list, Raw.texts)
FLAG = Codec(bool, Raw.flag)
INTEGER = Codec(int, Raw.integer)
LABELS = Codec(dict, Raw.text_map)
AMOUNTS = Codec(format_resources, lambda raw, key: read_amounts(raw.at(key)))

_REQUIREMENT = Layout(Requirement, key=("key", TEXT), operator=("operator", TEXT), values=("values", TEXTS))
_TERMS = Layout(
    NodeTerm, labels=("matchExpressions", _REQUIREMENT.many), fields=("matchFields", _REQUIREMENT.many)
).many
_AFFINITIES = Codec(
    lambda affinities: [{"nodeSelectorTerms": _TERMS.write(each)} for each in affinities],
    lambda raw, key: tuple(_TERMS.read(each, "nodeSelectorTerms") for each in raw.each(key)),
)
_TOLERATION = Layout(
    Toleration,
    key=("key", TEXT),
    operator=("operator", TEXT),
    value=("value", TEXT),
    effect=("effect", TEXT),
    seconds=("tolerationSeconds", INTEGER),
)
_SLICE = Layout(Slice, level=("level", TEXT), size=("size", INTEGER))
TOPOLOGY = Layout(TopologyRequest, mode=("mode", TEXT), level=("level", TEXT), slices=("slices", _SLICE.many))
GPU = Layout(
    GpuRequest,
    resource=("resource", TEXT),
    cuda=("cuda", Codec(shown, lambda raw, key: parse_version(raw.text(key)))),
    declared=("declared", FLAG),
    ptx=("ptx", FLAG),
    memory=("memory", INTEGER),
    several=("several", FLAG),
)
# By plugin: where its request stands in a stored pod set.
_PLUGIN_FIELDS = {
    Numa.name: ("numaPolicy", Codec(lambda request: request.policy, lambda raw, key: NumaRequest(raw.text(key)))),
    Cuda.name: ("gpu", GPU.one),
    Ascend.name: ("switchRole", TEXT),
}
# No label value can begin like one of these.
_TIER, _DIRECT = "tier:", "volcano:"
_QUEUE_NAME = Codec(
    lambda queue: _DIRECT * queue.direct + queue.name,
    lambda raw, key: QueueName(raw.text(key).removeprefix(_DIRECT), raw.text(key).startswith(_DIRECT)),
)


def _write_topology(request: TopologyRequest) -> Json:
    return TOPOLOGY.write(_renamed(request, lambda level: _TIER + level) if request.by_tier else request)


def _read_topology(raw: Raw, key: str) -> TopologyRequest:
    request: TopologyRequest = TOPOLOGY.read(raw.at(key))
    by_tier = any(level.startswith(_TIER) for level in request.levels)
    return replace(_renamed(request, lambda level: level.removeprefix(_TIER)), by_tier=True) if by_tier else request


def _renamed(request: TopologyRequest, rename: Callable[[str], str]) -> TopologyRequest:
    slices = tuple(Slice(rename(each.level), each.size) for each in request.slices)
    return replace(request, level=request.level and rename(request.level), slices=slices)


def _write_pod_sets(pod_sets: tuple[PodSet, ...]) -> list[Json]:
    def plugins(requests: Mapping[str, object]) -> Json:
        return {at: codec.write(requests[name]) for name, (at, codec) in _PLUGIN_FIELDS.items() if name in requests}

    return [POD_SET.write(each) | plugins(each.plugins) for each in pod_sets]


def _read_pod_sets(raw: Raw, key: str) -> tuple[PodSet, ...]:
    def plugins(stored: Raw) -> dict[str, object]:
        return {name: codec.read(stored, at) for name, (at, codec) in _PLUGIN_FIELDS.items() if stored.data.get(at)}

    return tuple(POD_SET.read(each, plugins=plugins(each)) for each in raw.each(key))


POD_SET = Layout(
    PodSet,
    name=("name", TEXT),
    count=("count", INTEGER),
    requests=("requests", AMOUNTS),
    selector=("nodeSelector", LABELS),
    affinities=("nodeAffinities", _AFFINITIES),
    tolerations=("tolerations", _TOLERATION.many),
    topology=("topology", Codec(_write_topology, _read_topology)),
    unmodelled=("unmodelled", TEXTS),
    node_name=("nodeName", TEXT),
    runtime_class=("runtimeClassName", TEXT),
    has_overhead=("includesOverhead", FLAG),
    priority_class=("priorityClassName", TEXT),
    priority=("priority", INTEGER),
    exposing_containers=("exposingContainers", TEXTS),
    has_device_claims=("deviceClaims", FLAG),
    marked=("marked", FLAG),
    scheduler=("schedulerName", TEXT),
    group=("group", TEXT),
    guaranteed=("guaranteed", FLAG),
)
WORKLOAD = Layout(
    Workload,
    resource=("resource", TEXT),
    queue_name=("queueName", _QUEUE_NAME),
    pod_sets=("podSets", Codec(_write_pod_sets, _read_pod_sets)),
    suspended=("suspended", FLAG),
    placeable=("placeable", FLAG),
    managed_by=("managedBy", TEXT),
    priority_class=("workloadPriorityClass", TEXT),
    settled_priority=("settledPriority", INTEGER),
    limit_seconds=("limitSeconds", INTEGER),
    min_count=("minCount", INTEGER),
    problems=("problems", TEXTS),
)
RUNTIME_CLASS = Layout(
    RuntimeClass,
    overhead=("overhead", AMOUNTS),
    selector=("nodeSelector", LABELS),
    tolerations=("tolerations", _TOLERATION.many),
)

# Attributes that are stored elsewhere in the record, that come from the policy, or that only nodes are judged by.
NOT_STORED: Mapping[Layout, tuple[str, ...]] = {
    WORKLOAD: (
        *("kind", "namespace", "name", "generate_name", "uid", "submitter", "owner", "top_owner", "preempts"),
        *("warnings", "warnings_if_waiting"),
    ),
    POD_SET: (
        "in_pod_group",
        "claim_refs",
        "demand",
        "volume_claims",
        "exclusive",
        "quota_only",
        "plugins",
        "rules",
        "labels",
        "neighbor",
        "owner",
    ),
    TOPOLOGY: ("by_tier",),
    GPU: ("never_shared",),
    RUNTIME_CLASS: (),
}
