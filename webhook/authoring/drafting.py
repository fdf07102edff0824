"""A first policy, from what a cluster's nodes and namespaces show."""

import re
from collections.abc import Iterable, Sequence

import yaml

from webhook.diagnosis.hardware_checks import devices_on
from webhook.files.errors import unusable
from webhook.model import keys
from webhook.model.nodes import Node
from webhook.model.raw import Json
from webhook.policy.settings import API_VERSION
from webhook.state.catalog import NAMESPACES
from webhook.state.cluster import ClusterState

_KUEUE = "kueue.x-k8s.io/v1beta2"
_TOPOLOGY, _COHORT = "datacenter", "shared"
# Labels that name a node's model of accelerator, the most telling first.
_MODEL_LABELS = (
    "nvidia.com/gpu.product",
    "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
    "amd.com/gpu.product-name",
    "accelerator",
)
_MODEL_KEY = re.compile(
    r"(.*[-/._])?(gpu|npu|accelerator)([-._](type|model|name|product))?|(.*[-/.])?(instance-type|pool|node-?group|node-?pool)"
)
# The last word of a topology label, widest first.
_LEVELS = ("region", "zone", "datacenter", "core", "superblock", "spine", "block", "leaf", "subblock", "rack", "clique")
# Taints that keep other pods off GPU nodes, as against those that mark a node as ill or reserved.
_GPU_TAINT = re.compile(r"gpu|npu|accelerator|ascend|gaudi", re.IGNORECASE)


def draft_policy(state: ClusterState, namespaces: Sequence[str]) -> dict[str, str]:
    """YAML files by name."""
    nodes = [each for each in state.nodes.all() if devices_on(each, state.policy)]
    if not nodes:
        raise unusable("the cluster", "no node has a GPU or another known accelerator; `gpuwarden doctor` may say why")
    flavors, levels = _flavors(nodes), _levels(nodes)
    hardware = [_document("Topology", _TOPOLOGY, levels=[{"nodeLabel": each} for each in levels])] if levels else []
    for name, (labels, members) in flavors.items():
        topology = _TOPOLOGY if labels and levels else None
        hardware.append(
            _document(
                "ResourceFlavor", name, nodeLabels=labels, topologyName=topology, tolerations=_tolerations(members)
            )
        )
    teams = sorted(set(namespaces)) or _teams(state)
    resources = sorted({name for node in nodes for name in devices_on(node, state.policy)})
    queues = [each for index in range(len(teams)) for each in _queue(teams, index, flavors, resources)]
    own = {
        "apiVersion": API_VERSION,
        "kind": "AdmissionPolicy",
        "metadata": {"name": "default"},
        "spec": {"mode": "Audit"},
    }
    return {
        "admission.yaml": _file(
            "Audit only warns and logs. Once `gpuwarden audit report` looks right, set Enforce.", [own]
        ),
        "hardware.yaml": _file(
            "One flavor for each model of accelerator. Check the order of the levels: widest first.", hardware
        ),
        "queues.yaml": _file(
            "Equal shares of the hardware, and each queue may borrow what the others leave idle.", queues
        ),
    }


def _flavors(nodes: list[Node]) -> dict[str, tuple[dict[str, str], list[Node]]]:
    """Each flavor's labels and nodes. When some node has no telling label, there is one flavor for all."""
    seen = sorted({key for node in nodes for key in node.labels if _MODEL_KEY.fullmatch(key)})
    candidates = [*_MODEL_LABELS, *sorted(seen, key=lambda key: not _GPU_TAINT.search(key))]
    groups: dict[tuple[str, str], list[Node]] = {}
    for node in nodes:
        key = next((each for each in candidates if node.labels.get(each)), None)
        if key is None:
            return {"gpu": ({}, nodes)}
        groups.setdefault((key, node.labels[key]), []).append(node)
    flavors: dict[str, tuple[dict[str, str], list[Node]]] = {}
    for (key, value), members in sorted(groups.items()):
        name = re.sub(r"[^a-z0-9]+", "-", "gpu" if value == "true" else value.lower()).strip("-") or "gpu"
        flavors[f"{name}-{len(flavors) + 1}" if name in flavors else name] = ({key: value}, members)
    return flavors


def _levels(nodes: list[Node]) -> list[str]:
    """The topology labels that every GPU node has, since a node that lacks one would be left out."""
    common = set.intersection(*(set(each.labels) for each in nodes))
    words = {key: re.split(r"[-/._]", key)[-1].lower() for key in common if ".beta." not in key}
    # By name: racks are often numbered anew in each block, so counting their values would mislead.
    ranked = sorted((_LEVELS.index(word), key) for key, word in words.items() if word in _LEVELS)
    return [*(key for _, key in ranked), *({keys.HOSTNAME} & common)]


def _tolerations(nodes: list[Node]) -> list[Json]:
    taints = {each for node in nodes for each in node.taints if _GPU_TAINT.search(f"{each.key} {each.value}")}
    shared = sorted((each for each in taints if all(each in node.taints for node in nodes)), key=str)
    return [
        {
            "key": each.key,
            **({"operator": "Exists"} if _GPU_TAINT.search(each.key) else {"value": each.value}),
            "effect": each.effect,
        }
        for each in shared
    ]


def _teams(state: ClusterState) -> list[str]:
    """The namespaces that run GPU work; failing that, all but the system's."""
    policy = state.policy
    busy = {name.namespace for name, pod in state.pods.items() if any(map(policy.is_accelerator, pod.requests))}
    others = {"default", *(name for name in state.catalog.all(NAMESPACES) if not name.startswith("kube-"))}
    return sorted((busy - policy.exempt_namespaces) or (others - policy.exempt_namespaces))


def _queue(
    teams: list[str], index: int, flavors: dict[str, tuple[dict[str, str], list[Node]]], resources: list[str]
) -> list[Json]:
    def share(nodes: list[Node], resource: str) -> int:
        each, left_over = divmod(sum(node.capacity.get(resource, 0) for node in nodes), len(teams))
        return each + (index < left_over)

    quotas = [
        {"name": name, "resources": [{"name": each, "nominalQuota": share(nodes, each)} for each in resources]}
        for name, (_, nodes) in flavors.items()
    ]
    team = teams[index]
    queue = _document(
        "ClusterQueue",
        team,
        cohortName=_COHORT,
        namespaceSelector={"matchLabels": {keys.NAMESPACE_NAME: team}},
        resourceGroups=[{"coveredResources": list(resources), "flavors": quotas}],
    )
    local = _document("LocalQueue", "default", clusterQueue=team)
    local["metadata"]["namespace"] = team
    return [queue, local]


def _document(kind: str, name: str, **spec: object) -> Json:
    return {
        "apiVersion": _KUEUE,
        "kind": kind,
        "metadata": {"name": name},
        "spec": {key: each for key, each in spec.items() if each},
    }


def _file(comment: str, documents: Iterable[Json]) -> str:
    return f"# {comment}\n{yaml.safe_dump_all(documents, sort_keys=False)}"
