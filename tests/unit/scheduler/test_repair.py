"""When a pin counts as stuck, what is done about it, and what is said."""

import pytest

from tests.support.builders import GPU, RACK, job, node, pod, policy, queue
from tests.support.kinds import task, vcjob
from tests.support.leader import Leader

TWO_RACKS = [node(f"n{n}", 4, rack=f"r{n // 3}") for n in range(6)]
LONGEST_BACKOFF = 300
TIMEOUT = {"stuckAfterSeconds": 30}


def changed_node(name, how):
    changed = node(name, 4, rack="r0", allocatable=3 if how == "short" else None, unschedulable=how == "cordoned")
    changed["status"]["conditions"][0]["status"] = "Unknown" if how == "lost" else "True"
    return changed


def running_gang(pods=2, quota=24, nodes=TWO_RACKS, required=RACK, **own):
    leader = Leader(policy(quota, **own), nodes)
    leader.submit(job("g", pods, 4, required=required))
    assert [leader.make_pod("g", rank) for rank in range(pods)] == [f"n{n}" for n in range(pods)]
    return leader


def gpus_charged(leader):
    return sum(amount for key, amount in leader.state.usage.items() if key.resource == GPU)


@pytest.mark.parametrize("rank", [0, None])
@pytest.mark.parametrize("how", ["gone", "cordoned", "short", "lost"])
def test_a_replacement_moves_inside_its_rack(how, rank):
    leader = running_gang()
    leader.remove("g-0")
    leader.put(changed_node("n0", how), gone=how == "gone")
    assert leader.make_pod("g", rank, "new") == "n2"
    assert gpus_charged(leader) == 8


def test_a_replacement_waits_for_its_own_slot_while_its_predecessor_stops():
    leader = running_gang()
    leader.terminate("g-0")
    assert leader.make_pod("g", 0, "new") is None
    assert leader.release() == leader.wait(10) == []
    leader.remove("g-0")
    assert leader.release() == ["new"]
    assert leader.planned_node("new") == "n0"


@pytest.mark.parametrize("rank", [0, None])
def test_a_replacement_starts_beside_a_pod_stranded_on_a_lost_node_and_both_are_charged(rank):
    leader = running_gang()
    leader.put(changed_node("n0", "lost"))
    leader.terminate("g-0")
    assert leader.make_pod("g", rank, "new") == "n2"
    assert leader.make_pod("g", rank, "one-too-many") is None
    assert gpus_charged(leader) == 12
    leader.remove("g-0")
    assert leader.release() == [] and gpus_charged(leader) == 8


def test_a_stranded_pod_in_a_full_queue_is_named_and_left_alone():
    leader = running_gang(quota=8)
    leader.put(changed_node("n0", "lost"))
    leader.terminate("g-0")
    assert leader.make_pod("g", 0, "new") is None
    assert leader.release() == leader.wait(300) == leader.release() == leader.deleted == []
    assert ["still terminating on the lost node n0" in each.message for each in leader.events] == [True]


def test_with_force_deletion_a_stranded_pod_in_a_full_queue_brings_a_new_plan():
    leader = running_gang(quota=8, repair={"forceDeleteAfterSeconds": 10})
    leader.put(changed_node("n0", "lost"))
    leader.terminate("g-0")
    leader.make_pod("g", 0, "new")
    leader.release()
    assert leader.wait(6) == ["g"]
    leader.remove("g-1", "new")
    assert leader.wait(10) == leader.release() == leader.deleted == []
    leader.wait(1)
    assert leader.deleted == ["g-0"]
    leader.remove("g-0")
    assert leader.release() == ["g"]


def test_a_new_plan_waits_for_old_pods_but_not_for_stranded_ones():
    leader = running_gang(3)
    leader.put(changed_node("n0", "lost"))
    leader.terminate("g-0")
    leader.make_pod("g", 0, "new")
    leader.release()
    assert leader.wait(8) == ["g"]
    assert "once its old pods have gone (2 pods left)" in leader.events[-1].message
    assert leader.release() == []
    leader.remove("g-1", "g-2", "new")
    assert leader.release() == ["g"]
    assert [leader.make_pod("g", rank, f"again-{rank}") for rank in range(3)] == ["n3", "n4", "n5"]
    assert gpus_charged(leader) == 16


def test_a_job_without_a_required_domain_keeps_its_pods_while_a_replacement_waits_for_room():
    leader = running_gang(3, nodes=TWO_RACKS[:3], required=None)
    leader.remove("g-0")
    leader.put(changed_node("n0", "cordoned"))
    assert leader.make_pod("g", 0, "new") is None
    assert leader.submit(job("other", 1, 4)) == "wait"
    assert leader.release() == leader.wait(300) == []
    leader.put(TWO_RACKS[3])
    assert leader.release() == ["new"]


def test_each_new_plan_avoids_the_failed_node_and_backs_off():
    leader = Leader(policy(repair=TIMEOUT), TWO_RACKS)
    leader.submit(job("g", 1, 4))
    nodes, pauses = [], []
    for _ in range(5):
        nodes.append(leader.make_pod("g", 0, bind=False))
        assert leader.wait(30) == []
        assert leader.wait(1) == ["g"]
        leader.remove("g-0")
        pauses.append(next(seconds for seconds in range(1, 99) if leader.release() or leader.wait(1)))
    assert len(set(nodes)) == 5
    assert pauses == [1, 1, 3, 7, 15]


def fail_its_plan(leader):
    planned = leader.make_pod("g", 0, bind=False)
    assert leader.wait(31) == ["g"]
    leader.remove("g-0")
    return planned


def test_a_job_that_every_node_has_failed_does_not_go_back_to_the_last():
    leader = Leader(policy(repair=TIMEOUT), TWO_RACKS[:2])
    leader.submit(job("g", 1, 4))
    nodes = []
    for _ in range(4):
        nodes.append(fail_its_plan(leader))
        leader.now += LONGEST_BACKOFF
        assert leader.release() == ["g"]
    assert nodes == ["n0", "n1", "n0", "n1"]


def test_the_backoff_starts_afresh_after_a_plan_that_held():
    leader = Leader(policy(repair=TIMEOUT), TWO_RACKS)
    leader.submit(job("g", 1, 4))
    for _ in range(3):
        leader.edit("g", status={"startTime": "2020-01-01T00:00:00Z"})
        fail_its_plan(leader)
        assert leader.release() == ["g"] and leader.stamp("g").replans == 1


@pytest.mark.parametrize("has_pods", [False, True])
def test_a_kind_without_suspend_is_planned_again_only_while_none_of_its_pods_has_started(has_pods):
    leader = Leader(policy(), TWO_RACKS)
    manifest = vcjob("g", task(replicas=2, gpus=4, required=RACK))
    manifest["metadata"]["namespace"] = "default"
    leader.submit(manifest)
    if has_pods:
        assert leader.make_pod("g", None, "first") == "n0"
    for name in ("n0", "n1", "n2"):
        leader.put(changed_node(name, "cordoned"))
    assert leader.make_pod("g", None, "second") is None
    leader.release()
    assert leader.wait(6) + leader.release() + leader.release() == ([] if has_pods else ["g", "g", "second"])
    assert [each.reason for each in leader.events].count("StuckPin") == has_pods


def test_a_node_that_recovers_within_the_grace_costs_nothing():
    leader = Leader(policy(), TWO_RACKS)
    leader.submit(job("g", 1, 4))
    assert leader.make_pod("g", 0, bind=False) == "n0"
    for how in ("cordoned", "well", "short", "well"):
        leader.put(changed_node("n0", how))
        assert leader.wait(4) == []
    leader.put(changed_node("n0", "short"))
    assert leader.wait(6) == ["g"]


@pytest.mark.parametrize(("one_is_stuck", "replanned"), [(False, []), (True, ["g"])])
def test_a_stream_of_short_pods_neither_looks_stuck_nor_hides_one_that_is(one_is_stuck, replanned):
    leader = Leader(policy(repair=TIMEOUT), TWO_RACKS)
    leader.submit(job("g", 2, 4, spec={"completions": 999}))
    leader.make_pod("g", 0, bind=not one_is_stuck)
    written = []
    for rank in range(2, 40):
        leader.make_pod("g", rank, bind=False)
        written += leader.wait(1)
        leader.remove(f"g-{rank}")
    assert written == replanned


def test_a_gang_that_binds_slowly_is_not_stuck():
    leader = Leader(policy(24, repair=TIMEOUT), TWO_RACKS)
    leader.submit(job("g", 5, 4))
    for rank, name in enumerate([leader.make_pod("g", rank, bind=False) for rank in range(5)]):
        assert leader.wait(25) == []
        leader.edit(f"g-{rank}", spec={"nodeName": name})


@pytest.mark.parametrize(
    ("owner", "deleted"), [("ReplicaSet", True), ("StatefulSet", True), ("Other", False), ("", False)]
)
def test_only_a_pod_that_will_be_replaced_is_deleted(owner, deleted):
    leader = Leader(policy(repair=TIMEOUT), TWO_RACKS)
    reference = {"kind": owner, "name": "o", "uid": "owner"} if owner else None
    leader.submit(pod("p", 4, owner=reference))
    leader.wait(99)
    assert bool(leader.deleted) == deleted
    assert [(each.name, each.reason) for each in leader.events] == [("p", "StuckPin")]
    leader.remove("p")
    leader.submit(pod("next", 4, owner=reference))
    assert (leader.planned_node("next") != leader.planned_node("p")) == deleted


def test_a_waiter_is_told_once_then_when_the_reason_changes_and_then_rarely():
    leader = Leader(policy(4, defaults={"overQuota": "Wait"}), TWO_RACKS[:1])
    leader.submit(job("running", 1, 4))
    leader.submit(job("waiting", 1, 4))
    leader.wait(600)
    assert [each.message[:11] for each in leader.events] == ["[OverQuota]"]
    leader.put(changed_node("n0", "short"))
    leader.remove("running")
    leader.wait(3600)
    assert [each.message[:8] for each in leader.events[1:]] == ["[NoRoom]"] * 2


def test_a_waiter_that_only_strict_order_holds_back_is_told_so():
    leader = Leader(policy(queues=queue(queueingStrategy="StrictFIFO"), defaults={"overQuota": "Wait"}), TWO_RACKS)
    for name, pods in (("running", 1), ("head", 2), ("behind", 1)):
        leader.submit(job(name, pods, 4))
    leader.wait(1)
    assert "is behind 1 waiting workload" in {each.name: each.message for each in leader.events}["behind"]


@pytest.mark.parametrize(("succeeded", "replanned"), [(0, ["g"]), (1, [])])
def test_a_work_queue_is_planned_again_only_while_its_pods_would_come_back(succeeded, replanned):
    leader = Leader(policy(24, repair=TIMEOUT), TWO_RACKS)
    leader.submit(job("g", 3, 4, indexed=False, spec={"completions": None}, required=RACK))
    leader.make_pod("g", None, "running")
    leader.make_pod("g", None, "stuck", bind=False)
    leader.edit("g", status={"succeeded": succeeded})
    assert leader.wait(40) == replanned
    assert sum("It is a work queue" in each.message for each in leader.events) == succeeded
