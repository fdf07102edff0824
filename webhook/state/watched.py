"""Every kind of object that the state takes in, whether from a watch or from a file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from webhook.model.ascend import SWITCH_MAP, read_switch_map
from webhook.model.nodes import read_node
from webhook.model.numa import read_numatopology, read_resource_topology
from webhook.model.raw import Json, Raw
from webhook.state.catalog import CATALOG_KINDS
from webhook.state.records import read_job, read_pod
from webhook.state.switches import SWITCH_MAPS
from webhook.workloads.kinds import ADAPTERS

NODES = "nodes"
_NAMESPACED_CATALOG = ("LimitRange", "PersistentVolumeClaim")

# Namespace and name.
Key = tuple[str, str]


@dataclass(frozen=True)
class WatchedKind:
    api_version: str
    kind: str
    plural: str
    read: Callable[[Raw], object]
    namespaced: bool = False
    # Set when one object is all that we may read.
    only: Key | None = None
    # Set when the plural and the group do not tell it from another feed.
    alias: str = ""

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def resource(self) -> str:
        return self.alias or (f"{self.plural}.{self.group}" if self.group else self.plural)

    @property
    def collection(self) -> str:
        """The path to list and watch, with `query`."""
        return self.path(self.only[0] if self.only else "")

    @property
    def query(self) -> dict[str, str]:
        return {"fieldSelector": f"metadata.name={self.only[1]}"} if self.only else {}

    @property
    def is_custom(self) -> bool:
        """A custom resource may be installed later, or never."""
        return "." in self.group and self.group.removesuffix(".k8s.io") not in ("node", "scheduling")

    def key(self, raw: Raw) -> Key:
        metadata = raw.at("metadata")
        return self.key_of(metadata.text("namespace"), metadata.text("name"))

    def key_of(self, namespace: str, name: str) -> Key:
        return (namespace or "default") if self.namespaced else "", name

    def path(self, namespace: str = "", name: str = "") -> str:
        prefix = f"/apis/{self.api_version}" if self.group else f"/api/{self.api_version}"
        return "/".join(filter(None, (prefix, namespace and f"namespaces/{namespace}", self.plural, name)))


WATCHED = {
    watched.resource: watched
    for watched in (
        WatchedKind("v1", "Node", NODES, read_node),
        *(WatchedKind(*row, namespaced=row[1] in _NAMESPACED_CATALOG) for row in CATALOG_KINDS),
        WatchedKind("v1", "ConfigMap", SWITCH_MAPS, read_switch_map, namespaced=True, only=SWITCH_MAP),
        WatchedKind("nodeinfo.volcano.sh/v1alpha1", "Numatopology", "numatopologies", read_numatopology),
        WatchedKind(
            "topology.node.k8s.io/v1alpha2", "NodeResourceTopology", "noderesourcetopologies", read_resource_topology
        ),
        *(
            WatchedKind(
                each.api_version,
                each.kind,
                each.plural,
                read_pod if each.is_pod else partial(read_job, each),
                True,
                alias=each.resource,
            )
            for each in ADAPTERS
        ),
    )
}


def watched_kind(obj: Json) -> WatchedKind | None:
    group = str(obj.get("apiVersion") or "").rpartition("/")[0]
    kinds = [each for each in WATCHED.values() if (each.group, each.kind) == (group, obj.get("kind"))]
    return min(kinds, key=lambda each: each.api_version != obj.get("apiVersion"), default=None)
