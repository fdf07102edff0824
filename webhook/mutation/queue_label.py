"""Giving a new pod or job the labels of its owner. No template changes, so nothing that runs is restarted."""

from collections.abc import Mapping
from dataclasses import replace

from webhook.model import keys
from webhook.mutation.admit import Candidate
from webhook.mutation.patches import lacking, merged
from webhook.state.pending import Read


def with_queue_label(candidate: Candidate, label: str, read: Read) -> Candidate:
    if not label or candidate.workload.queue_name.label:
        return candidate
    obj = merged(candidate.obj, {"metadata": {"labels": {keys.QUEUE: label}}})
    return replace(candidate, obj=obj, workload=read(candidate.adapter, obj, candidate.workload.namespace))


def with_labels(candidate: Candidate, labels: Mapping[str, str], read: Read) -> Candidate:
    """Its own labels are never replaced: its owner's selector may depend on them."""
    if not (missing := lacking(candidate.obj, {"metadata": {"labels": dict(labels)}})):
        return candidate
    obj = merged(candidate.obj, missing)
    return replace(candidate, obj=obj, workload=read(candidate.adapter, obj, candidate.workload.namespace))
