"""Pins that outlive their node."""

import pytest

from tests.support.builders import HOST, RACK, deployment, job, node, pod, policy
from tests.support.lab import stamp
from tests.support.waiting import evict, is_waiting, lose_node, patch_node, pinned_pods, racks_of, told
from webhook.sandbox.kubelet import NEVER_STOPS, pod_path
from webhook.sandbox.processes import wait_until

FRAGILE = {"backoffLimit": 0}
# Somebody else's gate keeps the pods from binding until the fault is there.
HELD = {"schedulingGates": [{"name": "example.com/wait"}]}


def racks(*sizes):
    return [node(f"r{rack}-n{n}", 4, rack=f"r{rack}") for rack, size in enumerate(sizes) for n in range(size)]


def repel(lab, name):
    """A fault that only the timeout finds."""
    patch_node(lab, name, taints=[{"key": "broken", "effect": "NoSchedule"}])


def live_nodes(lab, prefix):
    staying = [each for each in lab.pods(prefix) if "deletionTimestamp" not in each["metadata"]]
    return [each["spec"].get("nodeName") for each in staying]


def take(lab, name):
    lab.create(pod("intruder", 4, namespace="kube-system", nodeName=name))


@pytest.mark.parametrize(("fault", "indexed"), [("taken", True), ("cordoned", False)])
def test_a_gang_whose_node_fails_it_before_binding_ends_bound_in_one_rack_and_not_failed(lab, fault, indexed):
    lab.start(policy(16), racks(4, 4))
    lab.create(job("gang", 4, 4, required=RACK, indexed=indexed, spec=FRAGILE, **HELD))
    assert {each["spec"]["nodeSelector"][HOST][:2] for each in pinned_pods(lab, "gang-", 4)} == {"r0"}
    take(lab, "r0-n2") if fault == "taken" else patch_node(lab, "r0-n2", unschedulable=True)

    def bound():
        open_gates(lab)
        return len(nodes := live_nodes(lab, "gang-")) == 4 and all(nodes) and nodes

    assert racks_of(lab, wait_until(bound, "the whole gang to bind")) == {"r1"}
    assert "cannot start on r0-n2" in told(lab, "gang", "Replanning")
    assert stamp(lab.job("gang")).avoid == ("r0-n2",)
    lab.finish("gang-")
    lab.ok("wait", "job/gang", "--for=condition=Complete", "--timeout=60s")
    assert "failed" not in lab.job("gang")["status"]


def open_gates(lab):
    for each in lab.pods():
        if each["spec"].get("schedulingGates") == HELD["schedulingGates"]:
            lab.kubectl(
                "patch", "pod", each["metadata"]["name"], "--type=merge", "-p", '{"spec":{"schedulingGates":[]}}'
            )


def test_replacements_move_inside_the_rack_until_it_is_full_and_then_the_whole_job_moves(lab):
    lab.start(policy(16), racks(5, 6))
    lab.create(job("gang", 2, 4, required=RACK, spec=FRAGILE))
    assert lab.landed("gang-", 2) == ["r0-n0", "r0-n1"]
    survivor = lab.pods("gang-1")[0]["metadata"]["uid"]
    faults = [
        lambda name: patch_node(lab, name, unschedulable=True),
        lambda name: lab.set_allocatable(name, 3),
        lambda name: lab.ok("delete", "node", name),
    ]

    def fail(fault):
        victim = lab.pods("gang-0")[0]
        fault(victim["spec"]["nodeName"])
        evict(lab, victim)

    for fault, successor in zip(faults, ("r0-n2", "r0-n3", "r0-n4"), strict=True):
        fail(fault)
        wait_until(lambda wanted=successor: live_nodes(lab, "gang-") == [wanted, "r0-n1"], f"a pod on {successor}")
        lab.landed("gang-", 2)
    assert lab.pods("gang-1")[0]["metadata"]["uid"] == survivor
    fail(faults[0])
    assert "its required domain has no room" in told(lab, "gang", "Replanning")
    wait_until(lambda: live_nodes(lab, "gang-") == ["r1-n0", "r1-n1"], "the gang to move")
    assert "failed" not in lab.job("gang")["status"]


def test_a_job_goes_on_while_its_pod_on_a_dead_node_stays_terminating(lab):
    lab.start(policy(12), racks(3))
    lab.create(job("gang", 2, 4, required=RACK, annotations={NEVER_STOPS: ""}))
    lab.landed("gang-", 2)
    lose_node(lab, "r0-n0")
    evict(lab, lab.pods("gang-0")[0])
    wait_until(lambda: live_nodes(lab, "gang-") == ["r0-n2", "r0-n1"], "a replacement")
    assert len(lab.pods("gang-")) == 3 and "it uses 12 of its quota of 12" in lab.refused(pod("more"))


def test_old_pods_that_never_stop_are_force_deleted_only_once_the_policy_asks(lab):
    lab.start(policy(8), racks(2, 2))
    lab.create(job("gang", 2, 4, required=RACK, spec=FRAGILE, annotations={NEVER_STOPS: ""}))
    lab.landed("gang-", 2)
    patch_node(lab, "r0-n0", unschedulable=True)
    victim = lab.pods("gang-0")[0]
    evict(lab, victim)
    lab.api.request("DELETE", pod_path(victim), {"gracePeriodSeconds": 0})
    assert "once its old pods have gone (1 pod left)" in told(lab, "gang", "Waiting")
    assert is_waiting(lab, "gang") and len(lab.pods("gang-1")) == 1
    lab.write_policy(policy(8, repair={"forceDeleteAfterSeconds": 2}))
    assert wait_until(lambda: live_nodes(lab, "gang-") == ["r1-n0", "r1-n1"], "the gang to move")
    assert len(lab.pods()) == 2 and "failed" not in lab.job("gang")["status"]


def test_past_the_timeout_each_kind_of_owner_gets_its_own_repair(lab):
    lab.start(policy(32), [node("bad", 4), node("good", 16)])
    stateful = {**deployment("db", **HELD), "kind": "StatefulSet"}
    for manifest in (pod("bare", **HELD), job("batch", spec=FRAGILE, **HELD), deployment("web", **HELD)):
        lab.create(manifest)
    lab.create(stateful)
    before = pinned_pods(lab, "", 4)
    assert {each["spec"]["nodeSelector"][HOST] for each in before} == {"bad"}
    repel(lab, "bad")
    lab.write_policy(policy(32, repair={"stuckAfterSeconds": 4}))

    def moved():
        open_gates(lab)
        return live_nodes(lab, "") == [None, "good", "good", "good"]

    wait_until(moved, "all but the bare pod to move")
    assert "Delete it and create it again" in told(lab, "bare", "StuckPin")
    assert lab.pods("bare")[0]["metadata"]["uid"] == before[0]["metadata"]["uid"]
    assert len(lab.events("bare")) == 1 and "failed" not in lab.job("batch")["status"]
