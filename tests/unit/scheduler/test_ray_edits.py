"""A RayCluster's templates, counts and owner can all be edited while it runs."""

import copy

import pytest

from tests.support import gangs
from tests.support.builders import GPU, container, job, node, pod, policy
from tests.support.leader import Leader
from tests.support.waiting import WAIT
from webhook.model import keys
from webhook.mutation.patches import merged

NODES = [node(f"n{number}") for number in range(4)]
KUBERAY = "system:serviceaccount:ray-system:kuberay-operator"


def running(quota):
    leader = Leader(policy(quota, defaults=WAIT), NODES)
    leader.submit(gangs.ray_cluster())
    make_workers(leader, 0)
    return leader


def used(leader):
    return sum(amount for key, amount in leader.state.usage.items() if key.resource == GPU)


def edit(leader, gpus, replicas):
    cluster = copy.deepcopy(leader.objects["ray"])
    (group,) = cluster["spec"]["workerGroupSpecs"]
    group["replicas"], group["template"]["spec"]["containers"] = replicas, [container(gpus)]
    leader.put(cluster)
    leader.settle()


def owned_by(owner, manifest):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | owner["metadata"] | {"controller": True}
    return merged(manifest, {"metadata": {"ownerReferences": [reference]}})


def make_workers(leader, *indexes, group=0):
    spec = leader.objects["ray"]["spec"]["workerGroupSpecs"][group]
    for index in indexes:
        labels = {"ray.io/group": spec["groupName"], "ray.io/worker-group-replica-index": str(index)}
        metadata = {"name": f"{spec['groupName']}-{index}", "namespace": "default", "labels": labels}
        worker = merged(spec["template"], {"apiVersion": "v1", "kind": "Pod", "metadata": metadata})
        leader.submit(owned_by(leader.objects["ray"], worker), KUBERAY)
    leader.settle()


def test_small_pods_that_name_it_as_owner_win_no_large_slots():
    leader = running(8)
    edit(leader, 0, 4)
    for number in range(4):
        leader.put(owned_by(leader.objects["ray"], pod(f"d{number}", 0, nodeName="n1", labels={keys.POD_SET: "work"})))
    leader.settle()
    edit(leader, 8, 4)
    leader.remove("d0", "d1", "d2", "d3")
    make_workers(leader, 1, 2, 3)
    assert used(leader) == 8


@pytest.mark.parametrize(("quota", "gpus"), [(8, 1), (16, 2)])
def test_growth_from_a_smaller_template_stays_within_quota_and_is_whole_once_the_large_pod_has_gone(quota, gpus):
    leader = running(quota)
    edit(leader, gpus, 8)
    make_workers(leader, *range(1, 8))
    assert used(leader) == quota
    leader.remove("work-0")
    leader.settle()
    assert (used(leader), all(leader.planned_node(f"work-{index}") for index in range(1, 8))) == (quota, True)


def test_a_group_that_is_copied_from_another_starts():
    leader = running(16)
    cluster = copy.deepcopy(leader.objects["ray"])
    cluster["spec"]["workerGroupSpecs"].append(cluster["spec"]["workerGroupSpecs"][0] | {"groupName": "more"})
    leader.put(cluster)
    make_workers(leader, 0, group=1)
    assert (used(leader), leader.planned_node("more-0")) == (16, "n1")


def test_an_old_ray_job_is_no_place_in_line():
    leader = running(8)
    leader.submit(job("first", 1, 8))
    leader.put(
        old := merged(gangs.ray_job("old"), {"metadata": {"uid": "u", "creationTimestamp": "2020-01-01T00:00:00Z"}})
    )
    leader.submit(owned_by(old, gangs.ray_cluster("late")))
    leader.remove("work-0", "ray")
    leader.settle()
    assert [leader.stamp(each).state for each in ("first", "late")] == ["admitted", "waiting"]
