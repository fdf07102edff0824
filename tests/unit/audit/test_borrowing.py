"""A queue borrows one flavor while its quota in another is idle."""

import json

import pytest

from tests.support.builders import GPU, flavor, job, node, policy, queue
from tests.support.commands import run, save
from tests.support.logs import HOUR, START, Run


def documents(own=8):
    team = queue("team", flavors={"gpu": own, "old": 16}, cohortName="all")
    return [flavor("old"), *policy(queues=[*team, *queue("lender", 16, namespace="lab", cohortName="all")])]


@pytest.fixture
def log():
    """It borrows 16 for two hours and 8 for one, and never uses more than its 24 in all."""
    log = Run(documents(), [node(f"n{number}") for number in range(3)])
    for name in "abc":
        log.submit(job(name, gpus=8))
    for hour, name in ((2, "a"), (3, "b"), (4, "c")):
        log.now = START + hour * HOUR
        log.end(name)
    return log


def report(log, folder, *flags):
    result = run("audit", "report", log.save(folder / "log"), *flags, "-o", "json")
    (accelerator,) = json.loads(result.stdout)[0]["queues"][0]["accelerators"]
    return round(accelerator["borrowedHours"]), result.stderr


def as_released(log):
    for each in log.records:
        each["queueUsage"][GPU] = {key: each["queueUsage"][GPU][key] for key in ("used", "quota")}
    return log


def test_borrowing_is_summed_after_each_flavor_is_judged(log, tmp_path):
    assert log.records[2]["queueUsage"] == {
        GPU: {"used": 24, "quota": 24, "borrowed": 16, "borrowedByFlavor": {"gpu": 16}}
    }
    assert report(log, tmp_path) == (40, "")


def test_older_records_give_the_same_with_their_policy(log, tmp_path):
    flag = f"--policy={save(tmp_path / 'policy/p.yaml', documents()).parent}"
    assert report(as_released(log), tmp_path, flag) == (40, "")
    assert report(log, tmp_path, flag, "--since=2026-03-02T01:00") == (24, "")


def test_without_it_they_are_said_to_hide_some(log, tmp_path):
    hours, note = report(as_released(log), tmp_path)
    assert (hours, "5 records with no quota by flavor" in note, "give --policy" in note) == (0, True, True)
    hours, note = report(log, tmp_path, f"--policy={save(tmp_path / 'policy/p.yaml', documents(own=4)).parent}")
    assert (hours, "do not match this policy" in note) == (0, True)
