"""The kinds of object that the state takes in."""

from collections.abc import Iterable
from functools import lru_cache, partial

from webhook.engine.plugin import Plugin
from webhook.model import keys
from webhook.model.nodes import read_node
from webhook.model.watched import WatchedKind
from webhook.state.catalog import CATALOG_KINDS
from webhook.state.owners import CONTROLLER_KINDS
from webhook.state.records import read_job, read_pod
from webhook.workloads.adapter import Adapter
from webhook.workloads.kinds import BUILT_IN, GANG, Kinds

NODES = "nodes"
_NODE = WatchedKind("v1", "Node", NODES, read_node)


@lru_cache(maxsize=512)
def workload_kind(adapter: Adapter) -> WatchedKind:
    return WatchedKind(
        adapter.api_version,
        adapter.kind,
        adapter.plural,
        read_pod if adapter.is_pod else partial(read_job, adapter),
        namespaced=True,
        label=keys.GANG if adapter is GANG else "",
        alias=adapter.resource,
        optional=adapter is GANG,
    )


def watched_kinds(plugins: Iterable[Plugin | type[Plugin]], kinds: Kinds = BUILT_IN) -> dict[str, WatchedKind]:
    """Every kind, by resource."""
    of_plugins = (kind for plugin in plugins for kind in plugin.watched_kinds)
    found = (_NODE, *CATALOG_KINDS, *of_plugins, *CONTROLLER_KINDS.values(), *map(workload_kind, kinds))
    return {each.resource: each for each in found}
