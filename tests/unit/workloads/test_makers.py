"""What Ray's kinds, TrainJobs, LeaderWorkerSets and pod groups are read as, through `check`."""

import pytest

from tests.support import gangs
from tests.support.builders import GPU, RACK, check, check_all, flavor, node, policy, queue, template
from tests.support.commands import run_json, save, saved
from tests.support.kinds import replicated
from webhook.diagnosis.redaction import redacted
from webhook.model import keys

NODES = [node(f"n{number}", rack=f"r{number // 2}") for number in range(4)]
POLICY = policy(queues=[*queue("default", 32), *queue("other", 32)], kinds=[gangs.ASCEND_JOB])
STEP = "trainer.kubeflow.org/trainjob-ancestor-step"


def sets(record):
    return {each["name"]: (each["count"], int(each["requests"].get(GPU, 0))) for each in record["podSets"]}


@pytest.mark.parametrize(
    ("group", "pods"),
    [
        ({"replicas": 2, "numOfHosts": 2}, 4),
        ({"replicas": 1, "minReplicas": 3}, 3),
        ({"replicas": 9, "maxReplicas": 2}, 2),
        ({"replicas": None, "minReplicas": 1}, 1),
        ({"replicas": 2, "suspend": True}, 0),
    ],
)
def test_the_pods_of_a_ray_group(group, pods):
    cluster = gangs.ray_cluster()
    cluster["spec"]["workerGroupSpecs"][0] |= group
    cluster["spec"]["headGroupSpec"]["template"] = template(1)
    assert check(policy(40), [*NODES, node("n4")], cluster)["charge"] == {GPU: str(1 + 8 * pods)}


@pytest.mark.parametrize("spec", [{"clusterSelector": {"ray.io/cluster": "there"}}, {"managedBy": "example.com/other"}])
def test_a_ray_job_that_makes_no_cluster_here_is_passed_over(spec):
    manifest = gangs.ray_job(replicas=100)
    manifest["spec"] |= spec
    assert check(POLICY, NODES, manifest)["verdict"] == "skip"


def test_a_train_job_takes_from_its_runtime_what_it_does_not_say():
    runtime, manifest = gangs.runtime(gpus=4, policy={"numNodes": 3}), gangs.train_job(nodes=None, gpus=0)
    assert sets(check(POLICY, [*NODES, runtime], manifest)) == {"node": (3, 4)}
    assert sets(check(POLICY, [*NODES, runtime], gangs.train_job(nodes=2, gpus=8))) == {"node": (2, 8)}


@pytest.mark.parametrize(
    ("launcher_trains", "expected"),
    [(False, {"launcher": (1, 0), "node": (3, 2)}), (True, {"launcher": (1, 8), "node": (2, 8)})],
)
def test_an_mpi_runtime_sizes_its_workers(launcher_trains, expected):
    jobs = [replicated("launcher", gpus=0, job_labels={STEP: "trainer"}), replicated("node", gpus=2)]
    for each in jobs:
        each["template"]["spec"]["template"]["spec"]["containers"][0]["name"] = "node"
    runtime = gangs.runtime(policy={"numNodes": 1, "mpi": {"runLauncherAsNode": launcher_trains}}, jobs=jobs)
    assert sets(check(POLICY, [*NODES, runtime], gangs.train_job(nodes=3, gpus=8 * launcher_trains))) == expected


SELECTING, TARGET = {"nodeSelector": {RACK: "r1"}}, {"targetJobs": [{"name": "node"}]}
PATCH = {"spec": {"replicatedJobs": [{"name": "node", "template": {"spec": {"template": {"spec": SELECTING}}}}]}}


@pytest.mark.parametrize(
    "overrides",
    [
        pytest.param({"podSpecOverrides": [TARGET | SELECTING]}, id="2.0"),
        pytest.param({"podTemplateOverrides": [TARGET | {"spec": SELECTING}]}, id="2.1"),
        pytest.param({"runtimePatches": [{"manager": "a.io/b", "trainingRuntimeSpec": {"template": PATCH}}]}, id="2.2"),
    ],
)
def test_the_overrides_of_each_release_count(overrides):
    record = check(POLICY, [*NODES, gangs.runtime()], gangs.train_job(nodes=2, **overrides))
    assert record["podSets"][0]["nodes"] == {"n2": 1, "n3": 1}


def test_a_runtime_may_follow_its_train_job_in_the_input_and_a_missing_one_is_named(tmp_path):
    flags, manifest = (
        saved(tmp_path, POLICY, NODES),
        gangs.train_job(runtimeRef={"name": "own", "kind": "TrainingRuntime"}),
    )
    both = save(tmp_path / "in/both.yaml", [manifest, gangs.runtime("own", namespace="default")])
    assert run_json("check", "-f", both, *flags)[0]["verdict"] == "admit"
    elsewhere = save(
        tmp_path / "in/one.yaml", [manifest, gangs.runtime("own", namespace="other"), gangs.runtime("own")]
    )
    [record] = run_json("check", "-f", elsewhere, *flags)
    assert record["message"].endswith("cannot be decided from this manifest.")
    assert "its TrainingRuntime 'own' was not found" in record["warnings"][0]


@pytest.mark.parametrize(
    "make",
    [
        *(gangs.ray_cluster, gangs.ray_job, gangs.ray_service, gangs.train_job),
        *(gangs.leader_worker_set, gangs.stateful_set),
    ],
)
def test_each_is_decided_whole_in_the_queue_of_its_top_object_also_from_a_snapshot(make):
    details = {} if make is gangs.train_job else {"required": RACK}
    for clean in (lambda each: each, redacted):
        objects = [*NODES, clean(gangs.runtime(required=RACK))]
        fits, too_wide = (check(POLICY, objects, clean(make("x", pods, queue="other", **details))) for pods in (2, 3))
        assert (fits["kind"], fits["queue"], fits["charge"]) == (make()["kind"], "other", {GPU: "16"})
        assert (too_wide["reason"], "24 nvidia.com/gpu" in too_wide["message"]) == ("Impossible", True)


def test_a_leader_and_workers_that_ask_for_the_same_level_share_a_domain():
    manifest = gangs.leader_worker_set(size=3, leader=template(8, required=RACK), required=RACK)
    assert check(POLICY, NODES, manifest)["reason"] == "Impossible"


def test_a_leader_and_workers_with_gpus_share_a_flavor():
    documents = [*policy(queues=queue(flavors={"gpu": 8, "other": 16})), flavor("other")]
    nodes = [node("n0"), *(node(name, pool="other") for name in ("o0", "o1"))]
    record = check(documents, nodes, gangs.leader_worker_set(leader=template(8)))
    assert [each["flavor"] for each in record["podSets"]] == ["other", "other"]


def test_the_groups_of_a_leader_worker_set_are_counted_one_by_one():
    record = check(POLICY, NODES, gangs.leader_worker_set(groups=3))
    assert (record["verdict"], "2 of 3 fit" in record["warnings"][-1]) == ("wait", True)


def test_a_queue_label_on_a_leader_worker_set_without_gpus_is_said_to_have_no_effect():
    assert "has no effect" in check(POLICY, NODES, gangs.leader_worker_set(gpus=0, queue="other"))["warnings"][0]


def test_the_last_pod_of_a_group_gets_the_answer_for_all():
    first, last = check_all(POLICY, NODES, gangs.group_pods("g", 2))
    assert (first["verdict"], "1 of 2 pods exist" in first["message"]) == ("wait", True)
    assert (last["kind"], last["name"], last["verdict"], last["charge"]) == ("PodGroup", "g", "admit", {GPU: "16"})


def test_a_group_whose_name_no_object_could_have_is_kept_apart_from_its_lookalike():
    pods = [
        each
        for name in ("My_Group", "my.group")
        for each in gangs.group_pods("p", 1, annotations={keys.POD_GROUP: name})
    ]
    for number, each in enumerate(pods):
        each["metadata"] |= {"name": f"p{number}", "labels": {}}
    assert len({each["name"] for each in check_all(POLICY, NODES, pods) if each["verdict"] == "admit"}) == 2
