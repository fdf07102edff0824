"""A live cluster, read once, as the documents that a saved one would hold. It only ever reads."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from webhook.diagnosis import snapshots
from webhook.files.documents import Document
from webhook.files.errors import unusable
from webhook.kube.api import Api, ApiError
from webhook.model.json_text import BadJson, read_json
from webhook.model.raw import Json
from webhook.model.workload import POD_RESOURCE
from webhook.plugins.registry import PLUGINS
from webhook.policy.compiled import Policy
from webhook.state.watched import NODES, watched_kinds
from webhook.workloads.kinds import kinds_of


def list_cluster(api: Api, policy: Policy, warn: Callable[[str], None]) -> Iterator[Document]:
    """Lists every kind. Only nodes and pods are a must: a researcher may not be allowed to list the rest.

    A custom resource that is broken is named in the header.
    """
    listed, refused, unreadable, taken_at = [], [], dict[str, str](), datetime.now(UTC)
    watched = watched_kinds(PLUGINS, kinds_of(policy)).values()
    custom = {each.resource for each in watched if each.is_custom}
    sources = [(each.api_version, each.kind, each.collection, each.query, each.resource) for each in watched]
    for kind, version in snapshots.EXTRA_KINDS.items():
        inside = f"namespaces/{policy.own_namespace}/" if kind in (snapshots.LEASE, snapshots.CERTIFICATE) else ""
        sources.append((version, kind, f"/apis/{version}/{inside}{kind.lower()}s", {}, ""))
    for version, kind, path, query, resource in sources:
        try:
            for item in _items(api, path, query):
                item["metadata"].pop("managedFields", None)
                yield Document(api.host, {"apiVersion": version, "kind": kind, **item})
        except ApiError as error:
            if error.status not in (403, 404) and (resource in custom or kind == snapshots.CERTIFICATE):
                warn(f"{resource or kind} cannot be listed, so the answer takes no account of that kind ({error})")
                unreadable |= {resource: str(error)} if resource else {}
                continue
            if error.status not in (403, 404) or resource in (NODES, POD_RESOURCE):
                raise unusable(api.host, f"cannot list {resource or kind}: {error}") from None
            if error.status == 403:
                refused.append(resource)
                continue
        listed.append(kind)
    if names := [each for each in refused if each]:
        warn(f"you may not list {', '.join(names)}, so the answer takes no account of them")
    yield Document(api.host, snapshots.header(dict.fromkeys(listed), taken_at, unreadable))


def warnings_about(api: Api, namespace: str, uid: str) -> list[Json]:
    """Events are a help, and so is not being allowed to read them no error."""
    try:
        query = {"fieldSelector": f"involvedObject.uid={uid},type=Warning"}
        return list(_items(api, f"/api/v1/namespaces/{namespace}/events", query))
    except ApiError:
        return []


def _items(api: Api, path: str, query: dict[str, str]) -> Iterator[Json]:
    try:
        yield from (read_json(text) for page in api.pages(path, query) for _, text in page.objects())
    except BadJson as error:
        raise ApiError(0, f"the answer is unreadable: {error}") from None
