"""A gang that has no job object: a LeaderWorkerSet's group, a StatefulSet, or a pod group.

A ControllerRevision that we create stands for it. That is stamped, waits and is suspended as any job, and
`scheduler/gangs.py` is its operator. Its `data` cannot change, so what can is in annotations.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from webhook.model import keys
from webhook.model.raw import Json, Raw
from webhook.model.workload import Identity, Owner, Workload, gang_kind
from webhook.workloads.adapter import MAIN, Adapter, Reader, Stop, Template, owner_named_by, read_count, read_rank
from webhook.workloads.members import read_member
from webhook.workloads.requests import NO_DEFAULTS, ContainerDefaults

ONLY_OURS = f"[Forbidden] only gpuwarden makes or controls a ControllerRevision with the label {keys.GANG}"
# Who makes its pods again: a controller that keeps them running, some other owner, or nobody.
Upkeep = Literal["service", "owned", "bare"]


class GangSet(NamedTuple):
    name: str
    size: int
    first_rank: int
    template: Json


class Description(NamedTuple):
    """All that a gang is made from."""

    # The labels and annotations that count for the whole.
    metadata: Json
    pod_sets: tuple[GangSet, ...]
    upkeep: Upkeep
    top_owner: Owner | None = None
    # For a group: the controller of its first pod.
    pod_owner: Owner | None = None

    @property
    def counts(self) -> dict[str, int]:
        return {each.name: each.size for each in self.pod_sets}


class GangAdapter(Adapter):
    api_version = "apps/v1"
    kind = "ControllerRevision"
    plural = "controllerrevisions"
    suspend_path = ("metadata", "annotations", keys.GANG_SUSPENDED)
    frozen_once_stored = True
    resizes_unseen = True
    cel_templates = "[]"

    def templates(self, raw: Raw) -> list[Template]:
        text = raw.at("metadata", "annotations").text(keys.GANG_COUNTS)
        counts = {name: read_rank(count) for name, _, count in (each.partition("=") for each in text.split(","))}
        return [
            Template(
                each.name,
                each.size if (count := counts.get(each.name)) is None else count,
                item.at("template"),
                item,
                first_rank=each.first_rank,
            )
            for item, each in zip(raw.at("data").each("podSets"), description_of(raw).pod_sets, strict=True)
        ]

    def labelled(self, template: Template) -> tuple[Raw, ...]:
        return template.raw, template.task

    def is_elastic(self, raw: Raw) -> bool:
        return True

    def stop(self, raw: Raw) -> Stop:
        return Stop.SUSPEND if description_of(raw).upkeep == "service" else Stop.GATE

    def suspend_field(self, suspended: bool) -> object:
        return "true" if suspended else None

    def top_owner(self, raw: Raw) -> Owner | None:
        return description_of(raw).top_owner

    def pod_set_of(self, pod: Raw, names: tuple[str, ...] = ()) -> str:
        member = read_member(pod, shaped=True)
        return member.pod_set_among(names) if member else MAIN

    def rank(self, pod: Raw, count: int, step: int = 1) -> int | None:
        return member.rank if (member := read_member(pod)) else None

    def read(
        self, obj: Json, namespace: str, readers: Iterable[Reader], defaults: ContainerDefaults = NO_DEFAULTS
    ) -> Workload:
        workload = super().read(obj, namespace, readers, defaults)
        return replace(workload, kind=gang_kind(workload.name))


def is_gang(obj: Json) -> bool:
    metadata = obj.get("metadata")
    return isinstance(metadata, dict) and isinstance(labels := metadata.get("labels"), dict) and keys.GANG in labels


def gang_object(identity: Identity, description: Description) -> Json:
    owners = _references(description.top_owner)
    data = {
        "upkeep": description.upkeep,
        "owners": owners,
        "podOwners": _references(description.pod_owner),
        "podSets": [
            {
                "name": each.name,
                "count": each.size,
                "firstRank": each.first_rank,
                "metadata": description.metadata,
                "template": each.template,
            }
            for each in description.pod_sets
        ],
    }
    metadata = {"namespace": identity.namespace, "name": identity.name, "labels": {keys.GANG: "true"}}
    return {
        "apiVersion": GangAdapter.api_version,
        "kind": GangAdapter.kind,
        "metadata": {**metadata, "ownerReferences": owners},
        "data": data,
        "revision": 0,
    }


def description_of(raw: Raw) -> Description:
    """As it was created."""
    data = raw.at("data")
    items, upkeep = data.each("podSets"), data.text("upkeep")
    return Description(
        items[0].at("metadata").data if items else {},
        tuple(
            GangSet(e.text("name"), read_count(e, "count") or 0, read_count(e, "firstRank") or 0, e.at("template").data)
            for e in items
        ),
        "service" if upkeep == "service" else "bare" if upkeep == "bare" else "owned",
        *(next(map(owner_named_by, data.each(key)), None) for key in ("owners", "podOwners")),
    )


def _references(owner: Owner | None) -> list[Json]:
    return (
        [{"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name, "uid": owner.uid}] if owner else []
    )


def counts_text(counts: Mapping[str, int]) -> str:
    return ",".join(f"{name}={count}" for name, count in counts.items())
