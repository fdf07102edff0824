"""JobSets on a real control plane. The test plays their controller, and the real one of Jobs makes the pods."""

import pytest

from tests.support.builders import GPU, QUEUE, RACK, STAMP, job, node, policy, queue
from tests.support.commands import run_json
from tests.support.kinds import jobset, replicated
from tests.support.lab import is_gated, stamp
from tests.support.operators import as_jobset_controller, change, install, jobs_of, stored
from tests.support.waiting import WAIT
from webhook.sandbox.processes import wait_until

NODES = [node(f"n{number}", rack=f"r{number // 2}") for number in range(4)]
COMPLETED = {"terminalState": "Completed"}


@pytest.fixture
def lab(lab):
    install(lab, jobset())
    return lab


def make_jobs(lab, *manifests):
    """One of each in turn."""
    for jobs in zip(*(jobs_of(stored(lab, each)) for each in manifests), strict=True):
        for each in jobs:
            as_jobset_controller(lab, "create", "-f", "-", manifest=each)


def follow(lab, manifest, suspended):
    """Waits for gpuwarden to suspend or resume it, and passes that on to its Jobs."""
    wait_until(lambda: bool(stored(lab, manifest)["spec"].get("suspend")) == suspended, f"suspend to be {suspended}")
    for each in jobs_of(stored(lab, manifest)):
        patch = f'{{"spec": {{"suspend": {str(suspended).lower()}}}}}'
        as_jobset_controller(lab, "patch", "job", each["metadata"]["name"], "--type=merge", "-p", patch)


def end(lab, manifest):
    change(lab, manifest, status=COMPLETED)
    for each in jobs_of(stored(lab, manifest)):
        lab.delete_job(each["metadata"]["name"])


def test_two_that_each_need_the_whole_cluster_run_one_after_the_other(lab):
    lab.start(policy(32, defaults=WAIT), NODES)
    assert "needs 800 nvidia.com/gpu" in lab.refused(jobset("huge", replicated(replicas=50, pods=2, gpus=8)))
    first, second = (jobset(name, replicated(replicas=2, pods=2, gpus=8)) for name in ("first", "second"))
    lab.create(first)
    assert "[OverQuota]" in lab.create(second)
    make_jobs(lab, second, first)
    assert lab.landed("first-", 4) == ["n0", "n1", "n2", "n3"]
    assert lab.pods("second-") == []
    flags = (f"--policy={lab.policy_dir}", f"--kubeconfig={lab.plane.kubeconfig}")
    assert run_json("why", "jobset/first", *flags)[0]["state"] == "running"
    assert run_json("why", "jobset/second", *flags, status=1)[0]["position"] == 1

    # A restart.
    for each in ("first-work-0", "first-work-1"):
        lab.delete_job(each)
    make_jobs(lab, first)
    assert lab.landed("first-", 4) == ["n0", "n1", "n2", "n3"]
    assert stored(lab, second)["spec"]["suspend"]

    end(lab, first)
    follow(lab, second, suspended=False)
    lab.landed("second-", 4)
    end(lab, second)
    lab.wait_fits(job("all", 4, 8))
    admitted = [each for each in lab.records() if each["verdict"] == "admit"]
    assert [(each["kind"], each["name"], each["charge"]) for each in admitted] == [
        ("JobSet", name, {GPU: "32"}) for name in ("first", "second")
    ]


def test_it_is_evicted_whole_and_returns_in_one_rack(lab):
    owner = queue("owner", 32, cohortName="all", preemption={"reclaimWithinCohort": "Any"})
    lab.start(policy(queues=[*owner, *queue("guest", 0, cohortName="all")], preemption={"enabled": True}), NODES)
    gang = jobset("gang", replicated(replicas=2, gpus=8, required=RACK, job_labels={QUEUE: "guest"}))
    lab.create(gang)
    make_jobs(lab, gang)
    assert lab.landed("gang-", 2) == ["n0", "n1"]
    assert "JobSet default/gang" in lab.create(job("mine", 3, 8, queue="owner"))
    follow(lab, gang, suspended=True)
    lab.landed("mine-", 3)
    lab.delete_job("mine")
    follow(lab, gang, suspended=False)
    assert lab.landed("gang-", 2) in (["n0", "n1"], ["n2", "n3"])


def test_a_copied_stamp_or_a_job_that_names_it_as_owner_buys_nothing(lab):
    lab.start(policy(8), NODES)
    lab.create(gang := jobset("gang", replicated(gpus=8)))
    make_jobs(lab, gang)
    lab.landed("gang-", 1)
    copied = jobset("copy", replicated(gpus=8))
    copied["metadata"]["annotations"] = {STAMP: stamp(stored(lab, gang)).encode()}
    assert "[OverQuota]" in lab.refused(copied)
    (forged,) = jobs_of(stored(lab, gang))
    forged["metadata"]["name"] = "forged"
    lab.create(forged)
    assert is_gated(*wait_until(lambda: lab.pods("forged-"), "its pod"))
    assert lab.gpus_in_use() == 8


def test_one_without_gpus_does_not_depend_on_the_webhook(lab):
    lab.start(policy(8), NODES[:1])
    lab.create(running := jobset("running"))
    lab.replicas[0].kill()
    lab.create(jobset("cpu", replicated(gpus=0)))
    change(lab, running, metadata={"labels": {"touched": "yes"}}, status=COMPLETED)
    for held in (jobset("gpu"), jobset("queued", replicated(gpus=0, job_labels={QUEUE: "team"}))):
        assert "failed calling webhook" in lab.refused(held)
