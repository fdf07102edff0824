"""Creates that a controller sends: the queue and submitter that they inherit, and how many may be in flight at once."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from webhook.admission.assumptions import Assumptions
from webhook.admission.call import Call
from webhook.admission.submitters import is_system_controller, passes_submitter_on
from webhook.model.raw import Raw
from webhook.model.text import counted
from webhook.model.watched import WatchedKind, kind_among
from webhook.model.workload import POD_RESOURCE, Identity, Owner, Workload
from webhook.mutation.admit import Candidate, root_of
from webhook.mutation.queue_label import with_labels, with_queue_label
from webhook.state.assumed import COMMITTED_SECONDS
from webhook.state.cluster import ClusterState
from webhook.state.leadership import Offline, Unavailable
from webhook.state.owners import CONTROLLER_KINDS, as_controller, inherited_queue, inherited_submitter
from webhook.state.records import JobRecord
from webhook.state.watched import workload_kind
from webhook.workloads.controllers import Controller

# A create that the watch has not shown after this long was probably rejected, and is not waited for.
_OVERDUE_SECONDS = 2.0
_POLL_SECONDS, _MAX_POLLS = 0.02, 250
# Half of the server's threads, since those that are waited for need one for /validate.
_waiting = threading.Semaphore(128)
_NAME = re.compile(r"[a-z0-9][-a-z0-9.]{0,252}")


def paying_owner(call: Call, workload: Workload, state: ClusterState) -> Owner | None:
    """Its owner, unless it is a child, which its root's slots limit and its root's queue pays for."""
    trusted = call.user in state.policy.settings.trusted_controllers
    return None if root_of(workload, state, trusted=trusted) else workload.owner


def inheriting(assumptions: Assumptions, candidate: Candidate) -> Candidate:
    """The candidate with its owners' queue label, unless it has its own. Raises Unavailable."""
    workload = candidate.workload
    if workload.top_owner and (top := _find(assumptions, workload.namespace, workload.top_owner)):
        return with_labels(candidate, dict(top.labels), assumptions.shared.read)
    if workload.queue_name.label:
        return candidate
    label = inherited_queue(workload.owner, partial(_find, assumptions, workload.namespace))
    return with_queue_label(candidate, label, assumptions.shared.read)


def with_submitter(assumptions: Assumptions, call: Call, workload: Workload) -> Workload:
    """Anyone can write an owner reference, so only controllers that we know pass a submitter on."""
    believed = is_system_controller(call.user) or (
        workload.top_owner and passes_submitter_on(call.user, assumptions.shared.policy)
    )
    if workload.owner and believed and _fetched_kind(assumptions, workload.owner):
        found = inherited_submitter(workload.owner, partial(_find, assumptions, workload.namespace))
        return replace(workload, submitter=found)
    return replace(workload, submitter=call.user)


def find_source(assumptions: Assumptions, identity: Identity) -> object:
    """A training runtime, a PodGroup or a controller, by name. It may be too new for the cache. Raises Unavailable."""
    kind = assumptions.shared.watched[identity.resource]
    with assumptions.shared.locked() as state:
        cached = state.catalog.all(*identity[:2]).get(identity.name) or state.owners.named(kind.kind, *identity[1:])
    obj = assumptions.leadership.fetch(identity) if not cached and _NAME.fullmatch(identity.name) else None
    return kind.read(Raw(obj)) if obj else cached


@contextmanager
def in_its_turn(
    assumptions: Assumptions, workload: Workload, owner: Owner | None, decision_id: str
) -> Iterator[ClusterState]:
    """Takes the lock as `as_leader` does, once the owner may have one more create in flight. Raises Unavailable.

    A create that is rejected after us stays assumed, so each retry under a new name would hold the quota once more.
    """
    # Nothing is ever stored in a cluster that was read from files.
    owner = None if isinstance(assumptions.leadership, Offline) else owner
    fetched = None
    for poll in count():
        with assumptions.as_leader() as state:
            limit = _reached_limit(state, workload, owner, fetched, decision_id) if owner else None
            if limit is None:
                yield state
                return
        if poll == 0:
            # The controller may have seen a new owner, or a scale-up, before our cache.
            fetched = _fetch(assumptions, workload.namespace, limit.owner)
        elif assumptions.clock.monotonic() - limit.newest > _OVERDUE_SECONDS or poll > _MAX_POLLS or not _pause():
            raise Unavailable(str(limit))


@dataclass(frozen=True, slots=True)
class _Limit:
    owner: Owner
    replicas: int | None
    live: int
    in_flight: int
    # When the last of those was allowed.
    newest: float

    def __str__(self) -> str:
        wanted = "" if self.replicas is None else f", of {counted(self.replicas, 'replica')}"
        return (
            f"{self.owner.kind} {self.owner.name} has {counted(self.in_flight, 'create')} in flight and {self.live} "
            f"stored{wanted}. One that a ResourceQuota or another webhook rejected counts for up to "
            f"{COMMITTED_SECONDS:.0f} s; its earlier events give that cause"
        )


def _reached_limit(
    state: ClusterState, workload: Workload, owner: Owner, fetched: Controller | None, decision_id: str
) -> _Limit | None:
    """An owner may have in flight what it lacks; if that is not known, one more than it has. One is always allowed."""
    # Creates of one name share a charge.
    others = {
        each.identity.name or each.id: each
        for each in state.owners.in_flight(workload.namespace, owner)
        if each.id != decision_id
    }
    if not others or workload.name in others:
        return None
    controller = fetched or state.controller(workload.namespace, owner)
    replicas, live = controller.replicas if controller else None, state.owners.live(workload.namespace, owner)
    if len(others) < (live + 1 if replicas is None else replicas - live):
        return None
    return _Limit(owner, replicas, live, len(others), max(each.allowed_at for each in others.values()))


def _pause() -> bool:
    """Gives the watch time to show what is in flight. False when too many calls wait already."""
    if not _waiting.acquire(blocking=False):
        return False
    time.sleep(_POLL_SECONDS)
    _waiting.release()
    return True


def _find(assumptions: Assumptions, namespace: str, owner: Owner) -> Controller | None:
    with assumptions.shared.locked() as state:
        cached = state.controller(namespace, owner)
    # A controller's first creates can arrive before the watch shows the controller.
    return cached or _fetch(assumptions, namespace, owner)


def _fetched_kind(assumptions: Assumptions, owner: Owner) -> WatchedKind | None:
    kinds = (*CONTROLLER_KINDS.values(), *map(workload_kind, assumptions.shared.kinds))
    return kind_among(kinds, {"apiVersion": owner.api_version, "kind": owner.kind})


def _fetch(assumptions: Assumptions, namespace: str, owner: Owner) -> Controller | None:
    kind = _fetched_kind(assumptions, owner)
    # The API server does not check the name in an owner reference, and it becomes part of a path.
    if kind is None or kind.resource == POD_RESOURCE or not _NAME.fullmatch(owner.name):
        return None
    obj = assumptions.leadership.fetch(Identity(kind.resource, namespace, owner.name))
    record = kind.read(Raw(obj)) if obj else None
    found = as_controller(record) if isinstance(record, JobRecord) else record
    return found if isinstance(found, Controller) and found.uid == owner.uid else None
