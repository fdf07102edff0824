"""The small objects that change what a pod asks for, or where it can go."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from webhook.engine.others import Budget
from webhook.engine.view import RuntimeClass
from webhook.model import keys
from webhook.model.nodes import read_amounts
from webhook.model.raw import Raw
from webhook.model.selectors import NodeAffinity, read_label_selector, read_tolerations
from webhook.model.volumes import Volume, VolumeClaim, read_storage_class, read_volume, read_volume_claim
from webhook.model.watched import Key, WatchedKind
from webhook.state.claims import DRA_KINDS, Claims
from webhook.workloads.gang_sources import POD_GROUP_KINDS
from webhook.workloads.requests import NO_DEFAULTS, ContainerDefaults, combined, read_limit_range
from webhook.workloads.trainjob import RUNTIME_KINDS

NAMESPACES = "namespaces"
LIMIT_RANGES = "limitranges"
VOLUME_CLAIMS = "persistentvolumeclaims"
VOLUMES = "persistentvolumes"
STORAGE_CLASSES = "storageclasses.storage.k8s.io"
PRIORITY_CLASSES = "priorityclasses.scheduling.k8s.io"
RUNTIME_CLASSES = "runtimeclasses.node.k8s.io"
DISRUPTION_BUDGETS = "poddisruptionbudgets.policy"
VOLCANO_QUEUES = "queues.scheduling.volcano.sh"


@dataclass(frozen=True, slots=True)
class PriorityClass:
    value: int
    is_default: bool
    preempts: bool = True


_NO_CLASS = PriorityClass(0, is_default=False)


class Catalog:
    def __init__(self) -> None:
        # By resource, namespace and name.
        self._records: dict[str, dict[str, dict[str, Any]]] = {}
        self.claims = Claims(self.all)

    def put(self, resource: str, namespace: str, name: str, record: object | None) -> None:
        by_namespace = self._records.setdefault(resource, {})
        by_name = by_namespace.setdefault(namespace, {})
        if record is not None:
            by_name[name] = record
            return
        by_name.pop(name, None)
        if not by_name:
            del by_namespace[namespace]

    def all(self, resource: str, namespace: str = "") -> Mapping[str, Any]:
        return self._records.get(resource, {}).get(namespace, {})

    def records(self) -> Iterator[tuple[str, Key, object]]:
        """Each with its resource and its key."""
        for resource, by_namespace in self._records.items():
            for namespace, by_name in by_namespace.items():
                yield from ((resource, (namespace, name), record) for name, record in by_name.items())

    def namespace_labels(self, namespace: str) -> Mapping[str, str]:
        return {**self.all(NAMESPACES).get(namespace, {}), keys.NAMESPACE_NAME: namespace}

    def default_queue(self, namespace: str) -> str | None:
        """The queue that the Namespace names for work that names none."""
        return self.namespace_labels(namespace).get(keys.VOLCANO_QUEUE)

    def runtime_class(self, name: str) -> RuntimeClass | None:
        return self.all(RUNTIME_CLASSES).get(name)

    def highest_priority(self, priorities: Iterable[int | str]) -> int:
        values = (self._class_named(each).value if isinstance(each, str) else each for each in priorities)
        return max(values, default=0)

    def never_preempts(self, priority_class: str) -> bool:
        return not self._class_named(priority_class).preempts

    def _class_named(self, name: str) -> PriorityClass:
        """Or else the lowest default one, as the API server takes it."""
        classes: Mapping[str, PriorityClass] = self.all(PRIORITY_CLASSES)
        defaults = (each for each in classes.values() if each.is_default)
        return classes.get(name) or min(defaults, key=lambda each: each.value, default=_NO_CLASS)

    def volume_affinities(self, namespace: str, claim: str) -> tuple[NodeAffinity, ...] | None:
        found = self.claim(namespace, claim)
        volume = self.volumes().get(found.volume) if found else None
        return volume.affinities if volume else None

    def volumes(self) -> Mapping[str, Volume]:
        return self.all(VOLUMES)

    def claim(self, namespace: str, name: str) -> VolumeClaim | None:
        return self.all(VOLUME_CLAIMS, namespace).get(name)

    def static_claim(self, namespace: str, name: str) -> VolumeClaim | None:
        claim = self.claim(namespace, name)
        storage_class = (
            self.all(STORAGE_CLASSES).get(claim.storage.storage_class) if claim and not claim.volume else None
        )
        return claim if storage_class and storage_class.is_static else None

    def has_volcano_queue(self, name: str) -> bool:
        return bool(self.all(VOLCANO_QUEUES).get(name))

    def container_defaults(self, namespace: str) -> ContainerDefaults:
        """What the namespace's LimitRanges give a container.

        Safe without the lock: it works on a copy, and records are replaced and never edited.
        """
        ranges = self.all(LIMIT_RANGES, namespace)
        if not ranges:
            return NO_DEFAULTS
        return combined([defaults for _, defaults in sorted(dict(ranges).items())])


def _namespace(raw: Raw) -> dict[str, str]:
    """Its labels, and among them the annotation that names its Volcano queue."""
    queue = raw.at("metadata", "annotations").text(keys.VOLCANO_QUEUE)
    return raw.at("metadata").text_map("labels") | ({keys.VOLCANO_QUEUE: queue} if queue else {})


def _volcano_queue(raw: Raw) -> bool:
    return raw.at("status").text("state") in ("", "Open")


def _priority_class(raw: Raw) -> PriorityClass:
    return PriorityClass(raw.integer("value") or 0, raw.flag("globalDefault"), raw.text("preemptionPolicy") != "Never")


def _budget(raw: Raw) -> Budget:
    return Budget(read_label_selector(raw.at("spec"), "selector"), raw.at("status").integer("disruptionsAllowed") or 0)


def _runtime_class(raw: Raw) -> RuntimeClass:
    scheduling = raw.at("scheduling")
    overhead = {name: amount for name, amount in read_amounts(raw.at("overhead", "podFixed")).items() if amount}
    return RuntimeClass(overhead, scheduling.text_map("nodeSelector"), read_tolerations(scheduling))


CATALOG_KINDS = (
    WatchedKind("v1", "Namespace", "namespaces", _namespace),
    WatchedKind("v1", "LimitRange", "limitranges", read_limit_range, namespaced=True),
    WatchedKind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", read_volume_claim, namespaced=True),
    WatchedKind("v1", "PersistentVolume", "persistentvolumes", read_volume),
    WatchedKind("storage.k8s.io/v1", "StorageClass", "storageclasses", read_storage_class),
    WatchedKind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", _priority_class),
    WatchedKind("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", _runtime_class),
    WatchedKind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", _budget, namespaced=True, optional=True),
    WatchedKind("scheduling.volcano.sh/v1beta1", "Queue", "queues", _volcano_queue),
    *RUNTIME_KINDS,
    *POD_GROUP_KINDS,
    *DRA_KINDS,
)
