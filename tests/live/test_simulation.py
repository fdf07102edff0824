"""The simulator against the real control plane."""

import re
import time

from tests.support.builders import node, policy, queue
from tests.support.commands import run_json
from tests.support.lab import stamp
from tests.support.traces import row, simulate
from tests.support.waiting import WAIT
from tests.support.world import gang
from webhook.model.instant import parse_timestamp
from webhook.sandbox.kubelet import RUN_SECONDS
from webhook.sandbox.processes import wait_until

NODES = [node(f"n{number}") for number in range(4)]
POLICY = policy(
    queues=[
        *queue("owner", 8, cohortName="all", preemption={"reclaimWithinCohort": "Any"}),
        *queue("patient", 16, cohortName="all"),
        *queue("guest", 8, cohortName="all"),
    ],
    preemption={"enabled": True},
    defaults=WAIT,
)
# No two things happen in the same second, so the real cluster can be taken through them one by one.
SCRIPT = [
    *(row(f"guest-{n}", "guest", n, 200 + 100 * n) for n in range(4)),
    row("reclaims", "owner", 20, 50),
    # It cannot evict, so room is kept for it, while the small ones would fit.
    row("gang", "patient", 80, 157, pods=2),
    *(row(f"small-{n}", "guest", 210 + n, 300 + 13 * n, gpus=4) for n in range(5)),
    *(row(f"again-{n}", "guest", 1000 + n, 400 + 11 * n) for n in range(6)),
    row("reclaims-again", "owner", 1050, 75),
    row("borrows", "owner", 1060, 97),
    *(row(f"patient-{n}", "patient", 1100 + n, 120 + 17 * n) for n in range(3)),
    *(row(f"last-{n}", ("owner", "patient", "guest")[n % 3], 2500 + n, 90 + 23 * n) for n in range(8)),
]


def test_thirty_jobs_start_and_are_evicted_in_the_same_order(lab, tmp_path_factory):
    _, runs = simulate(tmp_path_factory.mktemp("played"), POLICY, NODES, SCRIPT)
    by_name = {each["name"]: each for each in runs}
    assert len(SCRIPT) == 30
    assert by_name["guest-0"]["end"] < SCRIPT[6]["submit"] < by_name["gang"]["start"] < by_name["small-0"]["start"]
    evictions = [(each["end"], 0, "eviction", each["name"]) for each in runs if each["outcome"] == "preempted"]
    starts = [(each["start"], 1 + number, "admit", each["name"]) for number, each in enumerate(runs)]
    expected = sorted(evictions + starts)
    steps = [(each["submit"], each) for each in SCRIPT]
    steps += [(each["end"], each) for each in runs if each["outcome"] == "finished"]
    assert len(evictions) == 2 and len(dict(steps)) == len(steps)

    def happened():
        # Two starts that were decided in turn are written side by side, and so may be logged in either order.
        records = [each for each in lab.leader().records() if not each.get("dryRun")]
        records.sort(key=decided_at)
        found = ((each["verdict"] if each["event"] == "decision" else each["event"], each["name"]) for each in records)
        return [each for each in found if each[0] in ("admit", "eviction")]

    lab.start(POLICY, NODES)
    pods = {each["name"]: each["pods"] for each in SCRIPT}
    for second, step in sorted(steps):
        name = step["name"]
        if "submit" in step:
            lab.create(gang(name, step["gpus"], step["queue"], pods=step["pods"]))
        else:
            for index in range(pods[name]):
                lab.finish(f"{name}-{index}-")
        running = [each["name"] for each in runs if each["start"] <= second < each["end"]]
        wait_until(lambda running=running: runs_just(lab, running, pods), f"just {running} to run at {second} s")
    assert happened() == [each[2:] for each in expected]


def decided_at(record):
    stamped = re.search(r'"admittedAt":([0-9]+)', str(record.get("patch")))
    return int(stamped[1]) if stamped else parse_timestamp(record["time"])


def runs_just(lab, names, pods):
    """Whether their pods run and no others do, and the leader has seen every end."""
    found = lab.pods()
    owners = sorted(each["metadata"]["ownerReferences"][0]["name"] for each in found)
    records = [each for each in lab.leader().records() if each["event"] == "release" or each["verdict"] == "admit"]
    charged = {name for name, event in {each["name"]: each["event"] for each in records}.items() if event != "release"}
    wanted = sorted(name for name in names for _ in range(pods[name]))
    return owners == wanted and charged == set(names) and all(each["status"]["phase"] == "Running" for each in found)


def test_a_waiter_is_told_when_it_will_start(lab):
    lab.start(policy(8, defaults=WAIT), NODES[:1])
    for number in range(5):
        lab.create(gang(f"old-{number}", 1, "team", annotations={RUN_SECONDS: "1"}))
    wait_until(lambda: all(lab.job(f"old-{n}")["status"].get("completionTime") for n in range(5)), "five jobs to end")
    lab.create(gang("runs", 8, "team", limit=7200))
    lab.create(gang("mine", 8, "team"))
    latest = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(stamp(lab.job("runs")).ends_at // 10**6))

    def told():
        return next((each["message"] for each in lab.events("mine") if "Estimate" in each["message"]), None)

    assert f"no later than {latest}" in wait_until(told, "an Event with an estimate", 120)
    flags = (f"--policy={lab.policy_dir}", f"--kubeconfig={lab.plane.kubeconfig}")
    (answer,) = run_json("why", "job/mine", *flags, status=1)
    assert answer["estimatedStart"] < answer["latestStart"] == latest
