"""batch.volcano.sh Job. It has no suspend field, so it waits behind the gates of its pods."""

from dataclasses import replace

from webhook.model import keys
from webhook.model.raw import Raw, dotted, quoted
from webhook.model.workload import PodSet, Slice, TopologyRequest
from webhook.workloads.adapter import Adapter, Template, read_count, read_rank
from webhook.workloads.requests import Remarks
from webhook.workloads.topology import read_network_topology

_TASKS = "{0}.?spec.?tasks.orValue([])"
# Not Aborted: a Command resumes that through its status, which no admission sees.
_ENDINGS = ("Completing", "Completed", "Terminating", "Terminated", "Failed")
_WHILE_PENDING = frozenset(("PodPending", "*"))
_WHOLE_JOB = "networkTopology"


class VolcanoJobAdapter(Adapter):
    api_version = "batch.volcano.sh/v1alpha1"
    kind = "Job"
    plural = "jobs"
    short_name = "vcjob"
    volcano_queue_path = ("spec", "queue")
    numa_policy_key = "topologyPolicy"
    makes_pod_group = True
    frozen_once_stored = True
    cel_templates = _TASKS + ".map(t, t.?template.orValue({}))"
    cel_growth = (
        f"{_TASKS.format('object')}.exists(t, !{_TASKS.format('oldObject')}.exists(o, "
        "o.?name.orValue('') == t.?name.orValue('') && o.?replicas.orValue(0) >= t.?replicas.orValue(0)))"
    )
    cel_requests = (
        f"object.?spec.?networkTopology.hasValue() || {_TASKS.format('object')}.exists(t, "
        "!(t.?topologyPolicy.orValue('') in ['', 'none']) || t.?partitionPolicy.?networkTopology.hasValue())"
    )

    def templates(self, raw: Raw) -> list[Template]:
        # Every replica is charged, whatever minAvailable says: Volcano starts the rest when it can.
        return [
            Template(
                task.text("name") or f"default{index}", read_count(task, "replicas") or 0, task.at("template"), task
            )
            for index, task in enumerate(raw.at("spec").each("tasks"))
        ]

    def finished(self, raw: Raw) -> bool:
        return _phase(raw) in _ENDINGS

    def on_hold(self, raw: Raw) -> bool:
        return is_aborted(raw) or super().on_hold(raw)

    def warnings_if_waiting(self, raw: Raw) -> tuple[str, ...]:
        spec = raw.at("spec")
        return tuple(
            f"{dotted(policy.path)}: gated pods count as PodPending, so Volcano takes the action "
            f"{quoted(policy.text('action'))} if the job still waits after {quoted(policy.text('timeout'))}"
            for owner in (spec, *spec.each("tasks"))
            for policy in owner.each("policies")
            if policy.text("timeout") and _WHILE_PENDING & {policy.text("event"), *policy.texts("events")}
        )

    def rank(self, pod: Raw, count: int, step: int = 1) -> int | None:
        return read_rank(pod.at("metadata", "annotations").text("volcano.sh/task-index"))

    def priority_class(self, raw: Raw, template: Template) -> str:
        return super().priority_class(raw, template) or raw.at("spec").text("priorityClassName")

    def refined(self, raw: Raw, template: Template, pod_set: PodSet, remarks: Remarks) -> PodSet:
        spec, task = raw.at("spec"), template.task
        pod_set = replace(
            pod_set,
            scheduler=pod_set.scheduler or spec.text("schedulerName") or keys.VOLCANO,
            volume_claims=(*pod_set.volume_claims, *(_claim(each) for each in spec.each("volumes"))),
        )
        if pod_set.topology:
            return pod_set
        whole_job, partitions = read_network_topology(spec, remarks), task.at("partitionPolicy")
        part, size = read_network_topology(partitions, remarks), read_count(partitions, "partitionSize")
        topology = whole_job
        if part and part.mode == "required" and size:
            topology = replace(whole_job or TopologyRequest(), slices=(Slice(part.level, size),), by_tier=True)
        return replace(pod_set, topology=topology, group=_WHOLE_JOB if whole_job else pod_set.group)


def is_aborted(raw: Raw) -> bool:
    return _phase(raw) in ("Aborting", "Aborted")


def _phase(raw: Raw) -> str:
    return raw.at("status", "state").text("phase")


def _claim(volume: Raw) -> str:
    """One that Volcano is yet to make has no name, and so counts as not bound."""
    return volume.text("volumeClaimName")
