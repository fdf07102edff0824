"""JobSet: one pod set for each replicated Job. Its Jobs are children, and pay nothing themselves."""

from dataclasses import replace

from webhook.model import keys
from webhook.model.raw import Raw
from webhook.model.selectors import Toleration
from webhook.model.workload import PodSet
from webhook.workloads.adapter import Adapter, Template, has_condition, read_count, read_rank
from webhook.workloads.job import COMPLETION_INDEX, parallelism_of
from webhook.workloads.pod_sets import EXCLUSIVE_PLACEMENT
from webhook.workloads.requests import Remarks

_ADDED_TOLERATION = Toleration("alpha.jobset.sigs.k8s.io/no-schedule", "Exists", effect="NoSchedule")
_JOBS = "{0}.?spec.?replicatedJobs.orValue([])"
_SIZES = _JOBS + (
    ".map(j, [j.?replicas.orValue(1), j.?template.?spec.?parallelism.orValue(1), "
    "j.?template.?spec.?completions.orValue(0)])"
)


class JobSetAdapter(Adapter):
    api_version = "jobset.x-k8s.io/v1alpha2"
    kind = "JobSet"
    plural = "jobsets"
    suspend_path = ("spec", "suspend")
    managed_by_path = ("spec", "managedBy")
    own_controller = "jobset.sigs.k8s.io/jobset-controller"
    made_by = ("TrainJob",)
    # Its controller would add a new flavor's fields to its Jobs, and never take the old ones off.
    frozen_once_stored = True
    cel_templates = _JOBS + ".map(j, j.?template.?spec.?template.orValue({}))"
    cel_growth = f"{_SIZES.replace('{0}', 'object')} != {_SIZES.replace('{0}', 'oldObject')}"
    cel_requests = f"{_JOBS.format('object')}.exists(j, j.?template.?metadata.?labels[?'{keys.QUEUE}'].hasValue())"

    def templates(self, raw: Raw) -> list[Template]:
        # Jobs that have completed still count, since a restart brings them all back.
        return [
            Template(each.text("name"), _replicas(each) * _pods_of(each), each.at("template", "spec", "template"), each)
            for each in raw.at("spec").each("replicatedJobs")
        ]

    def labelled(self, template: Template) -> tuple[Raw, ...]:
        return template.task.at("template"), template.raw

    def finished(self, raw: Raw) -> bool:
        return bool(raw.at("status").text("terminalState")) or has_condition(raw, ("Completed", "Failed"))

    def succeeded(self, raw: Raw) -> int:
        pods = {each.text("name"): _pods_of(each) for each in raw.at("spec").each("replicatedJobs")}
        statuses = raw.at("status").each("replicatedJobsStatus")
        return sum((each.integer("succeeded") or 0) * pods.get(each.text("name"), 0) for each in statuses)

    def rank(self, pod: Raw, count: int, step: int = 1) -> int | None:
        labels, annotations = pod.at("metadata", "labels"), pod.at("metadata", "annotations")
        job, jobs = (read_rank(labels.text(keys.JOBSET + key)) for key in ("job-index", "replicatedjob-replicas"))
        index = read_rank(annotations.text(COMPLETION_INDEX))
        return None if job is None or index is None or not jobs else job * (count // jobs) + index

    def refined(self, raw: Raw, template: Template, pod_set: PodSet, remarks: Remarks) -> PodSet:
        asking = [each.at("metadata", "annotations").data for each in (raw, template.task.at("template"))]
        if not (exclusive := [each for each in asking if keys.EXCLUSIVE_TOPOLOGY in each]):
            return pod_set
        if any(keys.NODE_SELECTOR_STRATEGY in each for each in exclusive):
            pod_set = replace(pod_set, tolerations=(*pod_set.tolerations, _ADDED_TOLERATION))
        if pod_set.levels and _replicas(template.task) > 1:
            # One domain for them all would be a pin that JobSet's own rule forbids.
            remarks.warnings.append(f"the topology request of {template.name} is left to {keys.EXCLUSIVE_TOPOLOGY}")
            pod_set = replace(pod_set, topology=None, group="")
        return replace(pod_set, unmodelled=tuple(dict.fromkeys((*pod_set.unmodelled, EXCLUSIVE_PLACEMENT))))


def _replicas(replicated: Raw) -> int:
    return 1 if (replicas := read_count(replicated, "replicas")) is None else replicas


def _pods_of(replicated: Raw) -> int:
    """Of one Job, at one time."""
    job = replicated.at("template")
    parallelism, completions = parallelism_of(job), read_count(job.at("spec"), "completions")
    return parallelism if completions is None else min(parallelism, completions)
