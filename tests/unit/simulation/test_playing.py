"""`simulate` on traces: what runs when, and what that comes to."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.builders import GPU, RACK, node, pod, policy, queue
from tests.support.commands import run, run_json, running, save, saved
from tests.support.traces import HOUR, as_csv, check_schedule, example, generated, row, simulate
from tests.support.world import CLASSES
from webhook.scheduler.in_flight import MAX_IN_FLIGHT

WAIT = {"overQuota": "Wait"}
TWO = [node("n1"), node("n2")]
RECLAIMS = {"preemption": {"reclaimWithinCohort": "Any"}}


def lending(enabled=True, **defaults):
    queues = [*queue("owner", 16, cohortName="all", **RECLAIMS), *queue("guest", 0, cohortName="all")]
    return policy(queues=queues, preemption={"enabled": enabled}, defaults={**WAIT, **defaults})


def spans(runs):
    return [(each["name"], each["start"], each["end"], each["outcome"]) for each in runs]


def test_a_waiter_starts_in_the_second_that_room_is_freed(tmp_path):
    rows = [row("a"), row("b", submit=10, pods=2), row("c", submit=1000, duration=0, gpus=1)]
    result, runs = simulate(tmp_path, policy(16, defaults=WAIT), TWO, rows)
    assert runs[:2] == [
        {"name": "a", "start": 0, "end": 100, "nodes": {"n1": 1}, "outcome": "finished"},
        {"name": "b", "start": 100, "end": 200, "nodes": {"n1": 1, "n2": 1}, "outcome": "finished"},
    ]
    assert result["delayHours"] == pytest.approx({"mean": 30 / HOUR, "median": 0, "p95": 0.025, "worst": 0.025}, 1e-3)
    assert (result["finished"], result["utilisation"]) == (3, (800 + 1600) / (16 * 1000))
    assert [(each["size"], each["finished"]) for each in result["sizes"]] == [("1", 1), ("8-31", 2)]


def test_jobs_of_one_second_keep_the_order_of_their_rows(tmp_path):
    rows = [row("late", submit=1), *(row(name) for name in "zyx")]
    _, runs = simulate(tmp_path, policy(8, defaults=WAIT), TWO, rows)
    assert [each["name"] for each in runs] == ["z", "y", "x", "late"]


@pytest.mark.parametrize(("flags", "kept"), [((), 0), (("--checkpoint=100",), 200), (("--checkpoint=50",), 250)])
def test_a_victim_keeps_its_work_up_to_its_last_checkpoint(tmp_path, flags, kept):
    rows = [row("guest", "guest", duration=1000, pods=2), row("mine", "owner", 250)]
    result, runs = simulate(tmp_path, lending(), TWO, rows, *flags)
    assert spans(runs) == [
        ("guest", 0, 250, "preempted"),
        ("mine", 250, 350, "finished"),
        ("guest", 350, 1350 - kept, "finished"),
    ]
    assert (result["evictions"], result["owedHours"]) == (1, 0)
    assert result["lostWork"] == pytest.approx(16 * (250 - kept) / 16_800, abs=1e-6)


def test_without_preemption_the_owner_is_owed(tmp_path):
    rows = [row("guest", "guest", duration=2 * HOUR, pods=2), row("a", "owner", HOUR), row("b", "owner", HOUR)]
    result, _ = simulate(tmp_path, lending(enabled=False), TWO, rows)
    assert {each["queue"]: each["owedHours"] for each in result["queues"]} == {"guest": 0, "owner": 1}


def test_a_time_limit_counts_all_runs_and_ends_the_job(tmp_path):
    rows = [row("slow", "guest", duration=1000, pods=2, limit=400), row("mine", "owner", 250, limit=100)]
    result, runs = simulate(tmp_path, lending(), TWO, rows)
    assert spans(runs) == [
        ("slow", 0, 250, "preempted"),
        ("mine", 250, 350, "finished"),
        ("slow", 350, 500, "timedOut"),
    ]
    assert (result["finished"], result["timedOut"]) == (1, 1)


def test_more_jobs_than_can_be_written_at_once_time_out_together(tmp_path):
    rows = [row(f"j{number}", gpus=1, limit=50) for number in range(MAX_IN_FLIGHT + 8)]
    _, runs = simulate(tmp_path, policy(64), [node("n1", 64)], rows)
    assert spans(runs) == [(each["name"], 0, 50, "timedOut") for each in rows]


def test_the_scheduler_knows_limits_and_never_durations(tmp_path):
    def start_of_filler(**limit):
        rows = [row("a", "guest", 0, 300, limit=300), row("gang", "owner", 1, pods=2), row("f", "guest", 2, 9, **limit)]
        return next(each["start"] for each in simulate(tmp_path, lending(False), TWO, rows)[1] if each["name"] == "f")

    assert (start_of_filler(), start_of_filler(limit=10)) == (400, 2)


@pytest.mark.parametrize("priority", [5, "high"])
def test_priority_is_a_number_or_a_class(tmp_path, priority):
    rows = [row("a"), row("b", submit=1), row("c", submit=2, priority=priority)]
    _, runs = simulate(tmp_path, [*policy(8, defaults=WAIT), *CLASSES], TWO, rows)
    assert [each["name"] for each in runs] == ["a", "c", "b"]


def test_users_namespaces_and_resources_count(tmp_path):
    queues = queue(quota={"amd.com/gpu": 16}, namespace="lab")
    documents = policy(queues=queues, defaults={**WAIT, "perUser": {"amd.com/gpu": 8}})
    nodes = [node("n1", resources={"amd.com/gpu": "16"})]
    rows = [row(name, user=name[0], namespace="lab", resource="amd.com/gpu") for name in ("a1", "a2", "b1")]
    _, runs = simulate(tmp_path, documents, nodes, rows)
    assert [(each["namespace"], each["name"], each["start"]) for each in runs] == [
        ("lab", "a1", 0),
        ("lab", "b1", 0),
        ("lab", "a2", 100),
    ]


@pytest.mark.parametrize(("topology", "start", "racks"), [("", 1, 2), (f"preferred:{RACK}", 1, 2), (RACK, 100, 1)])
def test_topology_and_racks_per_gang(tmp_path, topology, start, racks):
    nodes = [*TWO, node("n3", 4, rack="r2"), node("n4", 4, rack="r3")]
    rows = [row("a", pods=2), row("gang", submit=1, pods=2, gpus=4, topology=topology)]
    result, runs = simulate(tmp_path, policy(24), nodes, rows)
    assert (runs[1]["start"], result["racksPerGang"]["most"]) == (start, racks)


@pytest.mark.parametrize(("impossible", "count"), [("Reject", "refused"), ("Wait", "neverStarted")])
def test_a_job_that_can_never_fit_is_reported_and_holds_nobody_up(tmp_path, impossible, count):
    rows = [row("wide", gpus=9), row("long", submit=5, duration=10**9), row("lost", "nobody")]
    documents = policy(16, defaults={"impossible": impossible})
    result, runs = simulate(tmp_path, documents, TWO, rows)
    assert spans(runs) == [("long", 5, 10**9 + 5, "finished")]
    assert {each["name"]: each["reason"] for each in result["notRun"]} == {"wide": "Impossible", "lost": "NoQueue"}
    assert result[count] == 1 + (count == "refused")
    text = run("simulate", *saved(tmp_path, documents, TWO), "--trace", tmp_path / "trace.csv").stdout
    assert "[Impossible] Job default/wide needs 9" in text


@pytest.mark.parametrize(
    "settings",
    [
        {"mode": "Audit", "defaults": WAIT},
        {"defaults": {**WAIT, "noRoom": "Admit"}},
        {"defaults": {**WAIT, "podsReadyTimeoutSeconds": 1, "maxRuntimeSeconds": 150}},
    ],
)
def test_a_policy_is_played_as_enforced_on_pods_that_start_at_once(tmp_path, settings):
    _, runs = simulate(tmp_path, policy(24, **settings), TWO, [row("a", duration=200, pods=2), row("b")])
    assert runs[1]["start"] == runs[0]["end"] >= 150


def test_the_cluster_starts_idle_but_for_its_daemonsets(tmp_path):
    daemon = running("d", 1, "n2", namespace="kube-system", owner={"kind": "DaemonSet", "name": "d", "uid": "d"})
    cluster = [*TWO, running("busy", 8, "n1", queue="team"), pod("unbound", 8, queue="team"), daemon]
    _, runs = simulate(tmp_path, policy(16), cluster, [row("a"), row("b")])
    assert [(each["start"], each["nodes"]) for each in runs] == [(0, {"n1": 1}), (100, {"n1": 1})]


@pytest.mark.parametrize(("change", "nodes", "end", "racks"), [("+3", 5, 100, 2), ("-1", 1, 400, None)])
def test_nodes_are_added_in_racks_of_their_own_or_removed(tmp_path, change, nodes, end, racks):
    (trace := tmp_path / "t.csv").write_text(as_csv([row(name) for name in "abcd"] + [row("g", submit=900, pods=3)]))
    flags = (*saved(tmp_path, policy(64), TWO), "--trace", trace, "--schedule", tmp_path / "s")
    before, after = run_json("simulate", *flags, "--nodes", f"gpu={change}")
    assert (before["nodes"], after["nodes"], after["policy"]) == (2, nodes, f"policy {change} gpu")
    runs = [each for each in map(json.loads, (tmp_path / "s").read_text().splitlines()) if each["name"] != "g"]
    assert {each["policy"]: each["end"] for each in runs} == {"policy": 200, after["policy"]: end}
    assert (after["racksPerGang"] or {}).get("most") == racks


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--nodes=gpus=+1"], "no flavor 'gpus' (did you mean gpu?)"),
        (["--nodes=gpu=-3"], "has 2 nodes of flavor gpu"),
        (["--nodes=gpu=3"], "expected FLAVOR=+N"),
        (["--audit=x"], "either --trace FILE or --audit FILE"),
        (["--schedule=t.csv"], "is one of the files being read"),
        (["--html=policy/p.yaml"], "is one of the files being read"),
        (["--html=no/page.html"], "its folder does not exist"),
    ],
)
def test_unusable_flags(tmp_path, monkeypatch, flags, said):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(text := as_csv([row("a")]))
    assert said in run("simulate", *saved(tmp_path, policy(), TWO), "--trace=t.csv", *flags, status=2).stderr
    assert Path("t.csv").read_text() == text


def test_policies_of_one_name_go_by_their_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, quota in (("old", 8), ("new", 16)):
        save(Path(name, "policy/p.yaml"), policy(quota))
    flags = ("--policy", "old/policy", "new/policy", "--cluster", save(Path("c.yaml"), TWO), "--trace", "-")
    results = run_json("simulate", *flags, stdin=as_csv([row("a"), row("b")]))
    assert [(each["policy"], each["refused"]) for each in results] == [("old/policy", 1), ("new/policy", 0)]


QUOTAS = {"a": 32, "b": 16, "c": 16}
EIGHT = {f"n{number}": 8 for number in range(8)}


def busy_cohort(seed):
    limited = {GPU: {"nominalQuota": 16, "borrowingLimit": 16}}
    queues = [
        *queue("a", 32, cohortName="all", preemption={**RECLAIMS["preemption"], "withinClusterQueue": "LowerPriority"}),
        *queue("b", limited, cohortName="all", queueingStrategy="StrictFIFO", **RECLAIMS),
        *queue("c", 16, cohortName="all"),
    ]
    preemption = [{}, {"enabled": True}, {"enabled": True, "fairSharing": {}, "minRuntimeSeconds": 600}][seed % 3]
    rows = generated(seed, {"a": 3, "b": 2, "c": 2}, 16)
    for number, each in enumerate(rows):
        each |= {"priority": number % 3, "limit": "" if number % 4 else 2 * HOUR, "topology": RACK * (number % 2)}
    nodes = [node(name, rack=f"r{number // 4}") for number, name in enumerate(EIGHT)]
    return policy(queues=queues, preemption=preemption, defaults=WAIT), nodes, rows


@pytest.mark.parametrize("seed", range(6))
def test_the_written_schedule_is_sound_and_bears_out_the_measures(tmp_path, seed):
    documents, nodes, rows = busy_cohort(seed)
    result, runs = simulate(tmp_path, documents, nodes, rows, "--checkpoint=1800")
    found = check_schedule(rows, runs, EIGHT, QUOTAS, limits={"b": 32}, checkpoint=1800)
    delays = [each / HOUR for each in found.pop("delays").values()]
    assert {key: result[key] for key in found} == pytest.approx(found, abs=1e-6)
    assert (result["delayHours"]["mean"], result["delayHours"]["worst"]) == pytest.approx(
        (sum(delays) / len(delays), max(delays)), abs=1e-6
    )
    assert max(delays) > 0 and result["timedOut"] and bool(result["evictions"]) == bool(seed % 3)


@pytest.mark.parametrize(
    ("fault", "change", "quota"),
    [
        ("a node is overfull", {"nodes": {"n0": 2}}, 24),
        ("the cohort is overfull", {}, 8),
        ("partial", {"nodes": {"n0": 1}}, 24),
        ("started early", {"start": 9, "end": 109}, 24),
        ("ran for 99 s", {"end": 109}, 24),
    ],
)
def test_the_check_finds_each_fault(fault, change, quota):
    sound = {"name": "a", "start": 10, "end": 110, "nodes": {"n0": 1, "n1": 1}, "outcome": "finished"}
    with pytest.raises(AssertionError, match=fault):
        check_schedule([row("a", submit=10, pods=2)], [sound | change], EIGHT, {"team": quota})


def test_every_process_writes_the_same_schedule(tmp_path):
    documents, nodes, rows = busy_cohort(1)
    simulate(tmp_path, documents, nodes, rows)
    flags = [*saved(tmp_path, documents, nodes), f"--trace={tmp_path / 'trace.csv'}", f"--schedule={tmp_path / 'b'}"]
    for seed in "12":
        command = [sys.executable, "-m", "webhook", "simulate", *flags]
        subprocess.run(command, env={**os.environ, "PYTHONHASHSEED": seed}, check=True, capture_output=True)
        assert (tmp_path / "b").read_text() == (tmp_path / "runs.jsonl").read_text()


def test_the_readme_shows_what_the_example_gives():
    assert Path("examples/simulate/trace.csv").read_text() == as_csv(example())
    readme = Path("README.md").read_text()
    command, shown = re.search(r"\$ \S*gpuwarden (simulate .*?[^\\])\n(.*?)\.\.\.\n```", readme, re.S).groups()
    assert run(*shlex.split(command.replace("\\\n", ""))).stdout.startswith(shown)
