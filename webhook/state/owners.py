"""The controllers that make pods and Jobs: their queue labels, and what each has stored and in flight."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import partial

from webhook.model.watched import Key, WatchedKind
from webhook.model.workload import Identity, Owner
from webhook.state.assumed import AssumedWorkload
from webhook.state.records import JobRecord, PodRecord
from webhook.workloads.controllers import CONTROLLER_TYPES, Controller, read_controller
from webhook.workloads.pod import REPLACING_OWNERS

CONTROLLER_KINDS = {
    each.resource: each
    for each in (
        WatchedKind(version, kind, f"{kind.lower()}s", partial(read_controller, kind), namespaced=True, optional=True)
        for version, kind in CONTROLLER_TYPES
    )
}
# A pod's ReplicaSet and Deployment, or its Job and CronJob.
_GENERATIONS = 2


Find = Callable[[Owner], Controller | None]


def inherited_queue(owner: Owner | None, find: Find) -> str:
    """The queue label of the nearest owner that has one."""
    return next((each.queue_label for each in _above(owner, find) if each.queue_label), "")


def inherited_submitter(owner: Owner | None, find: Find) -> str:
    return next((each.submitter for each in _above(owner, find) if each.submitter), "")


def _above(owner: Owner | None, find: Find) -> Iterator[Controller]:
    for _ in range(_GENERATIONS):
        if not (controller := find(owner) if owner else None):
            return
        yield controller
        owner = controller.owner


def as_controller(job: JobRecord) -> Controller:
    return Controller(job.uid, job.queue_name.label, sum(job.counts.values()), job.owner, job.seniority.submitter)


class Owners:
    def __init__(self) -> None:
        # By kind, namespace and name.
        self._controllers: dict[tuple[str, str, str], Controller] = {}
        # By UID: those of the controllers and job objects that it owns.
        self._below: dict[str, set[str]] = {}
        # The UIDs of those that we have suspended, and must resume.
        self.evicted: dict[Identity, str] = {}
        # By UID, from such an eviction until the next job object is seen: when the last one joined its queue.
        self.places_in_line: dict[str, int] = {}
        # By namespace and UID, since an owner reference can name a UID of any namespace.
        self._live = Counter[tuple[str, str]]()
        self._admitted = Counter[tuple[str, str]]()
        self._in_flight: dict[tuple[str, str], dict[str, AssumedWorkload]] = {}

    def controller(self, namespace: str, owner: Owner) -> Controller | None:
        found = self._controllers.get((owner.kind, namespace, owner.name))
        return found if found and found.uid == owner.uid else None

    def named(self, kind: str, namespace: str, name: str) -> Controller | None:
        return self._controllers.get((kind, namespace, name))

    def top_of(self, job: JobRecord) -> Controller | None:
        return self.controller(job.identity.namespace, job.top_owner) if job.top_owner else None

    def below(self, uid: str) -> Collection[str]:
        """The UIDs of the controllers and job objects that it owns."""
        return self._below.get(uid, ())

    def service(self, namespace: str, owner: Owner) -> Owner | None:
        """For a pod's owner: the Deployment, or the ReplicaSet or StatefulSet itself, that would replace the pod."""
        if owner.kind not in REPLACING_OWNERS or not (found := self.controller(namespace, owner)):
            return None
        return found.owner if found.owner and found.owner.kind == "Deployment" else owner

    def lacking(self, namespace: str, service: Owner) -> int:
        """How many more pods it wants than it has past our gate."""
        found, uids = self.controller(namespace, service), (service.uid, *self._below.get(service.uid, ()))
        return max(0, ((found and found.replicas) or 0) - sum(self._admitted[namespace, each] for each in uids))

    def short_of_pods(self, namespace: str, service: Owner) -> Iterator[tuple[str, Controller, int]]:
        """Those of its ReplicaSets, or itself, that have fewer pods than they want: a title, and how many they have."""
        uids = {service.uid, *self._below.get(service.uid, ())}
        for (kind, where, name), each in self._controllers.items():
            live = self._live[namespace, each.uid]
            if where == namespace and each.uid in uids and kind in REPLACING_OWNERS and live < (each.replicas or 0):
                yield f"{kind} {namespace}/{name}", each, live

    def put(self, resource: str, key: Key, new: Controller | None) -> set[str]:
        """Returns the UIDs of the owners whose pods may now inherit another queue."""
        name = (CONTROLLER_KINDS[resource].kind, *key)
        if old := self._controllers.pop(name, None):
            self._link(old.uid, old.owner, present=False)
        if new:
            self._controllers[name] = new
            self._link(new.uid, new.owner, present=True)
        if old and not (new and new.uid == old.uid):
            self.places_in_line.pop(old.uid, None)
        self.evicted.pop(Identity(resource, *key), None)
        if new and new.evicted:
            self.evicted[Identity(resource, *key)] = new.uid
        if old and new and old._replace(replicas=new.replicas) == new:
            return set()
        return {uid for each in (old, new) if each for uid in (each.uid, *self._below.get(each.uid, ()))}

    def count(self, record: PodRecord | JobRecord, *, present: bool) -> None:
        """Call it for each record that enters or leaves the state."""
        if record.owner is None:
            return
        if isinstance(record, JobRecord):
            self._link(record.uid, record.owner, present=present)
        if not (record.finished or (isinstance(record, PodRecord) and record.terminating)):
            key = (record.identity.namespace, record.owner.uid)
            for counter in (self._live, self._admitted) if record.waiting is None else (self._live,):
                counter[key] += 1 if present else -1
                if not counter[key]:
                    del counter[key]

    def live(self, namespace: str, owner: Owner) -> int:
        """How many stored pods and job objects it has that it would not replace."""
        return self._live[namespace, owner.uid]

    def in_flight(self, namespace: str, owner: Owner) -> list[AssumedWorkload]:
        return list(self._in_flight.get((namespace, owner.uid), {}).values())

    def assume(self, assumed: AssumedWorkload) -> None:
        if assumed.owner:
            self._in_flight.setdefault((assumed.identity.namespace, assumed.owner), {})[assumed.id] = assumed

    def forget(self, assumed: AssumedWorkload) -> None:
        key = (assumed.identity.namespace, assumed.owner)
        if (of_owner := self._in_flight.get(key)) and of_owner.pop(assumed.id, None) and not of_owner:
            del self._in_flight[key]

    def _link(self, uid: str, owner: Owner | None, *, present: bool) -> None:
        if owner:
            below = self._below.setdefault(owner.uid, set())
            (below.add if present else below.discard)(uid)
            if not below:
                del self._below[owner.uid]
