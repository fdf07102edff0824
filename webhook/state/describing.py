"""From the accounts of one root to what preemption needs to know of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from webhook.engine.others import Running
from webhook.engine.view import PolicyView
from webhook.model.instant import MICROSECONDS
from webhook.model.quantities import total
from webhook.model.workload import Identity
from webhook.state.owners import Owners
from webhook.state.records import JobRecord, PodRecord
from webhook.state.workloads import WorkloadInfo
from webhook.workloads.adapter import Stop
from webhook.workloads.evictability import UNKNOWN, Evictability

# For a suspended job's controller to begin deleting its pods.
_REACTION = 30 * MICROSECONDS
_BARE = Evictability(bare=True)


class Records(PolicyView, Protocol):
    @property
    def pods(self) -> Mapping[Identity, PodRecord]: ...

    @property
    def owners(self) -> Owners: ...

    def job(self, uid: str) -> JobRecord | None: ...

    def stop_of(self, job: JobRecord) -> Stop: ...

    @property
    def wall(self) -> Callable[[], int]: ...


@dataclass(frozen=True, slots=True)
class Describe:
    state: Records

    def stopped_with(self, info: WorkloadInfo) -> str:
        pod = info.record
        job = self.state.job(pod.owner.uid) if isinstance(pod, PodRecord) and pod.owner else None
        is_its = job and pod and job.identity.namespace == pod.identity.namespace and not job.finished
        return job.uid if job and is_its else info.uid

    def __call__(self, uid: str, members: list[WorkloadInfo]) -> Running | None:
        state, first = self.state, members[0]
        usage = total(each.usage for each in members)
        node_usage = tuple(use for each in members for use in each.node_usage)
        pods = [pod for each in members for key in each.pods if (pod := state.pods.get(key))]
        record = state.job(uid) or first.record
        live_pod = min((each.identity for each in pods if not each.terminating), default=None)
        identity = record.identity if record else first.identity or live_pod or next((e.identity for e in pods), None)
        if identity is None or not (usage or node_usage):
            return None
        # The pods of a job that was deleted without them.
        orphans = bool(pods) and not (record or first.reservation or any(each.owner for each in pods))
        seniority = pods[0].seniority if orphans else first.seniority
        if record and record.uid != first.uid and not seniority.submitter:
            seniority = record.seniority
        plan = first.reservation.current if first.reservation else None
        evictability = _BARE if orphans else self._evictability(record, first)
        queue = plan.stamp.queue if plan else next((key.queue for key in usage), "")
        priority, most = seniority.priority(state), state.policy.behaviour(queue).max_priority
        gone_by = 0 if plan else self._gone_by(record, pods)
        owner = record.owner if isinstance(record, PodRecord) else None
        service = state.owners.service(identity.namespace, owner) if owner else None
        job = record if isinstance(record, JobRecord) else None
        return Running(
            uid=uid,
            identity=identity,
            queue=queue,
            usage=usage,
            node_usage=node_usage,
            accelerators=sum(amount for key, amount in usage.items() if state.policy.is_accelerator(key.resource)),
            # A label is read only where no stamp has settled it, and can be edited at will.
            priority=min(priority, most) if seniority.priority_class and most is not None else priority,
            queued_at=seniority.queued_at,
            admitted_at=seniority.admitted_at,
            submitter=seniority.submitter,
            local_queue=plan.stamp.local_queue if plan else _local_queue(record),
            stop=state.stop_of(job) if job and not job.finished else evictability.stop,
            bare=evictability.bare,
            preemptable=evictability.preemptable,
            endless=evictability.service and not (seniority.ends_at or gone_by),
            ends_at=seniority.ends_at,
            gone_by=gone_by,
            service=service.uid if service else "",
            preemptions=seniority.preemptions,
            live_pod=live_pod,
            top_owner=job.top_owner if job else None,
        )

    @staticmethod
    def _evictability(record: PodRecord | JobRecord | None, info: WorkloadInfo) -> Evictability:
        if record:
            return UNKNOWN if record.finished else record.evictability
        assumed = info.reservation.assumed.values() if info.reservation else ()
        return next((each.evictability for each in assumed), UNKNOWN)

    def _gone_by(self, record: PodRecord | JobRecord | None, pods: list[PodRecord]) -> int:
        latest = max((each.gone_by for each in pods), default=0)
        if all(each.terminating for each in pods):
            return latest
        if isinstance(record, JobRecord) and record.suspended:
            return max(latest, ((record.stamp and record.stamp.evicted_at) or self.state.wall()) + _REACTION)
        return 0


def _local_queue(record: PodRecord | JobRecord | None) -> str:
    if isinstance(record, PodRecord) and record.assigned:
        return record.assigned.local_queue
    return record.queue_name.name if record else ""
