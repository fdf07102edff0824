"""`simulate` on audit logs."""

import json
from pathlib import Path

import pytest

from tests.support.builders import RACK, job, node, policy, template
from tests.support.commands import run, run_json, saved
from tests.support.logs import START, Run

TWO = [node("n1"), node("n2")]
WAIT = {"overQuota": "Wait"}
CONTROLLER = "system:serviceaccount:kube-system:replicaset-controller"
RELEASED = Path("tests/released/d87346b")


def play(tmp_path, log, documents, nodes=TWO):
    flags = ("--audit", log.save(tmp_path / "log"), "--schedule", tmp_path / "s", "-o", "json")
    result = run("simulate", *saved(tmp_path, documents, nodes), *flags)
    runs = map(json.loads, (tmp_path / "s").read_text().splitlines())
    return [(each["name"], each["start"], each["end"]) for each in runs], result


def at(log, second):
    log.now = START + second
    return log


def one_after_another():
    log = Run(policy(8, defaults=WAIT), TWO)
    log.submit(job("a", gpus=8))
    at(log, 10).submit(job("b", gpus=8))
    log.submit(job("probe", gpus=8), dry_run=True)
    at(log, 100).end("a")
    log.start_waiters()
    at(log, 150).end("b")
    return log


def test_its_own_policy_repeats_history_and_another_changes_it(tmp_path):
    log = one_after_another()
    assert play(tmp_path, log, policy(8, defaults=WAIT))[0] == [("a", 0, 100), ("b", 100, 150)]
    log.records.reverse()
    assert play(tmp_path, log, policy(16))[0] == [("a", 0, 100), ("b", 10, 60)]


def test_a_refused_job_that_was_submitted_again_is_one_job(tmp_path):
    log = Run(policy(8), TWO)
    log.submit(job("a", gpus=8))
    for second in (10, 50):
        assert at(log, second).submit(job("b", gpus=8)) == "deny"
    at(log, 100).end("a")
    at(log, 130).submit(job("b", gpus=8))
    at(log, 150).end("b")
    runs, result = play(tmp_path, log, policy(8))
    assert runs == [("a", 0, 100), ("b", 130, 150)]
    assert json.loads(result.stdout)[0]["delayHours"]["worst"] == round(120 / 3600, 6)
    assert play(tmp_path, log, policy(8, defaults=WAIT))[0][1] == ("b", 100, 120)


@pytest.mark.parametrize(
    ("tries", "jobs"),
    [
        ([("train", "bo", 10), ("train", "eve", 20)], 2),
        ([("train", "bo", 10), ("train", "bo", 10**6)], 2),
        ([("sweep-", "bo", 10), ("sweep-", "bo", 11)], 2),
        ([("web-", CONTROLLER, 10), ("web-", CONTROLLER, 11), ("web-x7k2p", CONTROLLER, 200)], 1),
    ],
)
def test_only_a_retry_is_taken_for_the_same_job(tmp_path, tries, jobs):
    log = Run(policy(8), TWO)
    log.submit(job("a", gpus=8))
    for name, user, second in tries:
        if second == 200:
            at(log, 100).end("a")
        at(log, second).submit(job("any", gpus=8), user)
        log.records[-1]["name"] = name
    assert json.loads(play(tmp_path, log, policy(8))[1].stdout)[0]["submitted"] == 1 + jobs


@pytest.mark.parametrize(
    ("eviction", "runs"),
    [
        (None, [("a", 0, 100), ("a~2", 2000, 3000)]),
        ("MaximumExecutionTimeExceeded", [("a", 0, 100), ("a~2", 2000, 3000)]),
        ("InCohortReclamation", [("a", 0, 1100)]),
    ],
)
def test_a_resume_by_its_user_is_a_new_submission_and_a_victims_return_is_not(tmp_path, eviction, runs):
    log = Run(policy(8), TWO)
    for start, end in ((0, 100), (2000, 3000)):
        at(log, start).submit(job("a", gpus=8))
        at(log, end).end("a")
    if eviction:
        log.records.insert(1, {**log.records[1], "event": "eviction", "reason": eviction})
    assert play(tmp_path, log, policy(8))[0] == runs


def test_it_says_what_it_had_to_assume(tmp_path):
    log = one_after_another()
    at(log, 200).submit(job("a", gpus=8))
    log.records[-1]["uid"] = "another"
    log.submit(job("never", gpus=8))
    at(log, 500).submit(job("probe"), dry_run=True)
    log.records.append({**log.records[3], "uid": "older", "name": "older"})
    runs, result = play(tmp_path, log, policy(16))
    assert runs[2:] == [("a~2", 200, 500), ("never", 200, 275)]
    assert [each.split(",")[0] for each in result.stderr.splitlines()[:3]] == [
        "note: 1 workload still ran when the log ended",
        "note: 1 workload never started",
        "note: 1 workload began before the log",
    ]


def test_a_record_without_a_replay_section_is_played_from_its_summary(tmp_path):
    log = one_after_another()
    for each in log.records:
        each.pop("replay", None)
    assert play(tmp_path, log, policy(8, defaults=WAIT))[0] == [("a", 0, 100), ("b", 100, 150)]


def test_a_job_that_ran_unenforced_ends_with_its_last_pod(tmp_path):
    log = one_after_another()
    decided, *_, released = log.records
    log.records = [
        {**decided, "mode": "Audit", "enforced": False},
        {**log.records[3], "kind": "Pod", "name": "a-0-x7k2p", "uid": "pod-0"},
        {**released, "kind": "Pod", "name": "a-1-b9q4z", "uid": "pod-1"},
    ]
    assert play(tmp_path, log, policy(8))[0] == [("a", 0, 150)]


def test_roles_and_topology_are_played_as_they_were_asked_for(tmp_path):
    roles = {
        role: {"replicas": count, "template": template(gpus, required=RACK)}
        for role, count, gpus in (("Master", 1, 2), ("Worker", 2, 6))
    }
    gang = {**job("torch"), "apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob"}
    log = Run(policy(16), TWO)
    assert log.submit({**gang, "spec": {"pytorchReplicaSpecs": roles}}) == "admit"
    at(log, 60).end("torch")
    assert play(tmp_path, log, policy(16))[0] == [("torch", 0, 60)]
    assert sum(json.loads((tmp_path / "s").read_text())["nodes"].values()) == 3
    _, result = play(tmp_path, log, policy(16), [node("n1"), node("n2", rack="r2")])
    assert json.loads(result.stdout)[0]["notRun"][0]["reason"] == "Impossible"


def test_the_released_log_gets_the_refusals_that_it_had():
    flags = ("--policy", RELEASED / "policy", "--cluster", RELEASED / "snapshot.yaml")
    (result,) = run_json("simulate", *flags, "--audit", RELEASED / "audit.jsonl", RELEASED / "audit.jsonl")
    records = [json.loads(each) for each in (RELEASED / "audit.jsonl").read_text().splitlines()]
    refused = {each["name"]: each["reason"] for each in records if each["verdict"] == "deny" and not each["dryRun"]}
    assert {each["name"]: each["reason"] for each in result["notRun"]} == refused
    assert result["finished"] == 12


def test_a_log_without_work_is_unusable(tmp_path):
    log = Run(policy(), TWO)
    log.submit(job("probe"), dry_run=True)
    flags = (*saved(tmp_path, policy(), TWO), "--audit", log.save(tmp_path / "log"))
    assert "nothing to play" in run("simulate", *flags, status=2).stderr
