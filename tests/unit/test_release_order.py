"""Who starts next, and how little work it takes to find out."""

import random
from collections import Counter

import pytest

from tests.builders import GPU, HOST, job, node, pod, policy, queue
from tests.holder import Holder
from tests.kinds import task, vcjob, volcano_queue
from webhook.controller import scheduler

WAIT = {"overQuota": "Wait"}
HIGH = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 100}
NODES = [node(f"n{n}") for n in range(4)]


def full_queue(waiters, quota=8, **spec):
    holder = Holder(policy(queues=queue(quota=quota, **spec), defaults=WAIT), [HIGH, *NODES])
    assert [holder.submit(job(f"running-{n}", 1, 4)) for n in range(quota // 4)] == ["admit"] * (quota // 4)
    assert {holder.submit(each) for each in waiters} == {"wait"}
    assert holder.release() == []
    return holder


def cohort(**weights):
    """Queues that have 4 GPUs each, and borrow from one that has 12."""
    queues = [queue(name, 4, cohortName="all", fairSharing={"weight": weight}) for name, weight in weights.items()]
    documents = [each for pair in (*queues, queue("lender", 12, cohortName="all")) for each in pair]
    holder = Holder(policy(queues=documents, defaults=WAIT), [HIGH, *NODES])
    assert holder.submit(job("hog", 12 + 4 * len(weights), 1, queue="lender")) == "admit"
    return holder


def test_priority_goes_first_and_then_age_across_jobs_and_pods():
    urgent = {"priorityClassName": "high"}
    holder = full_queue([job("c", 1, 1), pod("d", 1), job("a", 1, 1, **urgent), pod("b", 1, **urgent), job("e", 1, 1)])
    holder.remove("running-0")
    assert holder.release() == ["a", "b", "c", "d"]


@pytest.mark.parametrize(("strategy", "started"), [("BestEffortFIFO", ["small"]), ("StrictFIFO", [])])
def test_only_best_effort_backfills(strategy, started):
    holder = full_queue([job("large", 2, 4), job("small", 1, 4)], queueingStrategy=strategy)
    holder.remove("running-0")
    assert holder.release() == started


def test_strict_fifo_lets_a_newcomer_past_only_by_priority():
    holder = full_queue([job("large", 2, 4)], queueingStrategy="StrictFIFO")
    holder.remove("running-0")
    assert holder.submit(job("newcomer", 1, 1)) == "wait"
    assert holder.submit(job("urgent", 1, 1, priorityClassName="high")) == "admit"
    assert holder.release() == []
    holder.remove("large")
    assert holder.release() == ["newcomer"]


def test_a_waiter_of_a_stopped_local_queue_does_not_block_a_strict_line():
    def documents(stop):
        cluster_queue, local = queue(quota=4, queueingStrategy="StrictFIFO")
        other = {**local, "metadata": {**local["metadata"], "name": "other"}}
        other["spec"] = {**local["spec"], "stopPolicy": stop}
        return policy(queues=[cluster_queue, local, other], defaults=WAIT)

    holder = Holder(documents("None"), NODES)
    for name, local in (("running", "team"), ("stopped", "other"), ("behind", "team")):
        holder.submit(job(name, 1, 4, queue=local))
    holder.set_policy(documents("Hold"))
    holder.remove("running")
    assert holder.release() == ["behind"]


def test_work_within_nominal_quota_goes_before_borrowing_whatever_the_share_and_priority():
    holder = cohort(a="100", b="1")
    holder.submit(job("borrower", 1, 8, queue="a", priorityClassName="high"))
    for name in ("own-1", "own-2"):
        holder.submit(job(name, 1, 2, queue="b"))
    holder.remove("hog")
    assert holder.release() == ["own-1", "own-2", "borrower"]


@pytest.mark.parametrize(
    ("weights", "shares"),
    [(("1", "1"), (10, 10)), (("3", "1"), (15, 5)), (("0.5", "2"), (4, 16)), (("0", "1"), (4, 16))],
)
def test_a_cohort_is_shared_out_by_weight(weights, shares):
    holder = cohort(a=weights[0], b=weights[1])
    for name in "ab":
        for number in range(20):
            holder.submit(job(f"{name}{number}", queue=name))
    holder.remove("hog")
    assert Counter(name[0] for name in holder.release()) == dict(zip("ab", shares, strict=True))


def test_volcano_queues_share_by_their_weight():
    queues = [volcano_queue("a", 32, weight=3), volcano_queue("b", 32)]
    holder = Holder(policy(queues=queues, defaults=WAIT), [{**each, "spec": {"unschedulable": True}} for each in NODES])
    for name in "ab":
        for number in range(32):
            manifest = vcjob(f"{name}{number}", task(), queue=name)
            manifest["metadata"]["namespace"] = "default"
            assert holder.submit(manifest) == "wait"
    for each in NODES:
        holder.put(each)
    assert Counter(name[0] for name in holder.release()) == {"a": 24, "b": 8}


def test_a_waiter_that_is_made_smaller_keeps_its_place():
    holder = full_queue([job("shrunk", 2, 4), job("behind", 1, 4)], queueingStrategy="StrictFIFO")
    holder.remove("running-0")
    assert holder.release() == []
    holder.edit("shrunk", spec={"parallelism": 1})
    assert holder.release() == ["shrunk"]


def test_the_share_is_that_of_the_dominant_resource():
    """The example of the DRF paper (Ghodsi et al., NSDI 2011), with GPUs in the place of memory."""
    own, shared = ({"gpu": {"cpu": cpu, GPU: gpus}} for cpu, gpus in ((0, 0), (9, 18)))
    queues = [each for name in "ab" for each in queue(name, flavors=own, cohortName="all")]
    holder = Holder(policy(queues=[*queues, *queue("lender", flavors=shared, cohortName="all")], defaults=WAIT), NODES)
    holder.submit(job("hog", 9, 2, queue="lender", limits={"cpu": "1"}))
    for name, gpus, cpu in (("a", 4, "1"), ("b", 1, "3")):
        for number in range(5):
            holder.submit(job(f"{name}{number}", 1, gpus, queue=name, limits={"cpu": cpu}))
    holder.remove("hog")
    assert Counter(name[0] for name in holder.release()) == {"a": 3, "b": 2}


def test_what_is_freed_during_a_pass_goes_to_the_waiter_that_was_just_passed_over(monkeypatch):
    holder = full_queue([job("first", 2, 4), job("second", 1, 4)])
    least_borrowing = scheduler.least_borrowing

    def free_the_rest(resolved, ledger):
        holder.remove("running-1")
        return least_borrowing(resolved, ledger)

    holder.remove("running-0")
    monkeypatch.setattr(scheduler, "least_borrowing", free_the_rest)
    assert holder.release() == ["first"]


def test_a_waiter_follows_its_local_queue_to_another_cluster_queue():
    holder = full_queue([job("moved", 1, 4)])
    larger, _ = queue("larger")
    team, local = queue()
    holder.set_policy(policy(queues=[team, larger, {**local, "spec": {"clusterQueue": "larger"}}], defaults=WAIT))
    assert holder.release() == ["moved"]
    assert holder.stamp("moved").queue == "larger"


def test_a_waiter_shrinks_with_its_namespaces_limit_range():
    limits = {"limits": [{"type": "Container", "default": {"cpu": "3"}}]}
    limit_range = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l"}, "spec": limits}
    holder = Holder(policy(queues=queue(flavors={"gpu": {"cpu": 4, GPU: 8}}), defaults=WAIT), NODES)
    holder.put(limit_range)
    assert [holder.submit(job(name)) for name in "ab"] == ["admit", "wait"]
    assert holder.release() == []
    holder.remove("l")
    assert holder.release() == ["b"]


@pytest.mark.parametrize("seed", range(8))
def test_a_pass_starts_exactly_what_trying_every_waiter_in_order_would(seed):
    chance = random.Random(seed)
    nodes = [node(f"n{n}", chance.choice((2, 4, 8)), rack=f"r{n % 3}") for n in range(7)]
    documents = policy(chance.choice((16, 24, 64)), defaults={**WAIT, "impossible": "Wait"})
    waiters = [
        job(
            f"j{n}",
            chance.randint(1, 4),
            chance.choice((1, 2, 4)),
            limits={"cpu": str(chance.choice((1, 20, 40)))},
            required=chance.choice((None, HOST, "example.com/rack")),
        )
        for n in range(60)
    ]
    holder, one_by_one = Holder(documents, []), Holder(documents, nodes)
    assert {holder.submit(each) for each in waiters} == {"wait"}
    for each in nodes:
        holder.put(each)
    expected = [each["metadata"]["name"] for each in waiters if one_by_one.submit(each) == "admit"]
    assert holder.release() == expected != []


@pytest.fixture
def work(monkeypatch):
    counts = Counter()

    def counting(name, function):
        return lambda *arguments: counts.update([name]) or function(*arguments)

    for name in ("resolve", "fit_avoiding"):
        monkeypatch.setattr(scheduler, name, counting(name, getattr(scheduler, name)))
    return counts


VARIETIES = {
    "alike": lambda n: {},
    "ever larger": lambda n: {"limits": {"memory": f"{n + 1}Mi"}},
    "each with its own volume": lambda n: {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": f"c{n}"}}]},
}


@pytest.mark.parametrize("variety", VARIETIES)
@pytest.mark.parametrize("quota", [8, 64], ids=["short of quota", "short of room"])
def test_one_event_plans_one_of_a_thousand_waiters(work, quota, variety):
    holder = Holder(policy(quota, defaults=WAIT), [node("n1"), node("n2", 3)])
    for number in range(1002):
        holder.submit(job(f"j{number}", 1, 4, **VARIETIES[variety](number)))
    assert holder.release() == [] and len(holder.state.pending) == 1000
    work.clear()
    holder.remove("j0")
    assert holder.release() == ["j2"]
    assert work["fit_avoiding"] <= 2 and work["resolve"] <= 4


def test_a_gang_that_found_no_rack_speaks_for_all_larger_ones(work):
    holder = Holder(policy(999), [node(f"n{n}", rack=f"r{n}", allocatable=4) for n in range(8)])
    for number in range(200):
        assert holder.submit(job(f"j{number}", 2, 4, required=HOST, limits={"cpu": f"{number + 1}m"})) == "wait"
    assert holder.release() == []
    assert work["fit_avoiding"] == 1


def test_nothing_is_looked_at_until_something_changes(work):
    holder = full_queue([job("head", 1, 4)], queueingStrategy="StrictFIFO")
    work.clear()
    assert holder.release() == [] and not work
