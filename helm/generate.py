"""python helm/generate.py: writes the parts of the chart that follow the code. `make chart` runs it."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import yaml

from webhook.admission.registration import ALLOCATIONS_RULE, DEFAULT_NAME, KINDS, configurations
from webhook.model.raw import Json
from webhook.plugins.registry import WATCHED
from webhook.policy.compiled import Policy
from webhook.policy.settings import Settings
from webhook.state.claims import CLAIMS, TEMPLATES
from webhook.state.owners import CONTROLLER_KINDS
from webhook.workloads.gang_sources import POD_GROUP_KINDS
from webhook.workloads.kinds import BUILT_IN, GANG
from webhook.workloads.trainjob import RUNTIME_KINDS

TARGET = Path(__file__).parent / "gpuwarden/files/generated.yaml"
_HEADER = "# Written by `make chart` from the code. The templates fill in __ACCELERATORS__ and __EXEMPT__.\n"


def generated() -> str:
    defaults = Settings()
    content = {
        "defaults": {"accelerators": defaults.accelerators, "exemptNamespaces": defaults.exempt_namespaces},
        "clusterRules": _cluster_rules(),
        "configurations": _configurations(),
        "allocationsRule": ALLOCATIONS_RULE,
    }
    # By way of JSON, which turns tuples into lists and shared objects into copies.
    return _HEADER + yaml.dump(json.loads(json.dumps(content)), Dumper=_Dumper, sort_keys=False, width=120)


def _configurations() -> Json:
    settings = Settings().model_copy(update={"accelerators": ("__ACCELERATORS__",), "exempt_namespaces": ()})
    policy = Policy(settings, {}, {}, {}, {}, own_namespace="__EXEMPT__")
    by_phase = {}
    for phase, configuration in zip(KINDS, configurations(policy, "", ""), strict=True):
        (webhook,) = configuration["webhooks"]
        del webhook["clientConfig"], webhook["failurePolicy"]
        by_phase[phase] = {"kind": configuration["kind"], "webhook": webhook}
    return by_phase


def _cluster_rules() -> list[Json]:
    admitted = [(each.group, each.plural) for each in BUILT_IN]
    registration = [("admissionregistration.k8s.io", f"{kind.lower()}s") for kind in KINDS.values()]
    return [
        *_rules([(each.group, each.plural) for each in WATCHED.values() if not each.only], ["list", "watch"]),
        *(
            rule
            for each in WATCHED.values()
            if each.only
            for rule in _rules([(each.group, each.plural)], ["list", "watch"], each.only[1])
        ),
        # For a create that arrives before the watch shows its owner.
        *_rules(
            [
                (each.group, each.plural)
                for each in (*CONTROLLER_KINDS.values(), *RUNTIME_KINDS, *POD_GROUP_KINDS, CLAIMS, TEMPLATES)
            ],
            ["get"],
        ),
        # To look up an assumed workload, and to start, ungate and plan again.
        *_rules(admitted, ["get", "patch"]),
        *_rules([("", "pods")], ["delete"]),
        # To keep the gangs that have no job object.
        *_rules([(GANG.group, GANG.plural)], ["create", "delete"]),
        # To evict through the top owner.
        *_rules([("ray.io", "rayjobs"), ("trainer.kubeflow.org", "trainjobs")], ["patch"]),
        *_rules([("", "events"), ("", "pods/eviction")], ["create"]),
        *_rules(registration, ["get", "patch"], DEFAULT_NAME),
    ]


def _rules(resources: Iterable[tuple[str, str]], verbs: list[str], name: str = "") -> list[Json]:
    by_group = defaultdict(set)
    for group, plural in resources:
        by_group[group].add(plural)
    names = {"resourceNames": [name]} if name else {}
    return [
        {"apiGroups": [group], "resources": sorted(plurals), **names, "verbs": verbs}
        for group, plurals in sorted(by_group.items())
    ]


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)

    def represent_sequence(
        self, tag: str, sequence: Iterable[object], flow_style: bool | None = None
    ) -> yaml.SequenceNode:
        return super().represent_sequence(tag, sequence, all(isinstance(each, str) for each in sequence))


if __name__ == "__main__":
    TARGET.write_text(generated())
