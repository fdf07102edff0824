"""One replica in front of 5,000 nodes and 150,000 pods in a real API server: start-up, latency and memory."""

import gc
import statistics
import sys
import time
from collections.abc import Iterator

import click

from benchmarks import fleet
from benchmarks.churn import ALIVE, CREATES_PER_SECOND, Churn, PlayedWrites, RealWrites, Sample
from benchmarks.figures import Figure, percentile
from benchmarks.played_watch import PlayedWatch
from benchmarks.rig import Rig, fresh_rig, resident_mib
from webhook.sandbox.processes import wait_until
from webhook.sandbox.replicas import LocalReplica

NODES = 5000
_PODS = 150_000
_RELISTS = 2
_WARM_UP_SECONDS = 2 + ALIVE / CREATES_PER_SECOND


def scale(minutes: float) -> Iterator[Figure]:
    with fresh_rig(NODES) as rig:
        rig.stop_controllers()
        rig.create_all(fleet.resident(number, _PODS // NODES) for number in range(_PODS))
        rig.wait_quiet()
        yield from with_played_events(rig, minutes)
        yield from with_real_writes(rig)


def with_played_events(rig: Rig, minutes: float) -> Iterator[Figure]:
    watch = rig.cleanup.enter_context(PlayedWatch(rig.plane.folder))
    rig.cleanup.callback(watch.shutdown)
    started, replica = time.monotonic(), rig.start_gpuwarden((sys.executable, "-m", "benchmarks.played_watch"))
    yield _start_up(replica, started)
    churn, steady, memory = Churn(replica, PlayedWrites(rig.api, watch)), [], []
    # This process's own collections would be timed too.
    gc.freeze()
    churn.run_for(_WARM_UP_SECONDS)
    cpu = rig.cpu_meter()
    for _ in range(10):
        steady += churn.run_for(minutes * 6)
        memory.append(resident_mib(replica))
    click.echo(f"  CPU seconds: {cpu()}; MiB: {', '.join(f'{each:.0f}' for each in memory)}", err=True)
    yield _latency("Mutate + validate under churn: p99", steady, 50)

    yield _relists("During a relist served on these cores: p99", churn, watch, None)
    watch.record_list(rig.api)
    rig.wait_quiet()
    yield _relists("During a relist: p99", churn, watch, 100)
    last = resident_mib(replica)
    detail = f"{memory[0]:.0f} MiB at first, {memory[-1]:.0f} after {minutes:g} minutes, {last:.0f} after the relists"
    yield Figure("Resident memory", max(*memory, last), " MiB", at_most=500, detail=detail)
    yield Figure("Memory after the churn, against before", memory[-1] / memory[0], "x", at_most=1.05)
    replica.kill()
    # Its journal names played versions, which a real watch would never reach.
    rig.api.request("DELETE", "/apis/coordination.k8s.io/v1/namespaces/gpuwarden/leases/gpuwarden")


def _relists(name: str, churn: Churn, watch: PlayedWatch, target: float | None) -> Figure:
    """A create that is refused, as with `Unavailable`, ends the benchmark."""
    samples = []
    for _ in range(_RELISTS):
        watch.expire()
        samples += churn.run(watch.listed.is_set)
        churn.run_for(2)
    return _latency(name, samples, target, f"; a relist takes {len(samples) / CREATES_PER_SECOND / _RELISTS:.0f} s")


def with_real_writes(rig: Rig) -> Iterator[Figure]:
    replica = rig.start_gpuwarden()
    wait_until(lambda: replica.status("/readyz") == 200, "the replica to be ready", 300, pause=0.5)
    churn = Churn(replica, RealWrites(rig.api, _PODS))
    churn.run_for(_WARM_UP_SECONDS)
    cpu, samples = rig.cpu_meter(), churn.run_for(60)
    yield _latency("Under real writes on these cores: p99", samples, None, f"; CPU seconds in 60: {cpu()}")
    replica.kill()


def _start_up(replica: LocalReplica, started: float) -> Figure:
    wait_until(lambda: replica.status("/healthz") == 200, "the port to open")
    opened, answers = time.monotonic() - started, []
    while replica.status("/readyz") != 200:
        asked = time.monotonic()
        if replica.status("/healthz") != 200:
            raise click.ClickException("/healthz failed during start-up")
        answers.append((time.monotonic() - asked) * 1000)
        time.sleep(0.1)
    detail = f"the port opened after {opened:.1f} s; the slowest of {len(answers)} /healthz took {max(answers):.0f} ms"
    return Figure("Start to ready", time.monotonic() - started, " s", at_most=45, detail=detail)


def _latency(name: str, samples: list[Sample], target: float | None, more: str = "") -> Figure:
    mutated, validated = zip(*samples, strict=True)
    detail = (
        f"p50 {statistics.median(validated):.1f} ms, worst {max(validated):.0f} ms, {len(samples):,} creates; "
        f"mutate alone p99 {percentile(mutated, 99):.0f} ms{more}"
    )
    return Figure(name, percentile(validated, 99), " ms", at_most=target, detail=detail)
