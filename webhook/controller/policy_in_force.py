"""The policy in force, which the leader keeps in a ConfigMap so that the commands need no copy of it."""

import base64
import logging
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import PurePath

from webhook.admission import registration
from webhook.kube.api import Api, ApiError
from webhook.model.raw import Json, Raw
from webhook.policy.compiled import Policy
from webhook.policy.loading import compile_policy, revision_of
from webhook.state.leadership import Leadership

log = logging.getLogger(__name__)

_SUFFIX = "-policy-in-force"
# Kubernetes' limit, less room for the keys.
_MAX_BYTES = 2**20 - 2**15
# How soon a deleted one is made again.
_AGAIN_SECONDS = 60.0


class Publisher:
    def __init__(self, api: Api, namespace: str, name: str, leadership: Leadership) -> None:
        self._api, self._namespace, self._name, self._leadership = api, namespace, name + _SUFFIX, leadership
        self._published: tuple[int, Mapping[str, bytes]] | None = None
        self._due, self._failing = 0.0, False

    def tick(self, files: Mapping[str, bytes]) -> None:
        current, now = (self._leadership.term(), files), time.monotonic()
        if not files or (current == self._published and now < self._due):
            return
        self._published, self._due = current, now + _AGAIN_SECONDS
        try:
            self._apply(files)
            self._failing = False
        except ApiError as error:
            if not self._failing:
                log.warning("cannot write the ConfigMap %s, so the commands need --policy: %s", self._name, error)
            self._failing, self._due = True, self._due if error.status == 403 else now + 2

    def _apply(self, files: Mapping[str, bytes]) -> None:
        """One that is too large is left empty, so that an older policy does not pass for it."""
        fits = sum(map(len, files.values())) < _MAX_BYTES
        data = {
            f"{at:03}-{re.sub('[^-._a-zA-Z0-9]', '_', PurePath(name).name)[-60:]}": base64.b64encode(content).decode()
            for at, (name, content) in enumerate(files.items())
            if fits
        }
        metadata = {
            "name": self._name,
            "labels": {"app.kubernetes.io/name": "gpuwarden"},
            "annotations": {"gpuwarden.io/policy-revision": revision_of(files)},
        }
        self._api.request(
            "PATCH",
            f"/api/v1/namespaces/{self._namespace}/configmaps/{self._name}",
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": data},
            query={"fieldManager": "gpuwarden", "force": "true"},
            content_type="application/apply-patch+yaml",
            timeout=10.0,
        )


def find_policy(api: Api, namespace: str) -> Policy | None:
    """`namespace` is where gpuwarden is taken to run if the registration does not say. Raises ApiError."""
    for where, name in dict.fromkeys((*_registered(api), (namespace, registration.DEFAULT_NAME))):
        found = api.find(f"/api/v1/namespaces/{where}/configmaps/{name}{_SUFFIX}") or _mounted(api, where, name)
        if found and (files := _files_in(Raw(found), where)):
            return compile_policy(files, where)
    return None


def _registered(api: Api) -> Iterator[tuple[str, str]]:
    """The namespaces that it may run in, each with its name. Only administrators can write to these."""
    try:
        stored = api.get(f"/apis/{registration.API_VERSION}/{registration.KINDS['mutate'].lower()}s")
    except ApiError as error:
        if error.status != 403:
            raise
        return
    for each in Raw(stored).each("items"):
        for webhook in (one for one in each.each("webhooks") if one.text("name") == "mutate.gpuwarden.io"):
            service = webhook.at("clientConfig", "service").text("namespace")
            exempt = webhook.at("namespaceSelector").each("matchExpressions")
            names = [name for e in exempt if not registration.is_foreign(e.data) for name in e.texts("values")]
            yield from ((where, each.at("metadata").text("name")) for where in ([service] if service else names))


def _mounted(api: Api, namespace: str, name: str) -> Json | None:
    """The ConfigMap that the chart mounts, for replicas that have never run, or are of an older release."""
    deployment = Raw(api.find(f"/apis/apps/v1/namespaces/{namespace}/deployments/{name}"))
    volumes = deployment.at("spec", "template", "spec").each("volumes")
    mounted = next((each.at("configMap").text("name") for each in volumes if each.text("name") == "policy"), "")
    return api.find(f"/api/v1/namespaces/{namespace}/configmaps/{mounted}") if mounted else None


def _files_in(config_map: Raw, namespace: str) -> dict[str, bytes]:
    title = f"ConfigMap {namespace}/{config_map.at('metadata').text('name')}"
    files = {name: base64.b64decode(text) for name, text in config_map.text_map("binaryData").items()}
    files |= {name: text.encode() for name, text in config_map.text_map("data").items()}
    return {
        f"{title}/{name}": each for name, each in files.items() if name.lower().endswith((".yaml", ".yml", ".json"))
    }
