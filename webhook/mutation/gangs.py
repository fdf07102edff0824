"""A gang that has no job object, as its pods and its source show it now: what it should be, and who belongs to it."""

from dataclasses import replace
from functools import cached_property

from webhook.engine.cases import New
from webhook.engine.decide import decide
from webhook.engine.validation import is_governed
from webhook.model.decision import Decision, Reason, Verdict
from webhook.model.instant import MICROSECONDS, parse_timestamp
from webhook.model.obstacles import Objection
from webhook.model.quantities import Resources
from webhook.model.raw import Raw
from webhook.model.stamp import Stamp, State
from webhook.model.workload import Identity
from webhook.mutation.admit import Candidate, Mutation, with_stamp
from webhook.state.cluster import ClusterState
from webhook.state.records import PodRecord
from webhook.state.snapshot import Snapshot
from webhook.workloads import gang_sources
from webhook.workloads.controllers import Controller
from webhook.workloads.gang import Description, GangSet, gang_object
from webhook.workloads.gang_sources import PodGroup
from webhook.workloads.kinds import GANG, POD, kind_of
from webhook.workloads.members import Member, Source, as_template, gang_key

_CACHE_LAG_SECONDS = 30


class Gang:
    """Good only until the state changes."""

    def __init__(self, identity: Identity, state: ClusterState) -> None:
        self.identity, self.stored, self._state = identity, state.jobs.get(identity), state
        # Its pods: behind their gates; with one of its slots; and those that run without one.
        self.gated, self.inside, self.outside = list[PodRecord](), list[PodRecord](), list[PodRecord]()
        # How many more ask for nothing that we govern.
        self.ungoverned = 0
        key = gang_key(identity)
        for pod in state.members.of(identity):
            root = pod.assigned.root if pod.assigned else ""
            if self.stored and root == self.stored.uid and not pod.waiting:
                self.inside.append(pod)
            elif not (pod.assigned or any(map(state.policy.is_accelerator, pod.requests))):
                self.ungoverned += not pod.terminating
            elif not (pod.finished or pod.terminating):
                (self.gated if root == key else self.outside).append(pod)

    @cached_property
    def member(self) -> Member | None:
        """What its pods say of it."""
        return next((each.member for each in (*self.gated, *self.inside)), None)

    @property
    def is_idle(self) -> bool:
        return not (self.stored and self._state.has_children(self.stored.uid))

    @cached_property
    def source(self) -> Controller | PodGroup | None:
        if top := self.stored and self.stored.top_owner:
            return self._state.owners.named(top.kind, self.identity.namespace, top.name)
        return source_of(self.identity, self.member, self._state) if self.member else None

    @property
    def size(self) -> int:
        """How many of a group's pods must be gated before any starts."""
        size = group_size(self.member, self.source) if self.member else 0
        return size and max(1, size - self.ungoverned)

    @cached_property
    def wanted(self) -> Description | None:
        """What it would be if it were made now; None while that cannot be told."""
        member, source = self.member, self.source
        if isinstance(source, Controller):
            gang = source.gang
            if gang and member and member.size:
                gang = gang_sources.group_of_size(gang, member.size)
            return gang and governed_part(self._as_its_pods_are(gang), self.identity.namespace, self._state)
        if not (member and self.gated and self.size and (len(self.gated) >= self.size or member.starts_alone)):
            return None
        pods = [(each.member, each.source) for each in sorted(self.gated, key=_age) if each.member and each.source]
        return gang_sources.of_pods(pods, self.size, source)

    @cached_property
    def is_outdated(self) -> bool:
        """Whether the pods that are made now do not suit its stored plan."""
        stored = self.stored
        if not (stored and stored.gang):
            return False
        if not stored.top_owner:
            # A group is described by its pods, so only a fresh set of them can differ.
            if not self.is_idle:
                return False
            if not self.wanted:
                return not (self.inside and all(map(self._can_replace, self.gated)))
            has_shrunk = stored.counts != stored.gang.counts and len(self.gated) > sum(stored.counts.values())
            return has_shrunk or not gang_sources.are_alike(stored.gang, self.wanted)
        resizes = kind_of(self.identity) == "StatefulSet"
        return bool(self.source) and not (
            self.wanted and gang_sources.are_alike(stored.gang, self.wanted, but_for_size=resizes)
        )

    def holds_back(self, member: Member) -> bool:
        """Whether this gated pod waits for the gang to be made, or to be made anew."""
        if not (self.stored and self.stored.running):
            return True
        # A new leader means a new group, even while the old one's workers run on.
        leads = member.source == Source.LEADER_WORKER_SET and member.rank == 0
        return (leads or all(each.terminating or each.finished for each in self.inside)) and self.is_outdated

    def leaves_out(self, member: Member) -> bool:
        """Whether this pod is decided on its own."""
        stored = self.stored
        if stored is None:
            # Pods that were admitted one by one go on so, since a plan for the whole would charge them twice.
            source = self.source or self._source_of(member)
            # The pods of a LeaderWorkerSet or StatefulSet that has gone are about to go too.
            stays = makes_a_gang(member, source) if source else not member.source.is_pod_group or self._is_new()
            return bool(self.outside) or not (stays or member.source == Source.PLAIN)
        if not stored.running or self.holds_back(member):
            return False
        if (pod_set := member.pod_set_among(stored.counts)) not in stored.counts:
            # Once none of its pods runs, such a pod begins a new group.
            return not (member.source.is_pod_group and self.is_idle)
        # A PodGroup's minMember is only a floor.
        slots = self._state.accounts.slots(stored.uid, pod_set)
        is_full = bool(slots and slots.spare + slots.terminating <= 0)
        return is_full and member.source in (Source.COSCHEDULING, Source.VOLCANO)

    def could_take(self, member: Member, queue: str) -> bool:
        """Whether this pod suits one of its slots, vacant or not."""
        stored = self.stored
        return bool(
            stored and member.pod_set_among(stored.counts) in stored.counts and queue == self._state.queue_of(stored)
        )

    def _is_new(self) -> bool:
        """Admission may have fetched a source that the cache does not show yet."""
        newest = max((parse_timestamp(_age(each)[0]) for each in self.gated), default=0)
        return self._state.wall() - newest < _CACHE_LAG_SECONDS * MICROSECONDS

    def _can_replace(self, pod: PodRecord) -> bool:
        stored, member = self.stored, pod.member
        assert stored and stored.gang and member and pod.waiting
        return member.size in (0, sum(stored.gang.counts.values())) and self.could_take(member, pod.waiting.queue)

    def _as_its_pods_are(self, gang: Description) -> Description:
        """Pods of an older revision, or that a webhook has changed, can have other devices than the spec gives."""
        state, names = self._state, tuple(gang.counts)
        pods = {each.member.pod_set_among(names): each for each in self.gated if each.member and each.source}

        def devices(requests: Resources) -> Resources:
            return {name: amount for name, amount in requests.items() if state.policy.is_accelerator(name)}

        def as_seen(each: GangSet) -> GangSet:
            pod, given = pods.get(each.name), state.read(POD, each.template, self.identity.namespace).pod_sets[0]
            if not pod or devices(pod.requests) == devices(given.requests):
                return each
            return each._replace(template={**each.template, "spec": as_template(Raw(pod.source))["spec"]})

        return gang._replace(pod_sets=tuple(map(as_seen, gang.pod_sets))) if pods else gang

    def _source_of(self, member: Member) -> Controller | PodGroup | None:
        return source_of(self.identity, member, self._state)


def source_of(gang: Identity, member: Member, state: ClusterState) -> Controller | PodGroup | None:
    if not member.source.is_pod_group:
        return state.owners.named(kind_of(gang), gang.namespace, member.of)
    return state.catalog.all(member.source.value, gang.namespace).get(member.of)


def group_size(member: Member, source: Controller | PodGroup | None) -> int:
    return member.size if member.source == Source.PLAIN else source.min_member if isinstance(source, PodGroup) else 0


def makes_a_gang(member: Member, source: Controller | PodGroup | None) -> bool:
    if member.source == Source.PLAIN:
        return True
    return bool(source.gang) if isinstance(source, Controller) else group_size(member, source) > 1


def governed_part(gang: Description, namespace: str, state: ClusterState) -> Description | None:
    """Without the pod sets whose pods are never sent to us, since no slot could be given to those."""
    pod_sets = tuple(
        each
        for each in gang.pod_sets
        if is_governed(state.read(POD, each.template, namespace), state.policy, state.plugins)
    )
    return gang._replace(pod_sets=pod_sets) if pod_sets else None


def gang_candidate(identity: Identity, gang: Description, submitter: str, state: ClusterState) -> Candidate:
    obj = gang_object(identity, gang)
    workload = replace(state.read(GANG, obj, identity.namespace), submitter=submitter)
    return Candidate(GANG, obj, workload, templates_frozen=True)


def decide_gang(candidate: Candidate, state: ClusterState) -> Decision:
    """Its pods are stored already, so it waits for whatever stands in its way."""
    workload = candidate.workload
    decision = decide(workload, Snapshot(state).replacing(workload), New(waits=True))
    return decision if decision.verdict == Verdict.ADMIT else replace(decision, verdict=Verdict.WAIT)


def as_member(candidate: Candidate, gang: Identity, queue: str, state: ClusterState) -> Mutation:
    """Gates a new pod. The scheduler gives it its slot."""
    cause = "is gated until its gang is admitted"
    decision = Decision(Verdict.WAIT, Reason.OVER_QUOTA, queue, obstacles=(Objection(cause, lasting=False),))
    stamp = Stamp("", State.WAITING, queue, root=gang_key(gang), submitter=candidate.workload.submitter)
    return with_stamp(candidate, candidate.obj, decision, stamp, state)


def _age(pod: PodRecord) -> tuple[str, str]:
    return Raw(pod.source).at("metadata").text("creationTimestamp"), pod.identity.name
