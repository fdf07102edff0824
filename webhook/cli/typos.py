"""Typos in a manifest that change the answer of `check`. In a cluster, the API server catches most of them."""

import re
from collections.abc import Iterator

from webhook.model.raw import Json, Path, dotted, quoted
from webhook.model.text import suggestion
from webhook.policy.settings import DEFAULT_ACCELERATORS

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_ACCELERATORS = [each for each in DEFAULT_ACCELERATORS if "*" not in each]
_RESOURCES = ("limits", "requests", "claims")
_NATIVE = ("cpu", "memory", "ephemeral-storage", "hugepages-")
_CONTAINERS = ("containers", "initContainers")


def slips_in(obj: Json) -> Iterator[str]:
    name = (obj.get("metadata") or {}).get("name")
    if name and not _NAME.fullmatch(str(name)):
        yield f"metadata.name: Kubernetes refuses {quoted(name)}; use lowercase letters, digits, - and ."
    for path, mapping in _mappings(obj, ()):
        for key in mapping:
            if cause := _slip(path, key):
                yield f"{dotted((*path, key))}: {cause}"


def _slip(path: Path, key: str) -> str:
    match path:
        case (*_, parent, int()) if parent in _CONTAINERS and key != "resources":
            close = suggestion(key, ["resources"])
            return close and f"unknown field{close}"
        case (*_, parent, int(), "resources") if parent in _CONTAINERS and key not in _RESOURCES:
            return f"unknown field{suggestion(key, _RESOURCES) or '; amounts go under limits or requests'}"
        case (*_, parent, int(), "resources", "limits" | "requests") if parent in _CONTAINERS:
            return _resource_slip(key)
    return ""


def _resource_slip(name: str) -> str:
    if "/" not in name and not name.startswith(_NATIVE):
        return f"Kubernetes has no such resource; a device has its vendor's prefix, like {_ACCELERATORS[0]}"
    meant = (each for each in _ACCELERATORS if name != each and name.lower() in (each, each + "s"))
    return next((f"is not the name of an accelerator (did you mean {each}?)" for each in meant), "")


def _mappings(value: object, path: Path) -> Iterator[tuple[Path, Json]]:
    if isinstance(value, dict):
        yield path, value
        for key, inner in value.items():
            yield from _mappings(inner, (*path, key))
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _mappings(inner, (*path, index))
