"""Watched objects and assumed workloads, the indexes that follow from them, and what can be looked up there."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from webhook.engine.devices.demands import DemandReader
from webhook.engine.plugin import Plugin
from webhook.model.decision import Charge
from webhook.model.raw import Json, Raw
from webhook.model.stamp import Stamp, State, stamp_of
from webhook.model.watched import WatchedKind, kind_among
from webhook.model.workload import POD_RESOURCE, Identity, Owner, QueueName, Workload
from webhook.policy.compiled import Policy
from webhook.state.accounts import Accounts
from webhook.state.assumed import Assumed
from webhook.state.avoided import Avoided
from webhook.state.catalog import Catalog
from webhook.state.describing import Describe
from webhook.state.evicted_pods import EvictedPods
from webhook.state.lookups import Lookups
from webhook.state.members import Members
from webhook.state.node_index import NodeIndex
from webhook.state.nominees import Nominees
from webhook.state.owners import Owners, as_controller, inherited_queue
from webhook.state.pending import PendingQueues
from webhook.state.reassignment import Reassigner
from webhook.state.records import JobRecord, PodRecord
from webhook.state.replacements import Replacements
from webhook.state.running import RunningIndex
from webhook.state.users import Users
from webhook.state.watched import watched_kinds
from webhook.workloads.adapter import Adapter, Stop
from webhook.workloads.authored import as_authored
from webhook.workloads.controllers import Controller, Eviction
from webhook.workloads.kinds import kinds_of
from webhook.workloads.requests import NO_DEFAULTS

_MAX_ANCESTORS = 4


class Indexes:
    """ClusterState keeps them current."""

    def __init__(self, policy: Policy, plugins: Sequence[type[Plugin]], wall: Callable[[], int]) -> None:
        """`wall` gives the time in Unix microseconds."""
        self.policy, self.wall = policy, wall
        self.catalog = Catalog()
        self.nodes = NodeIndex(plugins, self.catalog)
        self.plugins = self.nodes.plugins
        self.kinds = kinds_of(policy)
        self.watched = watched_kinds(plugins, self.kinds)
        self.reassigner = Reassigner(policy, self.catalog, self.nodes)
        self.accounts = Accounts(self.reassigner, self.nodes)
        self.pending = PendingQueues(self.read)
        self.workloads = self.accounts.workloads
        self.pods: dict[Identity, PodRecord] = {}
        self.jobs: dict[Identity, JobRecord] = {}
        self.assumed: dict[str, Assumed] = {}
        self.lookups = Lookups()
        self.members = Members()
        # Jobs that were resumed or resized without our decision.
        self.unadopted: set[Identity] = set()
        self.avoided = Avoided()
        self.evicted_pods = EvictedPods()
        self.owners = Owners()
        self.nominees = Nominees(self.accounts)
        self.replacements = Replacements(self.owners)
        self.users = Users(self.running, self.assumed)
        self._running = RunningIndex(self.workloads, Describe(self))
        # A gang is also there under the key that its gated pods know it by.
        self._jobs_by_uid: dict[str, JobRecord] = {}
        self.catalog.claims.assumed = self.assumed

    @property
    def usage(self) -> Charge:
        return self.accounts.usage

    def read(self, adapter: Adapter, obj: Json, namespace: str) -> Workload:
        """The object as its author meant it, with its namespace's defaults. Safe without the lock. Raises Malformed."""
        # A pod that has a UID has been through the LimitRanger already.
        defaulted = adapter.is_pod and Raw(obj).at("metadata").text("uid")
        defaults = NO_DEFAULTS if defaulted else self.catalog.container_defaults(namespace)
        claims = self.catalog.claims
        of_claims = (DemandReader(namespace, claims, inventory),) if (inventory := claims.inventory) else ()
        workload = adapter.read(obj, namespace, (*of_claims, *self.plugins), defaults)
        if not (stamp := stamp_of(obj)):
            return workload
        workload = replace(workload, submitter=stamp.submitter) if stamp.submitter else workload
        return workload if adapter.is_pod else as_authored(workload, stamp)

    def watched_kind(self, obj: Json) -> WatchedKind | None:
        return kind_among(self.watched.values(), obj)

    def running(self, most: int | None = None) -> RunningIndex:
        """Brings it up to date; or, to spread that work out, only so many workloads of it."""
        self._running.refresh(most)
        return self._running

    def service_of(self, workload: Workload) -> str:
        """The UID of the Deployment or StatefulSet that a pod belongs to, if any."""
        owner = workload.owner if workload.resource == POD_RESOURCE else None
        service = self.owners.service(workload.namespace, owner) if owner else None
        return service.uid if service else ""

    def inherited_preemptions(self, workload: Workload) -> int:
        service = workload.top_owner.uid if workload.top_owner else self.service_of(workload)
        return self.evicted_pods.preemptions(service, self.wall()) if service else 0

    def stop_of(self, job: JobRecord) -> Stop:
        top = self.owners.top_of(job)
        return Stop.GATE if top and top.eviction == Eviction.FATAL else job.stop

    def is_starting(self, identity: Identity) -> bool:
        """Whether an admission of this stored object is assumed."""
        record, assumed = self.record(identity), self.accounts.assumed_for(identity)
        return any(record and each.uid == record.uid and each.stamp.state == State.ADMITTED for each in assumed)

    def has_children(self, uid: str) -> bool:
        """Whether any pod of this root has passed its gate, and has not finished."""
        info = self.workloads.get(uid)
        return bool(info and info.children.pods)

    def record(self, identity: Identity) -> PodRecord | JobRecord | None:
        return self.pods.get(identity) or self.jobs.get(identity)

    def job(self, uid: str) -> JobRecord | None:
        return self._jobs_by_uid.get(uid)

    def job_in(self, namespace: str, uid: str) -> JobRecord | None:
        """An owner reference or a stamp can name a UID of any namespace."""
        job = self._jobs_by_uid.get(uid)
        return job if job and job.identity.namespace == namespace else None

    def queue_of(self, job: JobRecord) -> str:
        """The queue that pays for a stamped job. The policy may lack it."""
        return self.reassigner.queue(job.identity.namespace, job.stamp, job.queue_name) if job.stamp else ""

    def stamps_of(self, root: str) -> list[Stamp]:
        """A job object's stored stamp, and the newer one that is assumed for it."""
        job, assumed = self._jobs_by_uid.get(root), self.accounts.committed_root(root)
        return [each.stamp for each in (job, assumed) if each and each.stamp]

    def owner_of(self, namespace: str, uid: str) -> JobRecord | None:
        """The nearest stamped job object at or above this UID, or else the unstamped one that has it."""
        first = job = self._jobs_by_uid.get(uid)
        for _ in range(_MAX_ANCESTORS):
            if job is None or job.identity.namespace != namespace:
                break
            if job.stamp:
                return job
            job = self._jobs_by_uid.get(job.owner.uid) if job.owner else None
        return first if first and first.identity.namespace == namespace else None

    def controller(self, namespace: str, owner: Owner) -> Controller | None:
        job = self.job_in(namespace, owner.uid)
        return as_controller(job) if job else self.owners.controller(namespace, owner)

    def queue_name_of(self, pod: PodRecord) -> QueueName:
        """The queue that a stored pod names; for an unstamped one with accelerators, also through its owners."""
        if pod.assigned or pod.queue_name.label or not any(map(self.policy.is_accelerator, pod.requests)):
            return pod.queue_name
        namespace = pod.identity.namespace
        name = QueueName(inherited_queue(pod.owner, partial(self.controller, namespace)))
        # We do not see edits to an owner, so a label that names no queue must not free a running pod of its charge.
        return name if name and self.policy.local_queue(namespace, name) else pod.queue_name
