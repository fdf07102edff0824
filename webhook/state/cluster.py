"""The whole picture: watched objects and assumed workloads, and the indexes that follow from them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from webhook.engine.devices.demands import DemandReader
from webhook.engine.plugin import Plugin
from webhook.model.decision import Charge
from webhook.model.nodes import Node
from webhook.model.raw import Json, Raw
from webhook.model.stamp import Stamp, State, stamp_of
from webhook.model.watched import Key, WatchedKind, kind_among
from webhook.model.workload import POD_RESOURCE, Identity, Owner, QueueName, Workload
from webhook.policy.compiled import Policy
from webhook.state import assuming
from webhook.state.accounts import Accounts
from webhook.state.assumed import Assumed, AssumedPod
from webhook.state.avoided import Avoided
from webhook.state.catalog import LIMIT_RANGES, NAMESPACES, PRIORITY_CLASSES, RUNTIME_CLASSES, Catalog
from webhook.state.claim_changes import ClaimChanges
from webhook.state.claims import DRA_KINDS
from webhook.state.describing import Describe
from webhook.state.evicted_pods import EvictedPods
from webhook.state.lookups import Lookups
from webhook.state.members import Members
from webhook.state.node_index import NodeIndex
from webhook.state.nominees import Nominees
from webhook.state.owners import CONTROLLER_KINDS, Owners, as_controller, inherited_queue
from webhook.state.pending import PendingQueues, PendingWorkload
from webhook.state.pod_usage import PodUsage, usage_of
from webhook.state.reassignment import Reassigner
from webhook.state.records import JobRecord, PodRecord
from webhook.state.replacements import Replacements
from webhook.state.running import RunningIndex
from webhook.state.users import Users
from webhook.state.watched import NODES, watched_kinds
from webhook.workloads.adapter import Adapter, Stop
from webhook.workloads.authored import as_authored
from webhook.workloads.controllers import Controller, Eviction
from webhook.workloads.kinds import kinds_of
from webhook.workloads.members import gang_key
from webhook.workloads.requests import NO_DEFAULTS

_MAX_ANCESTORS = 4
_DRA_RESOURCES = frozenset(each.resource for each in DRA_KINDS)


class ClusterState:
    """Not thread-safe: SharedState holds the lock."""

    def __init__(self, policy: Policy, plugins: Sequence[type[Plugin]], wall: Callable[[], int]) -> None:
        """`wall` gives the time in Unix microseconds."""
        self.policy, self.wall = policy, wall
        self.catalog = Catalog()
        self.nodes = NodeIndex(plugins, self.catalog)
        self.plugins = self.nodes.plugins
        self.kinds = kinds_of(policy)
        self.watched = watched_kinds(plugins, self.kinds)
        self._plugin_for = {kind.resource: each for each in self.plugins for kind in each.watched_kinds}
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
        self.requeue_generation = 0
        self._running = RunningIndex(self.workloads, Describe(self))
        # A gang is also there under the key that its gated pods know it by.
        self._jobs_by_uid: dict[str, JobRecord] = {}
        self.catalog.claims.assumed = self.assumed
        self._claim_changes = ClaimChanges(self)
        self._claim_changes.follow_policy()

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

    def advance(self) -> None:
        """Takes in what time alone changes: room that was kept too long, and the users' recent use."""
        if self.replacements and self.replacements.expire(self.wall()):
            self.requeue()
        if self.users.rank(self.policy, self.pending, self.wall()):
            self.requeue()

    def requeue(self) -> None:
        """Notes that something has happened which might let a waiter start."""
        self.requeue_generation += 1

    def read_again(self, waiters: Iterable[Identity]) -> None:
        self._refile(filter(None, map(self.pending.get, waiters)), read_again=True)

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

    def put(self, resource: str, key: Key, record: object | None) -> None:
        """Takes in what a watch or a file gave; None for an object that is gone."""
        if resource == NODES:
            assert record is None or isinstance(record, Node)
            self._put_node(key[1], record and self.catalog.claims.devices.with_devices(record))
        elif resource == POD_RESOURCE:
            assert record is None or isinstance(record, PodRecord)
            self._put_with_claims(record.identity if record else Identity(resource, *key), record)
        elif resource in self.kinds.by_resource:
            assert record is None or isinstance(record, JobRecord)
            self._put_job(Identity(resource, *key), record)
        elif isinstance(record, JobRecord):
            # From the watch of a kind that the policy has just dropped.
            return
        elif resource in CONTROLLER_KINDS:
            assert record is None or isinstance(record, Controller)
            self._put_controller(resource, key, record)
        elif resource in self._plugin_for:
            if self._plugin_for[resource].put(resource, key, record):
                self.requeue()
        elif self.catalog.all(resource, key[0]).get(key[1]) != record:
            self._put_in_catalog(resource, key, record)
            self.members.unsettled.update(self.members.made_from(*key))
            self.requeue()

    def set_policy(self, policy: Policy) -> None:
        self.policy = policy
        self.reassigner.set_policy(policy)
        if (kinds := kinds_of(policy)) is not self.kinds:
            for identity in [each for each in self.jobs if each.resource not in kinds.by_resource]:
                self._put_job(identity, None)
            self.kinds, self.watched = kinds, watched_kinds(self.plugins, kinds)
        self.members.unsettle_all()
        self._claim_changes.follow_policy()
        for identity, job in self.jobs.items():
            self._account_job(identity, job)
        self._recharge(self.pods)
        self._refile(self.pending)
        self._running.invalidate()
        for identity, waiter in list(self.nominees.waiters.items()):
            self.nominees.put(identity, waiter, policy)
        for assumed in list(self.assumed.values()):
            self.assume(assumed)
        self.requeue()

    def assume(self, assumed: Assumed) -> None:
        """Adds it, or replaces the one with its id."""
        assuming.assume(self, assumed)

    def inherit(self, entries: Iterable[Assumed]) -> list[Assumed]:
        """Assumes those of a journal's entries that no stored object shows, and returns them."""
        unseen = [each for each in entries if not ((record := self.record(each.identity)) and each.shown_by(record))]
        for assumed in unseen:
            self.assume(assumed)
        return unseen

    def forget(self, decision_id: str) -> None:
        if assumed := self.assumed.get(decision_id):
            assuming.withdraw(self, assumed)
            self.replacements.give_back(decision_id)
            names = (each.shared for one in assumed.stamp.assignments for each in one.claims if each.shared)
            self._claim_changes.hand_over((assumed.identity.namespace, name) for name in names)
            self.accounts.release_if_free(assumed.stamp.root or assumed.uid)
            self.requeue()

    def _put_controller(self, resource: str, key: Key, controller: Controller | None) -> None:
        changed, gangs = self.owners.put(resource, key, controller), self.members.made_from(*key)
        for uid in changed:
            if pods := self.lookups.pods_of.get(uid):
                self._recharge(pods)
                self.requeue()
            if (job := self._jobs_by_uid.get(uid)) and job.top_owner:
                self._put_pending(job.identity, job)
                self.workloads.changed.add(uid)
                self.requeue()
        self.members.unsettled.update(gangs)
        if gangs or self.replacements or self.owners.evicted:
            self.requeue()

    def _put_in_catalog(self, resource: str, key: Key, record: object | None) -> None:
        queue, old = self.catalog.default_queue(key[1]), self.catalog.all(resource, key[0]).get(key[1])
        self.catalog.put(resource, *key, record)
        if resource in _DRA_RESOURCES:
            self._claim_changes.put(resource, key, old, record)
        if resource == NAMESPACES and queue != self.catalog.default_queue(key[1]):
            self._reassign(job for identity, job in self.jobs.items() if identity.namespace == key[1])
            self._recharge(each for each in self.pods if each.namespace == key[1])
        if resource == NAMESPACES:
            self._refile(each for each in self.pending if each.identity.namespace == key[1])
        elif resource == LIMIT_RANGES:
            self._refile((each for each in self.pending if each.identity.namespace == key[0]), read_again=True)
        elif resource == RUNTIME_CLASSES:
            self._refile(self.pending)
        elif resource == PRIORITY_CLASSES:
            self._running.invalidate()

    def _put_node(self, name: str, node: Node | None) -> None:
        old = self.nodes.node(name)
        if old == node:
            return
        flavors = self.reassigner.on_node(name)
        self.nodes.put(name, node)
        self.requeue()
        if old and node and old.labels == node.labels:
            return
        self.reassigner.forget_node(name)
        if flavors != self.reassigner.on_node(name):
            jobs = (self.jobs[each] for each in self.lookups.planned_on.get(name, ()))
            self._reassign(job for job in jobs if not self._keeps_its_flavors(job, name))
            self._recharge(self.lookups.pods_on.get(name, ()))
            for assumed in list(self.assumed.values()):
                if name == assumed.stamp.slot or any(name in each.nodes for each in assumed.stamp.assignments):
                    self.assume(assumed)

    def _keeps_its_flavors(self, job: JobRecord, node: str) -> bool:
        """Whether it is charged as stamped, and this node agrees. That spares a large job a look for each node."""
        plan, matching = self.accounts.plan(job.uid), self.reassigner.on_node(node)
        if matching is None or plan is None or plan.stamp is not job.stamp or plan.split:
            return False
        return all(
            self.reassigner.flavors(plan.stamp.queue, each.flavors, each.requests, matching) == each.flavors
            for each in plan.stamp.assignments
            if node in each.nodes
        )

    def _put_with_claims(self, identity: Identity, pod: PodRecord | None) -> None:
        old, claims = self.pods.get(identity), self.catalog.claims
        unpaid = claims.file_pod(old, pod) if (old and old.claims) or (pod and pod.claims) else ()
        self._put_pod(identity, claims.counted(pod) if pod and pod.claims else pod)
        self._claim_changes.hand_over(unpaid)

    def _put_pod(self, identity: Identity, pod: PodRecord | None) -> None:
        old = self.pods.get(identity)
        if old == pod:
            return
        before = self.accounts.pod_usage(identity)
        if old:
            self._index(old, present=False)
            del self.pods[identity]
        if pod:
            self.pods[identity] = pod
            self._index(pod, present=True)
        after = self._usage_of(pod) if pod else None
        changes = {identity: after}
        assumed_pod = self.assumed.get(pod.id) if pod else None
        if pod and isinstance(assumed_pod, AssumedPod) and assumed_pod.shown_by(pod):
            changes[self.assumed.pop(assumed_pod.id).key] = None
        self.accounts.put_pod_usages(changes)
        if pod:
            assuming.withdraw_shown(self, pod)
        if pod and after and after.charge and not after.root:
            self.accounts.note_charge(identity, pod.uid)
        if old and before and before != after:
            self.accounts.release_if_free(before.root or old.uid)
        if old and before and not (pod and pod.uid == old.uid and after) and self._is_to_be_replaced(old):
            self.replacements.keep(old, before, old.seniority.priority(self), self.wall())
        if self.replacements and pod and pod.owner and after and not (before and old and old.uid == pod.uid):
            self.replacements.take(identity.namespace, pod.owner, pod.id or pod.uid, after.node)
        if pod and pod.rejected and pod.assigned and pod.owner and not (old and old.rejected):
            self.avoided.remember(pod.assigned.root or pod.owner.uid, (pod.node,))
        # A pod that arrives on a node can be the one that a waiter's affinity asks for.
        if (before != after and (before or (after and after.bound))) or (pod and pod.waiting) or (old and old.waiting):
            self.requeue()

    def _is_to_be_replaced(self, pod: PodRecord) -> bool:
        """Whether a pod that has just gone had run for a service, and was not evicted by us."""
        if not (pod.stop == Stop.DELETE and pod.node and self.policy.enforces(pod.identity.namespace)):
            return False
        is_victim = any(victim.uid == pod.uid for each in self.nominees for victim in each.nomination.victims)
        return not (is_victim or pod.uid in self.evicted_pods or 0 < pod.seniority.ends_at <= self.wall())

    def _index(self, pod: PodRecord, *, present: bool) -> None:
        self.owners.count(pod, present=present)
        self.lookups.file_pod(pod, present=present)
        if pod.member and not (present and self.kinds.is_job(pod.owner)):
            self.members.file_pod(pod, present=present)
        if pod.assigned and (root := self._jobs_by_uid.get(pod.assigned.root)) and root.gang:
            self.members.unsettled.add(root.identity)
        if pod.source is not None and not (pod.assigned and pod.assigned.root):
            self._put_pending(pod.identity, pod if present else None)

    def _put_job(self, identity: Identity, job: JobRecord | None) -> None:
        old = self.jobs.get(identity)
        if old == job:
            return
        if old:
            del self.jobs[identity]
            self._jobs_by_uid.pop(old.uid, None)
            self.owners.count(old, present=False)
        if job:
            self.jobs[identity] = self._jobs_by_uid[job.uid] = job
            self.owners.count(job, present=True)
        if job and job.top_owner and not old:
            self.owners.places_in_line.pop(job.top_owner.uid, None)
        if (known := job or old) and known.gang:
            self._jobs_by_uid.pop(gang_key(identity), None)
            self._jobs_by_uid |= {gang_key(identity): job} if job else {}
            source = known.top_owner.name if known.top_owner else identity.shown_name
            self.members.file_gang(identity, source, present=job is not None)
        self._account_job(identity, job)
        self._put_pending(identity, job)
        (self.unadopted.add if job and job.unadopted else self.unadopted.discard)(identity)
        if job:
            assuming.withdraw_shown(self, job)
        if not (old and job and (old.uid, old.stamp, old.queue_name) == (job.uid, job.stamp, job.queue_name)):
            self.lookups.refile_job(old, job)
            for uid in {each.uid for each in (old, job) if each}:
                self._recharge_children(uid)
        self.workloads.changed.update(each.uid for each in (old, job) if each)
        if job and job.stamp:
            self.accounts.note_charge(identity, job.uid)
        if old:
            self.accounts.release_if_free(old.uid)
        self.requeue()

    def _account_job(self, identity: Identity, job: JobRecord | None) -> None:
        governed = job and job.stamp and self.policy.trusts_stamp(identity.namespace, self.queue_of(job))
        self.accounts.put_job(identity, job if governed else None)

    def _put_pending(self, identity: Identity, record: PodRecord | JobRecord | None) -> None:
        top = self.owners.top_of(record) if isinstance(record, JobRecord) else None
        if record is None or record.waiting is None or (top and (top.suspended or top.finished)):
            self.pending.remove(identity)
        else:
            self.pending.put(identity, self._line_of(record, record.waiting.queue), record.waiting, record)
        self._claim_changes.file_waiter(identity, record)
        if self.nominees.waiters or (record and record.waiting):
            self.nominees.put(identity, self.pending.get(identity), self.policy)

    def _line_of(self, waiter: PodRecord | JobRecord, stamped: str) -> str:
        """The queue that the policy gives a waiter now, which need not be the one in its stamp."""
        queue = self.reassigner.queue_named(waiter.identity.namespace, waiter.queue_name)
        # A queue that the policy lacks is still worth showing, and has no order to be held to.
        return queue or ("" if stamped in self.policy.queues else stamped)

    def _refile(self, waiters: Iterable[PendingWorkload], *, read_again: bool = False) -> None:
        for each in list(waiters):
            each.needs_room = None
            if each.record and (read_again or self._line_of(each.record, each.stamp.queue) != each.queue):
                self._put_pending(each.identity, each.record)

    def _usage_of(self, pod: PodRecord) -> PodUsage | None:
        if pod.assigned:
            return usage_of(pod, self.job_in(pod.identity.namespace, pod.assigned.root), self.reassigner)
        owner = self.owner_of(pod.identity.namespace, pod.owner.uid) if pod.owner else None
        if (queue_name := self.queue_name_of(pod)) != pod.queue_name:
            pod = replace(pod, queue_name=queue_name)
        return usage_of(pod, owner, self.reassigner)

    def _reassign(self, jobs: Iterable[JobRecord]) -> None:
        for job in jobs:
            self._account_job(job.identity, job)
            self._recharge_children(job.uid)

    def _recharge_children(self, root: str) -> None:
        self._recharge(self.lookups.pods_of.get(root, ()))
        info = self.workloads.get(root)
        for key in [each for each in info.pods if each not in self.pods] if info else ():
            if assumed := self.assumed.get(key.name):
                self.assume(assumed)

    def _recharge(self, identities: Iterable[Identity]) -> None:
        self.accounts.put_pod_usages({each: self._usage_of(self.pods[each]) for each in identities})
