"""Stand-ins for the definitions that Volcano, Kubeflow and the NUMA exporters install. They accept any fields."""

from webhook.kube.api import Api
from webhook.model.watched import WatchedKind
from webhook.sandbox.processes import wait_until

_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def define(api: Api, watched: WatchedKind, scaled_field: str = "") -> None:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": watched.api_version.rpartition("/")[2], "served": True, "storage": True, "schema": schema}
    if scaled_field:
        version["subresources"] = {
            "scale": {"specReplicasPath": scaled_field, "statusReplicasPath": ".status.replicas"}
        }
    metadata = {
        "name": f"{watched.plural}.{watched.group}",
        # The API server asks for this of any group under k8s.io.
        "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in for a sandbox"},
    }
    spec = {
        "group": watched.group,
        "names": {"kind": watched.kind, "plural": watched.plural},
        "scope": "Namespaced" if watched.namespaced else "Cluster",
        "versions": [version],
    }
    api.request("POST", _DEFINITIONS, {"metadata": metadata, "spec": spec})

    def discoverable() -> bool:
        found = api.find(f"/apis/{watched.api_version}")
        return bool(
            found and any(each["name"] == watched.plural for each in found["resources"]) and api.find(watched.path())
        )

    wait_until(discoverable, f"{watched.kind} to be served")


def undefine(api: Api, watched: WatchedKind) -> None:
    """Its objects go with it."""
    path = f"{_DEFINITIONS}/{watched.plural}.{watched.group}"
    if api.find(path):
        api.request("DELETE", path)
        wait_until(lambda: not api.find(path), f"{watched.kind} to be removed")
