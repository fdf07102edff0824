"""What a kind must tell us about itself, and the reading that all kinds share."""

import contextlib
import re
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import Protocol

from webhook.model import keys
from webhook.model.raw import Json, Malformed, Raw, dotted, quoted
from webhook.model.stamp import stamp_of
from webhook.model.workload import NO_QUEUE, POD_RESOURCE, Owner, PodSet, QueueName, Workload
from webhook.workloads.kueue_keys import first_label, notice_unused_keys, read_limit
from webhook.workloads.pod_sets import read_pod_set
from webhook.workloads.requests import NO_DEFAULTS, ContainerDefaults, Remarks
from webhook.workloads.topology import check_groups, check_slices_divide

# Kubernetes' own ceiling on the parallelism of an Indexed Job.
MAX_PODS = 100_000
MAX_POD_SETS = 64
# In place of a pod set's name, for what is added to a job object itself.
WHOLE_OBJECT = "."
# The name of a kind's only pod set.
MAIN = "main"

_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_TEMPLATE_ONLY = frozenset((*keys.TOPOLOGY_ANNOTATIONS, keys.GROUP_NAME, keys.NUMA_POLICY))


class Stop(Enum):
    SUSPEND = auto()
    # A pod, which its owner replaces.
    DELETE = auto()
    # Pods that have not started stay behind their gates. Those that have cannot be stopped.
    GATE = auto()
    # Stopped pods would not come back.
    NEVER = auto()


@dataclass(frozen=True, slots=True)
class Template:
    name: str
    # Pods that it can still have at one time.
    count: int
    raw: Raw
    # The task or role around it.
    task: Raw = field(default=Raw(None))
    # The pods of one replica, which are added together or not at all.
    step: int = 1
    # The index of its first pod, where pod sets share one numbering.
    first_rank: int = 0


@dataclass(frozen=True, slots=True)
class Source:
    """An object while it is being read."""

    adapter: "Adapter"
    raw: Raw
    # One for each pod set.
    templates: list[Template]
    remarks: Remarks


class Reader(Protocol):
    def read(self, source: Source, pod_sets: list[PodSet]) -> list[PodSet]:
        """The pod sets, with what else the object asks of their nodes."""


class Adapter(ABC):
    api_version: str
    kind: str
    plural: str
    short_name: str = ""
    # None when it can only wait behind scheduling gates.
    suspend_path: tuple[str, ...] | None = None
    # The field that names a Volcano queue, if the kind has one.
    volcano_queue_path: tuple[str, ...] | None = None
    # The field that hands it to another controller, if the kind has one, and what its own controller is called there.
    managed_by_path: tuple[str, ...] | None = None
    own_controller: str = ""
    # The kinds whose operators make it.
    made_by: tuple[str, ...] = ()
    # The field of a task or role that names a NUMA policy, if the kind has one.
    numa_policy_key: str = ""
    # How Volcano learns of the gang: from a PodGroup that the kind's controller makes, or from annotations.
    makes_pod_group: bool = False
    takes_min_member: bool = False
    # Whether its templates get nothing from us after its create.
    frozen_once_stored: bool = False
    # Whether its counts can change without a call to us, as through /scale. It is then charged as it is stamped.
    resizes_unseen: bool = False
    # Kueue's annotations that it acts on, on the object itself.
    kueue_annotations: tuple[str, ...] = ()
    # A CEL expression for the list of pod templates of the object {0}.
    cel_templates: str
    # A CEL expression that is true when an update may ask for more pods at once.
    cel_growth: str = "false"
    # A CEL expression that is true when fields outside the templates ask for a topology or a NUMA policy.
    cel_requests: str = "false"

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def resource(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def is_pod(self) -> bool:
        return self.resource == POD_RESOURCE

    @property
    def can_be_ended(self) -> bool:
        """Whether a time limit can be enforced on it."""
        return self.is_pod or self.suspend_path is not None

    @property
    def names_volcano_tasks(self) -> bool:
        """Whether its operator, when it makes a gang, tells Volcano that each pod set is one task."""
        return self.volcano_queue_path is not None

    @abstractmethod
    def templates(self, raw: Raw) -> list[Template]: ...

    def labelled(self, template: Template) -> tuple[Raw, ...]:
        """Where a pod set's labels may name the queue, the priority and the time limit of the whole."""
        return (template.raw,)

    def finished(self, raw: Raw) -> bool:
        return False

    def is_elastic(self, raw: Raw) -> bool:
        """Whether growth that does not fit waits, in place of being refused. Only for a kind that `resizes_unseen`."""
        return False

    def on_hold(self, raw: Raw) -> bool:
        """Whether a waiter has stepped out of line."""
        return raw.at("metadata", "annotations").text(keys.HOLD).lower() == "true"

    def templates_frozen(self, raw: Raw) -> bool:
        """Whether the API server refuses changes to the templates of this stored object."""
        return self.frozen_once_stored

    def stop(self, raw: Raw) -> Stop:
        """How its pods can be stopped now, so that they are made again."""
        return Stop.SUSPEND if self.suspend_path else Stop.GATE

    def priority_class(self, raw: Raw, template: Template) -> str:
        return template.raw.at("spec").text("priorityClassName")

    def pod_set_of(self, pod: Raw, names: tuple[str, ...] = ()) -> str:
        """Which of these pod sets a child is of."""
        return marked_pod_set(pod)

    def rank(self, pod: Raw, count: int, step: int = 1) -> int | None:
        """A child pod's number within its pod set, which has `count` pods in replicas of `step`."""
        return None

    def refined(self, raw: Raw, template: Template, pod_set: PodSet, remarks: Remarks) -> PodSet:
        """The pod set, with what its pods get from outside their template."""
        return pod_set

    def warnings_if_waiting(self, raw: Raw) -> tuple[str, ...]:
        return ()

    def min_count(self, raw: Raw, remarks: Remarks) -> int:
        """The fewest pods with which it may start; 0 if it needs them all."""
        return 0

    def asked_count(self, raw: Raw) -> int:
        """The number that `with_count` sets."""
        return 0

    def with_count(self, obj: Json, count: int) -> Json:
        """The object with another number of pods at once. Only for a kind that has a `min_count`."""
        return obj

    def succeeded(self, raw: Raw) -> int:
        """How many of its pods have, if it says."""
        return 0

    def placeable(self, raw: Raw) -> bool:
        return not any(each.raw.at("spec").text("nodeName") for each in self.templates(raw))

    def suspended(self, raw: Raw) -> bool:
        return self.suspend_path is not None and raw.at(*self.suspend_path[:-1]).flag(self.suspend_path[-1])

    def suspend_field(self, suspended: bool) -> object:
        return suspended

    def top_owner(self, raw: Raw) -> Owner | None:
        """The object that its submitter wrote, if an operator made this one from it."""
        owner = read_owner(raw.at("metadata"))
        return owner if owner and owner.kind in self.made_by else None

    def managed_by(self, raw: Raw) -> str:
        """The other controller that it is handed to. One that was admitted before that stays ours."""
        path = self.managed_by_path
        named = raw.at(*path[:-1]).text(path[-1]) if path else ""
        return named if named not in ("", self.own_controller) and not stamp_of(raw.data) else ""

    def queue_name(self, raw: Raw) -> QueueName:
        path = self.volcano_queue_path
        named = raw.at(*path[:-1]).text(path[-1]) if path else ""
        if path and named and named == _added_by_us(raw, path):
            # It must still follow its LocalQueue when the policy changes.
            named = ""
        return read_queue_name(
            raw, *(part for each in self.templates(raw) for part in self.labelled(each)), field=named
        )

    def read(
        self, obj: Json, namespace: str, readers: Iterable[Reader], defaults: ContainerDefaults = NO_DEFAULTS
    ) -> Workload:
        """The object as a workload. Raises Malformed for a field of the wrong type; wrong values become `problems`."""
        raw, remarks = Raw(obj), Remarks()
        metadata = raw.at("metadata")
        pod_sets, templates = [], self.templates(raw)
        if not self.is_pod:
            _check_names(templates, remarks)
        for template in templates[:MAX_POD_SETS]:
            pod_set = read_pod_set(
                template.name, template.count, template.raw, self.priority_class(raw, template), remarks, defaults
            )
            pod_set = self.refined(raw, template, pod_set, remarks)
            pod_sets.append(pod_set)
            if template.count > MAX_PODS:
                remarks.problems.append(f"{template.count} pods at once is more than the limit of {MAX_PODS}")
            if not self.is_pod and not raw.at("status"):
                check_slices_divide(pod_set.topology, template.count, remarks)
        source = Source(self, raw, templates[:MAX_POD_SETS], remarks)
        for reader in readers:
            pod_sets = reader.read(source, pod_sets)
        if not self.is_pod:
            check_groups(pod_sets, remarks)
            self._notice_misplaced_annotations(raw, remarks)
        if self.takes_min_member:
            _check_min_member(raw, templates[0].count, remarks)
        parts = [raw, *(part for each in source.templates if not self.is_pod for part in self.labelled(each))]
        notice_unused_keys(parts, self.kueue_annotations, remarks)
        limit_seconds, min_count = read_limit(parts, remarks), self.min_count(raw, remarks)
        return Workload(
            resource=self.resource,
            kind=self.kind,
            namespace=namespace,
            name=metadata.text("name"),
            generate_name=metadata.text("generateName"),
            uid=metadata.text("uid"),
            queue_name=self.queue_name(raw),
            pod_sets=tuple(pod_sets),
            owner=read_owner(metadata),
            top_owner=self.top_owner(raw),
            suspended=self.suspended(raw),
            placeable=self.placeable(raw),
            managed_by=self.managed_by(raw),
            priority_class=first_label(parts, keys.PRIORITY_CLASS),
            preempts=all(each.raw.at("spec").text("preemptionPolicy") != "Never" for each in source.templates),
            limit_seconds=limit_seconds,
            min_count=min_count,
            problems=tuple(remarks.problems),
            warnings=tuple(remarks.warnings),
            warnings_if_waiting=self.warnings_if_waiting(raw),
        )

    def _notice_misplaced_annotations(self, raw: Raw, remarks: Remarks) -> None:
        for key in sorted(raw.at("metadata", "annotations").data.keys() & _TEMPLATE_ONLY):
            for template in self.templates(raw)[:MAX_POD_SETS]:
                there = template.raw.at("metadata", "annotations")
                if key not in there.data:
                    remarks.warnings.append(f"{key} has no effect here; move it to {dotted(there.path)}")


def _check_names(templates: list[Template], remarks: Remarks) -> None:
    """Checks the pod sets' names. A pod set's name becomes the value of the marker label."""
    if not 1 <= len(templates) <= MAX_POD_SETS:
        remarks.problems.append(f"spec: needs 1 to {MAX_POD_SETS} pod templates, and has {len(templates)}")
        return
    for name, times in Counter(each.name for each in templates).items():
        if times > 1:
            remarks.problems.append(f"spec: {times} tasks or roles are named {quoted(name)}; give each its own name")
        elif not _LABEL_VALUE.fullmatch(name):
            remarks.problems.append(f"spec: {quoted(name)} cannot name a task or role; use letters, digits and -")


def _check_min_member(raw: Raw, count: int, remarks: Remarks) -> None:
    """Checks that a Job still has the pods that we told Volcano to wait for. Those that succeeded count."""
    minimum = our_min_member(raw)
    if minimum and count and count + (raw.at("status").integer("succeeded") or 0) < minimum:
        remarks.problems.append(
            f"spec.parallelism: Volcano starts none of its pods until there are {minimum}, as when it was admitted, "
            f"and it now has {count}. Raise it again; or lower the annotation {keys.MIN_MEMBER} and delete its PodGroup"
        )


def our_min_member(raw: Raw) -> int:
    """The size of the gang, as we told it to Volcano; 0 if we did not."""
    minimum = raw.at("metadata", "annotations").text(keys.MIN_MEMBER)
    is_ours = minimum and minimum == _added_by_us(raw, ("metadata", "annotations", keys.MIN_MEMBER))
    return (is_ours and read_rank(minimum)) or 0


def _added_by_us(raw: Raw, path: tuple[str, ...]) -> object:
    """What a job object's stamp says that we wrote at this path."""
    stamp = stamp_of(raw.data)
    with contextlib.suppress(Malformed):
        return Raw(stamp and stamp.added.get(WHOLE_OBJECT)).at(*path[:-1]).data.get(path[-1])
    return None


def read_queue_name(*objects: Raw, field: str = "") -> QueueName:
    """The queue label, or else Volcano's field or annotations. Volcano fills in `default` itself, so that is none."""
    if label := first_label(objects, keys.QUEUE):
        return _shared_name(label, False)
    annotations = (each.at("metadata", "annotations") for each in objects)
    for name in (field, *(each.text(key) for each in annotations for key in keys.VOLCANO_QUEUE_ANNOTATIONS)):
        if name not in ("", "default"):
            return _shared_name(name, True)
    return NO_QUEUE


_shared_name = lru_cache(maxsize=1024)(QueueName)


def marked_pod_set(pod: Raw) -> str:
    return pod.at("metadata", "labels").text(keys.POD_SET, MAIN)


def has_condition(raw: Raw, types: Iterable[str]) -> bool:
    conditions = raw.at("status").each("conditions")
    return any(each.text("type") in types and each.text("status").lower() == "true" for each in conditions)


def read_rank(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 10 else None


def read_owner(metadata: Raw) -> Owner | None:
    for each in metadata.each("ownerReferences"):
        if each.flag("controller"):
            return owner_named_by(each)
    return None


def owner_named_by(reference: Raw) -> Owner:
    return Owner(*(sys.intern(reference.text(key)) for key in ("kind", "name", "uid", "apiVersion")))


def read_count(raw: Raw, key: str) -> int | None:
    count = raw.integer(key)
    if count is not None and count < 0:
        raise Malformed((*raw.path, key), f"{count} is negative")
    return count
