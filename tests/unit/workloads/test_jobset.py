"""JobSets, Kubeflow's smaller kinds, and kinds that are not known."""

import pytest

from tests.support.builders import GPU, HOST, QUEUE, RACK, check, node, policy, template, workload_of
from tests.support.kinds import jobset, kubeflow, replicated, role, volcano_queue
from webhook.diagnosis.redaction import redacted
from webhook.model import keys
from webhook.model.raw import Raw
from webhook.model.stamp import stamp_of
from webhook.workloads.kinds import BUILT_IN

TWO = [node("n1"), node("n2")]


def test_each_replicated_job_is_one_pod_set_of_all_its_replicas():
    few = replicated("few", 2, 4)
    few["template"]["spec"]["completions"] = 3
    manifest = jobset(
        "js", replicated("none", 0), few, {"name": "plain", "template": {"spec": {"template": template()}}}
    )
    assert {each.name: each.count for each in workload_of(manifest).pod_sets} == {"none": 0, "few": 6, "plain": 1}


def test_the_labels_of_a_job_template_count_for_the_whole_also_in_a_snapshot():
    manifest = jobset("js", replicated(job_labels={QUEUE: "lab", keys.TIME_LIMIT: "60"}))
    for each in map(workload_of, (manifest, redacted(manifest))):
        assert (each.queue_name.name, each.limit_seconds, each.pod_sets[0].requests[GPU]) == ("lab", 60, 1)


@pytest.mark.parametrize(("job", "index", "rank"), [("0", "2", 2), ("1", "0", 3), ("1", "", None), ("", "1", None)])
def test_pods_are_ranked_job_by_job(job, index, rank):
    labels = {keys.JOBSET + "job-index": job, keys.JOBSET + "replicatedjob-replicas": "2"}
    pod = {"metadata": {"labels": labels, "annotations": {"batch.kubernetes.io/job-completion-index": index}}}
    assert BUILT_IN.adapter_for(jobset()).rank(Raw(pod), 6) == rank


@pytest.mark.parametrize(("condition", "ended"), [("Completed", True), ("Failed", True), ("Suspended", False)])
def test_its_end(condition, ended):
    manifest = {**jobset(), "status": {"conditions": [{"type": condition, "status": "True"}]}}
    assert BUILT_IN.adapter_for(manifest).finished(Raw(manifest)) == ended


def test_exclusive_topology_leaves_the_hosts_to_jobset():
    manifest = jobset()
    manifest["metadata"]["annotations"] = {keys.EXCLUSIVE_TOPOLOGY: "example.com/rack"}
    plans = (stamp_of(check(policy(), TWO, each)["object"]).assignments for each in (manifest, jobset()))
    assert [plan.soft for (plan,) in plans] == [True, False]


def exclusive(*jobs, **annotations):
    manifest = jobset("js", *jobs)
    manifest["metadata"]["annotations"] = {keys.EXCLUSIVE_TOPOLOGY: RACK, **annotations}
    return manifest


def test_the_toleration_that_its_controller_adds_is_foreseen():
    nodes = [node("n1", taints=[{"key": "alpha.jobset.sigs.k8s.io/no-schedule", "effect": "NoSchedule"}])]
    manifests = (exclusive(), exclusive(**{keys.NODE_SELECTOR_STRATEGY: "true"}))
    assert [check(policy(), nodes, each)["verdict"] for each in manifests] == ["deny", "admit"]


def test_jobs_that_each_need_a_rack_of_their_own_are_not_pinned_to_one():
    record = check(policy(), TWO, exclusive(replicated(replicas=2, required=RACK)))
    assert stamp_of(record["object"]).assignments[0].domain == {}
    assert "the topology request of work is left to" in record["warnings"][0]


def test_anti_affinity_within_each_job_does_not_count_across_them():
    term = {"topologyKey": HOST, "labelSelector": {}, "matchLabelKeys": ["batch.kubernetes.io/job-name"]}
    apart = {"podAntiAffinity": {keys.REQUIRED_AFFINITY: [term]}}
    assert check(policy(), TWO, jobset("js", replicated(replicas=2, pods=2, affinity=apart)))["verdict"] == "admit"


def test_volcano_is_told_the_queue_of_one_that_waits():
    cluster = [node("n1", unschedulable=True), volcano_queue("team")]
    record = check(policy(), cluster, jobset("js", replicated(schedulerName="volcano")))
    pod = record["object"]["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]
    assert (record["verdict"], pod["metadata"]["annotations"]) == ("wait", {keys.VOLCANO_QUEUE: "team"})


@pytest.mark.parametrize("kind", ["JAXJob", "PaddleJob", "XGBoostJob"])
def test_kubeflows_other_kinds_are_admitted_whole(kind):
    assert check(policy(16), TWO, redacted(kubeflow(kind, Worker=role(2, 8))))["charge"] == {GPU: "16"}
    assert check(policy(16), TWO, kubeflow(kind, Worker=role(3, 8)))["reason"] == "Impossible"


@pytest.mark.parametrize(
    ("labels", "spec", "warns"),
    [({}, {"groups": [{"template": template()}]}, True), ({QUEUE: "team"}, {}, True), ({}, {"size": 3}, False)],
)
def test_check_warns_of_an_unknown_kind_that_may_make_pods(labels, spec, warns):
    manifest = {"apiVersion": "example.com/v1", "kind": "Gang", "metadata": {"name": "g", "labels": labels}}
    record = check(policy(), TWO, {**manifest, "spec": spec})
    assert bool(record) == warns
    if warns:
        assert (record["verdict"], record["message"]) == (
            "skip",
            "Gang default/g cannot be decided from this manifest.",
        )
        assert "does not admit the kind Gang" in record["warnings"][0]
