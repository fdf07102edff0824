"""Filling the state from saved objects instead of a watch."""

from collections.abc import Iterable

from webhook.files.documents import Document
from webhook.files.errors import Finding, InputError
from webhook.model.raw import Malformed, Raw, quoted
from webhook.model.watched import WatchedKind, kind_among
from webhook.model.workload import POD_RESOURCE
from webhook.state.cluster import ClusterState
from webhook.workloads.requests import Remarks, pod_requests


def fill(state: ClusterState, documents: Iterable[Document]) -> None:
    """Kinds that the state has no use for are passed over."""
    findings = []
    for document in documents:
        missing = [key for key in ("apiVersion", "kind") if not document.data.get(key)]
        findings += [document.finding((key,), "is missing") for key in missing]
        watched = kind_among(state.watched.values(), document.data)
        if watched is None and not missing:
            findings += _misspelt_kind(document, state.watched.values())
        if watched is None or missing:
            continue
        try:
            raw = Raw(document.data)
            key = watched.key(raw)
            if watched.only not in (None, key):
                continue
            if not key[1]:
                raise Malformed(("metadata", "name"), "is missing")
            if watched.resource == POD_RESOURCE:
                pod_requests(raw.at("spec"), remarks := Remarks())
                findings += [document.finding((), each) for each in remarks.problems]
            state.put(watched.resource, key, watched.read(raw))
        except Malformed as error:
            findings.append(document.finding((), str(error)))
    if findings:
        raise InputError(findings)


def _misspelt_kind(document: Document, kinds: Iterable[WatchedKind]) -> list[Finding]:
    """A custom resource in the wrong case would otherwise be passed over without a word."""
    version, kind = document.data["apiVersion"], str(document.data["kind"])
    meant = [each.kind for each in kinds if (each.api_version, each.kind.lower()) == (version, kind.lower())]
    return [document.finding(("kind",), f"unknown kind {quoted(kind)} (did you mean {each}?)") for each in meant]
