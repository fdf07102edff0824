"""Evicting for a preemptor, from its create to its victims' return."""

import pytest

from tests.support.builders import GPU, RACK, flavor, kueue, node, pod, policy, queue, settings, topology
from tests.support.world import CLASSES, World, gang
from webhook.model import keys
from webhook.scheduler.actions import Admit, Delete

ANY, LOWER = {"reclaimWithinCohort": "Any"}, {"withinClusterQueue": "LowerPriority"}
TWO = [node("n1"), node("n2")]


def lending(nodes=TWO, owned=16, *, rules=ANY, defaults=None, extra=(), **preemption):
    queues = [*queue("owner", owned, cohortName="all", preemption=rules), *queue("guest", 0, cohortName="all")]
    own = {"preemption": {"enabled": True, **preemption}, "defaults": defaults or {}}
    return World([*policy(queues=queues, **own), *CLASSES], [*nodes, *extra])


def test_an_owner_takes_its_quota_back_and_the_victim_returns_ahead_of_later_waiters():
    world = lending(defaults={"overQuota": "Wait"})
    for name in ("older", "newer", "later"):
        world.start(gang(name, 8, "guest"))
    assert world.start(gang("mine", 8, "owner"), 20) == "wait"
    assert world.said.endswith("on n2 once this has been evicted: Job default/newer of queue guest.")
    world.run(4)
    assert (world.running(), world.kept()) == ({"older"}, {"mine": "Preemptor"})
    world.run(2)
    assert (world.running(), world.kept()) == ({"older", "mine"}, {})
    world.run(25)
    assert (world.running(), world.evicted()) == ({"older", "newer"}, ["newer"])
    assert world.told("newer", "Preempted") == [
        "[InCohortReclamation] It is evicted for Job default/mine of queue owner, which takes back quota that this "
        "queue had borrowed. It keeps its place in line, and starts again by itself."
    ]


def test_a_policy_that_does_not_enable_preemption_evicts_nothing():
    queues = [
        *queue("owner", 16, cohortName="all", preemption=ANY | LOWER),
        *queue("guest", 0, cohortName="all"),
    ]
    world = World([*policy(queues=queues, defaults={"overQuota": "Wait"}), *CLASSES], TWO)
    world.start(gang("borrows", 8, "guest"))
    world.start(gang("own", 8, "owner", priority="low"))
    world.start(gang("mine", 8, "owner", pods=2, priority="urgent"))
    queues[2]["spec"]["stopPolicy"] = "HoldAndDrain"
    world.set_policy([*policy(queues=queues, defaults={"overQuota": "Wait"}), *CLASSES])
    world.run(86_400, 300)
    assert (world.running(), world.evicted()) == ({"borrows", "own"}, [])


def test_room_that_is_freed_goes_to_nobody_else_even_after_a_crash():
    world = lending(defaults={"overQuota": "Wait"})
    for name in ("quick", "slow"):
        world.start(gang(name, 8, "guest"))
    world.stuck.add("slow")
    world.start(gang("mine", 8, "owner", pods=2))
    world.run(10)
    world.crash()
    assert world.start(gang("new", 1, "guest")) == "wait"
    assert "is kept for Job default/mine of queue owner, for which others are evicted" in world.said
    world.run(10)
    assert world.running() == set()
    world.stuck.clear()
    world.run(1)
    assert (world.running(), sorted(world.evicted())) == ({"mine"}, ["quick", "slow"])


def test_a_victim_that_never_goes_is_made_up_for():
    world = lending()
    for name in ("older", "newer"):
        world.start(gang(name, 8, "guest"))
    world.stuck.add("newer")
    world.start(gang("mine", 8, "owner"))
    world.run(60)
    assert world.evicted() == ["newer"]
    world.run(25)
    assert (world.running(), world.evicted()) == ({"mine"}, ["newer", "older"])


def test_the_rack_that_costs_least_is_freed():
    nodes = [node(f"{rack}{n}", rack=rack) for rack in "ab" for n in (1, 2)]
    world = lending(nodes, 32)
    for name, host, gpus in (("one", "a1", 4), ("x", "b1", 4), ("y", "b1", 4), ("z", "b2", 4)):
        world.start(gang(name, gpus, "guest", nodeSelector={keys.HOSTNAME: host}))
    world.start(gang("mine", 8, "owner", pods=2, required=RACK))
    world.run(10)
    assert world.evicted() == ["one"]
    # It comes back on its own host only.
    assert world.running() == {"mine", "x", "y", "z"}


def test_nobody_is_evicted_unless_that_is_enough():
    world = lending(defaults={"overQuota": "Wait"})
    world.start(gang("job", 8, "guest"))
    world.start(pod("notebook", 8, queue="guest"))
    world.start(gang("mine", 8, "owner", pods=2))
    assert "cannot make room by evicting: of the workloads that its queue's policy names, 1 is a bare pod" in world.said
    world.run(30)
    assert world.evicted() == []


def test_bare_pods_go_when_the_policy_says_so():
    world = lending(barePods=True)
    world.start(pod("notebook", 8, queue="guest"))
    world.start(gang("mine", 8, "owner", pods=2))
    world.run(10)
    assert (world.running(), world.evicted()) == ({"mine"}, ["notebook"])


def test_work_is_safe_for_its_minimum_run_time():
    world = lending(minRuntimeSeconds=100, defaults={"overQuota": "Wait"})
    world.start(gang("guest", 8, "guest", pods=2))
    world.start(gang("mine", 8, "owner"))
    world.run(99)
    assert world.evicted() == []
    world.run(20)
    assert world.running() == {"mine"}


NEVER = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "polite"}}


@pytest.mark.parametrize("spec", [{"preemptionPolicy": "Never"}, {"priorityClassName": "polite"}])
def test_a_workload_can_renounce_preemption(spec):
    world = lending(extra=[NEVER | {"value": 5, "preemptionPolicy": "Never"}])
    world.start(gang("guest", 8, "guest", pods=2))
    assert world.start(gang("mine", 8, "owner", **spec)) == "deny"


def budget(allowed):
    spec = {"selector": {"matchLabels": {"app": "web"}}}
    metadata = {"name": "pdb", "namespace": "default"}
    status = {"disruptionsAllowed": allowed}
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": metadata,
        "spec": spec,
        "status": status,
    }


@pytest.mark.parametrize(("allowed", "evicted"), [(1, 0), (2, 2)])
def test_a_budget_must_cover_all_the_victims(allowed, evicted):
    world = lending(defaults={"overQuota": "Wait"}, extra=[budget(allowed)])
    world.serve("web", 2, 8, "guest")
    world.start(gang("mine", 8, "owner", pods=2))
    world.run(60)
    assert (len(world.evicted()), world.running()) == (evicted, {"mine"} if evicted else {"web"})


def test_a_victim_that_refuses_its_eviction_is_passed_over():
    world = lending()
    for name in ("older", "newer"):
        world.start(gang(name, 8, "guest"))
    world.start(gang("mine", 8, "owner"))
    while len(world.evicted()) < 3:
        world.step(world.scheduler.start_work)
        world.store("denied by another webhook")
        world.now += 1
    world.run(10)
    assert world.running() == {"mine", "newer"}


def test_a_preemptor_that_is_deleted_keeps_nothing():
    world = lending()
    world.start(gang("guest", 8, "guest", pods=2))
    world.start(gang("mine", 8, "owner"))
    world.run(1)
    world.remove("mine")
    world.run(10)
    assert (world.running(), world.kept()) == ({"guest"}, {})


def test_two_preemptors_do_not_count_on_the_same_victim():
    world = lending()
    for name in ("a", "b"):
        world.start(gang(name, 8, "guest"))
    for name in ("first", "second", "third"):
        world.start(gang(name, 4, "owner"))
    world.run(10)
    assert (world.running(), sorted(world.evicted())) == ({"first", "second", "third"}, ["a", "b"])


def test_a_preemptor_does_not_name_an_earlier_ones_victims_beside_its_own():
    world = lending()
    for name in ("a", "b"):
        world.start(gang(name, 8, "guest"))
    world.start(gang("first", 4, "owner"))
    world.start(gang("second", 4, "owner", pods=3))
    victims = {
        each.identity.name: [one.identity.name for one in each.nomination.victims] for each in world.state.nominees
    }
    assert victims == {"first": ["b"], "second": ["a"]}
    world.run(10)
    assert world.running() == {"first", "second"}


def two_flavors(**spec):
    queues = queue("team", flavors={"a": 8, "b": 8}, preemption=LOWER, **spec)
    documents = [topology(), flavor("a"), flavor("b"), *queues, settings(preemption={"enabled": True}), *CLASSES]
    return World(documents, [node("a1", pool="a"), node("b1", pool="b")])


@pytest.mark.parametrize(("when", "hosts"), [("TryNextFlavor", ("a1", "b1")), ("MayStopSearch", ("b1", "a1"))])
def test_when_can_preempt_and_a_victim_that_comes_back_in_another_flavor(when, hosts):
    world = two_flavors(flavorFungibility={"whenCanPreempt": when})
    world.start(gang("low", 8, "team", priority="low"))
    world.start(gang("high", 8, "team", priority="high"))
    world.run(10)
    assert (world.planned_node("low"), world.planned_node("high")) == hosts


def test_work_that_ran_before_enforcement_is_suspended_whole():
    world = lending()
    earlier = gang("earlier", 8, "guest", pods=2)
    earlier["metadata"]["uid"], world.began["earlier"] = "earlier", 0
    world.put(earlier)
    for host in ("n1", "n2"):
        world.put(pod(f"on-{host}", 8, nodeName=host, owner={"name": "earlier", "uid": "earlier"}))
    world.start(gang("mine", 8, "owner"), 10)
    world.run(8)
    assert (world.running(), world.evicted()) == ({"mine"}, ["earlier"])
    world.run(15)
    assert world.running() == {"earlier"}


def volcano_queue(name, deserved, **spec):
    spec = {"deserved": {GPU: deserved}, **spec}
    return {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": {"name": name}, "spec": spec}


@pytest.mark.parametrize(
    ("spec", "marks", "evicted"),
    [
        ({}, None, ["newer"]),
        ({}, {keys.PREEMPTABLE: "false"}, ["older"]),
        ({"reclaimable": False}, None, []),
        ({"guarantee": {"resource": {GPU: 12}}}, None, []),
    ],
)
def test_volcano_queues_reclaim_what_they_deserve(spec, marks, evicted):
    queues = [volcano_queue("owner", 8), volcano_queue("guest", 12 if "guarantee" in spec else 8, **spec)]
    world = World(policy(queues=queues, preemption={"enabled": True}), TWO)
    world.start(gang("older", 8, "guest"))
    world.start(gang("newer", 8, "guest", marks=marks))
    world.start(gang("mine", 8, "owner"))
    world.run(10)
    assert world.evicted() == evicted


def test_fair_sharing_evens_out_what_is_borrowed_and_then_rests():
    queues = [each for name in "ab" for each in queue(name, 0, cohortName="all", preemption=ANY)]
    shared = kueue("Cohort", "all", resourceGroups=queue(quota=16)[0]["spec"]["resourceGroups"])
    own = {"preemption": {"enabled": True, "fairSharing": {}}, "defaults": {"overQuota": "Wait"}}
    world = World(policy(queues=[*queues, shared], **own), TWO)
    for name in "ab":
        for number in range(4):
            world.start(gang(f"{name}{number}", 4, name))
    world.run(300)
    assert (world.running(), sorted(world.evicted())) == ({"a0", "a1", "b0", "b1"}, ["a2", "a3"])


def test_nobody_goes_on_giving_way_to_a_job_that_cannot_be_resumed():
    world = lending()
    world.start(gang("victim", 8, "guest", pods=2))
    world.start(gang("mine", 8, "owner", pods=2))
    store = world.store

    def refusing_its_start():
        starts = [(name, each) for name, each in world._unstored if isinstance(each, Admit) and name.name == "mine"]
        others, world._unstored = [each for each in world._unstored if each not in starts], starts
        store("refused by another webhook")
        world._unstored = others
        return store()

    world.store = refusing_its_start
    world.run(600)
    assert (world.running(), world.evicted(), world.kept()) == ({"victim"}, ["victim"], {})


def test_a_waiter_that_renounces_preemption_does_not_speak_for_its_like():
    classes = [
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": 5, **more}
        for name, more in (("polite", {"preemptionPolicy": "Never"}), ("usual", {}))
    ]
    world = lending(extra=classes, defaults={"overQuota": "Wait"}, minRuntimeSeconds=60)
    world.start(gang("borrows", 8, "guest", pods=2))
    for name in ("polite", "usual"):
        world.start(gang(name, 8, "owner", priorityClassName=name))
    world.run(90)
    assert "usual" in world.running()


def test_force_deletion_waits_for_a_victims_grace_period():
    queues = [*queue("owner", 16, cohortName="all", preemption=ANY), *queue("guest", 0, cohortName="all")]
    world = World(policy(queues=queues, preemption={"enabled": True}, repair={"forceDeleteAfterSeconds": 30}), TWO, 100)
    world.start(gang("victim", 8, "guest", pods=2))
    world.start(gang("mine", 8, "owner"))
    world.stuck.add("victim")
    deleted = []
    execute = world.execute
    world.execute = lambda cycle: (deleted.extend(e for e in cycle.actions if isinstance(e, Delete)), execute(cycle))
    world.run(99)
    assert not deleted
    world.run(5)
    assert deleted


def test_an_owner_hears_what_protects_the_borrower():
    world = lending(minRuntimeSeconds=600, defaults={"overQuota": "Wait"})
    world.start(gang("borrows", 8, "guest", pods=2))
    world.start(gang("mine", 8, "owner"))
    world.run(3)
    assert "1 is within the minimum run time of 600 s" in world.told("mine", "Waiting")[0]


def test_a_large_gang_is_spared_where_smaller_victims_free_a_node():
    world = lending([*TWO, node("n3")], 24)
    for name, gpus, pods in (("half-1", 4, 1), ("half-2", 4, 1), ("newest", 8, 2)):
        world.start(gang(name, gpus, "guest", pods=pods))
    world.start(gang("mine", 8, "owner"))
    world.run(7)
    assert world.running() == {"mine", "newest"}
