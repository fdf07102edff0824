"""Real replicas on one thread, against an API server in memory whose clock and watches a test controls."""

import base64
import copy
import itertools
import json
import threading
from dataclasses import dataclass, field

import jsonpatch

from webhook.admission.admitter import Admitter
from webhook.admission.assumptions import Assumptions
from webhook.admission.review import parse_review, render_review
from webhook.audit.recorder import Recorder
from webhook.kube.api import ApiError
from webhook.kube.informers import Informers
from webhook.kube.leader_election import LEASE_SECONDS, LeaderElector
from webhook.kube.lease import Lease
from webhook.kube.pages import read_page
from webhook.model import keys
from webhook.plugins.registry import PLUGINS
from webhook.state.clock import Clock
from webhook.state.cluster import ClusterState
from webhook.state.leadership import NotLeader, Offline
from webhook.state.owners import CONTROLLER_KINDS
from webhook.state.shared import SharedState

JOB_CONTROLLER = "system:serviceaccount:kube-system:job-controller"
_COLLECTIONS = {"Node": "/api/v1/nodes", "Pod": "/api/v1/pods", "Job": "/apis/batch/v1/jobs"} | {
    each.kind: each.collection for each in CONTROLLER_KINDS.values()
}
# The API server gives up on a write after this long.
_WRITE_SECONDS = 34


class Time:
    """Stands in for the `time` module."""

    def __init__(self):
        self.now = 1000.0

    def monotonic(self):
        return self.now


class Store:
    """What the replicas use of kube.api.Api."""

    def __init__(self):
        self.objects = {path: {} for path in _COLLECTIONS.values()}
        self.events = {path: [] for path in _COLLECTIONS.values()}
        self.lease = None
        self.version = 1
        # How many events the next watch delivers, and whether the next Lease write loses its answer.
        self.batch = 0
        self.lose_answer = False

    def all(self, kind):
        return list(self.objects[_COLLECTIONS[kind]].values())

    def current(self, obj):
        return self.objects[_COLLECTIONS[obj["kind"]]].get(obj["metadata"].get("name"))

    def put(self, obj, event="MODIFIED"):
        self.version += 1
        obj = {**obj, "metadata": {**obj["metadata"], "resourceVersion": str(self.version)}}
        path = _COLLECTIONS[obj["kind"]]
        self.objects[path][obj["metadata"]["name"]] = obj
        if event == "DELETED":
            del self.objects[path][obj["metadata"]["name"]]
        self.events[path].append({"type": event, "object": obj})

    def pages(self, path, query):
        page = {"metadata": {"resourceVersion": str(self.version)}, "items": list(self.objects.get(path, {}).values())}
        yield read_page(json.dumps(page))

    def watch(self, path, version, seconds, silence, query):
        def is_new(event):
            return int(event["object"]["metadata"]["resourceVersion"]) > int(version)

        new = list(filter(is_new, self.events.get(path, ())))
        bookmark = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": str(self.version)}}}
        yield [*new, bookmark][: self.batch]

    def find(self, path, timeout):
        *_, plural, name = path.split("/")
        if plural == "leases":
            return self.lease
        return next(objects.get(name) for each, objects in self.objects.items() if each.endswith(f"/{plural}"))

    def request(self, method, path, body, timeout):
        if body["metadata"].get("resourceVersion") != (self.lease and self.lease["metadata"]["resourceVersion"]):
            raise ApiError(409, "conflict")
        self.version += 1
        self.lease = {**body, "metadata": {**body["metadata"], "resourceVersion": str(self.version), "uid": "lease"}}
        if self.lose_answer:
            self.lose_answer = False
            raise ApiError(0, "no answer")
        return self.lease


class _Prompt(threading.Event):
    """Does at once what the Lease's thread would do when it is woken."""

    def __init__(self, step):
        super().__init__()
        self._step = step

    def set(self):
        self._step()


def offline_admitter(shared, write=lambda record: None):
    return Admitter(Assumptions(shared, Offline(shared), Clock()), Recorder(shared, Clock(), write))


class Replica:
    def __init__(self, store, policy, clock):
        self.state = ClusterState(policy, PLUGINS, Clock().wall)
        self.shared = SharedState(self.state)
        self.informers = Informers(store, self.shared)
        # An address that cannot be dialled, so that only the Lease's age shows a leader to be gone.
        self.leadership = LeaderElector(store, Lease(store, "n", "l", LEASE_SECONDS), self.shared, self.informers, "")
        self.leadership._wake = _Prompt(lambda: self.leadership.is_leader and self.step())
        self.leadership._leader_is_gone = lambda _: False
        self.assumptions = Assumptions(self.shared, self.leadership, Clock(monotonic=clock.monotonic))
        self.admitter = Admitter(self.assumptions, Recorder(self.shared, self.assumptions.clock, lambda record: None))
        self.informers.list_once()

    def step(self):
        try:
            self.leadership.step()
        except ApiError as error:
            assert error.status == 0


@dataclass
class Write:
    """A create or an update on its way through the API server."""

    obj: dict
    old: dict | None
    user: str
    started: float
    stages: list = field(default_factory=lambda: ["mutate", "validate", "store"])
    refusal: str = ""


class ApiServer:
    def __init__(self, store, clock):
        self.store, self.clock = store, clock
        self.writes = []
        self._numbers = itertools.count()

    def begin(self, obj, old=None, user="researcher"):
        self.writes.append(Write(copy.deepcopy(obj), old, user, self.clock.now))

    def advance(self, write, replicas):
        """One stage, through the first replica that will answer. Returns whether it was stored."""
        stage, metadata = write.stages.pop(0), write.obj["metadata"]
        in_time = self.clock.now - write.started < _WRITE_SECONDS
        if stage == "validate" and not write.old:
            metadata["uid"] = f"uid-{next(self._numbers)}"
            metadata.setdefault("name", f"{metadata.get('generateName')}{next(self._numbers)}")
        is_spared = stage == "validate" and not write.old and keys.CHECKED in metadata.get("annotations", {})
        if stage != "store" and in_time and (is_spared or self._review(write, stage, replicas)):
            return False
        self.writes.remove(write)
        stored = stage == "store" and in_time and self.store.current(write.obj) is write.old
        if stored:
            self.store.put(write.obj)
        return stored

    def _review(self, write, phase, replicas):
        request = {
            "uid": f"request-{next(self._numbers)}",
            "operation": "UPDATE" if write.old else "CREATE",
            "userInfo": {"username": write.user},
            "object": write.obj,
            "oldObject": write.old,
        }
        body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
        for replica in replicas:
            try:
                answer = replica.admitter.respond(phase, parse_review(body.encode()))
            except NotLeader:
                continue
            assert answer.code != 500, answer.message
            if patch := json.loads(render_review("", answer))["response"].get("patch"):
                write.obj = jsonpatch.apply_patch(write.obj, json.loads(base64.b64decode(patch)))
            write.refusal = "" if answer.allowed else answer.message
            return answer.allowed
        return False
