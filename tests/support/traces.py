"""Generated traces, and a check of a written schedule that uses none of gpuwarden's code.

`python -m tests.support.traces` prints the trace of examples/simulate.
"""

import csv
import io
import json
import math
import random
from collections import Counter

from tests.support.commands import run_json, saved

HOUR = 3600
_SIZES = {(1, 1): 45, (1, 2): 18, (1, 4): 15, (1, 8): 12, (2, 8): 6, (4, 8): 4}


def row(name, queue="team", submit=0, duration=100, pods=1, gpus=8, **more):
    return {"name": name, "queue": queue, "submit": submit, "duration": duration, "pods": pods, "gpus": gpus, **more}


def generated(seed, per_hour, hours):
    """`per_hour` is each queue's mean rate of jobs. Each is busy at another time of day, and few jobs are long."""
    chance, rows = random.Random(seed), []
    for number, (queue, rate) in enumerate(per_hour.items()):
        time = 0.0
        while (time := time + chance.expovariate(2 * rate / HOUR)) < hours * HOUR:
            if 2 * chance.random() < 1 + math.sin(2 * math.pi * (time / 24 / HOUR + number / len(per_hour))):
                ((pods, gpus),) = chance.choices(list(_SIZES), list(_SIZES.values()))
                duration = min(round(chance.lognormvariate(8.4, 1.3)) + 30, 48 * HOUR)
                rows.append(row(f"{queue}-{len(rows)}", queue, round(time), duration, pods, gpus))
    return sorted(rows, key=lambda each: each["submit"])


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for each in rows for key in each)), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def simulate(folder, policy, nodes, rows, *flags):
    """Returns the first result, and the lines of the schedule."""
    (folder / "trace.csv").write_text(as_csv(rows))
    files = (f"--trace={folder / 'trace.csv'}", f"--schedule={folder / 'runs.jsonl'}")
    results = run_json("simulate", *saved(folder, policy, nodes), *files, *flags)
    return results[0], [json.loads(each) for each in (folder / "runs.jsonl").read_text().splitlines()]


def check_schedule(rows, runs, gpus_by_node, quotas, *, limits=None, checkpoint=None):
    """Raises AssertionError unless every job ran soundly to its end. Returns the measures, worked out afresh.

    The queues of `quotas` are one cohort; `limits` has the most that some of them may use.
    """
    jobs, left, free_at = {each["name"]: each for each in rows}, {}, {}
    changes, delays, lost = {each["submit"]: [] for each in rows}, {}, 0
    for run in sorted(runs, key=lambda each: (each["start"], each["end"])):
        job, name, ran = jobs[run["name"]], run["name"], run["end"] - run["start"]
        assert name not in delays, f"{name} ran after its end"
        assert run["start"] >= free_at.get(name, job["submit"]), f"{name} started early"
        assert sum(run["nodes"].values()) == job["pods"], f"{name} is partial"
        changes.setdefault(free_at.get(name, job["submit"]), []).append((job, {}, 1))
        changes.setdefault(run["start"], []).extend([(job, {}, -1), (job, run["nodes"], 1)])
        changes.setdefault(run["end"], []).append((job, run["nodes"], -1))
        free_at[name], needed = run["end"], left.get(name, job["duration"])
        assert ran == needed if run["outcome"] == "finished" else 0 <= ran < needed, f"{name} ran for {ran} s"
        kept = ran if run["outcome"] != "preempted" else ran // checkpoint * checkpoint if checkpoint else 0
        left[name], lost = needed - kept, lost + (ran - kept) * job["pods"] * job["gpus"]
        if run["outcome"] != "preempted":
            delays[name] = run["end"] - job["submit"] - job["duration"] + left[name]
    assert delays.keys() == jobs.keys(), "a job never ended"
    on_node, in_queue, waiting, owed, times = Counter(), Counter(), Counter(), 0, sorted(changes)
    for time, until in zip(times, [*times[1:], times[-1]], strict=True):
        for job, nodes, sign in changes[time]:
            waiting[job["queue"], job["pods"] * job["gpus"]] += sign * (not nodes)
            for node, pods in nodes.items():
                on_node[node] += sign * pods * job["gpus"]
                in_queue[job["queue"]] += sign * pods * job["gpus"]
        assert all(used <= gpus_by_node[node] for node, used in on_node.items()), f"a node is overfull at {time}"
        assert in_queue.total() <= sum(quotas.values()), f"the cohort is overfull at {time}"
        assert all(in_queue[name] <= most for name, most in (limits or {}).items()), f"a queue is overfull at {time}"
        owed += (until - time) * len({name for name, size in +waiting if in_queue[name] + size <= quotas[name]})
    work = sum((each["duration"] - left[name]) * each["pods"] * each["gpus"] for name, each in jobs.items())
    return {"delays": delays, "owedHours": owed / HOUR, "lostWork": lost / work}


def example():
    return generated(4, {"vision": 2.4, "speech": 1.5, "language": 2.0}, 72)


if __name__ == "__main__":
    print(as_csv(example()), end="")
