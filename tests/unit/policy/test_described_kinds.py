"""`kinds` in the policy."""

import pytest
import yaml

from tests.support import gangs
from tests.support.builders import GPU, check, compiled, node, policy, settings, template
from tests.support.chart import render
from tests.support.commands import run, run_json, save, saved
from webhook.files.errors import InputError
from webhook.model.raw import Raw
from webhook.workloads.kinds import kinds_of

SWEEP = {
    "apiVersion": "example.com/v1",
    "kind": "Sweep",
    "plural": "sweeps",
    "podSets": [
        {"name": "driver", "template": "spec.driver"},
        {"list": "spec.pools", "namePath": "id", "template": "pod", "count": "size.now", "defaultCount": 2},
    ],
    "suspend": "spec.paused",
    "finished": {"path": "status.phase", "values": ["Done"]},
    "podSetLabel": "example.com/pool",
    "rankLabel": "example.com/rank",
}
POOLS = [{"id": "a", "pod": template(2), "size": {"now": 3}}, {"id": "B", "pod": template(4)}]
MANIFEST = {
    **{key: SWEEP[key] for key in ("apiVersion", "kind")},
    "metadata": {"name": "s", "namespace": "default"},
    "spec": {"driver": template(1), "pools": POOLS, "token": "secret"},
}
NODES = [node("n0"), node("n1")]


def test_its_paths_give_the_pod_sets_and_the_field_that_makes_it_wait():
    record = check(policy(16, kinds=[SWEEP]), NODES, MANIFEST)
    assert {each["name"]: each["count"] for each in record["podSets"]} == {"driver": 1, "a": 3, "b": 2}
    assert record["charge"] == {GPU: "15"}
    assert check(policy(16, kinds=[SWEEP]), [node("n0"), node("n1", unschedulable=True)], MANIFEST)["object"]["spec"][
        "paused"
    ]


def test_its_end_and_its_pods_labels():
    adapter = kinds_of(compiled(policy(kinds=[SWEEP]))).adapter_for(MANIFEST)
    assert [adapter.finished(Raw({"status": {"phase": each}})) for each in ("Done", "Busy")] == [True, False]
    pod = Raw({"metadata": {"labels": {"example.com/pool": "B", "example.com/rank": "1"}}})
    assert (adapter.pod_set_of(pod, ("a", "b")), adapter.rank(pod, 2)) == ("b", 1)


def test_a_snapshot_keeps_what_the_paths_name_and_no_more(tmp_path):
    flags = saved(tmp_path, policy(16, kinds=[SWEEP]), [*NODES, MANIFEST])
    (kept,) = (each for each in run_json("snapshot", *flags) if each["kind"] == "Sweep")
    assert "token" not in kept["spec"]
    assert check(policy(16, kinds=[SWEEP]), NODES, kept)["charge"] == {GPU: "15"}


@pytest.mark.parametrize(
    ("kinds", "field", "cause"),
    [
        ([SWEEP | {"suspend": "spec['x'] || true"}], "spec.kinds[0].suspend", "a path such as"),
        ([SWEEP | {"apiVersion": "apps/v1"}], "spec.kinds[0].apiVersion", "a custom resource's group/version"),
        ([SWEEP | {"podSets": [{"list": "spec.a", "template": "t"}]}], "spec.kinds[0].podSets[0]", "namePath"),
        ([SWEEP | {"finished": {"path": "status.phase"}}], "spec.kinds[0].finished", "go together"),
        ([SWEEP, SWEEP | {"apiVersion": "example.com/v2"}], "spec.kinds", "described twice"),
    ],
)
def test_a_wrong_description_is_named(kinds, field, cause):
    with pytest.raises(InputError) as raised:
        compiled(policy(kinds=kinds))
    assert [(each.field, cause in each.cause) for each in raised.value.findings] == [(field, True)]


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"finished": {}}, "keeps its quota until it is deleted"),
        ({"apiVersion": "ray.io/v1", "kind": "RayJob"}, "itself"),
    ],
)
def test_lint_warns(tmp_path, change, warning):
    save(tmp_path / "p.yaml", policy(kinds=[SWEEP | change]))
    assert warning in run("policy", "lint", tmp_path, "--strict", status=1).stdout


@pytest.mark.parametrize(
    "values",
    [
        {"files": {"a": yaml.safe_dump(settings(kinds=[gangs.ASCEND_JOB]))}},
        {"kinds": [{key: gangs.ASCEND_JOB[key] for key in ("apiVersion", "plural")}]},
    ],
)
def test_the_chart_grants_the_rights(values):
    rule = {"apiGroups": ["mindxdl.gitee.com"], "resources": ["ascendjobs"], "verbs": ["get", "list", "watch", "patch"]}
    assert rule in render({"policy": values})["ClusterRole/gpuwarden"]["rules"]
