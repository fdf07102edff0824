"""The life of each kind of gang on a real control plane. The tests play the operators."""

import json
from functools import partial

import pytest

from tests.support import gangs
from tests.support.builders import GPU, RACK, STAMP, job, node, policy, queue, template
from tests.support.commands import run_json
from tests.support.kinds import jobset, kubeflow, replicated, role
from tests.support.lab import gpus_of, is_gated, stamp
from tests.support.reconciling import Operators, path_to
from tests.support.waiting import WAIT, is_waiting, racks_of, told
from webhook.kube.api import MERGE_PATCH, ApiError
from webhook.model import keys
from webhook.mutation.patches import merged
from webhook.sandbox.kubelet import pod_path, set_phase

NODES = [node(f"n{number}", rack=f"r{number // 2}") for number in range(4)]
QUEUES = [
    *queue("owner", 32, cohortName="all", preemption={"reclaimWithinCohort": "Any"}),
    *queue("guest", 0, cohortName="all"),
]
USER = ("--as=ada", "--as-group=system:masters")


def describing(*kinds):
    return policy(queues=QUEUES, defaults=WAIT, preemption={"enabled": True}, kinds=list(kinds))


@pytest.fixture(scope="module")
def module_operators(module_lab):
    operators = Operators(module_lab)
    operators.install()
    module_lab.start(describing(gangs.ASCEND_JOB, gangs.RESEARCH_JOB), NODES)
    return operators


@pytest.fixture
def operators(module_operators):
    yield module_operators
    module_operators.sweep()
    module_operators.lab.wait_fits(job("all", 4, 8, queue="guest"))


def train_job(name, pods, queue, **details):
    return [gangs.runtime(name, **details), gangs.train_job(name, pods, queue=queue, runtime=name)]


def group(api_version, name, pods, queue, **details):
    own = [gangs.pod_group(name, pods, api_version)] if api_version else []
    return [*own, gangs.replicated_group(name, pods, api_version=api_version, queue=queue, **details)]


def alone(make):
    return lambda *arguments, **details: [make(*arguments, **details)]


# Each takes a name, a number of pods with 8 GPUs, a queue and what else its template asks for.
KINDS = {
    "jobset": alone(
        lambda name, pods, queue, **details: jobset(
            name, replicated(replicas=pods, gpus=8, **details), labels={keys.QUEUE: queue}
        )
    ),
    "trainjob": train_job,
    "jaxjob": alone(
        lambda name, pods, queue, **details: kubeflow("JAXJob", name, queue=queue, Worker=role(pods, 8, **details))
    ),
    "ascendjob": alone(gangs.ascend_job),
    "researchjob": alone(gangs.research_job),
    "raycluster": alone(gangs.ray_cluster),
    "rayjob": alone(gangs.ray_job),
    "rayservice": alone(gangs.ray_service),
    "lws": alone(gangs.leader_worker_set),
    "statefulset": alone(gangs.stateful_set),
    "podgroup": partial(group, None),
    "podgroup.scheduling.x-k8s.io": partial(group, gangs.COSCHEDULING),
    "podgroup.scheduling.volcano.sh": partial(group, gangs.VOLCANO),
}


def create(lab, manifests):
    return "".join(lab.create(each, *USER) for each in manifests)


def gpu_pods(lab, name):
    return [each for each in lab.pods(f"{name}-") if gpus_of(each)]


def on_nodes(operators, name, count, other_than=()):
    """Waits until so many of its GPU pods are bound, none of them among those."""

    def bound():
        pods = [each for each in gpu_pods(operators.lab, name) if not is_gated(each)]
        old = {each["metadata"]["uid"] for each in other_than}
        fresh = [e for e in pods if "deletionTimestamp" not in e["metadata"] and e["metadata"]["uid"] not in old]
        return len(fresh) == len(pods) == count and all(e["status"]["phase"] == "Running" for e in pods) and pods

    return operators.until(bound, f"{count} running pods of {name}")


def nodes_of(pods):
    return sorted(each["spec"]["nodeName"] for each in pods)


def why(lab, reference):
    flags = (f"--policy={lab.policy_dir}", f"--kubeconfig={lab.plane.kubeconfig}")
    return run_json("why", reference, *flags, status=None)[0]


def logged(operators, name, verdict, since=0):
    def found():
        records = operators.lab.records()[since:]
        return [e for e in records if name in (e["name"], e.get("owner", {}).get("name")) and e["verdict"] == verdict]

    return operators.until(found, f"{name} to be logged with {verdict}")


def delete(lab, manifest):
    lab.api.request("DELETE", path_to(manifest), {"propagationPolicy": "Background"})


def change(lab, manifest, **spec):
    lab.api.request("PATCH", path_to(manifest), {"spec": spec}, content_type=MERGE_PATCH)


@pytest.mark.parametrize("kind", KINDS)
def test_it_waits_starts_restarts_is_evicted_and_returns(operators, kind):
    lab, since = operators.lab, len(operators.lab.records())
    lab.create(job("first", 3, 8, queue="owner"))
    create(lab, manifests := KINDS[kind]("gang", 2, queue="guest", required=RACK))
    logged(operators, "gang", "wait", since)
    assert why(lab, f"{kind}/gang")["position"] == 1
    assert all(map(is_gated, gpu_pods(lab, "gang")))

    lab.delete_job("first")
    pods = on_nodes(operators, "gang", 2)
    assert len(racks_of(lab, nodes_of(pods))) == 1
    (admitted,) = logged(operators, "gang", "admit", since)
    assert (admitted["charge"], admitted["submitter"]) == ({GPU: "16"}, "ada")

    lab.create(job("rival", 3, 8, queue="guest"))
    for each in pods:
        lab.api.request("PATCH", pod_path(each), {"metadata": {"finalizers": None}}, content_type=MERGE_PATCH)
    lab.ok("delete", "pod", *(each["metadata"]["name"] for each in pods), "--wait=false", "--ignore-not-found")
    again = on_nodes(operators, "gang", 2, other_than=pods)
    assert nodes_of(again) == nodes_of(pods)
    assert is_waiting(lab, "rival")
    lab.delete_job("rival")

    lab.create(job("mine", 4, 8, queue="owner"))
    if kind == "ascendjob":
        assert is_waiting(lab, "mine") and not stamp(lab.job("mine")).nomination.victims
        lab.delete_job("mine")
    else:
        on_nodes(operators, "mine", 4)
        assert is_gated(lab.post(copy_of(again[0], "forged"), dry_run=True))
        lab.delete_job("mine")
        assert len(racks_of(lab, nodes_of(on_nodes(operators, "gang", 2, other_than=again)))) == 1
    delete(lab, manifests[-1])
    operators.until(lambda: lab.fits(job("all", 4, 8, queue="guest")), "its quota to be free")


def copy_of(pod, name):
    """With its stamp and its labels."""
    labels = pod["metadata"]["labels"] | {keys.QUEUE: "guest"}
    metadata = {"name": name, "labels": labels, "annotations": pod["metadata"]["annotations"]}
    spec = {key: value for key, value in pod["spec"].items() if key != "nodeName"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


@pytest.mark.parametrize("kind", [each for each in KINDS if not each.startswith("podgroup")])
def test_one_that_can_never_run_is_refused_with_the_numbers(operators, kind):
    *others, top = KINDS[kind]("huge", 100, queue="guest", preferred=RACK)
    create(operators.lab, others)
    said = operators.lab.refused(top)
    assert f"[Impossible] {top['kind']} default/huge" in said
    assert "800 nvidia.com/gpu" in said


def test_an_edit_that_could_never_run_is_refused_before_a_group_is_torn_down(operators):
    lab = operators.lab
    create(lab, [manifest := gangs.leader_worker_set("gang", 2, queue="guest")])
    on_nodes(operators, "gang", 2)
    with pytest.raises(ApiError, match=r"Impossible.* 800 nvidia"):
        change(lab, manifest, leaderWorkerTemplate={"size": 100})
    change(lab, manifest, leaderWorkerTemplate={"size": 3})


def test_the_first_pod_of_a_group_is_warned_and_the_one_too_many_refused(operators):
    lab, pods = operators.lab, gangs.group_pods("huge", 100, queue="guest")
    assert "800 nvidia.com/gpu" in create(lab, pods[:4])
    assert "40 nvidia.com/gpu" in lab.refused(pods[4])
    assert "4 of 100 pods exist" in why(lab, "podgroup/huge")["summary"]


@pytest.mark.parametrize("kind", ["raycluster", "lws", "pods"])
def test_two_that_each_need_the_whole_cluster_run_one_after_the_other(operators, kind):
    lab, make = operators.lab, KINDS.get(kind, gangs.group_pods)
    first, second = (make(name, 4, queue="guest") for name in ("first", "second"))
    create(lab, [each for pair in zip(first, second, strict=True) for each in pair])
    name = operators.until(lambda: next((e for e in lab.pods() if not is_gated(e)), None), "a pod")["metadata"]["name"]
    winner, loser = ("first", "second") if name.startswith("first") else ("second", "first")
    on_nodes(operators, winner, 4)
    assert lab.gpus_in_use() == 32
    for each in first if winner == "first" else second:
        delete(lab, each)
    on_nodes(operators, loser, 4)


def test_a_group_whose_leader_must_be_ready_first_starts_in_one_rack(operators):
    lab = operators.lab
    lab.create(job("other", 1, 8, queue="guest"))
    on_nodes(operators, "other", 1)
    leader = template(4, required=RACK)
    create(
        lab, [gangs.leader_worker_set("gang", 3, 4, queue="guest", leader=leader, startup="LeaderReady", required=RACK)]
    )
    assert len(racks_of(lab, nodes_of(on_nodes(operators, "gang", 3)))) == 1
    assert "is admitted" in told(lab, "gang", "Admitted")


def test_an_autoscaled_ray_cluster_grows_by_whole_replicas_within_quota(operators):
    lab = operators.lab
    lab.create(job("other", 1, 8, queue="guest"))
    create(lab, [cluster := gangs.ray_cluster("gang", 1, 4, hosts=2, queue="guest")])
    before = on_nodes(operators, "gang", 2)

    def scale(replicas):
        change(
            lab,
            cluster,
            workerGroupSpecs=[lab.get("raycluster", "gang")["spec"]["workerGroupSpecs"][0] | {"replicas": replicas}],
        )

    scale(4)
    grown = on_nodes(operators, "gang", 6)
    assert {each["metadata"]["uid"] for each in before} < {each["metadata"]["uid"] for each in grown}
    assert len({each["metadata"]["labels"]["ray.io/worker-group-replica-index"] for each in grown}) == 3
    assert "admitted for 7 of its 9 pods" in why(lab, "raycluster/gang")["summary"]
    lab.delete_job("other")
    on_nodes(operators, "gang", 8)
    scale(1)
    operators.until(lambda: lab.fits(job("rest", 6, 4, queue="guest")), "the quota that it gave up to be free")


def test_a_stateful_set_that_is_scaled_stays_in_its_rack_and_cannot_take_back_what_it_gave_up(operators):
    lab = operators.lab
    create(lab, [gangs.stateful_set("gang", 2, 4, queue="guest", order="Parallel", required=RACK)])
    on_nodes(operators, "gang", 2)
    lab.ok("scale", "statefulset/gang", "--replicas=5")
    assert len(racks_of(lab, nodes_of(on_nodes(operators, "gang", 4)))) == 1
    lab.ok("scale", "statefulset/gang", "--replicas=1")
    lab.create(job("rest", 7, 4, queue="guest"))
    on_nodes(operators, "rest", 7)
    lab.ok("scale", "statefulset/gang", "--replicas=2")
    operators.until(lambda: "admitted for 1 of its 2" in why(lab, "sts/gang")["summary"], "its growth to wait")
    assert lab.gpus_in_use() == 32


def test_an_elastic_pytorch_job_that_is_scaled_gets_what_fits(operators):
    lab = operators.lab
    lab.create(job("other", 1, 8, queue="guest"))
    elastic = {"elasticPolicy": {"minReplicas": 1, "maxReplicas": 4}}
    create(lab, [kubeflow("PyTorchJob", "gang", queue="guest", spec=elastic, Worker=role(1, 8))])
    (first,) = on_nodes(operators, "gang", 1)
    lab.ok("scale", "pytorchjob/gang", "--replicas=4")
    assert first["metadata"]["uid"] in (each["metadata"]["uid"] for each in on_nodes(operators, "gang", 3))
    lab.delete_job("other")
    on_nodes(operators, "gang", 4)


def test_a_kind_is_taken_up_when_the_policy_describes_it_and_what_runs_is_charged_once(operators):
    lab, huge = operators.lab, gangs.research_job("huge", 100, queue="guest")
    lab.write_policy(describing(gangs.ASCEND_JOB))
    operators.until(lambda: isinstance(lab.post(huge, dry_run=True), dict), "the kind to be dropped")
    create(lab, [gangs.research_job("gang", 2, labels={keys.QUEUE: "guest"})])
    (first, _) = on_nodes(operators, "gang", 2)
    lab.write_policy(describing(gangs.ASCEND_JOB, gangs.RESEARCH_JOB))
    operators.until(lambda: "800 nvidia.com/gpu" in str(lab.post(huge, dry_run=True)), "the kind to be taken up")
    lab.ok("delete", "pod", first["metadata"]["name"])
    assert not any(stamp(each).root for each in on_nodes(operators, "gang", 2))
    lab.wait_fits(job("rest", 2, 8, queue="guest"))
    assert not lab.fits(job("more", 3, 8, queue="guest"))


@pytest.mark.parametrize("kind", ["trainjob", "rayjob"])
def test_a_time_limit_suspends_the_top_owner(operators, kind):
    lab, manifests = operators.lab, KINDS[kind]("gang", 2, queue="guest")
    create(lab, [*manifests[:-1], merged(manifests[-1], {"metadata": {"labels": {keys.TIME_LIMIT: "2"}}})])
    operators.until(lambda: lab.api.get(path_to(manifests[-1]))["spec"].get("suspend"), "it to be suspended")
    operators.until(lambda: lab.fits(job("all", 4, 8, queue="guest")), "its quota to be free")
    assert keys.EVICTED not in lab.api.get(path_to(manifests[-1]))["metadata"]["annotations"]
    assert "time limit" in told(lab, "gang", "Evicted")


def test_a_failed_pod_keeps_its_place_in_its_group_and_a_pod_that_succeeds_gives_it_up(operators):
    lab, (*pods, spare) = (
        operators.lab,
        gangs.group_pods("gang", 5, queue="guest", annotations={keys.POD_GROUP_SIZE: "4"}),
    )
    create(lab, pods)
    failing, succeeding, *_ = on_nodes(operators, "gang", 4)
    set_phase(lab.api, failing, "Failed")
    set_phase(lab.api, succeeding, "Succeeded")
    lab.wait_fits(job("one", 1, 8, queue="guest"))
    assert not lab.fits(job("two", 2, 8, queue="guest"))
    create(lab, [spare])
    assert failing["spec"]["nodeName"] in nodes_of(on_nodes(operators, "gang", 3))
    lab.finish("gang-")
    lab.wait_fits(job("all", 4, 8, queue="guest"))


def test_only_gpuwarden_stores_a_gang(operators):
    lab = operators.lab
    create(lab, gangs.group_pods("gang", 2, queue="guest"))
    on_nodes(operators, "gang", 2)
    real = lab.get("controllerrevision", "podgroup.gang")
    forged = real | {"metadata": {"name": "podgroup.forged", "annotations": {STAMP: stamp(real).encode()}}}
    assert "only gpuwarden" in lab.refused(merged(forged, {"metadata": {"labels": real["metadata"]["labels"]}}))
    lab.create(forged)
    assert "only gpuwarden" in lab.kubectl("label", "controllerrevision/podgroup.forged", f"{keys.GANG}=true").stderr
    adopted = {
        "ownerReferences": [
            {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "s", "uid": "u", "controller": True}
        ]
    }
    patch = json.dumps({"metadata": adopted})
    assert "only gpuwarden" in lab.kubectl("patch", "controllerrevision/podgroup.gang", "-p", patch).stderr
