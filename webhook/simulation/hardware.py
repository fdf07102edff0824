"""The cluster that a history is played on: a real one with its work taken off, and nodes added or removed."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from webhook.files.documents import Document
from webhook.files.errors import unusable
from webhook.model import keys
from webhook.model.raw import Json, Raw, quoted
from webhook.model.text import counted, listed, suggestion
from webhook.mutation.patches import set_at
from webhook.plugins.numa.reports import as_idle
from webhook.plugins.registry import watched_kind
from webhook.policy.compiled import Flavor, Policy
from webhook.state.records import read_pod
from webhook.state.watched import NODES
from webhook.workloads.kinds import BUILT_IN, POD

_NAME = ("metadata", "name")
_NAMED_AFTER_A_NODE = ("Node", "NodeResourceTopology", "Numatopology")


def idle(documents: Iterable[Document]) -> list[Document]:
    """Of all workloads, only the pods of DaemonSets and static pods stay. The documents must be known to be sound."""
    kept = []
    for each in documents:
        watched = watched_kind(each.data)
        if watched and watched.resource not in BUILT_IN.by_resource:
            kept.append(replace(each, data=as_idle(each.data)))
        elif watched and watched.resource == POD.resource and read_pod(Raw(each.data)).neighbor.permanent:
            kept.append(each)
    return kept


def resized(cluster: list[Document], policy: Policy, changes: Mapping[str, int]) -> list[Document]:
    """With so many more nodes of each flavor, or so many fewer. Raises InputError."""
    for name, count in changes.items():
        if name not in policy.flavors:
            close = suggestion(name, policy.flavors) or f"; it has {listed(policy.flavors) or 'none'}"
            raise unusable("--nodes", f"the policy has no flavor {quoted(name)}{close}")
        nodes = _nodes_of(policy.flavors[name], cluster)
        if not nodes or len(nodes) < -count:
            raise unusable("--nodes", f"the cluster has {counted(len(nodes), 'node')} of flavor {name}")
        if count < 0:
            gone = set(nodes[count:])
            cluster = [each for each in cluster if _node_of(each.data) not in gone]
        else:
            cluster = [*cluster, *_copies(cluster, nodes, count, policy.flavors[name])]
    return cluster


def _nodes_of(flavor: Flavor, cluster: list[Document]) -> list[str]:
    """Their names, rack by rack."""
    found = []
    for each in (Raw(each.data).at("metadata") for each in cluster if _is_node(each.data)):
        if (labels := each.text_map("labels")).items() >= flavor.labels.items():
            found.append(([labels.get(level, "") for level in flavor.levels], each.text("name")))
    return [name for _, name in sorted(found)]


def _copies(cluster: list[Document], nodes: list[str], count: int, flavor: Flavor) -> Iterator[Document]:
    """Healthy copies of the first nodes, with their pods and reports, in racks of their own."""
    about: dict[str, list[Document]] = {}
    for each in cluster:
        about.setdefault(_node_of(each.data), []).append(each)
    rack = [level for level in flavor.levels if level != keys.HOSTNAME and level not in flavor.labels][-1:]
    for number, name in enumerate(itertools.islice(itertools.cycle(nodes), count)):
        suffix = f"-new{number // len(nodes) + 1}"
        for each in about[name]:
            obj = set_at(each.data, _NAME, Raw(each.data).at("metadata").text("name") + suffix)
            if _is_node(obj):
                obj = _as_new(obj, (*rack, keys.HOSTNAME), suffix)
            elif obj["kind"] == POD.kind:
                obj = set_at(set_at(obj, ("spec", "nodeName"), name + suffix), ("metadata", "uid"), None)
            yield replace(each, data=obj)


def _as_new(node: Json, renamed: Iterable[str], suffix: str) -> Json:
    raw = Raw(node)
    labels = raw.at("metadata").text_map("labels")
    labels |= {key: labels[key] + suffix for key in renamed if key in labels}
    taints = [each.data for each in raw.at("spec").each("taints") if "kubernetes.io/" not in each.text("key")]
    healthy = {"spec": {"taints": taints}, "status": {**raw.at("status").data, "conditions": []}}
    return set_at(node, ("metadata", "labels"), labels) | healthy


def _is_node(obj: Json) -> bool:
    return bool((watched := watched_kind(obj)) and watched.resource == NODES)


def _node_of(obj: Json) -> str:
    """The node that it is, runs on or reports on."""
    if obj["kind"] == POD.kind:
        return Raw(obj).at("spec").text("nodeName")
    return Raw(obj).at("metadata").text("name") if obj["kind"] in _NAMED_AFTER_A_NODE else ""
