"""`gpuwarden simulate` on a real trace: what our defaults achieve, and what the command costs."""

import csv
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.audit_scale import MEASURED
from benchmarks.figures import Figure
from tests.support.builders import GPU
from tests.support.traces import HOUR, as_csv, check_schedule

_CHECKPOINT, _TIMES, _LARGE = 3600, 10, 32


def _simulate(folder: Path, rows: list[dict]) -> tuple[dict, float, float]:
    """The measures, worked out from the written schedule alone; the seconds; and the megabytes."""
    nodes = json.loads((folder / "nodes.json").read_text())["items"]
    documents = [each for file in (folder / "policy").iterdir() for each in yaml.safe_load_all(file.read_text())]
    quotas = {
        each["metadata"]["name"]: each["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["nominalQuota"]
        for each in documents
        if each["kind"] == "ClusterQueue"
    }
    with tempfile.TemporaryDirectory() as scratch:
        trace, schedule = Path(scratch, "trace.csv"), Path(scratch, "schedule.jsonl")
        trace.write_text(as_csv(rows))
        flags = {"policy": folder / "policy", "cluster": folder / "nodes.json", "trace": trace, "schedule": schedule}
        arguments = [f"--{name}={value}" for name, value in {**flags, "checkpoint": _CHECKPOINT}.items()]
        started = time.perf_counter()
        done = subprocess.run([sys.executable, "-c", MEASURED, "simulate", *arguments], capture_output=True, check=True)
        seconds = time.perf_counter() - started
        runs = list(map(json.loads, schedule.read_text().splitlines()))
    gpus = {each["metadata"]["name"]: int(each["status"]["allocatable"][GPU]) for each in nodes}
    measures = check_schedule(rows, runs, gpus, quotas, checkpoint=_CHECKPOINT)
    return measures, seconds, int(done.stderr.split()[-1]) * 1024 / 10**6


def simulation(folder: Path) -> Iterator[Figure]:
    """The folder has trace.csv, nodes.json and policy/, whose queues are one cohort with one flavor."""
    with (folder / "trace.csv").open() as file:
        rows = [{key: int(text) if text.isdigit() else text for key, text in e.items()} for e in csv.DictReader(file)]
    measures, seconds, megabytes = _simulate(folder, rows)
    delays = measures["delays"]
    large = [delays[each["name"]] for each in rows if each["pods"] * each["gpus"] >= _LARGE]
    yield Figure("Owed hours", measures["owedHours"], " h", at_most=5, detail=f"{len(rows):,} jobs")
    yield Figure(f"Worst delay of {_LARGE} GPUs or more", max(large) / HOUR, " h", at_most=24)
    yield Figure("Mean delay", sum(delays.values()) / len(delays) / HOUR, " h", at_most=0.7)
    yield Figure("Lost work", 100 * measures["lostWork"], "%", at_most=0.3)
    yield Figure("Playing the trace", seconds, " s", at_most=120)
    yield Figure("Its memory", megabytes, " MB", at_most=500)
    # Each copy begins when the last has all but drained, so that the load is the same.
    period = sorted(each["submit"] + each["duration"] for each in rows)[-1]
    copies = [
        {**each, "name": f"{each['name']}-{copy}", "submit": each["submit"] + copy * period}
        for copy in range(_TIMES)
        for each in rows
    ]
    _, longer, more = _simulate(folder, copies)
    detail = f"{longer:.0f} s and {more:.0f} MB"
    yield Figure("Ten times the jobs against the trace", longer / seconds, "x", at_most=15, detail=detail)
