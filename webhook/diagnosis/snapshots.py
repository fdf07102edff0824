"""The snapshot format: a header, then Kubernetes objects cut down. docs/troubleshooting.md describes it."""

import contextlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime

from webhook.diagnosis.redaction import redacted
from webhook.files.documents import Document
from webhook.files.errors import InputError
from webhook.model.raw import Json, Malformed, Raw, quoted
from webhook.plugins.registry import PLUGINS, WATCHED
from webhook.policy.compiled import Policy
from webhook.policy.settings import API_VERSION
from webhook.state.clock import Clock
from webhook.state.cluster import ClusterState
from webhook.state.loading import fill
from webhook.workloads.trimming import REDACTED

KIND = "Snapshot"
VERSION = 1
# Kinds that only `doctor` reads, by apiVersion.
MUTATING, VALIDATING = "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"
LEASE, CERTIFICATE = "Lease", "Certificate"
EXTRA_KINDS = {
    MUTATING: "admissionregistration.k8s.io/v1",
    VALIDATING: "admissionregistration.k8s.io/v1",
    LEASE: "coordination.k8s.io/v1",
    CERTIFICATE: "cert-manager.io/v1",
}
# A conversion webhook's, in the API server's error. It may hold a token.
_URL = re.compile(r"https?://[^\s\"]+")
_KINDS = {(API_VERSION, KIND.lower()): KIND} | {
    (each.api_version, each.kind.lower()): each.kind for each in WATCHED.values()
}


def header(listed: Iterable[str], taken_at: datetime | None, unreadable: Mapping[str, str] | None = None) -> Json:
    """A snapshot's first document.

    `listed` are the kinds that were looked for, so that finding none of them means something. `unreadable` has the
    error for each resource that could not be listed.
    """
    when = {"takenAt": taken_at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")} if taken_at else {}
    spec = {"version": VERSION, **when, "listed": list(listed)}
    if unreadable:
        spec["unreadable"] = {resource: _URL.sub(REDACTED, error) for resource, error in unreadable.items()}
    return {"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": "cluster"}, "spec": spec}


def is_header(obj: Json) -> bool:
    return obj.get("kind") == KIND and str(obj.get("apiVersion")).startswith("gpuwarden.io/")


def is_extra(obj: Json) -> bool:
    return str(obj.get("kind")) in EXTRA_KINDS and EXTRA_KINDS[obj["kind"]] == obj.get("apiVersion")


def readable(documents: Iterable[Document]) -> Iterator[Document]:
    """Passes them on. Stops at a snapshot from a later release, and at a kind that a typo would hide."""
    for document in documents:
        obj, kind = document.data, str(document.data.get("kind"))
        meant = _KINDS.get((str(obj.get("apiVersion")), unicodedata.normalize("NFKC", kind).strip(" .").lower()), kind)
        if meant != kind:
            raise InputError([document.finding(("kind",), f"unknown kind {quoted(kind)} (did you mean {meant}?)")])
        try:
            version = Raw(obj).at("spec").integer("version") if is_header(obj) else VERSION
        except Malformed as error:
            raise InputError([document.finding((), str(error))]) from None
        if version != VERSION:
            cause = f"this release reads snapshots of version {VERSION}, not {version}; upgrade gpuwarden"
            raise InputError([document.finding(("spec", "version"), cause)])
        yield document


def snapshot_of(documents: Iterable[Document], policy: Policy) -> list[Json]:
    """Kinds that gpuwarden does not read, such as Secrets, are left out."""
    objects, state = [header((), None)], ClusterState(policy, PLUGINS, Clock().wall)

    def kept() -> Iterator[Document]:
        for document in documents:
            yield document
            obj = document.data
            if is_header(obj):
                objects[0] = obj
            # An object that cannot be read is reported by `fill`.
            with contextlib.suppress(Malformed):
                watched = state.watched_kind(obj)
                if is_extra(obj) or (watched and watched.only in (None, watched.key(Raw(obj)))):
                    objects.append(redacted(obj, state.kinds))

    fill(state, kept())
    return objects
