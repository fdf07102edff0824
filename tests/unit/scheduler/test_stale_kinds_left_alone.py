"""The scheduler does nothing from what it last knew of a kind that cannot be read, and catches up afterwards."""

import pytest

from tests.support.builders import job, node, pod, policy, queue
from tests.support.kinds import NUMA, kubeflow, role, volcano_queue
from tests.support.leader import Leader
from tests.support.waiting import WAIT
from webhook.controller.expiry import expire_assumed
from webhook.model.raw import Raw
from webhook.model.stamp import Stamp, State
from webhook.model.workload import Identity
from webhook.mutation.patches import merged
from webhook.state.assumed import AssumedWorkload
from webhook.state.leadership import Offline, Unavailable
from webhook.state.stale import set_stale
from webhook.workloads.kinds import BUILT_IN

TFJOBS, QUEUES = "tfjobs.kubeflow.org", "queues.scheduling.volcano.sh"
REPORTS = "numatopologies.nodeinfo.volcano.sh"


def tfjob(name="j", gpus=1):
    return merged(kubeflow(name=name, Worker=role(1, gpus)), {"metadata": {"namespace": "default"}})


def make_worker(leader, name, user):
    owner = leader.objects[name]
    reference = {"kind": "TFJob", "name": name, "uid": owner["metadata"]["uid"], "controller": True}
    metadata = {"name": "worker", "namespace": "default", "ownerReferences": [reference]}
    template = BUILT_IN.adapter_for(owner).templates(Raw(owner))[0].raw.data
    return leader.submit(merged(template, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}), user)


def with_waiter(waiter, queues):
    leader = Leader(policy(queues=queues, defaults=WAIT), [node("n1")])
    assert [leader.submit(each) for each in (pod("ends", 8), waiter, pod("after"))] == ["admit", "wait", "wait"]
    return leader


@pytest.mark.parametrize(
    ("waiter", "resource"),
    [
        (tfjob(), TFJOBS),
        (job(annotations={NUMA: "best-effort"}), REPORTS),
        (job(schedulerName="volcano"), QUEUES),
    ],
)
def test_a_waiter_that_depends_on_it_stays_and_holds_up_nobody(waiter, resource):
    leader = with_waiter(waiter, queue(queueingStrategy="StrictFIFO"))
    set_stale(leader.state, resource, "500: down")
    leader.remove("ends")
    assert leader.release() == ["after"]
    leader.wait(1)
    (told,) = (each.message for each in leader.events if each.name == "j")
    assert told.startswith("[Unavailable]")
    assert f"cannot read {resource} (500: down)" in told
    set_stale(leader.state, resource, None)
    assert leader.release() == ["j"]


def test_a_volcano_queue_of_the_policy_needs_no_look_at_the_cluster():
    leader = with_waiter(job(), [volcano_queue("default", 8)])
    set_stale(leader.state, QUEUES, "500: down")
    leader.remove("ends")
    assert leader.release() == ["j", "after"]


def test_it_is_not_let_go_either():
    leader = with_waiter(tfjob(), queue())
    set_stale(leader.state, TFJOBS, "500: down")
    leader.set_policy(policy(mode="Audit"))
    assert leader.release() == ["after"]


def test_its_pods_are_not_ungated_and_it_is_not_planned_again():
    leader = Leader(policy(), [node("n1"), node("n2")])
    leader.submit(tfjob())
    assert make_worker(leader, "j", "untrusted") == "wait"
    set_stale(leader.state, TFJOBS, "500: down")
    assert leader.release() == []
    set_stale(leader.state, TFJOBS, None)
    assert leader.release() == ["worker"]

    set_stale(leader.state, TFJOBS, "500: down")
    leader.put(node(leader.planned_node("worker"), unschedulable=True))
    assert leader.wait(20) == []
    set_stale(leader.state, TFJOBS, None)
    assert leader.wait(2) == ["j"]


@pytest.mark.parametrize("set_aside", [False, True])
def test_what_was_committed_of_it_stands_and_the_rest_still_expires(monkeypatch, set_aside):
    def fetch(_, identity):
        if identity.resource == TFJOBS and not set_aside:
            raise Unavailable("500: down")

    monkeypatch.setattr(Offline, "fetch", fetch)
    leader = Leader(policy(), [])
    set_stale(leader.state, TFJOBS, "500: down" if set_aside else None)
    for resource in (TFJOBS, "pods"):
        stamp = Stamp(resource, State.ADMITTED, "team")
        leader.state.assume(AssumedWorkload(Identity(resource, "default", "x"), resource, stamp, 0, committed=True))
    expire_assumed(leader.assumptions)
    assert list(leader.state.assumed) == [TFJOBS]
