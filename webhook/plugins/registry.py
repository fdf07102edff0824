"""The plugins that gpuwarden runs with, and all the kinds that it watches."""

from webhook.model.raw import Json
from webhook.model.watched import WatchedKind, kind_among
from webhook.plugins.ascend.plugin import Ascend
from webhook.plugins.cuda.plugin import Cuda
from webhook.plugins.dra.plugin import Dra
from webhook.plugins.numa.plugin import Numa
from webhook.state.watched import watched_kinds

PLUGINS = (Numa, Cuda, Ascend, Dra)
WATCHED = watched_kinds(PLUGINS)


def watched_kind(obj: Json) -> WatchedKind | None:
    return kind_among(WATCHED.values(), obj)
