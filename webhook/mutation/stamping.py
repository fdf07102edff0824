"""Writing a decision onto an object, taking it off again, and putting back what an update dropped."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from webhook.model import keys
from webhook.model.raw import Json, Malformed, Raw
from webhook.model.stamp import Stamp, State, stamp_of
from webhook.mutation.additions import at_creation, could_be_ours
from webhook.mutation.patches import get_at, lacking, merged, set_at, subtracted
from webhook.policy.compiled import Policy
from webhook.workloads.adapter import WHOLE_OBJECT, Adapter, Template
from webhook.workloads.authored import flavor_additions
from webhook.workloads.pod import gates_of

STAMP_PATH = ("metadata", "annotations", keys.STAMP)
_GATE = {"spec": {"schedulingGates": [{"name": keys.GATE}]}}


def stamped(adapter: Adapter, obj: Json, stamp: Stamp, wanted: Mapping[str, Json]) -> tuple[Json, Stamp]:
    """Adds each pod set's overlay, and returns the stamp with a note of what was really added."""
    added = dict(stamp.added)
    for template in _parts(adapter, obj):
        if missing := lacking(template.raw.data, wanted.get(template.name, {})):
            obj = set_at(obj, template.raw.path, merged(template.raw.data, missing))
            added[template.name] = merged(added.get(template.name), lacking(added.get(template.name), missing))
    stamp = replace(stamp, added=added)
    if stamp.state != State.SUSPENDED:
        obj = with_waiting(adapter, obj, stamp.state == State.WAITING)
    return set_at(obj, STAMP_PATH, stamp.encode()), stamp


def unstamped(adapter: Adapter, obj: Json, policy: Policy) -> Json:
    """A new object as its author meant it, when it was copied from one that we had patched."""
    stamp = stamp_of(obj)
    if stamp:
        obj = at_full_size(adapter, obj, stamp)
        for template in _parts(adapter, obj):
            with contextlib.suppress(Malformed):
                ours = could_be_ours(stamp.added.get(template.name, {}), template.raw, policy)
                obj = set_at(obj, template.raw.path, subtracted(template.raw.data, ours))
    if adapter.is_pod or (stamp and stamp.state == State.WAITING):
        obj = with_waiting(adapter, obj, False)
    return set_at(obj, STAMP_PATH, None)


def at_full_size(adapter: Adapter, obj: Json, stamp: Stamp) -> Json:
    """A Job that was admitted in part, with the parallelism that it asked for; unless it has been scaled since."""
    if stamp.full_count and [adapter.asked_count(Raw(obj))] == [each.count for each in stamp.assignments]:
        return adapter.with_count(obj, stamp.full_count)
    return obj


def without_flavor(adapter: Adapter, obj: Json, stamp: Stamp) -> tuple[Json, Mapping[str, Json]]:
    """A job object without the fields of the flavor that it had, and what is then left of its stamp's `added`."""
    added = dict(stamp.added)
    for template in adapter.templates(Raw(obj)):
        if ours := flavor_additions(stamp, template.name):
            obj = set_at(obj, template.raw.path, subtracted(template.raw.data, ours))
            added[template.name] = subtracted(added[template.name], ours)
    return obj, added


def restored(adapter: Adapter, obj: Json, old: Json) -> Json:
    """An updated object with our fields as the stored one has them."""
    obj = set_at(obj, STAMP_PATH, get_at(old, STAMP_PATH))
    stamp = stamp_of(old)
    if stamp is None:
        return obj
    stored = {each.name: each.raw.data for each in _parts(adapter, old)}
    for template in _parts(adapter, obj):
        added = stamp.added.get(template.name, {})
        still_there = subtracted(added, lacking(stored.get(template.name), added))
        obj = set_at(obj, template.raw.path, merged(template.raw.data, lacking(template.raw.data, still_there)))
    if stamp.state == State.WAITING and is_held_back(adapter, old):
        obj = with_waiting(adapter, obj, True)
    return obj


def with_markers(adapter: Adapter, obj: Json) -> Json:
    """A job object whose every template has the marker label. An update can bring a new pod set."""
    for template in adapter.templates(Raw(obj)):
        if missing := lacking(template.raw.data, at_creation(template.name, None)):
            obj = set_at(obj, template.raw.path, merged(template.raw.data, missing))
    return obj


def _parts(adapter: Adapter, obj: Json) -> list[Template]:
    """The object and its templates.

    The object comes first, since writing it back whole would undo what was written inside it.
    """
    whole = [] if adapter.is_pod else [Template(WHOLE_OBJECT, 0, Raw(obj))]
    return whole + adapter.templates(Raw(obj))


def with_waiting(adapter: Adapter, obj: Json, waiting: bool) -> Json:
    if waiting == is_held_back(adapter, obj):
        return obj
    if adapter.is_pod:
        return merged(obj, _GATE) if waiting else subtracted(obj, _GATE)
    return set_at(obj, adapter.suspend_path, adapter.suspend_field(waiting)) if adapter.suspend_path else obj


def is_held_back(adapter: Adapter, obj: Json) -> bool:
    return keys.GATE in gates_of(Raw(obj)) if adapter.is_pod else adapter.suspended(Raw(obj))
