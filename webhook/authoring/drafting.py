"""A first policy, from what a cluster's nodes and namespaces show."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import yaml

from webhook.authoring.levels import gaps, level_labels, levels_of, one_site
from webhook.diagnosis.hardware_checks import devices_on
from webhook.files.errors import unusable
from webhook.model import keys
from webhook.model.nodes import Node
from webhook.model.raw import Json
from webhook.model.text import printable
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
# Taints that keep other pods off GPU nodes, as against those that mark a node as ill or reserved.
_GPU_TAINT = re.compile(r"gpu|npu|accelerator|ascend|gaudi", re.IGNORECASE)

# A flavor's labels and nodes.
_Pool = tuple[dict[str, str], list[Node]]


def draft_policy(state: ClusterState, namespaces: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """YAML files by name, and remarks on the topology labels that they leave out."""
    state.set_policy(
        replace(state.policy, settings=state.policy.settings.model_copy(update={"device_claims": "Count"}))
    )
    nodes = [each for each in state.nodes.all() if devices_on(each, state.policy)]
    if not nodes:
        raise unusable("the cluster", "no node has a GPU or another known accelerator; `gpuwarden doctor` may say why")
    flavors, left_out = _flavors(nodes), one_site(nodes)
    remarks = [f"{key} is no level, since it has only one value." for key in sorted(left_out)]
    remarks += (each for name, (_, members) in flavors.items() for each in gaps(name, members, left_out))
    teams = sorted(set(namespaces)) or _teams(state)
    resources = sorted({name for node in nodes for name in devices_on(node, state.policy)})
    queues = [each for index in range(len(teams)) for each in _queue(teams, index, flavors, resources)]
    own = {
        "apiVersion": API_VERSION,
        "kind": "AdmissionPolicy",
        "metadata": {"name": "default"},
        "spec": {"mode": "Audit", "deviceClaims": "Count"},
    }
    files = {
        "admission.yaml": _file(
            "Audit only warns and logs. Once `gpuwarden audit report` looks right, set Enforce.", [own]
        ),
        "hardware.yaml": _file(
            "One flavor for each model of accelerator. Check the order of the levels: widest first.",
            _hardware(flavors, left_out),
            remarks,
        ),
        "queues.yaml": _file(
            "Equal shares of the hardware, and each queue may borrow what the others leave idle.", queues
        ),
    }
    return files, remarks


def _flavors(nodes: list[Node]) -> dict[str, _Pool]:
    """The flavors by name. When some node has no telling label, there is one flavor for all."""
    seen = sorted({key for node in nodes for key in node.labels if _MODEL_KEY.fullmatch(key)})
    candidates = [*_MODEL_LABELS, *sorted(seen, key=lambda key: not _GPU_TAINT.search(key))]
    groups: dict[tuple[str, str], list[Node]] = {}
    for node in nodes:
        key = next((each for each in candidates if node.labels.get(each)), None)
        if key is None:
            return {"gpu": ({}, nodes)}
        groups.setdefault((key, node.labels[key]), []).append(node)
    flavors: dict[str, _Pool] = {}
    for (key, value), alike in sorted(groups.items()):
        for labels, members in _by_fabric({key: value}, alike, candidates):
            words = "-".join("gpu" if each == "true" else each.lower() for each in labels.values())
            name = re.sub(r"[^a-z0-9]+", "-", words).strip("-") or "gpu"
            flavors[f"{name}-{len(flavors) + 1}" if name in flavors else name] = (labels, members)
    return flavors


def _by_fabric(labels: dict[str, str], nodes: list[Node], candidates: list[str]) -> list[_Pool]:
    """The nodes of one model, in pools if their topology labels differ and another label tells which is which."""
    fabrics = {level_labels(each) for each in nodes}
    for key in candidates if len(fabrics) > 1 else ():
        pools: dict[str, list[Node]] = {}
        for node in nodes:
            pools.setdefault(node.labels.get(key, ""), []).append(node)
        if "" not in pools and all(len(set(map(level_labels, each))) == 1 for each in pools.values()):
            return [({**labels, key: value}, members) for value, members in sorted(pools.items())]
    return [(labels, nodes)]


def _hardware(flavors: dict[str, _Pool], left_out: set[str]) -> list[Json]:
    """The flavors, with one Topology if they have the same levels, and else one for each."""
    levels = {name: levels_of(members, left_out) for name, (_, members) in flavors.items()}
    alike = len(set(levels.values())) == 1
    topology_of = {name: _TOPOLOGY if alike else name for name in flavors if levels[name]}
    topologies = {topology: [{"nodeLabel": each} for each in levels[name]] for name, topology in topology_of.items()}
    return [
        *(_document("Topology", name, levels=each) for name, each in topologies.items()),
        *(
            _document(
                "ResourceFlavor",
                name,
                nodeLabels=labels,
                topologyName=labels and topology_of.get(name),
                tolerations=_tolerations(members),
            )
            for name, (labels, members) in flavors.items()
        ),
    ]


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


def _queue(teams: list[str], index: int, flavors: dict[str, _Pool], resources: list[str]) -> list[Json]:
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


def _file(comment: str, documents: Iterable[Json], remarks: Sequence[str] = ()) -> str:
    comments = "".join(f"# {printable(each)}\n" for each in (comment, *remarks))
    return comments + yaml.safe_dump_all(documents, sort_keys=False)
