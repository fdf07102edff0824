"""Sparing a job's pod the call to /validate.

/mutate writes down all that decides the pod's charge and its slot, and a match condition compares the final pod.
CEL cannot hash or parse, and walks a map in any order, so this is plain text in which it looks up each part.
"""

import random

from webhook.model import keys
from webhook.model.raw import Json, Raw
from webhook.mutation.patches import set_at

_PATH = ("metadata", "annotations", keys.CHECKED)
_MAX_PREFIX, _SUFFIX_LETTERS = 58, "bcdfghjklmnpqrstvwxz2456789"
_LISTS, _AMOUNTS = ("initContainers", "containers"), ("limits", "requests")
# A pod with one of these always goes to /validate.
_UNCHECKED = ("nodeName", "schedulingGates", "resourceClaims", "overhead", "resources")
# These keep the condition far below the API server's limit on its cost.
_MAX_TEXT, _MAX_CONTAINERS, _MAX_NAMES, _MAX_ENV = 4096, 8, 12, 500


def generated_name(prefix: str, decision_id: str) -> str:
    """As the API server would make it. By its name we look a pod up, and tell it from a copy: no template gives one."""
    return prefix[:_MAX_PREFIX] + "".join(random.Random(decision_id).choices(_SUFFIX_LETTERS, k=5))


def as_checked(pod: Json, pod_name: str) -> Json:
    """For a pod that has its stamp, and whose slot is to be committed. Returns the same if it cannot be checked."""
    spec, stamp = Raw(pod).at("spec"), Raw(pod).at("metadata", "annotations").text(keys.STAMP)
    parts = [stamp, pod_name, str(sum(len(spec.each(name)) for name in _LISTS))]
    for name in _LISTS:
        for each in spec.each(name):
            parts.append(prefix := f"{name[0]}{each.text('restartPolicy')} {each.text('name')}")
            for kind in _AMOUNTS:
                amounts = each.at("resources", kind).data
                parts += (f"{prefix} {kind[0]} {resource} {amount}" for resource, amount in amounts.items())
    text = "|".join((*parts, ""))
    is_plain = len(text) <= _MAX_TEXT and text.count("|") == len(parts)
    # Which sidecars run beside an init container depends on their order, which the condition does not compare.
    is_mixed = len({each.text("restartPolicy") for each in spec.each("initContainers")}) > 1
    if is_mixed or not is_plain or any(map(spec.data.get, _UNCHECKED)):
        return pod
    return set_at(set_at(pod, _PATH, text), ("metadata", "name"), pod_name)


def unchecked(obj: Json) -> Json:
    return set_at(obj, _PATH, None) if keys.CHECKED in Raw(obj).at("metadata", "annotations").data else obj


def is_unchanged(exposes: str) -> str:
    """CEL for a new pod that is as it was checked. `exposes` is CEL for a container `c` whose env names devices."""
    annotations = "object.metadata.annotations"
    text, stamp = (f"{annotations}['{key}']" for key in (keys.CHECKED, keys.STAMP))

    def containers(name: str) -> str:
        amounts = " &&\n".join(
            f"    [c.resources.?{kind}.orValue({{}})].all(m, size(m) <= {_MAX_NAMES} &&"
            f" m.all(r, text.contains(p + ' {kind[0]} ' + r + ' ' + string(m[r]) + '|')))"
            for kind in _AMOUNTS
        )
        return (
            f"object.spec.{name}.all(c, ['|{name[0]}' + c.?restartPolicy.orValue('') + ' ' + c.name].all(p,\n"
            f"    text.contains(p + '|') && (!has(c.env) || size(c.env) <= {_MAX_ENV} && !{exposes}) &&\n{amounts}))"
        )

    count = "size(object.spec.containers) + size(object.spec.?initContainers.orValue([]))"
    return (
        f"has({annotations}) && '{keys.CHECKED}' in {annotations} && '{keys.STAMP}' in {annotations} &&\n"
        f"!({' || '.join(f'has(object.spec.{each})' for each in _UNCHECKED)}) &&\n"
        f"[{text}].all(text, size(text) <= {_MAX_TEXT} && [{count}].all(n, n <= {_MAX_CONTAINERS} &&\n"
        f"  text.startsWith({stamp} + '|' + object.metadata.?name.orValue('') + '|' + string(n) + '|')) &&\n"
        f"  (!has(object.spec.initContainers) || {containers('initContainers')}) &&\n  {containers('containers')})"
    )
