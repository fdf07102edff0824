"""Readers pass over kinds that they have no use for, so a typo in a kind must not look like one of those."""

import re

from webhook.model.raw import Json, Path, quoted
from webhook.model.text import suggestion

# Kubernetes gives new kinds to newer groups, so these lists are complete.
_BUILT_IN = {
    "v1": "Binding ComponentStatus ConfigMap Endpoints Event LimitRange List Namespace Node PersistentVolume "
    "PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount",
    "batch/v1": "CronJob Job",
    "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
}
_VERSION_OF = {kind: version for version, kinds in _BUILT_IN.items() for kind in kinds.split()}
_KIND = re.compile(r"[A-Z][A-Za-z0-9]*")


def typo_in_type(obj: Json) -> tuple[Path, str] | None:
    """The field and the cause, for a kind and apiVersion that no API server would serve."""
    version, kind = obj.get("apiVersion"), obj.get("kind")
    if not (isinstance(version, str) and isinstance(kind, str) and version and kind):
        return None
    if kind in _VERSION_OF:
        # Any group with a dot in its name may have a Job or a Service of its own.
        if version == _VERSION_OF[kind] or ("/" in version and "." in version.partition("/")[0]):
            return None
        return ("apiVersion",), f"a {kind} has {_VERSION_OF[kind]}, not {quoted(version)}"
    if version in _BUILT_IN or not _KIND.fullmatch(kind):
        return ("kind",), f"unknown kind {quoted(kind)}{suggestion(kind, _VERSION_OF)}"
    return None
