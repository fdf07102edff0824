"""Fifty creates a second, each with four watch events. Only the two webhook calls are timed."""

import base64
import collections
import json
import random
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import click
import jsonpatch
import urllib3

from benchmarks.played_watch import PlayedWatch
from benchmarks.rig import review_of_create
from tests.support.builders import pod
from webhook.kube.api import MERGE_PATCH, Api
from webhook.model.raw import Json
from webhook.sandbox.replicas import LocalReplica

CREATES_PER_SECOND = 50
# Pods of the churn that exist at one time.
ALIVE = 500
_PODS = "/api/v1/namespaces/default/pods"


class Sample(NamedTuple):
    """Milliseconds from when the create was due."""

    mutated: float
    validated: float


class RealWrites:
    def __init__(self, api: Api, residents: int) -> None:
        self._api, self._residents, self._random = api, residents, random.Random(0)

    def __call__(self, created: Json, ended: Json | None) -> None:
        self._api.request("POST", _PODS, created)
        path = f"{_PODS}/resident-{self._random.randrange(self._residents)}/status"
        self._api.request("PATCH", path, {"status": {"message": str(uuid.uuid4())}}, content_type=MERGE_PATCH)
        if ended:
            self._api.request("DELETE", f"{_PODS}/{ended['metadata']['name']}")


class PlayedWrites:
    """The same events, with stored pods lending their size."""

    def __init__(self, api: Api, watch: PlayedWatch) -> None:
        self._watch, self._random = watch, random.Random(0)
        self._stored = api.get(_PODS, {"limit": 2000})["items"]

    def __call__(self, created: Json, ended: Json | None) -> None:
        stored = self._random.choice(self._stored)
        created["metadata"]["managedFields"] = stored["metadata"]["managedFields"]
        created["spec"] = {**stored["spec"], "nodeName": "", **created["spec"]}
        self._watch.send("ADDED", created)
        self._watch.send("MODIFIED", stored)
        if ended:
            terminating = {**ended, "metadata": {**ended["metadata"], "deletionTimestamp": "2026-01-01T00:00:00Z"}}
            self._watch.send("MODIFIED", terminating)
            self._watch.send("DELETED", terminating)


class Churn:
    def __init__(self, replica: LocalReplica, store: Callable[[Json, Json | None], None]) -> None:
        context = replica.http.connection_pool_kw["ssl_context"]
        self._http = urllib3.connection_from_url(replica.url, ssl_context=context, maxsize=32, retries=False)
        self._callers, self._writers = ThreadPoolExecutor(32), ThreadPoolExecutor(16)
        self._store, self._alive = store, collections.deque[Json]()

    def run(self, until: Callable[[], bool]) -> list[Sample]:
        started, calls = time.monotonic(), list[Future[tuple[Sample, Future[None]]]]()
        while not until():
            due = started + len(calls) / CREATES_PER_SECOND
            time.sleep(max(0.0, due - time.monotonic()))
            calls.append(self._callers.submit(self._create, due))
        for call in calls:
            call.result()[1].result()
        return [call.result()[0] for call in calls]

    def run_for(self, seconds: float) -> list[Sample]:
        end = time.monotonic() + seconds
        return self.run(lambda: time.monotonic() > end)

    def _create(self, due: float) -> tuple[Sample, Future[None]]:
        obj = pod(f"churn-{uuid.uuid4()}", limits={"cpu": "4", "memory": "16Gi"})
        patch = json.loads(base64.b64decode(self._review("mutate", obj)["patch"]))
        mutated = time.monotonic()
        obj = jsonpatch.apply_patch(obj, patch, in_place=True)
        if isinstance(self._store, PlayedWrites):
            # A real API server would give it another, which gpuwarden would not know.
            obj["metadata"]["uid"] = str(uuid.uuid4())
        self._review("validate", obj)
        sample = Sample((mutated - due) * 1000, (time.monotonic() - due) * 1000)
        self._alive.append(obj)
        ended = self._alive.popleft() if len(self._alive) > ALIVE else None
        return sample, self._writers.submit(self._store, obj, ended)

    def _review(self, phase: str, obj: Json) -> Json:
        response: Json = self._http.request("POST", f"/{phase}", json=review_of_create(obj)).json()["response"]
        if not response["allowed"]:
            raise click.ClickException(response["status"]["message"])
        return response
