"""List and watch one kind into the state, and know how old that knowledge is."""

import contextlib
import logging
import random
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from webhook.kube.api import Api, ApiError, version_of
from webhook.kube.relist_watch import RelistWatch
from webhook.model.json_text import read_json
from webhook.model.raw import Json, Malformed, Raw
from webhook.model.watched import Key, WatchedKind
from webhook.state.shared import SharedState

log = logging.getLogger(__name__)

Events = list[Json]


@dataclass(frozen=True, slots=True)
class WatchTiming:
    # Short watches, because their clean end is the only proof that a quiet one is alive.
    watch_seconds: int = 8
    silence_seconds: float = 12.0
    # Below the 35 s after which an assumed workload is looked up, so that no stored object goes uncounted.
    max_age_seconds: float = 30.0
    longest_backoff_seconds: float = 4.0
    absent_seconds: float = 5.0
    # For how long a custom resource may fail alone before it is set aside. Longer than the longest backoff.
    patience_seconds: float = 5.0

    def proven(self, started: float, has_events: bool) -> float:
        """Until when a watch has shown the cache to be fresh, by events or by its clean end; 0 if it has not."""
        now = time.monotonic()
        # After a pause of this process, what waited in the socket is no newer than the watch's end.
        return min(now, started + self.silence_seconds) if has_events or now - started > self.watch_seconds / 2 else 0.0


class Informer:
    def __init__(self, api: Api, watched: WatchedKind, shared: SharedState, timing: WatchTiming) -> None:
        self.watched = watched
        # The last failure, until it is heard from again; and when the attempts that failed began and ended.
        self.error = ""
        self.failing_since = self.failed_at = 0.0
        self._listed = self._discarded = self._outdated = self._unfinished = False
        self._api, self._shared, self._timing = api, shared, timing
        self._version = 0
        self._must_reach = 0
        # The resourceVersion of each object, so that a relist passes over what it knows.
        self._known: dict[Key, int] = {}
        self._heard_at = time.monotonic()

    @property
    def synced(self) -> bool:
        return self._listed and not self._discarded

    @property
    def age(self) -> float:
        return time.monotonic() - self._heard_at

    @property
    def behind(self) -> bool:
        return self._version < self._must_reach

    def reach(self, version: int) -> None:
        """Stays `behind` until the watch gets that far; if it ends short of that, lists again."""
        self._must_reach = version

    def discard(self) -> None:
        """Takes all that it knows out of the state, and lists again. Any thread may call it."""
        self._shared.apply(self.watched.resource, [(key, None) for key in self._known.copy()], 0)
        self._discarded = True

    def read_again(self, watched: WatchedKind) -> None:
        """For a kind whose description has changed. Any thread may call it."""
        self.watched, self._outdated = watched, True

    def run(self, stop: threading.Event) -> None:
        failures, must_list = 0, True
        while not stop.is_set():
            if self._discarded:
                self._listed, self._known, must_list = False, dict.fromkeys(self._known, 0), True
                self._discarded = False
            if self._outdated:
                self._outdated, self._known, must_list = False, dict.fromkeys(self._known, 0), True
            attempted_at = time.monotonic()
            try:
                if must_list and not self.list():
                    failures, self.error = 0, ""
                    stop.wait(self._timing.absent_seconds)
                    continue
                must_list = False
                was_behind, started = self.behind, time.monotonic()
                self.watch(stop)
                must_list = was_behind and self.behind
                failures, self.error = 0, ""
                # A server that ends every watch at once must not be hammered.
                stop.wait(max(0.0, 0.2 - (time.monotonic() - started)))
            except Exception as error:
                known = isinstance(error, ApiError)
                status, retry_after = (error.status, error.retry_after) if isinstance(error, ApiError) else (410, 0.0)
                # 504 is how a server says that our version is from its future, as after a restore.
                must_list = must_list or status in (404, 410, 504) or (status == 403 and self.watched.optional)
                if not known:
                    # What was read may not have been taken in.
                    self._known = dict.fromkeys(self._known, 0)
                if not failures or str(error) != self.error:
                    log.warning("watching %s: %s", self.watched.resource, error, exc_info=not known)
                self.failing_since = self.failing_since if self.error else attempted_at
                self.failed_at = time.monotonic()
                self.error, failures = str(error), failures + 1
                backoff = min(self._timing.longest_backoff_seconds, 0.1 * 2 ** min(failures, 10))
                stop.wait(max(min(retry_after, 60.0), backoff * random.uniform(0.5, 1.0)))

    def list(self) -> bool:
        """Replaces what the state has of this kind. Returns False for a custom resource that is not installed."""
        started, must_reach = time.monotonic(), self._must_reach
        gone = set(self._known)
        version, installed = 0, True
        # Only a first try, so that lists which never get to their end do not pass for a fresh cache.
        keeps_fresh = not self._unfinished and self.age < self._timing.max_age_seconds
        self._unfinished = True
        try:
            version = self._read_pages(gone, keeps_fresh=keeps_fresh)
        except ApiError as error:
            # Neither a kind that is not installed nor an optional object that we may not read holds us up.
            refused = error.status == 403 and (self.watched.only or self.watched.optional)
            if not (refused or (self.watched.is_custom and error.status == 404)):
                raise
            if refused and self.watched.optional and not self._listed:
                log.warning("doing without %s, which it may not list: %s", self.watched.resource, error)
            installed = False
        self._shared.apply(self.watched.resource, [(key, None) for key in gone], 0)
        for key in gone:
            del self._known[key]
        self._version, self._heard_at, self._listed = version, max(started, self._heard_at), True
        self._unfinished = False
        if self._must_reach == must_reach:
            self._must_reach = 0
        return installed

    def _read_pages(self, gone: set[Key], *, keeps_fresh: bool) -> int:
        """Takes what it sees out of `gone`, and returns the version to watch from.

        Decisions go on during a relist, so newer events are taken in between its pages. Otherwise nothing assumed
        could end before the last page, and every write to the Lease would carry it all. So the cache lacks only
        what happened before the list began, and what we allowed then stays assumed until its page comes.
        """
        version, relist_watch, overtaken = 0, None, set[Key]()
        with contextlib.ExitStack() as cleanup:
            for page in self._api.pages(self.watched.collection, self.watched.query):
                version = version or int(page.metadata.resource_version)
                if not relist_watch and page.metadata.more:
                    relist_watch = cleanup.enter_context(
                        contextlib.closing(RelistWatch(self._events, version, self._timing.proven))
                    )
                changes, newest = [], 0
                for metadata, text in page.objects():
                    key, own_version = (
                        self.watched.key_of(metadata.namespace, metadata.name),
                        int(metadata.resource_version),
                    )
                    gone.discard(key)
                    newest = max(newest, own_version)
                    if self._known.get(key) != own_version and key not in overtaken:
                        changes.append(self._change(read_json(text)))
                self._shared.apply(self.watched.resource, changes, newest)
                heard_at = relist_watch.heard_at if relist_watch else 0.0
                if relist_watch and (events := relist_watch.take()):
                    overtaken |= (changed := self._take_in(events))
                    gone -= changed
                    version = version_of(events[-1]["object"])
                # Once it is whole, even a list that took long is as fresh as those events.
                if keeps_fresh or not page.metadata.more:
                    self._heard_at = max(self._heard_at, heard_at)
        return version

    def watch(self, stop: threading.Event) -> None:
        timing, started = self._timing, time.monotonic()
        for events in self._events(self._version):
            failure = next((event["object"] for event in events if event["type"] == "ERROR"), None)
            if failure:
                raise ApiError(failure.get("code", 500), failure.get("message", ""))
            if events:
                self._take_in(events)
                self._version, self.error = version_of(events[-1]["object"]), ""
                self._heard_at = timing.proven(started, True)
            if stop.is_set() or self._outdated:
                return
        self._heard_at = timing.proven(started, False) or self._heard_at

    def _events(self, version: int) -> Iterator[Events]:
        timing, watched = self._timing, self.watched
        return self._api.watch(
            watched.collection, str(version), timing.watch_seconds, timing.silence_seconds, watched.query
        )

    def _take_in(self, events: Events) -> set[Key]:
        real = [event for event in events if event["type"] != "BOOKMARK"]
        changes = [self._change(event["object"], gone=event["type"] == "DELETED") for event in real]
        if real:
            self._shared.apply(self.watched.resource, changes, version_of(real[-1]["object"]))
        return {key for key, _ in changes}

    def _change(self, obj: Json, *, gone: bool = False) -> tuple[Key, object | None]:
        raw = Raw(obj)
        namespace, name = self.watched.key(raw)
        key = (sys.intern(namespace), name)
        if gone:
            self._known.pop(key, None)
        else:
            self._known[key] = version_of(obj)
        try:
            return key, None if gone else self.watched.read(raw)
        except Malformed as error:
            log.warning("ignoring %s %r: %s", self.watched.kind, "/".join(key), error)
            return key, None
