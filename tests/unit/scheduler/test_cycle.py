"""A cycle: what it may touch, how much it may do, and when it asks to run again."""

import heapq
import itertools
import math

import pytest

from tests.support.builders import GPU, RACK, job, node, pod, policy, queue
from tests.support.leader import Leader
from tests.support.states import fingerprint
from webhook.controller.loop import holds
from webhook.model.workload import Identity
from webhook.scheduler import ordering, repair, ungate
from webhook.scheduler.actions import Admit, Cycle, Evict, LetGo, Notify, Ungate
from webhook.scheduler.eviction import back_in_queue
from webhook.scheduler.in_flight import MAX_IN_FLIGHT
from webhook.state import snapshot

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
        cycle = leader.cycle()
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
        cycle, cycles = leader.cycle(), cycles + 1
        leader.execute(cycle)
        for name in leader.store():
            begin(name)
        leader.now = min(cycle.again_at, ends[0][0])
        if leader.now == ends[0][0]:
            leader.remove(heapq.heappop(ends)[1])
    assert started == dict(zip("abcdefgh", (0, 0, 6, 6, 12, 12, 18, 18), strict=True))
    assert cycles < 24 * 3600 / 4
    leader.now += 1
    assert leader.cycle() == Cycle(again_at=math.inf)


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


@pytest.mark.parametrize("freed_at", range(0, 45, 4))
@pytest.mark.parametrize("storm_goes_on", [False, True])
def test_room_that_is_freed_during_a_long_pass_goes_to_the_earlier_waiter(freed_at, storm_goes_on):
    leader = Leader(policy(999, defaults={"impossible": "Wait"}), NODES)
    for number in range(120):
        name = {30: "earlier", 119: "later"}.get(number)
        leader.submit(job(name or f"j{number}", 1, 4, nodeSelector={"disk": "ssd" if name else f"d{number}"}))
    leader.edit("later", spec={"template": {"spec": {"nodeSelector": {"kubernetes.io/hostname": "ssd"}}}})
    for number in range(100):
        if number == freed_at:
            leader.put(node("ssd", 4, labels={"disk": "ssd"}))
        if number < freed_at or storm_goes_on:
            leader.put(node("flapping", allocatable=number % 2))
        leader.step(leader.scheduler.start_work)
        if started := leader.store():
            break
    assert started == ["earlier"]


@pytest.mark.parametrize("step", range(6))
def test_a_node_that_changes_between_two_steps_costs_no_waiter_of_a_short_line_its_turn(step):
    leader = Leader(policy(4, defaults=WAIT | {"impossible": "Wait"}), [*NODES, node("ssd", 4, labels={"disk": "ssd"})])
    leader.submit(job("running", 1, 4))
    misfits(leader, 8, "a")
    leader.submit(job("earlier", 1, 4, nodeSelector={"disk": "ssd"}))
    leader.submit(job("later", 1, 4))
    leader.remove("running")
    steps = leader.scheduler.steps(leader.state, leader.clock.now(), cycle := Cycle())
    assert len(list(itertools.islice(steps, step))) == step
    leader.put(node("ssd", 4, labels={"disk": "ssd", "note": "new"}))
    list(steps)
    leader.execute(cycle)
    assert leader.release() == ["earlier"]


def misfits(leader, count, prefix, **details):
    for number in range(count):
        leader.submit(job(f"{prefix}{number}", 1, 4, nodeSelector={"disk": f"{prefix}{number}"}, **details))


@pytest.mark.parametrize("freed", ["node", "room"])
@pytest.mark.parametrize("delay", range(1, 4))
def test_in_a_storm_a_waiter_that_was_turned_down_after_a_start_keeps_its_turn(freed, delay):
    ssd = {"disk": "ssd"}
    leader = Leader(policy(999, defaults={"impossible": "Wait"}), [*NODES, *(node(n, 4, labels=ssd) for n in "xy")])
    for name in ("old", "older"):
        leader.submit(job(name, 1, 4, nodeSelector=ssd))
    for prefix, names, selector in (("a", ("first", "second"), ssd), ("b", ("third",), {**ssd, "pool": "gpu"})):
        misfits(leader, 120, prefix)
        for name in names:
            leader.submit(job(name, 1, 4, nodeSelector=selector))
    leader.remove("old")
    started, free_at = [], math.inf
    for number in range(60):
        leader.put(node("flapping", allocatable=number % 2))
        if number == free_at:
            leader.put(node("new", 4, labels=ssd)) if freed == "node" else leader.remove("older")
        leader.step(leader.scheduler.start_work)
        if (written := leader.store()) == ["first"]:
            free_at = number + 1 + delay
        started += written
    assert started == ["first", "second"]


def test_a_change_during_a_pass_does_not_make_it_plan_every_like_waiter(monkeypatch):
    leader, plans, decide = (
        Leader(policy(9999, defaults={"impossible": "Wait"}), NODES[:1]),
        [],
        ordering.decide_pending,
    )
    leader.submit(job("running", 1, 4))
    misfits(leader, 30, "a")
    for number in range(300):
        leader.submit(job(f"w{number}", 1, 4))
    leader.remove("running")
    monkeypatch.setattr(ordering, "decide_pending", lambda *given, **more: plans.append(1) or decide(*given, **more))
    leader.step(leader.scheduler.start_work)
    leader.put(node("flapping", 0))
    assert leader.release() == ["w0"]
    assert len(plans) < 100


def test_turnover_in_one_queue_does_not_keep_a_waiter_of_another_from_its_idle_node():
    queues = [*queue("busy", 999, queueingStrategy="StrictFIFO"), *queue("calm", 8), *queue("misfits", 999)]
    leader, started = Leader(policy(queues=queues, defaults={"impossible": "Wait"}), NODES[:1]), []
    leader.submit(job("running", 1, 4, queue="calm"))
    misfits(leader, 30, "a", queue="misfits")
    leader.submit(job("patient", 1, 4, queue="calm", nodeSelector={"disk": "ssd"}))
    for number in range(40):
        leader.submit(job(f"w{number}", queue="busy", nodeSelector={"disk": "busy"}))
    for name in ("ssd", "busy"):
        leader.put(node(name, 4, labels={"disk": name}))
    for number in range(60):
        leader.put(node("flapping", allocatable=number % 2, pool="other"))
        leader.step(leader.scheduler.start_work)
        started += leader.store()
        if started and started[0] != "patient" and number % 3 == 0:
            leader.remove(started.pop(0))
    assert "patient" in started


def test_gated_pods_that_fit_nowhere_do_not_slow_every_start(monkeypatch):
    leader, tries = Leader(policy(999, defaults={"impossible": "Wait"}), [node(f"n{n}") for n in range(25)]), []
    leader.submit(job("gang", 200, 1))
    leader.make_pod("gang", 0)
    for number in range(25):
        leader.put(node(f"n{number}", unschedulable=True))
    for rank in range(1, 200):
        assert leader.make_pod("gang", rank) is None
    for number in range(16):
        leader.submit(job(f"w{number}", tolerations=[{"key": "reserved", "operator": "Exists"}]))
    leader.release()
    admit_pod = ungate.admit_pod
    monkeypatch.setattr(ungate, "admit_pod", lambda *given: tries.append(1) or admit_pod(*given))
    leader.put(node("reserved", 16, taints=[{"key": "reserved", "effect": "NoSchedule"}]))
    started = []
    while len(started) < 16 and leader.step(leader.scheduler.start_work):
        started += leader.store()
    assert len(started) == 16
    assert 199 <= len(tries) <= 3 * 199


def test_refused_waiters_are_resolved_once_for_all_creates_in_a_strict_queue(monkeypatch):
    def documents(selector):
        return policy(queues=queue(quota=8, queueingStrategy="StrictFIFO", namespaceSelector=selector), defaults=WAIT)

    def namespace(**labels):
        return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default", "labels": labels}}

    def newcomer_is_behind():
        return snapshot.Snapshot(leader.state).is_behind("team", 0, Identity("pods", "other", "new"))

    leader, calls, resolve = Leader(documents({}), NODES), [], snapshot.resolve
    for name in ("running", "a", "b", "c"):
        leader.submit(job(name, 2, 4))
    assert newcomer_is_behind()
    leader.set_policy(documents({"matchLabels": {"gpus": "yes"}}))
    monkeypatch.setattr(snapshot, "resolve", lambda *given: calls.append(1) or resolve(*given))
    assert not newcomer_is_behind() and not newcomer_is_behind()
    assert len(calls) == 3
    leader.put(namespace(gpus="yes"))
    assert newcomer_is_behind()


def test_no_more_writes_are_begun_than_can_be_in_flight():
    leader = Leader(policy(999, defaults={"impossible": "Wait"}), [])
    for number in range(MAX_IN_FLIGHT + 5):
        leader.submit(pod(f"p{number}"))
    leader.put(node("n", 64))
    assert [len(leader.release()) for _ in range(3)] == [MAX_IN_FLIGHT, 5, 0]


def full_queue(**spec):
    leader = Leader(policy(queues=queue(quota=8, **spec), defaults=WAIT | {"reserveAfterSeconds": None}), NODES)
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


def whole_cycle(leader):
    leader.execute(cycle := leader.cycle())
    return [each for each in cycle.actions if not isinstance(each, Notify)]


def test_a_fault_in_repair_loses_no_start_and_no_event(monkeypatch):
    leader = full_queue()
    assert leader.submit(job("newcomer", 1, 4)) == "admit"
    monkeypatch.setattr(repair.Repairer, "run", lambda *given: 1 / 0)
    started = []
    for _ in range(10):
        whole_cycle(leader)
        started += leader.store()
        leader.now += 1
    assert started == ["first"] and {type(error) for _, error in leader.faults} == {ZeroDivisionError}
    assert {each.name for each in leader.events} == {"first", "second"}


def test_a_gang_whose_node_recovers_as_its_grace_ends_is_not_evicted():
    leader = Leader(policy(24), [node(f"n{n}", 4, rack=f"r{n // 3}") for n in range(6)])
    leader.submit(job("gang", 3, 4, required=RACK))
    assert [leader.make_pod("gang", rank) for rank in range(3)] == ["n0", "n1", "n2"]
    leader.remove("gang-0")
    leader.put(node("n0", 4, rack="r0", unschedulable=True))
    leader.make_pod("gang", 0, "replacement")
    for _ in range(5):
        assert not whole_cycle(leader)
        leader.now += 1
    leader.put(node("n0", 4, rack="r0"))
    assert [type(each) for each in whole_cycle(leader)] == [Ungate]


@pytest.fixture
def evicted():
    """A job whose pod never bound, and its Evict, whose write has not ended."""
    leader = Leader(policy(24, repair={"stuckAfterSeconds": 30}), NODES)
    leader.submit(job("stuck", 1, 4))
    leader.make_pod("stuck", 0, bind=False)
    assert not whole_cycle(leader)
    leader.now += 30
    [evict] = whole_cycle(leader)
    return leader, evict


def test_an_evicted_job_starts_at_once_when_the_watch_is_faster_than_the_write(evicted):
    leader, evict = evicted
    [(_, update)], leader._unstored = leader._unstored, []
    leader.put(update.mutation.obj)
    leader.remove("stuck-0")
    assert not leader.release()
    leader.scheduler.writes.end(evict.identity, leader.state, leader.clock.now())
    assert leader.release() == ["stuck"]


def test_an_eviction_does_not_stop_a_later_plan(evicted):
    leader, evict = evicted
    leader.store()
    leader.remove("stuck-0")
    assert leader.release() == ["stuck"]
    assert back_in_queue(evict, leader.objects["stuck"], leader.state, leader.clock.now()) is None


def test_the_lock_is_let_go_after_a_long_step_and_not_after_short_ones():
    now = [0.0]

    def steps():
        for seconds in (0.001, 0.001, 0.25, 0.001, 0.5):
            now[0] += seconds
            yield

    assert [round(now[0], 3) for _ in holds(steps(), lambda: now[0])] == [0.252, 0.753, 0.753]
