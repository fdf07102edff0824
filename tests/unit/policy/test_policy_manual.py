"""docs/policy.md against the code."""

import re
import typing
from pathlib import Path

import yaml
from pydantic import BaseModel

from tests.support.builders import GPU_TAINT, check, node, pod
from webhook.policy import kueue, settings

MANUAL = (Path(__file__).parents[3] / "docs/policy.md").read_text()
# Kubernetes' own types, which the manual does not repeat.
WELL_KNOWN = (kueue.Taint, kueue.Toleration, kueue.LabelSelector)


def fields_of(annotation):
    for inner in typing.get_args(annotation):
        yield from fields_of(inner)
    if isinstance(annotation, type) and issubclass(annotation, BaseModel) and annotation not in WELL_KNOWN:
        for field in annotation.model_fields.values():
            yield field.alias
            yield from fields_of(field.annotation)


def test_it_names_every_field_and_default_accelerator():
    specs = kueue.TopologySpec | kueue.ResourceFlavorSpec | kueue.ClusterQueueSpec | kueue.LocalQueueSpec
    fields = set(fields_of(specs | kueue.CohortSpec | settings.Settings))
    named = set(re.findall(r"\w+", " ".join(re.findall(r"(?<!`)`([^`\n]+)`", MANUAL))))
    assert "lendingLimit" in fields
    assert fields - named == set()
    assert [each for each in settings.DEFAULT_ACCELERATORS if f"`{each}`" not in MANUAL] == []


def test_its_examples_work():
    documents = [each for block in re.findall(r"```yaml\n(.*?)```", MANUAL, re.S) for each in yaml.safe_load_all(block)]
    record = check(documents, [node("n1", taints=[GPU_TAINT])], pod())
    assert (record["verdict"], record["queue"], record["mode"]) == ("admit", "team", "Audit")
