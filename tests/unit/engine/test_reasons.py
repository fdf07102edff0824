"""Every answer of `decide`, and its words."""

import pytest

from tests.support.builders import (
    GPU,
    HOST,
    RACK,
    check,
    check_all,
    container,
    deployment,
    job,
    node,
    pod,
    policy,
    queue,
    settings,
)

NODES = [node("n1"), node("n2")]
BUSY = [*NODES, *(pod(f"on-{each}", 6, namespace="kube-system", nodeName=each) for each in ("n1", "n2"))]
USED = [*NODES, pod("running", 6, nodeName="n1")]
TWO_QUEUES = policy(queues=queue("alpha") + queue("beta"))


def case(outcome, words, manifest, documents=None, objects=NODES):
    return pytest.param(documents or policy(16), objects, manifest, outcome, words, id=f"{outcome}: {words[:40]}")


def env(**variable):
    return pod(containers=[container(0, env=[{"name": "NVIDIA_VISIBLE_DEVICES", **variable}])])


def local_queue_on_hold():
    cluster, local = queue()
    local["spec"]["stopPolicy"] = "Hold"
    return policy(queues=[cluster, local])


@pytest.mark.parametrize(
    ("documents", "objects", "manifest", "outcome", "words"),
    [
        case("admit Admitted", "to queue team with 12 nvidia.com/gpu of flavor gpu on n1 x2, n2.", job("j", 3, 4)),
        case("admit Admitted", "is admitted to queue beta", pod(queue="beta"), TWO_QUEUES),
        case("admit Admitted", "to queue default", pod(), policy(queues=queue("alpha") + queue("default"))),
        case("admit Admitted", "Deployment default/d is admitted to queue team with 6", deployment("d", 3, 2)),
        case("admit Admitted", "is admitted on n1", pod(gpus=0, required=HOST, namespace="other")),
        case("skip NotGoverned", "asks for no accelerator, queue or topology", pod(gpus=0, limits={GPU: "0"})),
        case("skip NotGoverned", "leaves it alone", env(value="void")),
        case("skip Exempt", "is in an exempt namespace", pod(gpus=99, namespace="kube-system")),
        case("skip Exempt", "Pod gpuwarden/p", pod(namespace="gpuwarden"), policy(exemptNamespaces=[])),
        case("skip Unqueued", "has no queue", pod(namespace="other"), policy(unqueued="Allow")),
        case("skip Suspended", "costs nothing until it is resumed", job(gpus=8, spec={"suspend": True}), None, BUSY),
        case("deny Invalid", "spec.containers: is required", pod(containers=[])),
        case("deny Invalid", "more than the limit of 100000", job(pods=100_001)),
        case("deny NoQueue", "Namespace other has no LocalQueue: ask an administrator", pod(namespace="other")),
        case("deny NoQueue", "Set the label kueue.x-k8s.io/queue-name to one of: alpha, beta", pod(), TWO_QUEUES),
        case("deny NoQueue", "(did you mean team?)", pod(queue="teem"), policy(unqueued="Allow")),
        case("deny Forbidden", "queue team is stopped", pod(), policy(queues=queue(stopPolicy="Hold"))),
        case("deny Forbidden", "(stopPolicy HoldAndDrain)", pod(), policy(queues=queue(stopPolicy="HoldAndDrain"))),
        case("deny Forbidden", "LocalQueue team is stopped", pod(), local_queue_on_hold()),
        case("deny Forbidden", "exposes GPUs that no quota counts", env(value="all")),
        case("deny Forbidden", "in container main", env(valueFrom={"configMapKeyRef": {"name": "a", "key": "b"}})),
        case("deny Forbidden", "resourceClaims", pod(resourceClaims=[{"name": "a"}]), policy(deviceClaims="Reject")),
        case("deny Impossible", "queue team can never have more than 4. Ask for less", job("j", 3, 2), policy(4)),
        case("deny Impossible", "on one node; the largest of flavor gpu, n1, has 8. Ask for less", pod(gpus=9)),
        case("deny Impossible", "needs 65 cpu on one node", pod(limits={"cpu": "65"})),
        case("deny Impossible", "has 16, but so divided that it holds only 2 such pods", job("j", 3, 5)),
        case("deny Impossible", "the largest has 8. It would fit in rack r1", job("j", 3, 4, required=HOST)),
        case("deny Impossible", "but queue team has quota for nvidia.com/gpu", pod(gpus=0, limits={"amd.com/gpu": 1})),
        case("deny Impossible", f"Left out: 2 nodes not labelled {RACK}=r9", pod(nodeSelector={RACK: "r9"})),
        case("deny Impossible", "the nodeSelector asks for tpu", pod(nodeSelector={"pool": "tpu"})),
        case("deny Impossible", "needs 9", job(gpus=9, spec={"suspend": True})),
        case("wait Impossible", "needs 9", job(gpus=9), policy(16, defaults={"impossible": "Wait"})),
        case("deny OverQuota", "has 2 free: it uses 6 of its quota of 8. Submit it again", pod(gpus=3), policy(), USED),
        case("wait OverQuota", "position 1 in queue team", pod(gpus=3), policy(defaults={"overQuota": "Wait"}), USED),
        case("wait NoRoom", "the emptiest of flavor gpu, n1, has 2 free", pod(gpus=4), None, BUSY),
        case("wait NoRoom", "Left out: 1 node cordoned", pod(), None, [node("n1", unschedulable=True)]),
        case("wait NoRoom", "Node n1 offers 3 of its 4 GPUs", pod(gpus=4), None, [node("n1", 4, allocatable=3)]),
        case("deny NoRoom", "Submit it again", pod(gpus=4), policy(defaults={"noRoom": "Reject"}), BUSY),
        case("deny NoRoom", "n2, has 2 free", pod(gpus=4, nodeName="n2"), None, BUSY),
        case("admit Admitted", "of flavor gpu.", pod(gpus=4), policy(defaults={"noRoom": "Admit"}), BUSY),
        case("admit Admitted", "gpu.", pod(), [*policy()[:-1], settings(flavors={"gpu": {"autoscaled": True}})], []),
    ],
)
def test_answers(documents, objects, manifest, outcome, words):
    record = check(documents, objects, manifest)
    assert f"{record['verdict']} {record['reason']}" == outcome
    assert words in record["message"]


@pytest.mark.parametrize(
    ("selector", "allowed"),
    [
        ({}, True),
        (None, False),
        ({"matchLabels": {"team": "a"}}, True),
        ({"matchLabels": {"team": "a", "tier": "gold"}}, False),
        ({"matchLabels": {"kubernetes.io/metadata.name": "default"}}, True),
        ({"matchExpressions": [{"key": "team", "operator": "In", "values": ["a", "b"]}]}, True),
        ({"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["a"]}]}, False),
        ({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["a"]}]}, True),
        ({"matchExpressions": [{"key": "tier", "operator": "Exists"}]}, False),
        ({"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]}, True),
    ],
)
def test_namespace_selectors(selector, allowed):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", "labels": {"team": "a"}}}
    record = check(policy(queues=queue(namespaceSelector=selector)), [*NODES, namespace], pod())
    assert record["reason"] == ("Admitted" if allowed else "Forbidden")


def test_a_degraded_node_is_named_only_when_it_matters():
    record = check(policy(16), [*BUSY, node("small", 2, allocatable=1)], pod(gpus=4))
    assert record["reason"] == "NoRoom"
    assert "small" not in record["message"]


def test_a_refused_workload_costs_nothing():
    records = check_all(policy(8), NODES, [pod("a", 5), pod("b", 4), pod("c", 3)])
    assert [each["charge"] for each in records] == [{GPU: "5"}, {}, {GPU: "3"}]


def test_a_name_cannot_act_on_a_terminal():
    assert "Pod default/a\\x1b[2J\\nb needs" in check(policy(), NODES, pod("a\x1b[2J\nb", 99))["message"]
