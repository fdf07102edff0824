"""A history from a cluster's own audit log. docs/simulate.md lists what it has to assume."""

import statistics
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import msgspec

from webhook.admission.submitters import is_system_controller
from webhook.audit.reading import Entry
from webhook.audit.workload_format import WORKLOAD
from webhook.model.decision import EvictionReason, Reason, Verdict
from webhook.model.nodes import read_amounts
from webhook.model.quantities import PODS
from webhook.model.raw import Malformed, Raw
from webhook.model.text import counted
from webhook.model.workload import PodSet, QueueName, Workload
from webhook.simulation.jobs import SUSPENDABLE, History, Job, Shape
from webhook.workloads.evictability import Evictability
from webhook.workloads.exclusive import exclusive_of
from webhook.workloads.kinds import BUILT_IN, JOB, POD

# For work that never ran, in a log in which nothing has ended.
_USUAL_SECONDS = 3600
# A controller names a pod after its job, with a role, an index and a random part.
_MOST_SUFFIXES = 3
_GENERATED_CHARACTERS = 5
# After this long, the same request is another job and no retry.
_RETRY_SECONDS = 24 * 3600


@dataclass(slots=True, eq=False)
class _Life:
    name: str
    shape: Shape
    queue: str
    user: str
    # When it was submitted, and submitted again after each refusal.
    tries: list[float]
    # Whether `shape` is the whole request, and whether it is known to pay for itself.
    exact: bool
    is_root: bool
    running_since: float | None = None
    ran: float | None = None
    # Whether gpuwarden has put it back in line, so that its next start goes on with the same work.
    requeued: bool = False

    @property
    def has_run(self) -> bool:
        return self.ran is not None or self.running_since is not None

    def stop(self, time: float) -> None:
        if self.running_since is not None:
            self.ran, self.running_since = (self.ran or 0) + time - self.running_since, None


@dataclass(slots=True)
class _Reader:
    lives: list[_Life] = field(default_factory=list)
    namespaces: dict[str, dict[str, str]] = field(default_factory=dict)
    began_before: int = 0
    _by_uid: dict[str, _Life] = field(default_factory=dict)
    _refused: dict[tuple[str, str, Shape], _Life] = field(default_factory=dict)
    # Jobs that ran unenforced. Only their pods are charged, and so released.
    _observed: dict[tuple[str, str], _Life] = field(default_factory=dict)
    _shapes: dict[bytes, Shape] = field(default_factory=dict)

    def take(self, time: float, raw: Raw) -> None:
        life = self._by_uid.get(raw.text("uid"))
        if raw.text("event") == "decision":
            self._decided(time, raw, life)
        elif life:
            life.is_root = True
            life.stop(time)
            if raw.text("event") == "eviction":
                life.requeued = raw.text("reason") != EvictionReason.TIME_LIMIT
            elif not life.requeued:
                # If its user resumes it, that is a new submission.
                del self._by_uid[raw.text("uid")]
        elif raw.text("event") == "release":
            self._released(time, raw)

    def _decided(self, time: float, raw: Raw, life: _Life | None) -> None:
        verdict, enforced = raw.text("verdict"), raw.data.get("enforced") is not False
        if raw.flag("dryRun") or verdict == Verdict.SKIP or raw.text("reason") == Reason.UNAVAILABLE:
            return
        exact, refused = bool(raw.at("replay", "workload")), verdict == Verdict.DENY and enforced
        if life is None and not (life := self._new_life(time, raw, exact=exact, refused=refused)):
            return
        if exact and not life.exact:
            life.shape, life.exact, life.is_root = self._shape(raw, life.shape.evictability), True, True
        if verdict == Verdict.ADMIT or not enforced:
            life.running_since, life.requeued = time if life.running_since is None else life.running_since, False
        elif verdict == Verdict.WAIT:
            life.requeued = True
            life.stop(time)
        if raw.text("mode") not in ("", "Enforce") and not refused and raw.text("kind") != POD.kind:
            self._observed[raw.text("namespace"), life.name] = life

    def _new_life(self, time: float, raw: Raw, *, exact: bool, refused: bool) -> _Life | None:
        shape, name = self._shape(raw), raw.text("name")
        if not (shape.workload.placeable and shape.pods) or (refused and raw.text("operation") != "CREATE"):
            return None
        user, life = raw.text("submitter") or raw.text("user"), None
        # A refused create has only its generateName. A controller tries that again; a person's is one of a sweep.
        if is_system_controller(raw.text("user")) and not refused:
            life = self._refused.pop((name[:-_GENERATED_CHARACTERS], user, shape), None)
        if is_system_controller(raw.text("user")) or not name.endswith("-"):
            life = life or self._refused.pop((name, user, shape), None)
        if life and time - life.tries[-1] <= _RETRY_SECONDS:
            life.name = name
            life.tries.append(time)
        else:
            is_root = exact or raw.text("kind") != POD.kind
            self.lives.append(life := _Life(name, shape, raw.text("queue"), user, [time], exact, is_root))
        if refused:
            self._refused[name, user, shape] = life
        elif uid := raw.text("uid"):
            self._by_uid[uid] = life
        return life

    def _released(self, time: float, raw: Raw) -> None:
        names = (raw.text("name").rsplit("-", parts)[0] for parts in range(_MOST_SUFFIXES + 1))
        if life := next(filter(None, (self._observed.get((raw.text("namespace"), each)) for each in names)), None):
            life.ran, life.running_since = time - life.tries[-1], None
        else:
            self.began_before += 1

    def _shape(self, raw: Raw, evictability: Evictability | None = None) -> Shape:
        kind, namespace, replay = raw.text("kind"), raw.text("namespace"), raw.at("replay")
        stored = replay.at("workload") or _summary(raw)
        evictability = evictability or _evictability(stored.text("resource"), kind, raw.text("user"))
        key = msgspec.json.encode((kind, namespace, evictability, stored.data))
        if key not in self._shapes:
            workload: Workload = WORKLOAD.read(stored, kind=kind, namespace=namespace)
            # The log has no containers, so each pod is taken to have one.
            pod_sets = tuple(
                replace(each, exclusive=(exclusive_of(each.requests, each.guaranteed),)) for each in workload.pod_sets
            )
            played = replace(workload, resource=JOB.resource, pod_sets=pod_sets, suspended=False, min_count=0)
            self._shapes[key] = Shape(played, evictability)
        if labels := replay.text_map("namespaceLabels"):
            self.namespaces[namespace] = labels
        return self._shapes[key]


def _summary(raw: Raw) -> Raw:
    """In place of `replay.workload`, which a decision that rests on other workloads lacks."""
    pod_sets = (
        PodSet(each.text("name"), each.integer("count") or 0, {**read_amounts(each.at("requests")), PODS: 1})
        for each in raw.each("podSets")
    )
    queue = QueueName(raw.text("queue"), direct=True)
    return Raw(WORKLOAD.write(Workload(JOB.resource, "", "", queue_name=queue, pod_sets=tuple(pod_sets))))


def _evictability(resource: str, kind: str, user: str) -> Evictability:
    if kind == POD.kind:
        # The log has no owners. One that a controller made would be replaced, which is much like a suspension.
        return SUSPENDABLE if is_system_controller(user) else Evictability(bare=True)
    adapter = BUILT_IN.by_resource.get(resource)
    return Evictability() if adapter and not adapter.suspend_path else SUSPENDABLE


def read_history(entries: Iterable[Entry]) -> History:
    """Takes them in order of time."""
    reader, first, last, unreadable = _Reader(), None, 0.0, 0
    for last, record in entries:
        first = last if first is None else first
        try:
            reader.take(last, Raw(record))
        except Malformed:
            unreadable += 1
    lives, origin = [each for each in reader.lives if each.is_root], int(first or 0)
    ended: dict[str, list[float]] = {}
    for each in lives:
        if each.ran is not None and each.running_since is None:
            ended.setdefault(each.queue, []).append(each.ran)
    usual = {queue: statistics.median(times) for queue, times in ended.items()}
    anywhere = statistics.median([each for times in ended.values() for each in times] or [_USUAL_SECONDS])
    counts = {
        "still ran when the log ended, and {0} taken to end there": sum(e.running_since is not None for e in lives),
        "never started, and {0} given the median run time": sum(not e.has_run for e in lives),
        "began before the log, and {0} left out": reader.began_before,
    }
    remarks = [
        f"{counted(count, 'workload')} {text.format('is' if count == 1 else 'are')}"
        for text, count in counts.items()
        if count
    ]
    remarks += [f"skipped {counted(unreadable, 'record')} with a field that cannot be read"] if unreadable else []
    jobs, seen = [], Counter[tuple[str, str]]()
    for each in lives:
        each.stop(last)
        seen[key := (each.shape.workload.namespace, each.name)] += 1
        name = each.name if seen[key] == 1 else f"{each.name}~{seen[key]}"
        submit, *retries = (int(time) - origin for time in each.tries)
        seconds = usual.get(each.queue, anywhere) if each.ran is None else each.ran
        jobs.append(Job(name, each.shape, submit, max(1, round(seconds)), each.user, tuple(retries)))
    return History(jobs, reader.namespaces, origin, remarks)
