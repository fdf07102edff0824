"""The operator of gangs that have no job object: it stores each, resizes it, stops its pods, and deletes it."""

from collections import Counter
from collections.abc import Callable

from webhook.explain.decisions import describe
from webhook.model import keys
from webhook.model.decision import Verdict
from webhook.model.instant import Instant
from webhook.model.stamp import State
from webhook.model.workload import Identity
from webhook.mutation.admit import mutation_for
from webhook.mutation.gangs import Gang, decide_gang, gang_candidate, makes_a_gang
from webhook.scheduler.actions import Amend, Create, Cycle, Delete, Notify
from webhook.scheduler.in_flight import Writes
from webhook.state.cluster import ClusterState
from webhook.state.records import JobRecord, PodRecord
from webhook.state.stale import stale_kinds
from webhook.workloads.controllers import Controller, resource_of
from webhook.workloads.gang import counts_text
from webhook.workloads.gang_sources import group_number
from webhook.workloads.kinds import kind_of
from webhook.workloads.members import Source
from webhook.workloads.pod import REPLACING_OWNERS

_GANGS_PER_CYCLE = 8
_LOOK_AGAIN_SECONDS = 0.25
# How long a group whose pods have all gone keeps its place for their owner to make them again.
_RESTART_SECONDS = 30


class GangKeeper:
    def __init__(self, writes: Writes, new_id: Callable[[], str]) -> None:
        self._writes, self._new_id = writes, new_id
        # Those with a write that may yet fail.
        self._look_at: dict[Identity, float] = {}
        self._told: set[Identity] = set()
        self._restarting_since: dict[Identity, float] = {}

    def run(self, state: ClusterState, now: Instant, cycle: Cycle) -> bool:
        """Returns whether it added a Create, which the next decision must see assumed."""
        unsettled = state.members.unsettled
        self._look_at |= dict.fromkeys(sorted(unsettled), 0.0)
        unsettled.clear()
        due = [each for each, at in self._look_at.items() if at <= now.monotonic]
        for identity in due[:_GANGS_PER_CYCLE]:
            # It goes to the back, so that one which keeps changing holds up no other.
            del self._look_at[identity]
            try:
                settled = self._tend(Gang(identity, state), state, now, cycle)
            except Exception as error:
                settled = False
                self._writes.fault(cycle, identity, now, error)
            if settled:
                self._told.discard(identity)
                self._restarting_since.pop(identity, None)
            else:
                self._look_at[identity] = now.monotonic + _LOOK_AGAIN_SECONDS
            if cycle.actions and isinstance(cycle.actions[-1], Create):
                cycle.run_again(now.monotonic)
                return True
        if self._look_at:
            cycle.run_again(min(self._look_at.values()))
        return False

    def _tend(self, gang: Gang, state: ClusterState, now: Instant, cycle: Cycle) -> bool:
        """Returns whether nothing is left to do."""
        identity, stored = gang.identity, gang.stored
        if (error := self._writes.lasting_error(identity)) and not stored and identity not in self._told:
            self._told.add(identity)
            cycle.actions.append(Notify(identity, "", "Waiting", f"Its gang cannot be stored: {error}", warning=True))
        if self._writes.full or self._writes.busy(identity, state, now) or state.accounts.assumed_for(identity):
            return False
        enforced = state.policy.enforces(identity.namespace)
        if stored is None:
            return not (enforced and gang.gated and not gang.outside and self._create(gang, state, now, cycle))
        if stored.top_owner and resource_of(stored.top_owner.kind) in stale_kinds(state):
            return False
        if enforced and _may_be_restarting(gang, stored, state):
            since = self._restarting_since.setdefault(identity, now.monotonic)
            if now.monotonic - since < _RESTART_SECONDS:
                return False
        if not (enforced and stored.stamp) or (gang.is_idle and _is_over(gang, stored)):
            self._writes.begin(cycle, Delete(identity, stored.uid))
        elif stored.suspended and (running := _running(stored, state)):
            for pod in running:
                if self._writes.may_write(pod.identity, state, now):
                    self._writes.begin(cycle, Delete(pod.identity, pod.uid))
        elif (counts := _counts(gang, stored, state)) != stored.counts:
            fields = {"metadata": {"annotations": {keys.GANG_COUNTS: counts_text(counts)}}}
            self._writes.begin(cycle, Amend(identity, stored.uid, fields))
        else:
            return True
        return False

    def _create(self, gang: Gang, state: ClusterState, now: Instant, cycle: Cycle) -> bool:
        if not (gang.wanted and any(each.size for each in gang.wanted.pod_sets)) or not (
            gang.member and makes_a_gang(gang.member, gang.source)
        ):
            return False
        source = gang.source
        submitter = (isinstance(source, Controller) and source.submitter) or gang.gated[0].seniority.submitter
        candidate = gang_candidate(gang.identity, gang.wanted, submitter, state)
        decision = decide_gang(candidate, state)
        event = Notify(gang.identity, "", "Admitted", describe(candidate.workload, decision))
        mutation = mutation_for(candidate, decision, state, self._new_id(), now.wall)
        self._writes.begin(cycle, Create(mutation, event if decision.verdict == Verdict.ADMIT else None))
        return True


def _running(stored: JobRecord, state: ClusterState) -> list[PodRecord]:
    """By their stamps, since their labels can be edited."""
    pods = (state.pods[each] for each in state.lookups.pods_of.get(stored.uid, ()))
    return [each for each in pods if not each.terminating]


def _may_be_restarting(gang: Gang, stored: JobRecord, state: ClusterState) -> bool:
    owner = stored.gang.pod_owner if stored.gang else None
    if not (owner and stored.running and gang.is_idle) or gang.wanted or (gang.inside and _has_ended(gang)):
        return False
    known = state.owners.controller(gang.identity.namespace, owner)
    return bool(known and known.replicas) if owner.kind in REPLACING_OWNERS else True


def _has_ended(gang: Gang) -> bool:
    """For a group that has no pod past its gate."""
    ended = [(each.member, each.succeeded) for each in gang.inside if each.member]
    if any(not member.retriable for member, _ in ended):
        return True
    return all(succeeded and not member.serving for member, succeeded in ended)


def _is_over(gang: Gang, stored: JobRecord) -> bool:
    """For one that has no pod past its gate."""
    if gang.is_outdated or not any(stored.counts.values()) or (stored.stamp and stored.stamp.state == State.SUSPENDED):
        return True
    if gang.gated:
        return False
    if stored.top_owner:
        # While its pods are made again, it keeps its charge and its place.
        replicas = gang.source.replicas or 0 if isinstance(gang.source, Controller) else 0
        return replicas <= (0 if kind_of(gang.identity) == "StatefulSet" else group_number(gang.identity.name))
    # As in Kueue, a pod that failed keeps the place for its replacement.
    return stored.suspended or _has_ended(gang) or not (gang.member and gang.member.source == Source.PLAIN)


def _counts(gang: Gang, stored: JobRecord, state: ClusterState) -> dict[str, int]:
    """A StatefulSet follows its replicas. Otherwise a gang only gives up slots that no pod will take."""
    assert stored.gang
    if stored.top_owner:
        if kind_of(gang.identity) != "StatefulSet" or not gang.source:
            return dict(stored.counts)
        return gang.wanted.counts if gang.wanted else _at_least_filled(stored, 0, state)
    if beyond := sum(bool(each.member and each.member.source != Source.PLAIN) for each in gang.outside):
        # Those that were decided singly count towards minMember too.
        return _at_least_filled(stored, sum(stored.gang.counts.values()) - beyond, state)
    done = Counter(
        each.assigned.pod_set
        for each in gang.inside
        if each.succeeded and each.assigned and each.member and each.member.source == Source.PLAIN
        if not each.member.serving
    )
    return {name: max(0, min(stored.counts[name], size - done[name])) for name, size in stored.gang.counts.items()}


def _at_least_filled(stored: JobRecord, slots: int, state: ClusterState) -> dict[str, int]:
    filled = Counter(each.assigned.pod_set for each in _running(stored, state) if each.assigned)
    vacant = list((Counter(stored.counts) - filled).elements())
    kept = filled + Counter(vacant[: max(0, slots - filled.total())])
    return {name: min(count, kept[name]) for name, count in stored.counts.items()}
