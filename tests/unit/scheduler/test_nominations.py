"""Room that is kept without evicting anybody."""

import pytest

from tests.support.builders import node, pod, policy, queue
from tests.support.world import CLASSES, World, gang
from webhook.mutation.patches import merged

TWO = [node("n1"), node("n2")]


def cohort(nodes=TWO, owned=16, **defaults):
    queues = [*queue("owner", owned, cohortName="all"), *queue("guest", 0, cohortName="all")]
    return World([*policy(queues=queues, defaults={"overQuota": "Wait", **defaults}), *CLASSES], nodes)


def seconds_beside_small_jobs(world, theirs, most=400):
    """How long a gang waits while a job of 30 s comes every 10 s."""
    for second in range(0, most, 10):
        world.start(gang(f"small-{second}", 2, theirs), 30)
        if second == 30:
            world.start(gang("gang", 8, "owner", pods=2))
        world.run(10)
        if "gang" in world.running():
            return second - 30
    return None


def test_borrowers_do_not_keep_an_owner_out():
    assert seconds_beside_small_jobs(cohort(reserveAfterSeconds=None), "guest") <= 30


@pytest.mark.parametrize(("after", "waits"), [(100, range(100, 140)), (None, [None])])
def test_its_own_team_keeps_a_gang_out_only_until_it_has_waited_long(after, waits):
    assert seconds_beside_small_jobs(cohort(reserveAfterSeconds=after), "owner") in waits


def test_only_as_much_is_kept_as_it_needs_on_the_node_that_drains_soonest():
    world = cohort([*TWO, node("n3")], 32)
    world.serve("web", 1, 5, "guest")
    world.start(gang("long", 5, "guest", limit=900))
    world.start(gang("short", 5, "guest", limit=300))
    world.start(gang("mine", 8, "owner"))
    assert "gpuwarden keeps 8 nvidia.com/gpu on n3 for it" in world.said
    assert [world.start(gang(f"b{n}", 3, "guest")) for n in range(3)] == ["admit", "admit", "wait"]


def test_nothing_is_kept_on_nodes_that_services_hold():
    world = cohort()
    world.serve("web", 1, 1, "guest")
    world.start(gang("mine", 8, "owner", pods=2))
    world.run(7200, 60)
    assert world.kept() == {}
    assert world.start(gang("other", 8, "guest")) == "admit"


@pytest.mark.parametrize(("limit", "verdict"), [(200, "admit"), (400, "wait"), (None, "wait")])
def test_work_that_ends_in_time_may_use_kept_room(limit, verdict):
    world = cohort()
    world.start(gang("first", 8, "guest", limit=300))
    world.start(gang("mine", 8, "owner", pods=2))
    assert world.start(gang("filler", 8, "guest", limit=limit)) == verdict
    world.run(310)
    assert world.running() == {"mine"}


def test_a_nominee_starts_wherever_it_fits_first():
    world = cohort()
    world.start(gang("older", 8, "guest"), 10)
    world.start(gang("younger", 8, "guest"))
    world.start(gang("mine", 8, "owner"))
    assert "on n2 for it" in world.said
    world.run(12)
    assert (world.planned_node("mine"), world.kept()) == ("n1", {})


def kept_nodes(world):
    return {each.identity.name: sorted(each.nomination.assignments[0].nodes) for each in world.state.nominees}


def test_a_gang_trades_a_node_that_it_waits_for_against_one_that_has_come_free():
    world = cohort([*TWO, node("n3")], 64)
    for name, seconds in (("oldest", 10), ("middle", 30), ("youngest", None)):
        world.start(gang(name, 8, "guest"), seconds)
    world.start(gang("mine", 8, "owner", pods=2))
    world.start(gang("borrower", 8, "guest"))
    assert kept_nodes(world) == {"mine": ["n2", "n3"]}
    world.run(12)
    assert kept_nodes(world) == {"mine": ["n1", "n3"]}
    assert "borrower" not in world.running()
    world.run(20)
    assert world.running() == {"mine", "youngest"}


def test_nominees_that_each_give_way_to_the_next_come_to_rest():
    quotas = {"a": 6, "b": 6, "guest": 4}
    queues = [each for name, quota in quotas.items() for each in queue(name, quota, cohortName="all")]
    world = World(policy(queues=queues, defaults={"overQuota": "Wait", "reserveAfterSeconds": 0}), TWO)
    for name, gpus, theirs in (("g1", 8, "guest"), ("g2", 8, "guest"), ("long", 8, "a"), ("x", 6, "a"), ("y", 6, "b")):
        world.start(gang(name, gpus, theirs))
        world.run(3)
    stamps = [each.stamp.id for each in world.state.pending]
    world.run(30)
    assert world.kept() == {"long": "LongestWaiter", "x": "WithinQuota", "y": "WithinQuota"}
    assert [each.stamp.id for each in world.state.pending] == stamps


@pytest.mark.parametrize(("head_start", "longest"), [(100, "gang"), (1000, "single")])
def test_a_gangs_wait_counts_for_more_than_one_pods(head_start, longest):
    world = cohort(owned=16, reserveAfterSeconds=60)
    world.start(gang("a", 8, "owner", pods=2))
    world.start(gang("single", 8, "owner"))
    world.now += head_start
    world.start(gang("gang", 8, "owner", pods=2))
    world.now += 60
    world.run(2)
    assert world.kept() == {longest: "LongestWaiter"}


def test_a_nomination_that_makes_no_progress_lets_others_in_and_comes_back():
    world = cohort(reserveAfterSeconds=600)
    world.start(gang("long", 8, "guest"), 1500)
    world.start(gang("mine", 8, "owner", pods=2))
    world.start(gang("other", 8, "guest"), 100)
    world.run(590, 10)
    assert world.running() == {"long"}
    world.run(50, 10)
    assert world.running() == {"long", "other"}
    world.run(200, 10)
    assert list(world.kept()) == ["mine"]
    world.run(700, 10)
    assert world.running() == {"mine"}


def test_a_nomination_goes_with_its_node():
    world = cohort()
    world.start(gang("a", 8, "guest"))
    world.start(gang("mine", 8, "owner", pods=2))
    world.put(node("n1", unschedulable=True))
    world.run(3)
    assert world.kept() == {}


def test_the_longest_waiter_yields_to_higher_priority():
    world = cohort(reserveAfterSeconds=0)
    world.start(gang("a", 8, "owner"))
    world.start(gang("gang", 8, "owner", pods=2))
    world.run(2)
    assert world.kept() == {"gang": "LongestWaiter"}
    assert world.start(gang("equal", 1, "owner")) == "wait"
    assert world.start(gang("higher", 1, "owner", priority="high")) == "admit"


def without_its_pod(world):
    world.serve("web", 1, 8, "owner")
    world.start(gang("rest", 8, "guest"))
    world.start(gang("borrower", 8, "guest"))
    resume = world.pause("web")
    world.terminate(world.pods_of("web")[0]["metadata"]["name"])
    return resume


def test_a_deployment_keeps_its_room_between_two_pods():
    world = cohort()
    resume = without_its_pod(world)
    world.run(30)
    resume()
    world.run(1)
    assert world.running() == {"web", "rest"}


def test_but_not_for_long():
    world = cohort()
    without_its_pod(world)
    world.run(37)
    assert world.running() == {"borrower", "rest"}


def test_nor_once_it_is_scaled_down():
    world = cohort()
    without_its_pod(world)
    world.edit("web", spec={"replicas": 0})
    world.run(6)
    assert world.running() == {"borrower", "rest"}


def test_a_replacement_waits_for_its_forerunner_in_a_queue_that_refuses():
    world = cohort(overQuota="Reject")
    world.serve("web", 2, 8, "owner")
    world.terminate(world.pods_of("web")[0]["metadata"]["name"])
    world.run(1)
    assert len(world.state.pending) == 1
    world.run(6)
    assert (len(world.state.pending), len(world.pods_of("web"))) == (0, 2)


def lent_to_a_deployment(replicas, gpus, **defaults):
    queues = [*queue("owner", 16, cohortName="all"), *queue("guest", 0, cohortName="all")]
    world = World(policy(queues=queues, defaults={"overQuota": "Wait", **defaults}), [node("n1"), node("n2")])
    world.unready.add("web-rs")
    world.serve("web", replicas, gpus, "guest")
    return world


def test_no_room_is_kept_for_the_replacement_of_a_pod_that_we_evicted():
    world = lent_to_a_deployment(2, 8, podsReadyTimeoutSeconds=60)
    world.start(gang("mine", 8, "owner"))
    world.run(70)
    assert "mine" in world.running()


@pytest.mark.parametrize("claimant", [gang("other", 1, "guest"), pod("other", 8, queue="guest")])
def test_a_replacement_takes_no_more_than_is_kept_and_must_be_a_pod(claimant):
    world = lent_to_a_deployment(1, 1)
    world.start(gang("borrows", 8, "guest"))
    world.start(gang("mine", 8, "owner"))
    world.pause("web")
    world.remove(world.pods_of("web")[0]["metadata"]["name"])
    world.run(3)
    assert world.kept() == {"mine": "WithinQuota"}
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-rs", "uid": "web-rs", "controller": True}
    assert world.start(merged(claimant, {"metadata": {"ownerReferences": [owner]}})) == "wait"
