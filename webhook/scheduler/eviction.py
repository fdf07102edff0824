"""An eviction, and an evicted job's way back into its queue."""

from collections.abc import Callable
from dataclasses import replace

from webhook.engine.others import Running
from webhook.engine.validation import refusal
from webhook.model import keys
from webhook.model.avoiding import newest_first
from webhook.model.decision import Decision, EvictionReason, Reason, Verdict
from webhook.model.instant import MICROSECONDS, Instant, parse_timestamp
from webhook.model.raw import Json, Raw
from webhook.model.stamp import Stamp, State, stamp_of
from webhook.model.workload import GANG_RESOURCE, Identity
from webhook.mutation.admit import Mutation, stored_candidate
from webhook.mutation.stamping import at_full_size, stamped, with_waiting
from webhook.scheduler.actions import Amend, Evict, Notify, Update
from webhook.state.cluster import ClusterState
from webhook.workloads.adapter import Stop
from webhook.workloads.controllers import Eviction, resource_of

_LONGEST_BACKOFF_SECONDS = 300
# A plan that held this long was sound, so its failure starts the backoff afresh.
_SOUND_SECONDS = 600
# Kueue's defaults, for pods that were not ready in time.
_FIRST_REQUEUE_SECONDS, _LONGEST_REQUEUE_SECONDS = 60, 3600
# A job that has run this long was in no loop of evictions.
_LONG_RUN_SECONDS = 3600
_NO_STAMP = Stamp("", State.ADMITTED)


def eviction_of(
    running: Running, reason: EvictionReason, cause: str, state: ClusterState, new_id: Callable[[], str]
) -> Evict:
    if job := state.job(running.uid):
        # The pods of a bare group are deleted, and nobody makes them again.
        stop = Stop.GATE if job.evictability.bare else Stop.SUSPEND
        return Evict(running.identity, running.uid, reason, cause, stop, (), new_id(), job.id, running=running)
    return pod_eviction_of(running, reason, cause, state)


def pod_eviction_of(running: Running, reason: EvictionReason, cause: str, state: ClusterState) -> Evict:
    """Pods whose job cannot stop them go one by one."""
    pod = state.pods.get(running.live_pod) if running.live_pod else None
    identity, uid = (pod.identity, pod.uid) if pod else (running.identity, running.uid)
    return Evict(identity, uid, reason, cause, Stop.DELETE, (), running=running)


def note_for_replacement(evict: Evict, state: ClusterState, now: Instant) -> None:
    """Call it as a pod's eviction begins, since its owner may make the next one at once."""
    if evict.owner:
        state.avoided.remember(evict.owner.uid, evict.avoid)
    if (running := evict.running) and running.service:
        state.evicted_pods.remember(evict.uid, running.service, _preemptions_after(running, state, now), now.wall)


def suspension_of_owner(evict: Evict, state: ClusterState, now: Instant) -> Amend | None:
    """For a job whose top owner would undo its eviction, or fail by it. It must be stored first."""
    job = state.job(evict.uid)
    if not (job and job.top_owner and job.id == evict.failed_id and (top := state.owners.top_of(job))) or top.suspended:
        return None
    owner = Identity(resource_of(job.top_owner.kind), job.identity.namespace, job.top_owner.name)
    fields: Json = {"spec": {"suspend": True}}
    if evict.reason == EvictionReason.TIME_LIMIT:
        return (
            Amend(owner, top.uid, fields) if top.eviction in (Eviction.BY_OWNER, Eviction.FOR_GOOD_BY_OWNER) else None
        )
    if top.eviction != Eviction.BY_OWNER or not state.has_children(job.uid):
        return None
    state.avoided.remember(top.uid, evict.avoid)
    state.owners.places_in_line[top.uid] = job.seniority.queued_at
    if evict.running:
        state.evicted_pods.remember(evict.uid, top.uid, _preemptions_after(evict.running, state, now), now.wall)
    return Amend(owner, top.uid, {**fields, "metadata": {"annotations": {keys.EVICTED: evict.reason.value}}})


def _preemptions_after(running: Running, state: ClusterState, now: Instant) -> int:
    long_run = max(_LONG_RUN_SECONDS, 2 * state.policy.settings.preemption.min_runtime_seconds) * MICROSECONDS
    return running.preemptions if now.wall - running.admitted_at < long_run else 0


def event_for(evict: Evict) -> Notify:
    if evict.reason == EvictionReason.REPLANNING:
        return Notify(evict.identity, evict.uid, evict.reason, f"Planning it again: {evict.cause}.", warning=True)
    after = ""
    if evict.stop == Stop.SUSPEND and not (
        evict.identity.resource == GANG_RESOURCE and evict.reason == EvictionReason.TIME_LIMIT
    ):
        afterwards = {
            EvictionReason.TIME_LIMIT: "It stays suspended. Resuming it gives it the whole time again.",
            EvictionReason.PODS_READY_TIMEOUT: "It joins the line again after a pause.",
        }
        after = " " + afterwards.get(evict.reason, "It keeps its place in line, and starts again by itself.")
    message = f"[{evict.reason}] It is evicted {evict.cause}.{after}"
    return Notify(evict.identity, evict.uid, "Preempted" if evict.preemptor else "Evicted", message, warning=True)


def back_in_queue(evict: Evict, source: Json, state: ClusterState, now: Instant) -> Update | None:
    """The update that suspends the job and puts it back in its queue; None if it has changed since the cycle.

    `source` is the job as it is stored now. Suspending replaces its pods without counting against its backoffLimit.
    """
    job, running = state.job(evict.uid), state.running().by_uid.get(evict.uid)
    if not (job and running) or job.id != evict.failed_id or stamp_of(source) != job.stamp:
        return None
    adapter, raw = job.adapter, Raw(source)
    if raw.at("metadata").text("uid") not in ("", evict.uid) or adapter.suspended(raw) or adapter.finished(raw):
        return None
    old = job.stamp or _NO_STAMP
    stop = state.stop_of(replace(job, evictability=job.evictability._replace(stop=adapter.stop(raw))))
    if old.state != State.ADMITTED or (stop != evict.stop and evict.reason != EvictionReason.TIME_LIMIT):
        return None
    stamp = replace(_next_stamp(evict, old, running, raw, now), preemptions=_preemptions_after(running, state, now))
    obj = at_full_size(adapter, source, old)
    candidate = stored_candidate(adapter, source, state.read(adapter, obj, evict.identity.namespace))
    if stamp.state == State.SUSPENDED:
        obj, decision = with_waiting(adapter, obj, True), Decision(Verdict.SKIP, Reason.SUSPENDED, stamp.queue)
    else:
        cause = f"is evicted {evict.cause}" if stamp.evicted_at else f"is planned again: {evict.cause}"
        decision = replace(refusal(Reason.NO_ROOM, cause, queue=stamp.queue), verdict=Verdict.WAIT)
    return Update(
        Mutation(replace(candidate, stored=old), decision, *stamped(adapter, obj, stamp, {})), event_for(evict)
    )


def _next_stamp(evict: Evict, old: Stamp, running: Running, raw: Raw, now: Instant) -> Stamp:
    ran = max(0, now.wall - old.admitted_at) // MICROSECONDS if old.limit_seconds else 0
    stamp = Stamp(
        id=evict.decision_id,
        state=State.WAITING,
        queue=old.queue or running.queue,
        added=old.added,
        priority=running.priority,
        since=now.wall,
        submitter=running.submitter,
        limit_seconds=old.limit_seconds,
        ran_seconds=min(old.ran_seconds + ran, old.limit_seconds),
        timeouts=old.timeouts,
    )
    if evict.reason == EvictionReason.REPLANNING:
        # The Job controller sets startTime anew at each resume.
        started = parse_timestamp(raw.at("status").text("startTime"))
        replans = 0 if started and now.wall - started > _SOUND_SECONDS * MICROSECONDS else old.replans
        pause = min(2 ** min(replans, 16) - 1, _LONGEST_BACKOFF_SECONDS)
        avoid = newest_first(evict.avoid, old.avoid)
        return replace(stamp, replans=replans + 1, not_before=now.wall + pause * MICROSECONDS, avoid=avoid)
    stamp = replace(stamp, evicted_at=now.wall, evicted_because=evict.cause, avoid=old.avoid)
    if evict.reason == EvictionReason.TIME_LIMIT:
        return replace(stamp, state=State.SUSPENDED, since=0, limit_seconds=0, ran_seconds=0)
    if evict.reason == EvictionReason.PODS_READY_TIMEOUT:
        pause = min(_FIRST_REQUEUE_SECONDS * 2 ** min(old.timeouts, 16), _LONGEST_REQUEUE_SECONDS)
        return replace(stamp, timeouts=old.timeouts + 1, not_before=now.wall + pause * MICROSECONDS)
    return replace(stamp, since=running.queued_at or now.wall)
