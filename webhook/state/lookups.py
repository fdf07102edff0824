"""Finding pods and jobs again: by node, by owner, and by what the scheduler has yet to do for them."""

from webhook.model.workload import Identity
from webhook.state.records import JobRecord, PodRecord

# The owners of most pods. They pay for none, so a pod of theirs that has no devices is never looked up.
_NEVER_ROOTS = ("ReplicaSet", "StatefulSet", "DaemonSet", "Node")


class Lookups:
    def __init__(self) -> None:
        # Children behind our gate, by root UID; and pods with a planned node that are not bound yet.
        self.gated: dict[str, set[Identity]] = {}
        self.unbound: set[Identity] = set()
        self.terminating_children: set[Identity] = set()
        # Charges depend on nodes' labels and on pods' owners, so these must find the pods and jobs again.
        self.pods_on: dict[str, set[Identity]] = {}
        self.pods_of: dict[str, set[Identity]] = {}
        self.planned_on: dict[str, set[Identity]] = {}

    def file_pod(self, pod: PodRecord, *, present: bool) -> None:
        identity, assigned = pod.identity, pod.assigned
        if assigned and assigned.root and pod.terminating and pod.active:
            (self.terminating_children.add if present else self.terminating_children.discard)(identity)
        if assigned and pod.active:
            for node in {pod.node or assigned.planned_node, assigned.slot} - {""}:
                _file(self.pods_on, node, identity, present)
            if assigned.root:
                _file(self.pods_of, assigned.root, identity, present)
        if pod.source is not None:
            if assigned and assigned.root:
                _file(self.gated, assigned.root, identity, present)
        elif assigned is None and pod.active:
            if pod.queue_name or pod.owner or any("/" in name for name in pod.requests):
                _file(self.pods_on, pod.node, identity, present)
            if pod.owner and (pod.owner.kind not in _NEVER_ROOTS or any("/" in name for name in pod.requests)):
                _file(self.pods_of, pod.owner.uid, identity, present)
        elif pod.is_unbound:
            (self.unbound.add if present else self.unbound.discard)(identity)

    def refile_job(self, old: JobRecord | None, new: JobRecord | None) -> None:
        for job, present in ((old, False), (new, True)):
            if job and job.stamp:
                for node in (name for each in job.stamp.assignments for name in each.nodes):
                    _file(self.planned_on, node, job.identity, present)


def _file(index: dict[str, set[Identity]], key: str, identity: Identity, present: bool) -> None:
    if present:
        index.setdefault(key, set()).add(identity)
    elif key in index:
        index[key].discard(identity)
        if not index[key]:
            del index[key]
