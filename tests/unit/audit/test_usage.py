"""Hours by person, on a clock that the test sets."""

import csv
import io
import json
import os
import random
from collections import Counter

import pytest

from tests.support.builders import GPU, flavor, job, node, policy, queue
from tests.support.commands import run, run_json
from tests.support.leader import Leader
from tests.support.logs import HOUR, START, Run
from tests.support.pages import HOSTILE
from tests.support.waiting import WAIT
from webhook.audit.rotation import Rotation, sweep
from webhook.audit.updates import UsageUpdates
from webhook.model.instant import format_timestamp
from webhook.server.usage_log import UsageLog

TEAM = queue("team", flavors={"h100": 8, "a100": 8}, cohortName="all")
LENDER = queue("lender", flavors={"h100": 8}, cohortName="all", namespace="other")
POLICY = [*policy(queues=[*TEAM, *LENDER], defaults=WAIT), flavor("h100"), flavor("a100")]
NODES = [node(f"{pool}-{n}", pool=pool) for pool in ("h100", "a100") for n in range(2)]


def at(hours):
    return format_timestamp(round((START + hours * HOUR) * 10**6))


def on(name, gpus, pool):
    return job(name, 1, gpus, nodeSelector={"pool": pool})


def hours(log, *flags, by=("user",), figure="hours"):
    rows = run_json("audit", "usage", log, "--by", *by, *flags)
    return {"/".join(each[key] for key in by): round(each[figure], 2) for each in rows}


@pytest.fixture
def day():
    """Ada has 8 H100s for 4 hours. Bob borrows 8 more from 1 to 3. Cy waits for those, and has them until 6."""
    day = Run(POLICY, NODES)
    for hour, step in (
        (0, lambda: day.submit(on("a", 8, "h100"), "ada")),
        (0, lambda: day.submit(on("d", 2, "a100"), "ada")),
        (1, lambda: day.submit(on("b", 8, "h100"), "bob")),
        (2, lambda: day.submit(on("c", 8, "h100"), "cy")),
        (3, lambda: (day.end("b"), day.start_waiters())),
        (4, lambda: day.end("a")),
        (6, lambda: day.end("c")),
    ):
        day.now = max(day.now, START + hour * HOUR)
        step()
    return day


def test_hours_go_to_whoever_submitted_and_flavors_stay_apart(day, tmp_path):
    log = day.save(tmp_path / "log")
    assert hours(log, by=("user", "flavor")) == {"ada/a100": 12, "ada/h100": 32, "bob/h100": 16, "cy/h100": 24}
    borrowed = hours(log, by=("user", "flavor"), figure="borrowedHours")
    assert borrowed == {"ada/a100": 0, "ada/h100": 12, "bob/h100": 8, "cy/h100": 4}
    assert hours(log, by=("queue",), figure="ownHours") == {"team": 60}
    assert hours(log, "--user=c*") == {"cy": 24}
    assert run_json("audit", "usage", log, "--by=user,flavor") == run_json(
        "audit", "usage", "--by", "user", "flavor", log
    )


def test_a_period_counts_the_work_that_runs_through_its_ends_and_so_does_the_report(day, tmp_path):
    log, period = day.save(tmp_path / "log"), (f"--since={at(1.5)}", f"--until={at(3.5)}")
    assert hours(log, *period) == {"ada": 20, "bob": 12, "cy": 4}
    (report,) = run_json("audit", "report", log, *period)
    assert report["queues"][0]["accelerators"][0]["hours"] == pytest.approx(36, abs=0.01)
    assert report["usage"]["user"] == run_json("audit", "usage", log, *period)
    assert not run("audit", "usage", log, *period).stderr


@pytest.mark.parametrize("command", ["usage", "report", "list"])
def test_a_log_that_does_not_cover_the_period_is_said_not_to(day, tmp_path, command):
    said = run("audit", command, day.save(tmp_path / "log"), f"--since={at(-24)}", f"--until={at(24)}").stderr
    assert "the log begins only at 2026-03-02 00:00:00 UTC" in said
    assert "the log ends at 2026-03-02 06:00:00 UTC" in said


def test_the_order_of_the_records_and_a_release_that_is_logged_twice_change_nothing(day, tmp_path):
    expected = hours(day.save(tmp_path / "log"))
    release = next(each for each in day.records if each["event"] == "release")
    day.records.append({**release, "time": at(3.0001), "queueUsage": day.records[-3]["queueUsage"]})
    random.Random(0).shuffle(day.records)
    assert hours(day.save(tmp_path / "log")) == expected


@pytest.mark.parametrize(("reason", "lost"), [("InCohortReclamation", 16), ("MaximumExecutionTimeExceeded", 0)])
def test_a_run_that_is_evicted_is_lost(day, tmp_path, reason, lost):
    eviction = {"event": "eviction", "verdict": "skip", "schemaVersion": 1, "time": at(2.99), "reason": reason}
    day.records.append({**eviction, "uid": "uid-b", "queue": "team"})
    assert hours(day.save(tmp_path / "log"), figure="lostHours") == {"ada": 0, "bob": lost, "cy": 0}


def test_work_from_before_the_log_still_adds_up_to_the_queues_hours(day, tmp_path):
    del day.records[:2]
    log = day.save(tmp_path / "log")
    assert hours(log) == {"(unknown)": 34, "bob": 16, "cy": 24}
    assert hours(log, by=("namespace",)) == {"(unknown)": 10, "default": 64}
    assert "of work that no record names" in run("audit", "usage", log).stderr


def test_updates_lower_a_charge_and_end_work_whose_release_was_lost(day, tmp_path):
    def update(hour, used, uid, user, pool, gpus, **more):
        holder = {"uid": uid, "namespace": "default", "submitter": user, "charge": {pool: {GPU: gpus}}}
        level = {GPU: {"used": used, "quota": 16}}
        return {"time": at(hour), "queue": "team", "queueUsage": level, "holders": [holder], **more}

    day.records[-1]["usageUpdates"] = [
        update(4.5, 6, "uid-c", "cy", "h100", 4),
        update(5, 4, "uid-c", "cy", "h100", 4, completeSince=at(4.99)),
    ]
    assert hours(day.save(tmp_path / "log")) == {"ada": 42, "bob": 16, "cy": 18}


@pytest.mark.parametrize("seed", range(5))
def test_random_days_come_out_as_they_were(seed, tmp_path):
    chance, day, truth, running = random.Random(seed), Run(POLICY, NODES), Counter(), {}
    asked = {}
    for step in range(80):
        span = chance.uniform(0.1, 1)
        day.now += span * HOUR
        for user, pool, gpus in running.values():
            truth[f"{user}/{pool}"] += gpus * span
        if running and chance.random() < 0.45:
            day.end(name := chance.choice(sorted(running)))
            del asked[name]
            day.start_waiters()
        else:
            user, pool, gpus = asked[f"j{step}"] = tuple(map(chance.choice, ("xyz", ("h100", "a100"), (1, 2, 8))))
            day.submit(on(f"j{step}", gpus, pool), user)
        running = {name: each for name, each in asked.items() if name not in day.waiting}
    assert hours(day.save(tmp_path / "log"), by=("user", "flavor")) == pytest.approx(truth, abs=0.02)


def test_names_stay_text_in_csv_and_unreadable_amounts_are_counted(day, tmp_path):
    day.records[0]["submitter"] = HOSTILE[4]
    day.records[3]["queueUsage"] = {GPU: "many"}
    result = run("audit", "usage", day.save(tmp_path / "log"), "-o", "csv")
    header, first, *_ = csv.reader(io.StringIO(result.stdout))
    assert header == ["user", "resource", "hours", "ownHours", "borrowedHours", "lostHours"]
    assert first[:2] == [f"'{HOSTILE[4]}", GPU]
    assert "left 1 record with unreadable amounts out" in result.stderr


def test_only_what_no_record_shows_becomes_an_update():
    leader, updates = Leader(policy(16), [node("n1"), node("n2")]), UsageUpdates()

    def holders():
        while updates.look(leader.state):
            pass
        found = json.loads(json.dumps(updates.attach({"queue": "team"}))).get("usageUpdates", ())
        return [(holder["name"], holder["charge"]) for each in found for holder in each["holders"]]

    assert holders() == []
    leader.submit(job("j", 2, 8))
    assert holders() == []
    leader.edit("j", status={"succeeded": 1})
    assert holders() == [("j", {"gpu": {GPU: 8}})]
    assert holders() == []
    updates.restate(leader.state)
    assert holders() == [("j", {"gpu": {GPU: 8}})]


@pytest.mark.parametrize(
    ("limits", "left"),
    [
        ({}, [500, 401, 399, 3, 0.5]),
        ({"keep_days": 400}, [399, 3, 0.5]),
        ({"keep_days": 400, "total_bytes": 350}, [3, 0.5]),
        ({"total_bytes": 1}, [0.5]),
    ],
)
def test_old_logs_of_replaced_pods_are_cleared_away_and_nothing_else(tmp_path, limits, left):
    rotated = ".20250101T000000.000000Z.gz"
    ages = {
        500: f"old.jsonl{rotated}",
        401: "old.jsonl",
        399: f"me.jsonl{rotated}",
        3: "gone.jsonl",
        0.5: "other.jsonl",
    }
    kept = {900: "me.jsonl", 901: "notes.txt", 902: "old.jsonl.bak"}
    for days, name in (ages | kept).items():
        (tmp_path / name).write_bytes(b"x" * 100)
        os.utime(tmp_path / name, (START - days * 24 * HOUR,) * 2)
    sweep(tmp_path / "me.jsonl", Rotation(**limits), START)
    assert {each.name for each in tmp_path.iterdir()} == {*kept.values(), *(ages[each] for each in left)}


@pytest.mark.parametrize(("seconds", "closing", "count"), [(5, False, 0), (5, True, 1), (11, False, 1)])
def test_an_update_that_no_record_comes_for_gets_its_own(tmp_path, seconds, closing, count):
    leader, updates, written = Leader(policy(16), [node("n1"), node("n2")]), UsageUpdates(), []
    log = UsageLog(leader.assumptions, updates, lambda record: written.append(updates.attach(record)))
    leader.submit(job("j", 2, 8))
    log.tick()
    leader.edit("j", status={"succeeded": 1})
    log.tick()
    leader.now += seconds
    log.flush(closing=closing)
    assert len(written) == count
    rows = run_json("audit", "usage", stdin="".join(json.dumps(each) + "\n" for each in written))
    assert [round(each["hours"] * 3600) for each in rows] == [8 * seconds] * count


def test_an_absurd_amount_is_left_out(day, tmp_path):
    day.records[3]["queueUsage"][GPU]["used"] = 10**400
    assert "1 record with unreadable amounts" in run("audit", "usage", day.save(tmp_path / "log")).stderr
