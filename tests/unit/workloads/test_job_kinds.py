"""Jobs of several pod sets: read, charged and patched as one."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.builders import (
    GPU,
    GPU_TOLERATION,
    HOST,
    RACK,
    STAMP,
    TAS,
    check,
    check_all,
    flavor,
    node,
    pod,
    policy,
    queue,
    state_of,
    topology,
)
from tests.support.kinds import kubeflow, outcome, plan, role, task, vcjob
from webhook.model.raw import Malformed, Raw
from webhook.mutation.admit import root_of
from webhook.workloads.kinds import BUILT_IN, POD

KINDS = {
    "vcjob": vcjob("j", task("lead", 1, 2), task("work", 2, 3)),
    "TFJob": kubeflow("TFJob", Chief=role(1, 2), Worker=role(2, 3)),
    "PyTorchJob": kubeflow("PyTorchJob", Master=role(1, 2), Worker=role(2, 3)),
    "MPIJob": kubeflow("MPIJob", Launcher=role(1, 2), Worker=role(2, 3)),
    "MPIJob v1": kubeflow("MPIJob", version="v1", Launcher=role(1, 2), Worker=role(2, 3)),
}
each_kind = pytest.mark.parametrize("manifest", KINDS.values(), ids=KINDS)


def templates(obj):
    return BUILT_IN.adapter_for(obj).templates(Raw(obj))


@each_kind
def test_it_is_admitted_whole_and_every_template_is_patched(manifest):
    record = check(policy(), [node("n1")], manifest)
    assert (record["verdict"], record["charge"]) == ("admit", {GPU: "8"})
    for each in templates(record["object"]):
        assert each.raw.data["metadata"]["labels"] == {"gpuwarden.io/pod-set": each.name}
        assert each.raw.data["spec"]["nodeSelector"] == {"pool": "gpu"}
        assert each.raw.data["spec"]["tolerations"] == [GPU_TOLERATION]
    assert check(policy(), [node("n1")], record["object"])["patch"] == []


@each_kind
def test_pod_sets_that_each_fit_are_refused_on_their_total(manifest):
    assert "needs 8 nvidia.com/gpu in all" in check(policy(7), [node("n1")], manifest)["message"]
    assert outcome(check(policy(), [node("n1", 7)], manifest)) == ("deny", "Impossible")


@each_kind
def test_it_waits_suspended_if_it_can_be(manifest):
    record = check_all(policy(16), [node("n1")], [pod(), manifest])[1]
    assert record["verdict"] == "wait"
    assert record["object"]["spec"].get("runPolicy") == (None if "tasks" in manifest["spec"] else {"suspend": True})


@each_kind
def test_once_stored_it_is_charged_until_it_ends(manifest):
    stored = check(policy(), [node("n1")], manifest)["object"]
    done = {"state": {"phase": "Completed"}, "conditions": [{"type": "Succeeded", "status": "True"}]}
    for status, used in (({}, 8), ({"state": {"phase": "Aborted"}}, 8), (done, 0)):
        assert sum(state_of(policy(), [node("n1"), {**stored, "status": status}]).usage.values()) == used


@pytest.mark.parametrize("minimum", [1, 8])
def test_every_replica_is_charged_whatever_the_gangs_minimum(minimum):
    record = check(policy(4), [node("n1")], vcjob("j", task("work", 8, 1), minAvailable=minimum))
    assert outcome(record) == ("deny", "Impossible")


def test_the_second_of_two_tfjobs_is_refused_whole():
    jobs = [kubeflow(name=name, Chief=role(1), Worker=role(3)) for name in ("a", "b")]
    first, second = check_all(policy(4), [node("n1")], jobs)
    assert (first["charge"], outcome(second), second["patch"]) == ({GPU: "4"}, ("deny", "OverQuota"), [])


def test_a_role_without_accelerators_may_use_any_node():
    record = check(
        policy(),
        [node("n1"), node("cpu", 0, pool="cpu", resources={"cpu": "8"})],
        kubeflow(PS=role(1, 0), Worker=role()),
    )
    assert [(each["flavor"], each["nodes"]) for each in record["podSets"]] == [(None, {"cpu": 1}), ("gpu", {"n1": 1})]


def test_a_volcano_job_keeps_its_scheduler_and_its_unnamed_tasks_get_volcanos_names():
    record = check(policy(defaults={"schedulerName": "other"}), [node("n1")], vcjob("j", task(""), task("")))
    assert list(plan(record)) == ["default0", "default1"]
    assert not any("schedulerName" in each.raw.data["spec"] for each in templates(record["object"]))


@pytest.mark.parametrize(
    ("manifest", "problem"),
    [
        (vcjob("j", task("a"), task("a")), "2 tasks or roles are named 'a'"),
        (vcjob("j", task("a/b")), "cannot name a task or role"),
        (vcjob("j", *(task(f"t{n}") for n in range(65))), "needs 1 to 64 pod templates, and has 65"),
        (kubeflow(Worker=role(), worker=role()), "named 'worker'"),
        (kubeflow(Worker=role(priority=2**63)), "Worker.template.spec.priority: must fit in 32 bits"),
        (kubeflow(Worker=role(), PS={}), "spec.tfReplicaSpecs.PS.template.spec.containers: is required"),
        (kubeflow(spec={"tfReplicaSpecs": None}), "and has 0"),
    ],
)
def test_a_malformed_job_is_invalid(manifest, problem):
    record = check(policy(), [node("n1")], manifest)
    assert outcome(record) == ("deny", "Invalid")
    assert problem in record["message"]


def test_a_field_of_the_wrong_type_is_named():
    with pytest.raises(Malformed, match=r"spec\.tasks\[0\]\.replicas: expected a whole number"):
        check(policy(), [], vcjob("j", task(replicas="many")))


def test_a_launchers_pod_belongs_to_its_mpijob_even_before_the_cache_shows_that():
    owner = {"apiVersion": "kubeflow.org/v2beta1", "kind": "MPIJob", "name": "m", "uid": "mpi", "controller": True}
    launcher = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": "l", "uid": "l", "ownerReferences": [owner]},
    }
    state = state_of(policy(), [launcher])
    child = pod(owner={"name": "l", "uid": "l"}, labels={"gpuwarden.io/pod-set": "launcher"})
    workload = state.read(POD, child, "default")
    assert (root_of(workload, state, trusted=True), root_of(workload, state, trusted=False)) == ("mpi", None)


def grouped(mode="required", level=RACK, **roles):
    annotations = {TAS + "group-name": "all", f"{TAS}{mode}-topology": level}
    return kubeflow(**{name: role(*size, annotations=annotations) for name, size in roles.items()})


def racks(**sizes):
    return [node(f"{rack}{at}", gpus, rack=rack) for rack, nodes in sizes.items() for at, gpus in enumerate(nodes)]


def test_a_group_skips_the_rack_that_holds_only_its_workers():
    record = check(policy(99), racks(a=[4, 4], b=[4, 4, 4]), grouped(Chief=(1, 2), Worker=(2, 4)))
    assert plan(record) == {"worker": {"b0": 1, "b1": 1}, "chief": {"b2": 1}}
    assert record["object"]["metadata"]["annotations"][STAMP].count(f'"{RACK}":"b"') == 2


def test_a_group_that_no_rack_holds_is_refused_or_spreads():
    cluster, roles = racks(a=[4, 4], b=[4, 4]), {"Chief": (1, 2), "Worker": (2, 4)}
    assert (
        f"needs 10 nvidia.com/gpu for worker and chief together inside one {RACK}; the largest has 8."
        in check(policy(99), cluster, grouped(**roles))["message"]
    )
    assert plan(check(policy(99), cluster, grouped("preferred", **roles))) == {
        "worker": {"a0": 1, "a1": 1},
        "chief": {"b0": 1},
    }


def test_a_group_shares_one_flavor():
    documents = [topology(), flavor("x"), flavor("y"), *queue(flavors={"x": 4, "y": 8})]
    record = check(
        documents, [node("x1", pool="x"), node("y1", pool="y")], grouped(Chief=(1, 0), PS=(1, 1), Worker=(1, 4))
    )
    assert [each["flavor"] for each in record["podSets"]] == ["y", "y", "y"]


def test_a_group_must_agree_on_its_level():
    manifest = grouped(Chief=(1, 1), Worker=(1, 1))
    manifest["spec"]["tfReplicaSpecs"]["Chief"] = grouped(level=HOST, Chief=(1, 1))["spec"]["tfReplicaSpecs"]["Chief"]
    assert "must all require, or all prefer, one topology level" in check(policy(), [node("n1")], manifest)["message"]


@settings(max_examples=80)
@given(
    st.lists(st.lists(st.integers(0, 8), min_size=1, max_size=3), min_size=1, max_size=4),
    st.sampled_from([(1, 1), (1, 2), (1, 4), (2, 2), (2, 4), (4, 4)]),
    st.integers(1, 4),
)
def test_a_leader_and_its_workers_are_placed_whenever_some_rack_holds_them(free, gpus, workers):
    leader, worker = gpus
    sizes = dict(zip("abcd", free, strict=False))

    def holds(nodes):
        return any(
            sum((each - leader * (at == home)) // worker for at, each in enumerate(nodes)) >= workers
            for home in range(len(nodes))
            if nodes[home] >= leader
        )

    record = check(policy(99), racks(**sizes), grouped(Chief=(1, leader), Worker=(workers, worker)))
    assert (record["verdict"] == "admit") == any(map(holds, free))
    assert len({name[0] for nodes in plan(record).values() for name in nodes}) <= 1


def volume_on(host):
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [host]}]}
    affinity = {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    return [
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "pv"}, "spec": affinity},
        {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"name": "data"},
            "spec": {"volumeName": "pv"},
        },
    ]


MOUNTS = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]


@pytest.mark.parametrize("manifest", [pod(volumes=MOUNTS), vcjob(volumes=[{"volumeClaimName": "data"}])])
def test_a_bound_volume_wins_over_the_tighter_node(manifest):
    assert plan(check(policy(), [node("n1", 1), node("n2"), *volume_on("n2")], manifest)) == {"n2": 1}


def test_a_volume_that_is_not_bound_leaves_the_host_open_and_warns_of_a_required_topology():
    record = check(policy(), [node("n1", 1), node("n2")], pod(volumes=MOUNTS, required=RACK))
    assert HOST not in record["object"]["spec"]["nodeSelector"]
    assert "does not model volume claims that are not bound" in record["warnings"][0]
