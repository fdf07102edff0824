"""The audit commands on a million records, and what a record costs the admission path.

`python -m benchmarks.audit_scale FILE` writes the simulated week alone, which is what docs/audit.md pictures.
"""

import gzip
import heapq
import itertools
import math
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import msgspec
import yaml

from benchmarks.figures import Figure
from tests.support.builders import RACK, job, node, policy, queue, settings, workload_of
from tests.support.logs import HOUR, START, Run
from webhook.audit.context import decision_context
from webhook.audit.records import RequestInfo, logged_decision
from webhook.audit.rotation import Rotation
from webhook.engine.decide import decide
from webhook.state.snapshot import Snapshot

RECORDS = 1_000_000
# Each queue's quota, and its jobs an hour.
_TEAMS = {"vision": (96, 4.0), "speech": (64, 3.2), "language": (128, 4.2), "robotics": (32, 1.7)}
# ru_maxrss would include this process's own size, which a child inherits.
MEASURED = """
import atexit, re, sys
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr))
from webhook.cli.main import main
main()
"""


def _policy() -> list[dict]:
    queues = [
        queue(
            name,
            {"nvidia.com/gpu": {"nominalQuota": quota, "borrowingLimit": quota // 4}},
            namespace=name,
            cohortName="lab",
        )
        for name, (quota, _) in _TEAMS.items()
    ]
    waits = {name: {"overQuota": "Wait"} for name in ("speech", "language")}
    return [*policy(queues=list(itertools.chain(*queues)))[:-1], settings(queues=waits)]


def simulated_week() -> Run:
    """Decided and recorded by the webhook's own code: 320 GPUs, busier by day."""
    rng, log = random.Random(1), Run(_policy(), [node(f"gpu-{n:02}", rack=f"r{n // 8}") for n in range(40)])
    ends: list[tuple[float, str]] = []
    timed, numbers = set(), itertools.count()
    for minute in range(7 * 24 * 60):
        log.now = START + minute * 60
        while ends and ends[0][0] <= log.now:
            log.end(heapq.heappop(ends)[1])
            log.start_waiters()
        pace = (1 - 0.7 * math.cos(minute / 1440 * 2 * math.pi)) * (0.4 if minute > 5 * 1440 else 1)
        for team, (_, rate) in _TEAMS.items():
            if rng.random() < rate * pace / 60:
                pods, gpus = rng.choice([(1, 1), (1, 2), (1, 4), (1, 8), (2, 4), (2, 8)] * 9 + [(4, 8), (12, 8)])
                details = rng.choices([{"required": RACK}, {"required": "rack"}, {"queue": "main"}], (97, 1, 2))[0]
                manifest = job(f"train-{next(numbers)}", pods, gpus, namespace=team, limits={"cpu": "8"}, **details)
                log.submit(manifest, f"{team}-user-{rng.randint(1, 3)}")
        for name in sorted(log.state.assumed.keys() - log.waiting.keys() - timed):
            timed.add(name)
            heapq.heappush(ends, (log.now + rng.expovariate(1 / (2.6 * HOUR)), name))
    return log


def _write_logs(week: Run, folder: Path, records: int) -> int:
    """The week over and over with new dates and UIDs, in files as rotation leaves them. Returns their plain size."""
    lines = [msgspec.json.encode(each) + b"\n" for each in week.records]
    first, size, pending = date.fromisoformat(week.records[0]["time"][:10]), 0, bytearray()
    for number, start in enumerate(range(0, records, len(lines))):
        text = b"".join(lines[: records - start]).replace(b'"uid-', b'"%d-' % number)
        for day in reversed(range(7)):
            old = first + timedelta(day)
            text = text.replace(f'"{old}T'.encode(), f'"{old + timedelta(weeks=number)}T'.encode())
        pending += text
        if len(pending) >= Rotation().max_bytes or start + len(lines) >= records:
            (folder / f"audit.jsonl.{number:05}.gz").write_bytes(gzip.compress(pending, 4))
            size += len(pending)
            pending.clear()
    return size


def _run(*arguments: object) -> tuple[float, float, int]:
    """Seconds, peak resident megabytes, and lines printed."""
    started, command = time.perf_counter(), [sys.executable, "-c", MEASURED, "audit", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        lines = sum(chunk.count(b"\n") for chunk in iter(lambda: process.stdout.read(2**20), b""))
        errors = process.stderr.read().decode()
    assert process.returncode == 0 and "skipped" not in errors, errors
    return time.perf_counter() - started, int(errors.split()[-1]) * 1024 / 10**6, lines


def _cost_of_a_record(week: Run) -> Figure:
    state, workload = week.state, workload_of(job(namespace="vision", required=RACK), "vision")
    deciding, recording = [], []
    for _ in range(2000):
        started = time.perf_counter()
        decision = decide(workload, Snapshot(state).replacing(workload))
        decided = time.perf_counter()
        request_info = RequestInfo("user", "CREATE", context=decision_context(workload, decision, state, 0))
        msgspec.json.encode(logged_decision(workload, decision, state.policy, request_info, 0))
        recording.append((time.perf_counter() - decided) * 10**6)
        deciding.append((decided - started) * 10**6)
    detail = f"the decision itself takes {statistics.median(deciding):.0f} µs; 2,000 calls"
    return Figure("Making one audit record: p50", statistics.median(recording), " µs", detail=detail)


def audit_scale(records: int = RECORDS) -> Iterator[Figure]:
    week = simulated_week()
    yield _cost_of_a_record(week)
    with tempfile.TemporaryDirectory() as scratch:
        logs, policy_file = Path(scratch, "logs"), Path(scratch, "policy.yaml")
        logs.mkdir()
        policy_file.write_text(yaml.safe_dump_all(_policy()))
        size = _write_logs(week, logs, records)
        commands = {
            "list": (records + 1, "list", logs),
            "list -o json": (records + 2, "list", logs, "-o", "json"),
            "report --html": (None, "report", logs, "--html", Path(scratch, "report.html")),
            "usage": (None, "usage", logs),
            "replay": (None, "replay", logs, "--policy", policy_file),
        }
        for name, (expected, *arguments) in commands.items():
            seconds, megabytes, lines = _run(*arguments)
            assert expected in (None, lines), f"{name} printed {lines} lines"
            detail = f"{seconds:.0f} s for {records:,} records, {size / 10**9:.2f} GB before gzip"
            yield Figure(f"audit {name}: peak memory", megabytes, " MB", at_most=300, detail=detail)


if __name__ == "__main__":
    simulated_week().save(Path(sys.argv[1]))
