"""All the informers of one replica."""

import threading
from collections.abc import Mapping

from webhook.kube.api import Api
from webhook.kube.informer import Informer, WatchTiming
from webhook.plugins.registry import WATCHED
from webhook.state.shared import SharedState


class Informers:
    def __init__(self, api: Api, shared: SharedState, timing: WatchTiming | None = None) -> None:
        self._timing = timing or WatchTiming()
        self.all = [Informer(api, watched, shared, self._timing) for watched in WATCHED.values()]

    def start(self, stop: threading.Event) -> None:
        for informer in self.all:
            threading.Thread(target=informer.run, args=(stop,), name=informer.watched.resource, daemon=True).start()

    def list_once(self) -> None:
        for informer in self.all:
            informer.list()

    @property
    def full(self) -> bool:
        return all(each.synced for each in self.all)

    @property
    def behind(self) -> bool:
        return any(each.behind for each in self.all)

    def reach(self, versions: Mapping[str, int]) -> None:
        for informer in self.all:
            informer.reach(versions.get(informer.watched.resource, 0))

    def fault(self) -> str:
        """Why the caches cannot be judged by; empty when they can."""
        for each in self.all:
            if not each.synced or each.age > self._timing.max_age_seconds:
                condition = f"is {each.age:.0f} s old" if each.synced else "is not filled yet"
                return f"gpuwarden's cache of {each.watched.resource} {condition}" + (
                    f" ({each.error})" if each.error else ""
                )
        return ""
