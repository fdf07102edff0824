"""Concurrent creates never pass the quota, and creates that store nothing cost nothing."""

import itertools
import os
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.builders import job, node, pod, policy
from tests.support.lab import LEASE
from tests.support.proxy import Proxy
from tests.support.sibling import LABEL, add_sibling
from webhook.sandbox.processes import wait_until

NODES = [node(f"n{n}") for n in range(4)]
BURSTS = int(os.environ.get("GPUWARDEN_TEST_BURSTS", "1"))


def outcomes(results):
    return Counter("stored" if isinstance(each, dict) else str(each).partition("[")[2][:9] for each in results)


def test_a_thousand_creates_through_three_replicas_store_exactly_the_quota(lab):
    lab.start(policy(24), NODES, replicas=3)
    for _ in range(BURSTS):
        results = lab.post_all([pod("burst-")] * 1000, clients=50)
        assert outcomes(results) == {"stored": 24, "OverQuota": 976}, {str(each)[:300] for each in results[24:]}
        assert lab.gpus_in_use() == 24
        lab.sweep()
        lab.wait_fits(job(pods=24))
    wait_until(lambda: len(lab.records()) >= 1000 * BURSTS, "the audit logs")
    assert Counter(each["verdict"] for each in lab.records()) == {"admit": 24 * BURSTS, "deny": 976 * BURSTS}


@pytest.mark.parametrize("replicas", [1, 2])
def test_one_of_twenty_gets_the_last_gpu_while_the_watch_is_late(lab, replicas):
    proxy = lab.cleanup.enter_context(Proxy([lab.plane.port]))
    kubeconfig = lab.plane.write_kubeconfig("admin", port=proxy.port)
    lab.start(policy(2), NODES, replicas=replicas, flags=[f"--kubeconfig={kubeconfig}"])
    lab.create(pod("first"))
    proxy.delay_seconds = 0.5
    assert outcomes(lab.post_all([pod("race-")] * 20, clients=20)) == {"stored": 1, "OverQuota": 19}


def test_repeats_and_dry_runs_cost_nothing(lab):
    lab.start(policy(4), NODES)
    lab.create(pod("a", 2))
    for _ in range(5):
        assert "AlreadyExists" in lab.refused(pod("a", 2))
    lab.create(pod("c", 2), "--dry-run=server")
    lab.create(job("d", 2), "--dry-run=server")
    lab.create(pod("b", 2))
    assert "OverQuota" in lab.refused(pod("c"))

    lab.sweep()
    lab.wait_fits(pod("all", 4))
    results = lab.post_all([pod("same", 2)] * 10, clients=10)
    assert Counter(getattr(each, "status", 201) for each in results) == {201: 1, 409: 9}
    lab.create(pod("other", 2))


def test_a_create_that_a_later_stage_rejects_frees_its_claim(lab):
    lab.start(policy(4), NODES)
    add_sibling(lab, "validating", lambda _: "not today")
    assert "not today" in lab.refused(pod("late", 2, labels={LABEL: "yes"}))
    # The API server's own validation comes between the two webhooks, so this one leaves only a hold.
    assert "Invalid value" in lab.refused(pod("early", 2, hostname="Not A Hostname"))
    assert "OverQuota" in lab.refused(pod("next"))
    lab.wait_fits(pod("next", 2))
    assert not lab.fits(pod("next", 4))
    lab.wait_fits(pod("next", 4))
    wait_until(lambda: "late" not in str(lab.api.get(LEASE)["metadata"]["annotations"]), "the Lease to be rid of it")


def test_a_rolling_restart_under_load_fails_no_create(lab):
    lab.start(policy(32), NODES, replicas=2)
    done, numbers = threading.Event(), itertools.count()

    def client():
        results = []
        while not done.is_set():
            # CPU pods that name a queue keep the claims coming once the GPUs are gone.
            results.append(lab.post(pod(f"p{next(numbers)}", len(results) % 2, queue="team")))
            done.wait(0.1)
        return results

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(client) for _ in range(4)]
        try:
            for old in list(lab.replicas):
                lab.service.ports.append(lab.add_replica().port)
                lab.service.ports.remove(old.port)
                assert old.terminate() == 0
        finally:
            done.set()
    results = [each for future in clients for each in future.result()]
    assert set(outcomes(results)) <= {"stored", "OverQuota"}, {str(each) for each in results if type(each) is not dict}
    assert lab.leader() in lab.replicas[2:]
    lab.post_all([pod("fill-")] * 33, clients=4)
    assert lab.gpus_in_use() == 32
