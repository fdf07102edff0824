"""batch/v1 Job."""

from webhook.model import keys
from webhook.model.raw import Json, Raw, quoted
from webhook.model.stamp import stamp_text
from webhook.workloads.adapter import (
    MAIN,
    Adapter,
    Stop,
    Template,
    has_condition,
    our_min_member,
    read_count,
    read_rank,
)
from webhook.workloads.requests import Remarks

COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"
# The last two come first, while the remaining pods are still being stopped.
_ENDINGS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")


class JobAdapter(Adapter):
    api_version = "batch/v1"
    kind = "Job"
    plural = "jobs"
    suspend_path = ("spec", "suspend")
    managed_by_path = ("spec", "managedBy")
    own_controller = "kubernetes.io/job-controller"
    takes_min_member = True
    kueue_annotations = (keys.MIN_PARALLELISM, keys.COMPLETIONS_FOLLOW)
    cel_templates = "[{0}.spec.template]"
    cel_growth = (
        "object.spec.?parallelism.orValue(1) > oldObject.spec.?parallelism.orValue(1) || "
        "object.spec.?completions.orValue(0) > oldObject.spec.?completions.orValue(0)"
    )

    def templates(self, raw: Raw) -> list[Template]:
        spec, status = raw.at("spec"), raw.at("status")
        parallelism, completions = parallelism_of(raw), read_count(spec, "completions")
        done = self.succeeded(raw) + _count_indexes(status, "failedIndexes")
        # Without completions the Job is a work queue, which starts no pod after its first success.
        left = (parallelism if completions is None else completions) - done
        return [Template(MAIN, max(0, min(parallelism, left)), spec.at("template"))]

    def finished(self, raw: Raw) -> bool:
        return has_condition(raw, _ENDINGS)

    def templates_frozen(self, raw: Raw) -> bool:
        return not self.suspended(raw) or bool(raw.at("status").text("startTime"))

    def stop(self, raw: Raw) -> Stop:
        is_work_queue = read_count(raw.at("spec"), "completions") is None
        return Stop.NEVER if is_work_queue and raw.at("status").integer("succeeded") else Stop.SUSPEND

    def succeeded(self, raw: Raw) -> int:
        return raw.at("status").integer("succeeded") or 0

    def min_count(self, raw: Raw, remarks: Remarks) -> int:
        annotations, parallelism = raw.at("metadata", "annotations"), parallelism_of(raw)
        if keys.MIN_PARALLELISM not in annotations.data:
            return 0
        text = annotations.text(keys.MIN_PARALLELISM)
        least = read_rank(text) or 0
        # Once it is stored, it may be scaled down past that.
        if not 1 <= least <= parallelism and not stamp_text(raw.data):
            cause = f"expected a whole number from 1 to its parallelism of {parallelism}, found {quoted(text)}"
            remarks.problem(annotations, keys.MIN_PARALLELISM, cause)
        if _asks_completions_to_follow(raw) and not _completions_follow(raw):
            remarks.warnings.append(
                f"{keys.COMPLETIONS_FOLLOW} has no effect: it needs an Indexed Job with completions = parallelism"
            )
        return least and max(least, our_min_member(raw))

    def asked_count(self, raw: Raw) -> int:
        return parallelism_of(raw)

    def with_count(self, obj: Json, count: int) -> Json:
        completions = {"completions": count} if _completions_follow(Raw(obj)) else {}
        return {**obj, "spec": {**obj["spec"], "parallelism": count, **completions}}

    def rank(self, pod: Raw, count: int, step: int = 1) -> int | None:
        return read_rank(pod.at("metadata", "annotations").text(COMPLETION_INDEX))


def parallelism_of(raw: Raw) -> int:
    parallelism = read_count(raw.at("spec"), "parallelism")
    return 1 if parallelism is None else parallelism


def _asks_completions_to_follow(raw: Raw) -> bool:
    return raw.at("metadata", "annotations").text(keys.COMPLETIONS_FOLLOW).lower() == "true"


def _completions_follow(raw: Raw) -> bool:
    """The API server lets the completions of no other Job change."""
    spec = raw.at("spec")
    elastic = spec.text("completionMode") == "Indexed" and read_count(spec, "completions") == parallelism_of(raw)
    return elastic and _asks_completions_to_follow(raw)


def _count_indexes(status: Raw, key: str) -> int:
    """The size of a set written like 1,3-5."""
    try:
        ranges = [part.split("-") for part in status.text(key).split(",") if part]
        return sum(int(each[-1]) - int(each[0]) + 1 for each in ranges)
    except ValueError:
        raise status.error(key, "expected indexes like 1,3-5") from None
