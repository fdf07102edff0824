"""All the informers of one replica, and whether their caches can be judged by."""

import logging
import threading
import time
from collections.abc import Mapping

from webhook.kube import journal
from webhook.kube.api import Api
from webhook.kube.informer import Informer, WatchTiming
from webhook.model.watched import WatchedKind
from webhook.state.assumed import Assumed
from webhook.state.shared import SharedState
from webhook.state.stale import set_stale, unlistable_jobs
from webhook.workloads.kinds import BUILT_IN

log = logging.getLogger(__name__)


class Informers:
    """Nothing is decided without Kubernetes' own kinds. A custom resource that fails alone is set aside as stale."""

    def __init__(self, api: Api, shared: SharedState, timing: WatchTiming | None = None) -> None:
        self._api, self._shared, self._timing = api, shared, timing or WatchTiming()
        self._watched, self._stops = shared.watched, dict[Informer, threading.Event]()
        self.all = [Informer(api, watched, shared, self._timing) for watched in self._watched.values()]
        # Those that are not stale. It is replaced whole, and so needs no lock.
        self._needed = self.all
        # For the Lease to carry.
        self.stale_jobs: tuple[Assumed, ...] = ()
        self._reviewed_at = self._built_in_sound_since = time.monotonic()

    def run(self, stop: threading.Event) -> None:
        for informer in self.all:
            self._start(informer)
        stop.wait()
        for each in list(self._stops.values()):
            each.set()

    def list_once(self) -> None:
        for informer in self.all:
            informer.list()

    @property
    def full(self) -> bool:
        return all(each.synced for each in self._needed)

    @property
    def behind(self) -> bool:
        return any(each.behind for each in self._needed)

    @property
    def any_stale(self) -> bool:
        return len(self._needed) < len(self.all)

    def reach(self, versions: Mapping[str, int]) -> None:
        for informer in self.all:
            informer.reach(versions.get(informer.watched.resource, 0))

    def fault(self) -> str:
        """Why the caches cannot be judged by; empty when they can."""
        for each in self._needed:
            if not each.synced or each.age > self._timing.max_age_seconds:
                condition = f"is {each.age:.0f} s old" if each.synced else "is not filled yet"
                return f"gpuwarden's cache of {each.watched.resource} {condition}" + (
                    f" ({each.error})" if each.error else ""
                )
        return ""

    def review(self) -> None:
        """Sets aside the custom resources that have broken, and takes back those that work again. Call it often."""
        if self._watched is not (watched := self._shared.watched):
            self._follow(watched)
        now = time.monotonic()
        # When the API server or this process has been away, each kind gets time to come back with the others.
        paused = now - self._reviewed_at > self._timing.patience_seconds
        if paused or not all(self._is_sound(each) for each in self.all if not each.watched.is_custom):
            self._built_in_sound_since = now
        self._reviewed_at = now
        for each in self.all:
            if each not in self._needed:
                if self._is_sound(each) and not each.behind:
                    self._take_back(each)
            elif each.watched.is_custom and self._fails_alone(each, now):
                self._set_aside(each)

    def _start(self, informer: Informer) -> None:
        stop = self._stops[informer] = threading.Event()
        threading.Thread(target=informer.run, args=(stop,), name=informer.watched.resource, daemon=True).start()

    def _follow(self, watched: Mapping[str, WatchedKind]) -> None:
        """Watches the kinds that the policy describes now. A new one is stale until it has been listed."""
        known = {each.watched.resource: each for each in self.all}
        with self._shared.locked() as state:
            for resource in known.keys() - watched.keys():
                self._stops.pop(known.pop(resource)).set()
                set_stale(state, resource, None)
            for resource, kind in watched.items():
                if resource not in known:
                    known[resource] = Informer(self._api, kind, self._shared, self._timing)
                    set_stale(state, resource, "it is new in the policy, and has not been listed yet")
                    self._start(known[resource])
                elif resource in state.kinds.by_resource and resource not in BUILT_IN.by_resource:
                    # Also if it is the same: it may have been dropped and put back since the last look.
                    known[resource].read_again(kind)
            self._needed = [each for each in self._needed if each in self._stops]
            self.all, self._watched = list(known.values()), watched

    def _is_sound(self, informer: Informer) -> bool:
        return informer.synced and not informer.error and not self._is_nearly_too_old(informer)

    def _is_nearly_too_old(self, informer: Informer) -> bool:
        return informer.synced and informer.age > self._timing.max_age_seconds - self._timing.patience_seconds

    def _fails_alone(self, informer: Informer, now: float) -> bool:
        since, patience = self._built_in_sound_since, self._timing.patience_seconds
        if informer.error and informer.failed_at - max(informer.failing_since, since) >= patience:
            return True
        return self._is_nearly_too_old(informer) and now - since >= patience

    def _set_aside(self, informer: Informer) -> None:
        resource, cause = informer.watched.resource, informer.error or "its watch is silent"
        log.error("refusing only the work that depends on %s, which cannot be read: %s", resource, cause)
        with self._shared.locked() as state:
            set_stale(state, resource, cause)
            self._needed = [each for each in self._needed if each is not informer]
        # A job keeps its charge. But an old report would keep other work off room that has long been free.
        if resource not in self._shared.kinds.by_resource:
            informer.discard()
        self._note_stale_jobs()

    def _take_back(self, informer: Informer) -> None:
        log.info("%s can be read again", informer.watched.resource)
        with self._shared.locked() as state:
            self._needed = [*self._needed, informer]
            set_stale(state, informer.watched.resource, None)
        self._note_stale_jobs()

    def _note_stale_jobs(self) -> None:
        with self._shared.locked() as state:
            jobs = unlistable_jobs(state)
        self.stale_jobs = journal.within_share(jobs)
        if left_out := len(jobs) - len(self.stale_jobs):
            log.warning("the Lease has no room for %d jobs that a new replica could not list", left_out)
