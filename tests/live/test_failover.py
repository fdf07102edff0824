"""The quota holds when the leader dies or hangs."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.builders import GPU, job, node, pod, policy
from tests.support.lab import LEASE
from tests.support.sibling import LABEL, add_sibling
from webhook.sandbox.processes import wait_until

NODES = [node("n0"), node("n1")]


def claimed(lab, name):
    return name in str(lab.api.get(LEASE)["metadata"]["annotations"])


def start_slow_create(lab, pool):
    """A pod of 4 GPUs that gpuwarden has allowed, and that is stored 27 s later."""
    add_sibling(lab, "validating", lambda _: time.sleep(27))
    slow = pool.submit(lab.post, pod("slow", 4, labels={LABEL: "yes"}))
    wait_until(lambda: any(each["verdict"] == "admit" for each in lab.records("slow")), "gpuwarden to allow it")
    assert claimed(lab, "slow")
    return slow


def compete_until_stored(lab, slow):
    while not slow.done():
        lab.post(pod("rival-", 2))
        time.sleep(0.2)
    assert isinstance(slow.result(), dict), slow.result()
    assert "OverQuota" in lab.refused(pod("one-more"))
    assert lab.gpus_in_use() == 8


def test_a_killed_leader_leaves_what_it_assumed_to_the_next(lab):
    lab.start(policy(8), NODES, replicas=2)
    with ThreadPoolExecutor(1) as pool:
        slow, first = start_slow_create(lab, pool), lab.leader()
        first.kill()
        wait_until(lambda: isinstance(lab.post(pod("after", 2)), dict), "decisions to resume")
        assert lab.leader() is not first
        assert not slow.done()
        compete_until_stored(lab, slow)


def test_a_paused_leader_is_fenced_off_when_it_wakes(lab):
    lab.start(policy(8), NODES, replicas=2)
    with ThreadPoolExecutor(9) as pool:
        slow, first = start_slow_create(lab, pool), lab.leader()
        first.signal_group(signal.SIGSTOP)
        # Some of these wait in its sockets, for it to answer from what it knew before.
        stale = [pool.submit(lab.post, pod("stale-", 2)) for _ in range(8)]
        wait_until(lambda: lab.leader() is not first, "the other replica to take over")
        first.signal_group(signal.SIGCONT)
        compete_until_stored(lab, slow)
    assert sum(isinstance(each.result(), dict) for each in stale) <= 2
    assert "no longer holding the Lease" in first.log.read_text()


def test_a_lone_replica_starts_again_from_the_cluster_alone(lab):
    lab.start(policy(8), NODES, replicas=2)
    lab.create(job("train", 3, 2))
    lab.landed("train-", 3)
    for replica in lab.replicas:
        replica.kill()
    lab.service.ports[:] = [lab.add_replica().port]
    assert "it uses 6 of its quota of 8" in lab.refused(pod("large", 4))
    lab.create(pod("small", 2))


def test_the_leader_puts_a_deleted_lease_back(lab):
    lab.start(policy(8), NODES, replicas=2)
    lab.create(pod("before", 4))
    lab.api.request("DELETE", LEASE)
    results = lab.post_all([pod("after-")] * 12, clients=12)
    assert sum(isinstance(each, dict) for each in results) == 4
    assert lab.leader()


def test_a_charge_that_ends_while_nobody_holds_the_lease_is_still_logged(lab):
    lab.start(policy(8), NODES, replicas=2)
    lab.create(pod("ends"))
    lab.landed("ends", 1)
    lab.leader().signal_group(signal.SIGSTOP)
    lab.finish("ends")
    records = wait_until(lambda: lab.records("ends", "release"), "the successor to log it")
    assert [each["released"] for each in records] == [{GPU: "1"}]
