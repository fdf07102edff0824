"""In a large cluster, a job's pod also requires its planned node by name."""

import pytest

from tests.support.builders import HOST, check, job, node, pod, policy
from tests.support.leader import Leader
from webhook.mutation.stamping import unstamped
from webhook.workloads.kinds import POD

NODES = [node(f"n{n:03}", labels={HOST: f"host-{n}"}) for n in range(200)]


def required(*terms):
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}}


def child(documents, nodes, **details):
    leader = Leader(documents, nodes)
    leader.submit(job("g", 2, 8, **details))
    leader.make_pod("g", 1, bind=False)
    return leader, leader.objects["g-1"]


def test_it_names_the_node_and_comes_off_a_copy():
    leader, made = child(policy(16), NODES)
    by_name = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [leader.planned_node("g-1")]}]}
    assert made["spec"]["affinity"] == required(by_name)
    assert made["spec"]["nodeSelector"][HOST] == leader.state.nodes.node(leader.planned_node("g-1")).labels[HOST]
    assert "affinity" not in unstamped(POD, made, leader.state.policy)["spec"]


def test_an_affinity_of_its_own_gets_no_alternative():
    own = required({"matchExpressions": [{"key": "pool", "operator": "Exists"}]})
    assert child(policy(16), NODES, affinity=own)[1]["spec"]["affinity"] == own


@pytest.mark.parametrize(
    ("documents", "nodes", "details"),
    [
        (policy(16), NODES[:199], {}),
        (policy(16, defaults={"pin": "Domain"}), NODES, {}),
        (policy(16), NODES, {"resourceClaims": [{"name": "c", "resourceClaimName": "c"}]}),
    ],
    ids=["small cluster", "no host pin", "soft pin"],
)
def test_it_is_left_out(documents, nodes, details):
    assert "matchFields" not in str(child(documents, nodes, **details)[1])


def test_a_pod_that_a_user_may_apply_again_gets_none():
    assert "affinity" not in check(policy(), NODES, pod())["object"]["spec"]
