"""What Volcano makes a job's PodGroup from: its queue, and its minimum."""

import pytest

from tests.support.builders import QUEUE, check, job, kueue, node, policy, queue, workload_of
from tests.support.kinds import MIN_MEMBER, kubeflow, task, vcjob, volcano_queue
from tests.support.leader import Leader
from webhook.mutation.patches import get_at, merged, set_at
from webhook.mutation.stamping import restored
from webhook.workloads.kinds import BUILT_IN

NODES = [node("n1")]
TEAM = volcano_queue("team")


def named_queue(obj):
    return get_at(obj, BUILT_IN.adapter_for(obj).volcano_queue_path)


@pytest.mark.parametrize(
    ("manifest", "objects", "expected"),
    [
        (vcjob(), [TEAM], "team"),
        (vcjob(queue="default", labels={QUEUE: "team"}), [TEAM], "team"),
        (vcjob("vj", task(nodeName="n1")), [TEAM], "team"),
        (vcjob(queue="mine", labels={QUEUE: "team"}), [TEAM], "mine"),
        (vcjob(queue="default"), [], "default"),
        (vcjob(), [TEAM | {"status": {"state": "Closed"}}], None),
        (kubeflow("PyTorchJob"), [TEAM], "team"),
        (kubeflow("MPIJob", spec={"runPolicy": {"suspend": True}}), [TEAM], "team"),
        (kubeflow("TFJob"), [], None),
    ],
)
def test_a_job_names_the_queue_that_it_is_charged_to_if_volcano_has_it(manifest, objects, expected):
    assert named_queue(check(policy(), NODES + objects, manifest)["object"]) == expected


def test_the_queue_survives_an_update_and_comes_off_a_copy():
    manifest = vcjob(queue="default")
    stored = check(policy(), [*NODES, TEAM], manifest)["object"]
    assert named_queue(restored(BUILT_IN.adapter_for(stored), manifest, stored)) == "team"
    copy = check(policy(queues=queue("other")), NODES, stored)
    assert (copy["queue"], named_queue(copy["object"])) == ("other", None)


def test_a_waiter_still_follows_its_local_queue():
    leader = Leader(policy(), [node("n1", unschedulable=True), TEAM])
    assert leader.submit(set_at(vcjob(), ("metadata", "namespace"), "default")) == "wait"
    assert named_queue(leader.objects["vj"]) == "team"
    leader.set_policy(policy(queues=[queue("new")[0], kueue("LocalQueue", "team2", "default", clusterQueue="new")]))
    leader.put(node("n1"))
    assert leader.release() == ["vj"]
    assert leader.stamp("vj").queue == "new"


@pytest.mark.parametrize(
    ("own", "change", "invalid"),
    [
        ({}, {"spec": {"parallelism": 2}}, True),
        ({}, {"spec": {"parallelism": 4}}, False),
        ({}, {"spec": {"parallelism": 0}}, False),
        ({}, {"status": {"succeeded": 2}}, False),
        ({}, {"spec": {"parallelism": 2}, "metadata": {"annotations": {MIN_MEMBER: "2"}}}, False),
        ({MIN_MEMBER: "3"}, {"spec": {"parallelism": 2}}, False),
    ],
)
def test_a_job_may_not_start_below_the_minimum_that_we_gave_it(own, change, invalid):
    manifest = merged(job("j", 3, schedulerName="volcano"), {"metadata": {"annotations": own}})
    problems = workload_of(merged(check(policy(), NODES, manifest)["object"], change)).problems
    assert ["until there are 3" in each for each in problems] == [True] * invalid
