"""What one played schedule comes to. docs/simulate.md defines each measure."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from webhook.audit.summary import Series
from webhook.model.raw import Json
from webhook.policy.compiled import Policy
from webhook.simulation.jobs import History, Job, Outcome, Run, Schedule, Shape

HOUR = 3600
# By the least number of accelerators.
SIZES = {0: "0", 1: "1", 2: "2-7", 8: "8-31", 32: "32+"}


@dataclass
class Result:
    """One history under one policy on one cluster."""

    title: str
    policy: Policy
    history: History
    schedule: Schedule

    @cached_property
    def _size(self) -> Callable[[Shape], int]:
        return cache(lambda shape: shape.accelerators(self.policy))

    @cached_property
    def span(self) -> tuple[int, int]:
        """From the first submission to the end of the last run."""
        jobs = self.history.jobs
        return jobs[0].submit, max(jobs[-1].submit, *(each.end for each in self.schedule.runs), 0)

    @cached_property
    def by_queue(self) -> dict[str, list[Run]]:
        return _grouped(self.schedule.runs, lambda run: run.queue, sorted(self.schedule.owed_seconds))

    @cached_property
    def by_size(self) -> dict[str, list[Run]]:
        def size_of(run: Run) -> str:
            return SIZES[max(least for least in SIZES if least <= self._size(run.job.shape))]

        found = _grouped(self.schedule.runs, size_of)
        return {name: found[name] for name in SIZES.values() if name in found}

    def to_json(self) -> Json:
        runs, owed, (start, end) = self.schedule.runs, self.schedule.owed_seconds, self.span
        offered = self.schedule.accelerators * (end - start) / HOUR
        verdicts = [each.verdict for each in self.schedule.unfinished]
        return {
            "policy": self.title,
            "policyRevision": self.policy.revision,
            "nodes": self.schedule.nodes,
            "accelerators": self.schedule.accelerators,
            "start": start,
            "end": end,
            "submitted": len(self.history.jobs),
            **self._measures(runs),
            "refused": verdicts.count("deny"),
            "unqueued": verdicts.count("skip"),
            "neverStarted": verdicts.count("wait"),
            "owedHours": _rounded(sum(owed.values()) / HOUR),
            "utilisation": _share(self._hours((each.job, each.end - each.start) for each in runs), offered),
            "queues": [
                {"queue": name, **self._measures(each), "owedHours": _rounded(owed.get(name, 0) / HOUR)}
                for name, each in self.by_queue.items()
            ],
            "sizes": [{"size": name, **self._measures(each)} for name, each in self.by_size.items()],
            "notRun": [
                {"namespace": job.identity.namespace, "name": job.name, "verdict": verdict, "reason": reason}
                | {"message": message}
                for job, verdict, reason, message in self.schedule.unfinished
            ],
        }

    def usage(self, queue: str | None) -> Series:
        """The accelerators in use over time, against the nominal quota; for None, against the whole cluster."""
        runs = self.schedule.runs if queue is None else self.by_queue[queue]
        quotas = self.policy.queues[queue].pool.total.items() if queue and queue in self.policy.queues else ()
        nominal = sum(amount for (_, resource), amount in quotas if self.policy.is_accelerator(resource))
        line = self.schedule.accelerators if queue is None else nominal
        return self._series(((each.start, each.end, each.job) for each in runs), line)

    def waiting(self) -> Series:
        """The accelerators that waiting jobs ask for. Those that never start are left out."""
        since, waits = dict[Job, int](), []
        for each in self.schedule.runs:
            waits.append((since.get(each.job, each.job.submit), each.start, each.job))
            since[each.job] = each.end
        return self._series(waits, 0)

    def _series(self, spans: Iterable[tuple[int, int, Job]], quota: int) -> Series:
        changes, series, used = {self.span[0]: 0}, Series(), 0
        for start, end, job in spans:
            changes[start] = changes.get(start, 0) + self._size(job.shape)
            changes[end] = changes.get(end, 0) - self._size(job.shape)
        for time, change in sorted(changes.items()):
            series.times.append(time)
            series.used.append(used := used + change)
            series.quota.append(quota)
        return series

    def _hours(self, seconds: Iterable[tuple[Job, int]]) -> float:
        return sum(self._size(job.shape) * each for job, each in seconds) / HOUR

    def _measures(self, runs: Sequence[Run]) -> Json:
        outcomes, last = [each.outcome for each in runs], [each for each in runs if each.outcome != Outcome.PREEMPTED]
        work = self._hours((each.job, each.end - each.start - each.lost) for each in runs)
        lost = self._hours((each.job, each.lost) for each in runs)
        racks = [each.racks for each in runs if each.racks and each.job.shape.pods > 1]
        return {
            "finished": outcomes.count(Outcome.FINISHED),
            "timedOut": outcomes.count(Outcome.TIMED_OUT),
            "evictions": outcomes.count(Outcome.PREEMPTED),
            "delayHours": _spread(sorted(map(delay_of, last))),
            "gpuHours": _rounded(work),
            "lostGpuHours": _rounded(lost),
            "lostWork": _share(lost, work),
            "racksPerGang": {"mean": _rounded(float(np.mean(racks))), "most": max(racks)} if racks else None,
        }


def delay_of(last: Run) -> int:
    """The time from its submission to its end, less the work that it got done."""
    return last.start - last.job.submit - last.done_before


def _grouped(runs: Iterable[Run], key: Callable[[Run], str], always: Iterable[str] = ()) -> dict[str, list[Run]]:
    found: dict[str, list[Run]] = {each: [] for each in always}
    for run in runs:
        found.setdefault(key(run), []).append(run)
    return dict(sorted(found.items()))


def _spread(delays: Sequence[int]) -> Json | None:
    if not delays:
        return None
    ranked = {"median": 0.5, "p95": 0.95, "worst": 1}
    seconds = {name: delays[math.ceil(part * len(delays)) - 1] for name, part in ranked.items()}
    return {name: _rounded(each / HOUR) for name, each in {"mean": sum(delays) / len(delays), **seconds}.items()}


def _share(part: float, whole: float) -> float:
    return _rounded(part / whole) if whole else 0.0


def _rounded(value: float) -> float:
    return round(value, 6)
