"""How long a waiting Job takes to be resumed once its quota is free.

A queue with a quota of 8 runs two 4-GPU Jobs, and a line of others waits. Each sample ends a running pod. Its
quota is free once the Job controller has counted the success, and one watch shows both that and the next Job
resumed. Between them lie gpuwarden's watch and scheduler, both webhooks, and the write to the Lease.
The time from the pod's end is given too: the Job controller gathers pod changes for a second before it counts them.
"""

import itertools
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.figures import Figure
from tests.support.builders import RACK, job, node, policy
from tests.support.lab import Lab
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.kubelet import set_phase
from webhook.sandbox.processes import wait_until

_JOBS = "/apis/batch/v1/namespaces/default/jobs"
_NODES = 100


@dataclass(frozen=True)
class Latency:
    waiting: int
    median_seconds: float
    worst_seconds: float
    median_seconds_from_pod_end: float


def release_latency(samples: int = 21) -> list[Figure]:
    short, long = measure((10, 1000), samples)
    medians = [
        Figure(
            f"Quota freed to Job resumed, {each.waiting:,} waiting",
            each.median_seconds * 1000,
            " ms",
            at_most=1000,
            detail=f"median of {samples}, worst {each.worst_seconds * 1000:.0f} ms; "
            f"{each.median_seconds_from_pod_end * 1000:.0f} ms from the pod's end",
        )
        for each in (short, long)
    ]
    return [*medians, Figure("The same, 1,000 waiting over 10", long.median_seconds / short.median_seconds, "x")]


def measure(lines: tuple[int, ...], samples: int) -> list[Latency]:
    """For each length of line, shortest first, on one control plane."""
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder)) as plane:
        lab = Lab(plane, Path(folder))
        try:
            nodes = [node(f"n{n}", rack=f"r{n // 10}") for n in range(_NODES)]
            lab.start(policy(8, defaults={"overQuota": "Wait"}), nodes)
            line = _Line(lab)
            return [line.measure(waiting, samples) for waiting in sorted(lines)]
        finally:
            for replica in lab.replicas:
                replica.kill()
            lab.cleanup.close()


class _Line:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._numbers, self._waiting = lab, itertools.count(), -2

    def measure(self, waiting: int, samples: int) -> Latency:
        self._fill(waiting)
        wait_until(self._all_suspended, "the Job controller to catch up", 300, pause=1.0)
        times = []
        for _ in range(samples):
            self._fill(waiting)
            times.append(self._sample())
        from_freed, from_end = zip(*times, strict=True)
        return Latency(waiting, statistics.median(from_freed), max(from_freed), statistics.median(from_end))

    def _fill(self, waiting: int) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._submit, itertools.islice(self._numbers, waiting - self._waiting)))
        self._waiting = waiting

    def _submit(self, number: int) -> None:
        # No two ask for the same, so that none can stand in for another.
        manifest = job(f"j{number}", 1, 4, required=RACK, limits={"memory": f"{1000 + number}Mi"})
        self._lab.api.request("POST", _JOBS, manifest)

    def _all_suspended(self) -> bool:
        return sum("conditions" not in each["status"] for each in self._lab.api.get(_JOBS)["items"]) <= 2

    def _sample(self) -> tuple[float, float]:
        lab = self._lab
        lab.landed("j", 2)
        # Until the Job controller has no look at these Jobs pending, which would count the pod's end early.
        time.sleep(2.5)
        pods = lab.pods()
        running = [each["metadata"]["labels"]["job-name"] for each in pods]
        version = lab.api.get(_JOBS, {"limit": 1})["metadata"]["resourceVersion"]
        ended, freed = time.perf_counter(), 0.0
        set_phase(lab.api, pods[0], "Succeeded")
        for events in lab.api.watch(_JOBS, version, 60, 65):
            for changed in (event["object"] for event in events if event["type"] == "MODIFIED"):
                name, now = changed["metadata"]["name"], time.perf_counter()
                if name == running[0] and changed["status"].get("succeeded"):
                    freed = freed or now
                elif name not in running and not changed["spec"]["suspend"]:
                    self._waiting -= 1
                    return now - (freed or ended), now - ended
        raise TimeoutError("no Job was resumed within a minute")
