"""Kueue's labels and annotations that speak of a whole workload. `parts` are the object, and then its templates."""

from collections.abc import Iterable, Sequence

from webhook.model import keys
from webhook.model.raw import Raw, quoted
from webhook.model.stamp import stamp_text
from webhook.model.text import suggestion
from webhook.workloads.requests import Remarks

LABELS = (keys.QUEUE, keys.PRIORITY_CLASS, keys.TIME_LIMIT)


def first_label(parts: Iterable[Raw], key: str) -> str:
    for each in parts:
        if value := each.at("metadata", "labels").text(key):
            return value
    return ""


def labels_of_whole(raw: Raw) -> dict[str, str]:
    return {key: value for key in LABELS if (value := first_label((raw,), key))}


def read_limit(parts: Sequence[Raw], remarks: Remarks) -> int:
    if not (text := first_label(parts, keys.TIME_LIMIT)):
        return 0
    if text.isascii() and text.isdigit() and len(text) <= 10 and 0 < int(text) < 2**31:
        return int(text)
    # Once it is stored, its stamp has the limit.
    if not stamp_text(parts[0].data):
        cause = f"expected whole seconds, at least 1, found {quoted(text)}"
        remarks.problems.append(f"the label {keys.TIME_LIMIT}: {cause}")
    return 0


def notice_unused_keys(
    parts: Sequence[Raw], own_annotations: Sequence[str], remarks: Remarks, labels: Sequence[str] = LABELS
) -> None:
    """Warns of each that we do not act on. Those about topology are read, and warned of, with their template."""
    for part in parts:
        metadata = part.at("metadata")
        annotations = (*keys.POD_GROUP_ANNOTATIONS, *(own_annotations if part is parts[0] else ()))
        known = {"label": (*labels, keys.POD_GROUP, keys.POD_GROUP_INDEX), "annotation": annotations}
        for what, acted_on in known.items():
            for key in metadata.at(f"{what}s").data:
                about_topology = what == "annotation" and str(key).startswith(keys.TOPOLOGY_PREFIX)
                if keys.KUEUE_PREFIX in str(key) and key not in acted_on and not about_topology:
                    place = "a label" if key in labels else "a label of its template"
                    hint = f"; it must be {place}" if key in LABELS else _meant(key, acted_on)
                    remarks.warnings.append(f"gpuwarden ignores the {what} {quoted(key)}{hint}")


def _meant(key: str, choices: Sequence[str]) -> str:
    """Goes by the names alone, since their shared prefix makes them all look alike."""
    return suggestion(key.rpartition("/")[2], (each.removeprefix(keys.KUEUE_PREFIX) for each in choices))
