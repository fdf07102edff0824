"""One row for each workload that has, or wants, quota or accelerators."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from webhook.diagnosis.survey import Survey
from webhook.model.decision import by_resource
from webhook.model.quantities import Resources, total_requests
from webhook.model.workload import Identity
from webhook.state.records import JobRecord, PodRecord
from webhook.workloads.kinds import title_of

_ORDER = ("waiting", "pending", "suspended", "starting", "stopping", "running")


@dataclass(frozen=True, slots=True)
class Row:
    identity: Identity
    title: str
    state: str
    position: int
    queue: str
    submitter: str
    devices: str
    # Where it runs, or what is kept for it.
    nodes: tuple[str, ...]

    @property
    def key(self) -> str:
        return "/".join(self.identity)

    def matches(self, words: list[str]) -> bool:
        text = f"{self.title} {self.state} {self.queue} {self.submitter} {' '.join(self.nodes)}".lower()
        return all(each in text for each in words)


def workload_rows(survey: Survey) -> list[Row]:
    """Those that do not run come first."""
    state = survey.state
    positions = {each: at for line in state.pending.queues().values() for at, each in enumerate(line, 1)}
    kept = {e.identity: [name for one in e.nomination.assignments for name in one.nodes] for e in state.nominees}
    started = Counter(_root(pod) for pod in state.pods.values() if pod.started)
    rows = []
    for record in _roots(survey):
        identity, running = record.identity, state.running().by_uid.get(record.uid)
        pending, is_pod = state.pending.get(identity), isinstance(record, PodRecord)
        asked: Resources = by_resource(running.usage) if running else {}
        nodes = [each.node for each in running.node_usage] if running else []
        if isinstance(record, PodRecord):
            asked, nodes = record.requests, nodes or [record.node] * bool(record.node)
            condition = "running" if record.started else "starting" if record.node else "pending"
            queue = record.assigned.queue if record.assigned else ""
        else:
            is_whole = started[record.uid] >= sum(record.counts.values())
            condition = "suspended" if record.suspended else "running" if is_whole else "starting"
            queue = state.queue_of(record)
        if pending:
            asked, nodes = asked if is_pod else total_requests(pending.workload.pod_sets), kept.get(identity, [])
        owner = record.top_owner if isinstance(record, JobRecord) else None
        of = f" of {owner.kind} {owner.name}" if owner and owner.name != identity.shown_name else ""
        rows.append(
            Row(
                identity,
                title_of(identity) + of,
                "waiting" if pending else "stopping" if running and running.gone_by else condition,
                positions.get(identity, 0),
                pending.queue if pending else running.queue if running else queue,
                record.seniority.submitter,
                ", ".join(f"{amount} {name}" for name, amount in asked.items() if state.policy.is_accelerator(name)),
                tuple(dict.fromkeys(nodes)),
            )
        )
    return sorted(rows, key=lambda each: (_ORDER.index(each.state), each.position, each.queue, each.title))


def _root(pod: PodRecord) -> str:
    return (pod.assigned and pod.assigned.root) or (pod.owner.uid if pod.owner else "")


def _roots(survey: Survey) -> Iterator[JobRecord | PodRecord]:
    state, running = survey.state, survey.state.running().by_uid
    jobs = {job.uid: job for job in state.jobs.values() if not job.finished and (job.stamp or job.uid in running)}
    yield from jobs.values()
    for pod in state.pods.values():
        is_ours = pod.assigned or any(map(state.policy.is_accelerator, pod.requests))
        if is_ours and not pod.finished and not ((root := state.job(_root(pod))) and root.uid in jobs):
            yield pod
