"""The order of the line, and what cannot upset it."""

from collections import Counter

from tests.support.builders import QUEUE, job, node, pod, policy, queue
from tests.support.lab import stamp
from tests.support.waiting import WAIT, add_priority_class, is_waiting, told

HOLD = "gpuwarden.io/hold"


def test_the_waiter_of_higher_priority_starts_first(lab):
    add_priority_class(lab)
    lab.start(policy(8, defaults=WAIT), [node("n1"), node("n2")])
    assert [lab.create(job(name, 1, 4)) for name in ("a", "b")] == ["", ""]
    assert "position 1" in lab.create(job("older", 1, 4))
    assert "position 1" in lab.create(job("urgent", 1, 4, priorityClassName="high"))
    assert "position 3" in lab.create(job("newer", 1, 4))
    lab.landed("", 2)
    for ending, starting, waiting in (("a-", "urgent-", "older"), ("b-", "older-", "newer")):
        lab.finish(ending)
        lab.landed(starting, 1)
        assert is_waiting(lab, waiting) and lab.gpus_in_use() == 8


def test_best_effort_backfills_and_strict_order_holds_back_waiters_and_new_creates(lab):
    queues = [*queue("loose", 8), *queue("strict", 8, queueingStrategy="StrictFIFO")]
    lab.start(policy(queues=queues, defaults=WAIT), [node("n1"), node("n2")])
    for name in ("strict", "loose"):
        for role, pods in (("a", 1), ("b", 1), ("head", 2), ("small", 1)):
            lab.post(job(f"{name}-{role}", pods, 4, queue=name))
    lab.landed("", 4)
    lab.finish("strict-a-")
    lab.finish("loose-a-")
    lab.landed("loose-small-", 1)
    assert is_waiting(lab, "strict-small")
    assert "behind 2 waiting workloads in the StrictFIFO queue strict" in lab.create(pod("new", queue="strict"))
    lab.create(job("mover", queue="strict"))
    assert "position 2 in queue loose" in lab.ok("label", "job", "mover", f"{QUEUE}=loose", "--overwrite").stderr
    lab.finish("loose-b-")
    lab.landed("mover-", 1)
    lab.finish("strict-b-")
    lab.landed("strict-head-", 2)
    assert is_waiting(lab, "strict-small")
    lab.finish("strict-head-")
    lab.landed("strict-small-", 1)
    lab.landed("new", 1)


def test_a_cohort_is_shared_out_by_weight_after_nominal_quota(lab):
    queues = [
        *queue("heavy", 0, cohortName="all", fairSharing={"weight": 3}),
        *queue("light", 0, cohortName="all"),
        *queue("owner", 12, cohortName="all"),
    ]
    lab.start(policy(queues=queues, defaults=WAIT), [node("n1", 12)])
    lab.create(pod("hog", 12, queue="owner"))
    for name, jobs in (("light", 8), ("heavy", 8), ("owner", 4)):
        for number in range(jobs):
            assert lab.post(job(f"{name}-{number}", queue=name))["spec"]["suspend"]
    lab.landed("hog", 1)
    lab.finish("hog")
    lab.landed("", 12)
    assert Counter(stamp(each).queue for each in lab.pods()) == {"owner": 4, "heavy": 6, "light": 2}


def test_the_line_survives_a_failover_and_a_restart(lab):
    add_priority_class(lab)
    lab.start(policy(4, defaults=WAIT), [node("n1")], replicas=2)
    for manifest in (job("running", 1, 4), job("z", 1, 4), pod("y", 4), job("x", 1, 4)):
        lab.create(manifest)
    lab.create(job("urgent", 1, 4, priorityClassName="high"))
    lab.landed("running-", 1)
    lab.leader().kill()
    lab.finish("running-")
    lab.landed("urgent-", 1)
    for each in lab.replicas:
        each.kill()
    # This happens while nobody watches.
    lab.finish("urgent-")
    lab.service.ports = [lab.add_replica().port]
    for name in "zyx":
        lab.landed(name, 1)
        assert lab.gpus_in_use() == 4
        lab.finish(name)


def test_applying_suspend_false_again_neither_jumps_the_line_nor_loses_the_place(lab):
    lab.start(policy(4, defaults=WAIT), [node("n1")])

    def apply(*names):
        for name in names:
            how = "--server-side" if name == "first" else "--validate=false"
            lab.ok("apply", how, "-f", "-", manifest=job(name, 1, 4, spec={"suspend": False}))

    apply("running", "first", "second", "third", "second", "first")
    lab.ok("patch", "job", "third", "-p", '{"spec": {"suspend": false}}')
    assert all(is_waiting(lab, name) for name in ("first", "second", "third"))
    lab.landed("running-", 1)
    lab.finish("running-")
    lab.landed("first-", 1)
    apply("first")
    assert not lab.job("first")["spec"]["suspend"]
    lab.finish("first-")
    lab.landed("second-", 1)
    assert is_waiting(lab, "third")


def test_what_a_user_suspended_or_put_on_hold_stays_so_and_costs_nothing(lab):
    lab.start(policy(queues=queue(quota=4, queueingStrategy="StrictFIFO"), defaults=WAIT), [node("n1")])
    lab.create(job("from-birth", 1, 4, spec={"suspend": True}))
    for name in ("paused", "held", "next"):
        lab.create(job(name, 1, 4))
    lab.landed("paused-", 1)
    lab.ok("annotate", "job", "held", f"{HOLD}=true")
    lab.ok("patch", "job", "paused", "-p", '{"spec": {"suspend": true}}')
    lab.landed("next-", 1)
    lab.finish("next-")
    lab.wait_fits(pod("all", 4))
    assert all(lab.job(name)["spec"]["suspend"] for name in ("from-birth", "paused", "held"))

    lab.ok("annotate", "job", "held", f"{HOLD}-")
    lab.landed("held-", 1)
    for place, name in enumerate(("paused", "from-birth"), 1):
        assert f"position {place}" in lab.ok("patch", "job", name, "-p", '{"spec": {"suspend": false}}').stderr
    told(lab, "from-birth", "Waiting")
    lab.finish("held-")
    lab.landed("paused-", 1)
    assert is_waiting(lab, "from-birth")
