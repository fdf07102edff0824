"""`why` where the object alone would mislead: others' turns, lost nodes, Volcano's shares, and no policy."""

import pytest

from tests.support.builders import HOST, job, node, pod, policy, queue
from tests.support.commands import run_json, saved
from tests.support.constraints import apart, spread, term, with_port
from tests.support.kinds import VOLCANO_QUEUE, task, vcjob, volcano_queue
from tests.support.leader import Leader
from tests.support.waiting import WAIT

LOST = {"conditions": [{"type": "Ready", "status": "Unknown"}]}


class Cluster(Leader):
    def __init__(self, folder, documents, nodes):
        super().__init__(documents, [])
        self.folder, self.documents = folder, documents
        for each in nodes:
            self.put(each)

    def lose(self, name):
        self.put({**node(name), "status": node(name)["status"] | LOST})

    def start(self, manifest):
        self.submit(manifest)
        name = manifest["metadata"]["name"]
        for rank in range(manifest["spec"]["parallelism"]):
            self.make_pod(name, rank)
            self.edit(f"{name}-{rank}", status={"phase": "Running"})

    def why(self, reference, *, with_policy=True, status=1):
        objects = [each for name, each in self.objects.items() if name not in self.gone]
        flags = saved(self.folder, self.documents, objects)
        return run_json("why", reference, *flags[not with_policy :], status=status)[0]


@pytest.fixture
def cluster(tmp_path):
    return lambda documents, *nodes: Cluster(tmp_path, documents, nodes)


@pytest.mark.parametrize(("quota", "reason"), [(8, "OverQuota"), (64, "NoRoom")])
def test_only_those_that_the_scheduler_would_start_are_about_to(cluster, quota, reason):
    here = cluster(policy(quota, defaults=WAIT | {"reserveAfterSeconds": None}), node("n1"))
    for manifest in (pod("stays", 6), pod("ends", 2), job("large", gpus=4), *(job(name) for name in "abcd")):
        here.submit(manifest)
    here.remove("ends")
    answers = {name: here.why(name) for name in "abcd"}
    assert [name for name, each in answers.items() if each["reason"] == "AboutToStart"] == here.release() == ["a", "b"]
    last = answers["d"]
    assert (last["reason"], last["summary"]) == (reason, "Job default/d waits for its turn, behind 4 others.")
    assert last["details"][0] == "It fits what is free now, but that goes to Job default/a, Job default/b first."
    assert last["quota"][0]["used"] == "6"


def test_the_first_of_its_queue_can_still_lose_to_another_queue(cluster):
    here = cluster(policy(queues=[*queue("a"), *queue("b")], defaults=WAIT), node("n1"))
    for manifest in (pod("ends", 8, queue="a"), job("early", gpus=8, queue="a"), job("late", gpus=8, queue="b")):
        here.submit(manifest)
    here.remove("ends")
    assert here.why("late")["summary"] == "Job default/late waits for its turn, behind other queues' work."


@pytest.mark.parametrize("named", [None, "team"])
def test_without_the_policy_nothing_is_guessed(cluster, named):
    here = cluster(policy(defaults=WAIT), node("n1"))
    for name, gpus, spec in (("runs", 8, {}), ("first", 1, {}), ("waits", 1, {}), ("paused", 1, {"suspend": True})):
        here.submit(job(name, gpus=gpus, queue=named, spec=spec))
    here.put(job("unstamped", queue=named))
    here.make_pod("runs", 0)
    here.make_pod("runs", 1)
    answer = here.why("waits", with_policy=False)
    assert (answer["state"], answer["reason"], answer["queue"], answer["position"]) == (
        "waiting",
        "NoPolicy",
        "team",
        2,
    )
    assert "cannot be told" in answer["summary"]
    assert "--policy" in answer["advice"][0]
    assert "cannot be told" in here.why("paused", with_policy=False)["details"][0]
    assert here.why("unstamped", with_policy=False)["details"] == []
    assert here.why("runs-1", with_policy=False)["reason"] == "NoPolicy"


def test_a_gang_with_a_pod_on_a_lost_node_is_not_said_to_run(cluster):
    here = cluster(policy(24), node("n1"), node("n2"), node("n3"))
    here.start(job("gang", 3, 8))
    here.edit("n1", spec={"unschedulable": True})
    assert here.why("gang", status=0)["state"] == "running"
    here.lose("n2")
    here.remove("n3")
    answer = here.why("gang")
    assert (answer["state"], answer["reason"]) == ("unreachable", "NodeLost")
    assert answer["summary"] == "Pod default/gang-1 may no longer be running: its node n2 is not Ready."
    assert "Other pods are on lost nodes: n3 is gone." in answer["details"]
    here.terminate("gang-1")
    assert "is being deleted, but its node n2 is not Ready" in here.why("gang")["summary"]


@pytest.mark.parametrize("with_policy", [True, False])
@pytest.mark.parametrize(
    ("outage", "advice"), [("cordoned", "kubectl uncordon n2"), ("not Ready", "bring n2 back"), ("gone", "")]
)
def test_a_gated_replacement_names_its_planned_node(cluster, outage, advice, with_policy):
    here = cluster(policy(24), node("n1"), node("n2"), node("n3"))
    here.start(job("gang", 3, 8))
    here.edit("n3", spec={"unschedulable": True})
    here.remove("gang-1", "gang-2")
    if outage == "gone":
        here.remove("n2")
    else:
        here.edit("n2", spec={"unschedulable": outage == "cordoned"})
        if outage == "not Ready":
            here.lose("n2")
    assert here.make_pod("gang", 1, "again") is None
    for reference in ("again", "gang"):
        answer = here.why(reference, with_policy=with_policy)
        assert answer["summary"] == f"Pod default/again is gated: its planned node n2 is {outage}."
        assert advice in " ".join(answer["advice"])


def test_so_does_one_whose_predecessor_is_stranded(cluster):
    here = cluster(policy(16), node("n1"), node("n2"), node("n3"))
    here.start(job("gang", 2, 8))
    here.lose("n2")
    here.terminate("gang-1")
    assert here.make_pod("gang", 1, "again") is None
    assert here.why("again")["summary"].endswith("its planned node n2 is not Ready.")


def volcano_job(queue_name):
    manifest = vcjob("waiter", task(replicas=2, gpus=8), queue=queue_name)
    manifest["metadata"]["namespace"] = "default"
    return manifest


@pytest.mark.parametrize(
    ("waiter", "scheduler", "blamed"),
    [
        (volcano_job("a"), "volcano", "Job default/waiter in its queue a"),
        (pod("waiter", 8, schedulerName="volcano", annotations={VOLCANO_QUEUE: "a"}), "volcano", "Pod default/waiter"),
        (volcano_job("b"), "volcano", ""),
        (volcano_job("a"), "another", ""),
        (job("waiter", 2, 8, queue="a", schedulerName="volcano"), "volcano", ""),
    ],
)
def test_a_waiter_in_another_volcano_queue_is_named(cluster, waiter, scheduler, blamed):
    here = cluster(
        policy(queues=[volcano_queue("a", 16), volcano_queue("b", 16)], defaults=WAIT), node("n1"), node("n2")
    )
    here.submit(pod("runs", 1, queue="a", nodeSelector={HOST: "n1"}))
    assert here.submit(job("admitted", 1, 8, queue="b", schedulerName=scheduler)) == "admit"
    assert here.submit(waiter) == "wait"
    here.make_pod("admitted", 0, bind=False)
    answer = here.why("admitted")
    assert answer["reason"] == ("VolcanoShare" if blamed else "NotScheduled")
    assert blamed in answer["summary"]
    assert ("proportion plugin" in answer["advice"][0]) == bool(blamed)


@pytest.mark.parametrize(
    ("spec", "other", "rule"),
    [
        ({"affinity": apart(term())}, {}, "the pod's pod anti-affinity"),
        ({}, {"affinity": apart(term())}, "the anti-affinity of other pods"),
        ({"containers": with_port()}, {"containers": with_port(0)}, "the pod's host ports"),
        ({"topologySpreadConstraints": [spread(minDomains=2)]}, {}, "the pod's topology spread constraints"),
    ],
)
@pytest.mark.parametrize("waits", [True, False])
def test_a_rule_between_pods_is_named_for_a_waiter_and_for_an_unbound_pod(cluster, spec, other, rule, waits):
    here, labels = cluster(policy(), node("n1")), {"app": "x"}
    neighbor = pod("neighbor", 0, labels=labels, nodeName="n1", **other)
    if waits:
        here.put(neighbor)
    here.submit(pod("p", labels=labels, **spec))
    if not waits:
        assert here.why("p")["reason"] == "NotScheduled"
        here.put(neighbor)
    answer = here.why("p")
    assert (answer["state"], answer["reason"]) == ("waiting" if waits else "pending", "NoRoom")
    assert answer["nearestMiss"]["message"] == f"n1 is ruled out by {rule}"


def test_a_node_whose_device_plugin_is_away_is_named(cluster):
    here = cluster(policy(), node("n1", 0))
    here.submit(pod("p"))
    answer = here.why("p")
    assert "n1 offers no nvidia.com/gpu" in answer["summary"]
    assert not any("Ask for less" in each for each in answer["advice"])


def test_a_node_of_another_flavor_brings_no_advice_about_its_pods(cluster):
    here, labels = cluster(policy(), node("n1")), {"app": "x"}
    here.put(pod("neighbor", 0, labels=labels, nodeName="n1"))
    here.submit(pod("p", labels=labels, affinity=apart(term())))
    here.put(node("n1", pool="other"))
    assert not any("anti-affinity" in each for each in here.why("p")["advice"])
