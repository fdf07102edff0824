"""When a waiter will start, as `why` and the Waiting Event tell it."""

import random

import pytest

from tests.support.builders import node, policy, queue
from tests.support.commands import run, run_json, saved
from tests.support.leader import EPOCH
from tests.support.world import World, gang
from webhook.model.instant import format_timestamp, parse_timestamp
from webhook.mutation.patches import merged
from webhook.scheduler.latest_start import latest_start
from webhook.scheduler.pending import decide_pending
from webhook.simulation.forecast import estimate_starts, present_of

TWO = [node("n1"), node("n2")]


def team(**spec):
    documents = policy(queues=queue(quota=16, **spec), defaults={"overQuota": "Wait"})
    return documents, World(documents, TWO, grace=0)


def stamp_at(second):
    return format_timestamp(round((EPOCH + second) * 10**6))[:19] + "Z"


def finished(world, seconds):
    for number, each in enumerate(seconds):
        world.start(gang(f"old-{number}", 1, "team"))
        done = {"conditions": [{"type": "Complete", "status": "True"}]}
        times = {"startTime": stamp_at(-9000), "completionTime": stamp_at(each - 9000)}
        world.remove(*(pod["metadata"]["name"] for pod in world.pods_of(f"old-{number}")))
        world.put(merged(world.objects[f"old-{number}"], {"status": done | times}))


@pytest.fixture
def why(tmp_path):
    def ask(documents, world, name):
        """Through a snapshot. The times are minutes from now."""
        now = world.clock.wall()
        header = {"apiVersion": "gpuwarden.io/v1alpha1", "kind": "Snapshot"}
        header["spec"] = {"version": 1, "takenAt": format_timestamp(now)}
        policy_flag, cluster_flag = saved(tmp_path, documents, [header, *TWO, *world.live()])
        (tmp_path / "snapshot.yaml").write_text(run("snapshot", cluster_flag).stdout)
        (answer,) = run_json("why", f"job/{name}", policy_flag, "--cluster", tmp_path / "snapshot.yaml", status=1)
        times = (answer[key] for key in ("latestStart", "estimatedStart"))
        return *(each and round((parse_timestamp(each) - now) / 60e6) for each in times), " ".join(answer["details"])

    return ask


@pytest.mark.parametrize(
    ("limits", "pods", "rival", "minutes"),
    [
        ((600, 1200), 1, None, 10),
        ((600, 1200), 2, None, 20),
        ((600, None), 1, None, 10),
        ((600, None), 2, None, None),
        ((600, 1200), 2, {"limit": 300}, 25),
        ((600, 1200), 2, {}, None),
        ((600, 1200), 2, {"pods": 2}, 20),
    ],
)
def test_time_limits_prove_a_latest_start(why, limits, pods, rival, minutes):
    documents, world = team()
    for number, limit in enumerate(limits):
        world.start(gang(f"runs-{number}", 8, "team", limit=limit))
    world.start(gang("mine", 8, "team", pods=pods))
    if rival is not None:
        world.start(gang("rival", 8, "team", **rival))
    latest, estimate, said = why(documents, world, "mine")
    assert (latest, estimate) == (minutes, None)
    assert ("no later than" if minutes else "No start time can be given") in said
    world.run(1)
    assert ("no later than" in world.told("mine", "Waiting")[0]) == bool(minutes)


@pytest.mark.parametrize("seed", range(8))
def test_no_waiter_starts_after_the_time_that_it_was_given(seed):
    chance, names = random.Random(seed), ("a", "b")
    strategy = "StrictFIFO" if seed % 3 == 0 else "BestEffortFIFO"
    queues = [each for name in names for each in queue(name, 8, cohortName="all", queueingStrategy=strategy)]
    world = World(policy(queues=queues, defaults={"overQuota": "Wait", "reserveAfterSeconds": 30}), TWO, grace=0)
    for number in range(7):
        # Long enough for a nomination to stall. The last one may have no limit, and run for longer than any.
        limit, (pods, gpus) = chance.randrange(400, 2000), chance.choice([(1, 2), (1, 4), (1, 8), (2, 8)])
        limit, seconds = (None, 9000) if number == 6 and seed % 2 else (limit, chance.randrange(200, limit))
        world.start(gang(f"j{number}", gpus, chance.choice(names), pods=pods, limit=limit), seconds)
    promised, state = [], world.state
    while state.pending:
        for each in state.pending:
            decision = decide_pending(each, state, world.clock.now())
            promised += [(each.identity.name, at)] if (at := latest_start(each, decision, state)) else []
        world.run(100, 20)
        # A step for each job before it to be seen to end.
        assert not [name for name, at in promised if name not in world.starts and at + 140e6 < world.clock.wall()]
    assert promised


@pytest.mark.parametrize(("history", "age", "minutes"), [(5, 0, 60), (5, 1200, 45), (5, 3600, 90), (4, 0, None)])
def test_finished_jobs_give_an_estimate(why, history, age, minutes):
    documents, world = team()
    finished(world, [600, 1500, 1800, 2400, 3000][:history])
    world.start(gang("runs", 8, "team", pods=2))
    world.now += age
    for name in ("ahead", "mine"):
        world.start(gang(name, 8, "team", pods=2))
    latest, estimate, said = why(documents, world, "mine")
    assert (latest, estimate) == (None, minutes)
    assert ("Estimate: it may start at about" in said) == bool(minutes)


def test_a_services_time_limit_proves_nothing(why):
    documents = policy(16, defaults={"overQuota": "Wait", "defaultRuntimeSeconds": 600})
    world = World(documents, TWO)
    world.serve("web", 2, 8, "team")
    world.start(gang("mine", 8, "team", pods=2))
    assert why(documents, world, "mine")[0] is None


def test_a_service_is_never_expected_to_end(why):
    documents, world = team()
    finished(world, [600] * 5)
    world.serve("web", 1, 8, "team")
    world.start(gang("mine", 8, "team", pods=2))
    assert why(documents, world, "mine")[:2] == (None, None)


def test_the_event_is_sent_again_once_there_is_an_estimate():
    _, world = team()
    finished(world, [600] * 5)
    world.start(gang("runs", 8, "team", pods=2))
    world.start(gang("mine", 8, "team"))
    world.run(1)
    world.scheduler.events.estimates = estimate_starts(present_of(world.state))
    world.run(120)
    assert ["Estimate" in each for each in world.told("mine", "Waiting")] == [False, True]
    assert world.running() >= {"runs"} and "mine" not in world.running()
