"""Policy folders: what loads, and what their author is told when it does not."""

import pytest
import yaml

from tests.support.builders import GPU, HOST, RACK, compiled, flavor, kueue, policy, queue, settings, topology
from webhook.files.errors import InputError
from webhook.model.workload import NO_QUEUE
from webhook.policy.loading import load_policy


def errors_of(documents):
    with pytest.raises(InputError) as raised:
        compiled(documents)
    return [f"{each.field}: {each.cause}" for each in raised.value.findings]


def with_queue(quota=8, **spec):
    return policy(queues=queue(flavors={"gpu": {GPU: quota}}, **spec))


@pytest.mark.parametrize(("version", "cohort"), [("v1beta1", "cohort"), ("v1beta2", "cohortName")])
def test_both_kueue_versions(version, cohort):
    documents = [topology(), flavor(), kueue("Cohort", "lab", parentName="all"), *queue(**{cohort: "lab"})]
    loaded = compiled([{**each, "apiVersion": f"kueue.x-k8s.io/{version}"} for each in documents])
    pool = loaded.queues["team"].pool
    assert (pool.parent.name, pool.root.name, pool.root.total) == ("lab", "all", {("gpu", GPU): 8})
    assert loaded.flavors["gpu"].levels[1:] == (RACK, HOST)
    assert loaded.local_queue("default", NO_QUEUE).queue == "team"
    assert loaded.warnings == ()


def test_objects_exported_from_a_cluster_load():
    extras = {"uid": "u", "resourceVersion": "7", "finalizers": ["kueue.x-k8s.io/resource-in-use"]}
    items = [{**each, "metadata": each["metadata"] | extras, "status": {"conditions": []}} for each in policy()]
    assert compiled([{"apiVersion": "v1", "kind": "List", "items": items}]).queues.keys() == {"team"}


def test_every_error_comes_at_once_with_file_line_field_and_suggestion(tmp_path):
    (tmp_path / "teams").mkdir()
    (tmp_path / "broken.yaml").write_text("kind: [\n")
    (tmp_path / "teams/a.yml").write_text(
        """\
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: research}
spec:
  stopPolicy: Pause
  resourceGroups:
    - coveredResources: [cpu]
      flavors:
        - name: h100
          resources:
            - name: cpu
              nominalQouta: 4
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: a}
spec:
  clusterQueue: reserch
"""
    )
    with pytest.raises(InputError) as raised:
        load_policy(tmp_path)
    first, *rest = str(raised.value).replace(f"{tmp_path}/", "").split("\n")
    assert first.startswith("broken.yaml:2: not valid YAML")
    assert rest == [
        "teams/a.yml:5: spec.stopPolicy: expected 'None', 'Hold' or 'HoldAndDrain', found 'Pause'",
        "teams/a.yml:12: spec.resourceGroups[0].flavors[0].resources[0].nominalQouta: "
        "unknown field (did you mean nominalQuota?)",
        "teams/a.yml:18: spec.clusterQueue: there is no ClusterQueue reserch (did you mean research?)",
    ]


@pytest.mark.parametrize(
    ("documents", "words"),
    [
        (with_queue("lots"), "nominalQuota: 'lots' is not a quantity"),
        (with_queue(-1), "nominalQuota: '-1' is negative"),
        (with_queue(1.5), "nominalQuota: nvidia.com/gpu comes in whole units"),
        (with_queue({}), "nominalQuota: is required"),
        (with_queue({"nominalQuota": 1, "borrowingLimit": 1}), "borrowingLimit: needs a cohortName"),
        (with_queue({"nominalQuota": 1, "lendingLimit": 2}, cohortName="c"), "exceeds the nominalQuota of 1"),
        (with_queue(cohort="a", cohortName="a"), "spec.cohort: is the old spelling of cohortName"),
        (with_queue(namespaceSelector={"matchExpressions": [{"key": "a", "operator": "In"}]}), "must not be empty"),
        (with_queue(resourceGroups="gpu"), "spec.resourceGroups: expected a list, found 'gpu'"),
        (policy(queues=queue(flavors={"gpus": 8})), "there is no ResourceFlavor gpus (did you mean gpu?)"),
        ([*policy(queues=queue(flavors={"gpu": 1, "b": {"cpu": 1}})), flavor("b")], "must list each covered resource"),
        ([*policy(), flavor()], "ResourceFlavor gpu is already defined at policy.yaml:"),
        ([settings(), settings()], "the one AdmissionPolicy is already defined"),
        ([flavor()], "spec.topologyName: there is no Topology dc"),
        ([topology(), flavor(nodeLabels={})], "needs a node label"),
        ([topology(), flavor(tolerations=[{"value": "x"}])], "key: is required unless the operator is Exists"),
        ([topology((HOST, RACK))], "can only be the last level"),
        ([topology((RACK, RACK))], "is listed twice"),
        ([kueue("Cohort", "a", parentName="a")], "cohorts form a cycle: a -> a"),
        ([kueue("Cohort", f"c{n}", parentName=f"c{n + 1}") for n in range(32)], "cohorts nest more than 32 deep"),
        ([kueue("Cohort", "Lab")], "metadata.name: 'Lab' is not a Kubernetes name"),
        ([kueue("ClusterQeue", "a")], "(did you mean ClusterQueue?)"),
        ([{**topology(), "apiVersion": "kueue.x-k8s.io/v9"}], "apiVersion: expected kueue.x-k8s.io/v1beta1 or"),
        ([{"metadata": {"name": "a"}}], "kind: is missing"),
        (policy(mode="audit"), "spec.mode: expected 'Enforce', 'Check' or 'Audit', found 'audit'"),
        (policy(defaults={"overquota": "Wait"}), "(did you mean overQuota?)"),
        (
            policy(namespaces={"pilot": {"mod": "Audit"}}),
            "spec.namespaces.pilot.mod: unknown field (did you mean mode?",
        ),
        (policy(accelerators=["gpu"]), "is not a resource pattern"),
        ([*policy()[:-1], settings(queues={"taem": {}})], "there is no ClusterQueue taem (did you mean team?)"),
        ([{"apiVersion": "v1", "kind": "Secret"}], "no policy document found"),
    ],
)
def test_one_mistake_gives_one_error(documents, words):
    [error] = errors_of(documents)
    assert words in error


@pytest.mark.parametrize(
    ("documents", "words"),
    [
        (with_queue(preemption={"withinClusterQueue": "LowerPriority"}), "spec.preemption: gpuwarden does not enforce"),
        (with_queue(admissionChecks=["a"]), "spec.admissionChecks: gpuwarden does not enforce"),
        (with_queue(stopPolicy="HoldAndDrain"), "acts as Hold"),
        (with_queue(namespaceSelector=None), "no namespace may use this queue"),
        ([*policy(), {"apiVersion": "v1", "kind": "Namespace"}], "'Namespace' is not policy; ignored"),
    ],
)
def test_warnings(documents, words):
    [warning] = compiled(documents).warnings
    assert words in warning


def test_a_queue_overrides_only_the_defaults_that_it_names():
    own = settings(defaults={"pin": "Domain", "overQuota": "Wait"}, queues={"team": {"overQuota": "Reject"}})
    behaviour = compiled([*policy()[:-1], own]).behaviour("team")
    assert (behaviour.pin, behaviour.over_quota, behaviour.no_room) == ("Domain", "Reject", "Wait")


def test_label_values_stay_as_they_were_typed(tmp_path):
    (tmp_path / "p.yaml").write_text(
        "apiVersion: kueue.x-k8s.io/v1beta2\nkind: ResourceFlavor\nmetadata: {name: f}\n"
        "spec: {nodeLabels: {cuda: 12.10, spot: no, rack: 010}}\n"
    )
    assert load_policy(tmp_path).flavors["f"].labels == {"cuda": "12.10", "spot": "no", "rack": "010"}


def test_a_mounted_configmap_is_read_once_and_has_the_same_revision(tmp_path):
    plain, mounted = tmp_path / "plain", tmp_path / "mounted"
    for folder in (plain, mounted / "..2026", plain / "tests"):
        folder.mkdir(parents=True)
        (folder / "p.yaml").write_text(yaml.safe_dump_all(policy()))
    (mounted / "..data").symlink_to("..2026")
    (mounted / "p.yaml").symlink_to("..data/p.yaml")
    assert load_policy(mounted).revision == load_policy(plain).revision != compiled(policy(9)).revision
