"""Keeping the stored webhook configurations current. One that an operator deleted stays so: that is the off switch."""

import logging
from collections.abc import Mapping
from typing import Any

from webhook.admission import registration
from webhook.kube.api import JSON_PATCH, Api, ApiError
from webhook.model.raw import Json
from webhook.mutation.patches import get_at, pointer, set_at
from webhook.policy.compiled import Policy

log = logging.getLogger(__name__)

# How soon a `helm upgrade` or a GitOps sync that overwrote our fields is mended.
REGISTRATION_SECONDS = 2.0
_FIELD_MANAGER = "gpuwarden"
_EXPRESSIONS = ("namespaceSelector", "matchExpressions")


def configuration_path(phase: str, name: str) -> str:
    return f"/apis/{registration.API_VERSION}/{registration.KINDS[phase].lower()}s/{name}"


class Configuration:
    """One stored webhook configuration, as it was when it was read."""

    def __init__(self, api: Api, phase: str, stored: Json) -> None:
        self.phase = phase
        self._api, self._stored = api, stored
        webhooks = enumerate(stored.get("webhooks") or ())
        self._ours = {index: each for index, each in webhooks if each["name"] == f"{phase}.gpuwarden.io"}

    def values(self, path: tuple[str, ...]) -> list[Any]:
        return [get_at(webhook, path) for webhook in self._ours.values()]

    def amend(self, fields: Mapping[tuple[str, ...], object]) -> bool:
        """Sets these fields. Returns False when someone else has changed it since it was read."""
        patch: list[Json] = [
            {"op": "add", "path": f"/webhooks/{index}{pointer(*path)}", "value": value}
            for index, webhook in self._ours.items()
            for path, value in fields.items()
            if get_at(webhook, path) != value
        ]
        try:
            if patch:
                self._patch(patch)
                changed = sorted({each["path"].rpartition("/")[2] for each in patch})
                log.info("updated %s of the %s", ", ".join(changed), registration.KINDS[self.phase])
            self._disown()
        except ApiError as error:
            if error.status in (404, 409):
                return False
            raise
        return True

    def _disown(self) -> None:
        """Gives up the ownership of our fields.

        Helm 4 applies on the server, which fails an upgrade that changes a field that has another owner.
        """
        managers = self._stored["metadata"].get("managedFields", [])
        others = [each for each in managers if each.get("manager") != _FIELD_MANAGER]
        if others and others != managers:
            self._patch([{"op": "replace", "path": "/metadata/managedFields", "value": others}])

    def _patch(self, patch: list[Json]) -> None:
        metadata = self._stored["metadata"]
        unchanged = {"op": "replace", "path": "/metadata/resourceVersion", "value": metadata["resourceVersion"]}
        self._stored = self._api.request(
            "PATCH",
            configuration_path(self.phase, metadata["name"]),
            [unchanged, *patch],
            query={"fieldManager": _FIELD_MANAGER},
            content_type=JSON_PATCH,
            timeout=10.0,
        )


def read_configurations(api: Api, name: str) -> list[Configuration]:
    found = {phase: api.find(configuration_path(phase, name)) for phase in registration.KINDS}
    return [Configuration(api, phase, stored) for phase, stored in found.items() if stored]


def sync_registration(api: Api, policy: Policy, name: str) -> set[str]:
    """Makes their scope follow the policy. Returns the phases that are registered."""
    configurations = read_configurations(api, name)
    for each in configurations:
        scope = registration.scope(policy, each.phase, with_mutate=configurations[0].phase == "mutate")
        for stored in each.values(_EXPRESSIONS):
            scope = set_at(scope, _EXPRESSIONS, _with_foreign(get_at(scope, _EXPRESSIONS), stored or []))
        each.amend({(field,): value for field, value in scope.items()})
    return {each.phase for each in configurations}


def _with_foreign(ours: list[Json], stored: list[Json]) -> list[Json]:
    """Ours and other people's, in the stored order if that is all that would change."""
    wanted = [*ours, *filter(registration.is_foreign, stored)]
    return stored if len(stored) == len(wanted) and all(each in stored for each in wanted) else wanted
