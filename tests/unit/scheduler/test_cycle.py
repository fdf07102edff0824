"""A cycle: what it may touch, how much it may do, and when it asks to run again."""

import heapq
import math

import pytest

from tests.support.builders import GPU, job, node, pod, policy, queue
from tests.support.leader import Leader
from tests.support.states import fingerprint
from webhook.scheduler import ordering
from webhook.scheduler.actions import Admit, Cycle, Evict, LetGo, Notify, Ungate
from webhook.scheduler.writes import MAX_IN_FLIGHT

WAIT = {"overQuota": "Wait"}
NODES = [node(f"n{n}", 4) for n in range(4)]


def test_a_cycle_returns_actions_and_leaves_the_state_as_it_was():
    leader, seen = Leader(policy(12, defaults=WAIT, repair={"stuckAfterSeconds": 30}), NODES), set()
    for name in ("ends", "replaces", "stuck", "waits", "waits-longer"):
        leader.submit(job(name, 1, 4))
    leader.make_pod("stuck", 0, bind=False)
    leader.make_pod("replaces", 0, "old")
    leader.terminate("old")
    leader.make_pod("replaces", 0, "new")
    leader.remove("ends", "old")
    for second in range(40):
        if second == 35:
            leader.set_policy(policy(12, mode="Audit"))
        before = fingerprint(leader.state)
        cycle = leader.scheduler.cycle(leader.state, leader.clock.now())
        assert fingerprint(leader.state) == before
        seen.update(map(type, cycle.actions))
        leader.execute(cycle)
        leader.store()
        leader.now += 1
    assert seen == {Admit, Ungate, Evict, LetGo, Notify}


def test_a_day_is_played_with_no_clock_but_the_times_that_cycles_ask_for():
    leader = Leader(policy(8, defaults=WAIT), NODES)
    started, ends, cycles, start = {}, [], 0, leader.now

    def begin(name):
        started[name] = (leader.now - start) / 3600
        heapq.heappush(ends, (leader.now + 6 * 3600, name))

    for name in "abcdefgh":
        if leader.submit(job(name, 1, 4)) == "admit":
            begin(name)
    while ends:
        cycle, cycles = leader.scheduler.cycle(leader.state, leader.clock.now()), cycles + 1
        leader.execute(cycle)
        for name in leader.store():
            begin(name)
        leader.now = min(cycle.again_at, ends[0][0])
        if leader.now == ends[0][0]:
            leader.remove(heapq.heappop(ends)[1])
    assert started == dict(zip("abcdefgh", (0, 0, 6, 6, 12, 12, 18, 18), strict=True))
    assert cycles < 24 * 3600 / 5
    leader.now += 1
    assert leader.scheduler.cycle(leader.state, leader.clock.now()) == Cycle(again_at=math.inf)


@pytest.fixture
def long_line(monkeypatch):
    """300 waiters that each take a plan to turn down, and behind them one that fits. Counts the plans."""
    leader, plans = Leader(policy(999, defaults={"impossible": "Wait"}), NODES), []
    for number in range(300):
        leader.submit(job(f"j{number}", nodeSelector={"disk": f"d{number}"}))
    leader.submit(job("last", nodeSelector={"disk": "ssd"}))
    leader.put(node("ssd", labels={"disk": "ssd"}))
    decide = ordering.decide_pending
    monkeypatch.setattr(ordering, "decide_pending", lambda *given, **more: plans.append(1) or decide(*given, **more))
    return leader, plans


def test_under_a_storm_of_changes_each_cycle_is_short_and_the_last_waiter_still_starts(long_line):
    leader, plans = long_line
    for number in range(100):
        leader.put(node("flapping", allocatable=number % 2))
        plans.clear()
        leader.step(leader.scheduler.start_work)
        assert len(plans) <= 50
        if started := leader.store():
            break
    assert started == ["last"]


def test_under_a_storm_what_is_freed_goes_to_the_front_of_the_line_first(long_line):
    leader, _ = long_line
    for number in range(6):
        leader.put(node("flapping", allocatable=number % 2))
        assert leader.step(leader.scheduler.start_work)
    leader.put(node("for-the-first", labels={"disk": "d0"}))
    assert leader.release() == ["j0", "last"]


def test_no_more_writes_are_begun_than_can_be_in_flight():
    leader = Leader(policy(999, defaults={"impossible": "Wait"}), [])
    for number in range(MAX_IN_FLIGHT + 5):
        leader.submit(pod(f"p{number}"))
    leader.put(node("n", 64))
    assert [len(leader.release()) for _ in range(3)] == [MAX_IN_FLIGHT, 5, 0]


def full_queue(**spec):
    leader = Leader(policy(queues=queue(quota=8, **spec), defaults=WAIT), NODES)
    for name, pods in (("running", 2), ("first", 1), ("second", 1)):
        leader.submit(job(name, pods, 4))
    leader.remove("running")
    return leader


def test_a_write_that_fails_frees_its_quota_backs_off_and_is_reported():
    leader, pauses = full_queue(queueingStrategy="StrictFIFO"), []
    leader.remove("second")
    for _ in range(4):
        assert leader.step(leader.scheduler.start_work)
        leader.store("denied by another webhook")
        assert not any(key.resource == GPU for key in leader.state.usage)
        leader.scheduler.start_work(leader.state, leader.clock.now(), cycle := Cycle())
        assert not cycle.actions
        pauses.append(round(cycle.again_at - leader.now, 1))
        leader.now = cycle.again_at
    assert pauses == [0.2, 0.4, 0.8, 1.6]
    leader.wait(1)
    assert leader.events[0].message.endswith("has its turn, but could not be started: denied by another webhook")
    assert leader.release() == ["first"]


def test_a_fault_of_our_own_on_one_waiter_stops_no_other(monkeypatch):
    leader, mutation_for = full_queue(), ordering.mutation_for

    def faulty(candidate, *rest):
        return 1 / 0 if candidate.workload.name == "first" else mutation_for(candidate, *rest)

    monkeypatch.setattr(ordering, "mutation_for", faulty)
    assert leader.release() == ["second"]
    assert [(identity.name, type(error)) for identity, error in leader.faults] == [("first", ZeroDivisionError)]
