"""Taking each change into all the indexes that it bears on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from webhook.engine.plugin import Plugin
from webhook.model.nodes import Node
from webhook.model.watched import Key
from webhook.model.workload import POD_RESOURCE, Identity
from webhook.policy.compiled import Policy
from webhook.state import assuming
from webhook.state.assumed import Assumed, AssumedPod
from webhook.state.catalog import LIMIT_RANGES, NAMESPACES, PRIORITY_CLASSES, RUNTIME_CLASSES
from webhook.state.claim_changes import ClaimChanges
from webhook.state.claims import DRA_KINDS
from webhook.state.indexes import Indexes
from webhook.state.owners import CONTROLLER_KINDS
from webhook.state.pending import PendingWorkload
from webhook.state.pod_usage import PodUsage, usage_of
from webhook.state.records import JobRecord, PodRecord
from webhook.state.watched import NODES, watched_kinds
from webhook.workloads.adapter import Stop
from webhook.workloads.controllers import Controller
from webhook.workloads.kinds import kinds_of
from webhook.workloads.members import gang_key

_DRA_RESOURCES = frozenset(each.resource for each in DRA_KINDS)


class ClusterState(Indexes):
    """Not thread-safe: SharedState holds the lock."""

    def __init__(self, policy: Policy, plugins: Sequence[type[Plugin]], wall: Callable[[], int]) -> None:
        super().__init__(policy, plugins, wall)
        self.requeue_generation = 0
        self._plugin_for = {kind.resource: each for each in self.plugins for kind in each.watched_kinds}
        self._claim_changes = ClaimChanges(self)
        self._claim_changes.follow_policy()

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
