"""From submission to the last pod bound, with gpuwarden, with webhooks that do nothing, with none, and with Kueue."""

import statistics
import time
from collections.abc import Callable, Iterator

import click

from benchmarks.figures import Figure
from benchmarks.fleet import QUEUE
from benchmarks.kueue import Kueue
from benchmarks.rig import Rig, fresh_rig
from tests.support.builders import BLOCK, RACK, job
from webhook.model.raw import Json

_PODS = "/api/v1/namespaces/default/pods"
_PATIENCE_SECONDS = 900
_SETUPS: dict[str, Callable[[Rig], None]] = {
    "no admission": lambda rig: None,
    "no-op pair": Rig.allow_everything,
    "gpuwarden": Rig.enforce,
}


def seconds_to_bind(node_count: int, jobs: list[Json], setup: str, set_up: Callable[[Rig], None]) -> float:
    with fresh_rig(node_count) as rig:
        set_up(rig)
        rig.wait_quiet()
        version, bound = rig.api.get(_PODS)["metadata"]["resourceVersion"], set()
        wanted, cpu, started = sum(each["spec"]["parallelism"] for each in jobs), rig.cpu_meter(), time.monotonic()
        rig.create_all(jobs)
        while len(bound) < wanted:
            if time.monotonic() - started > _PATIENCE_SECONDS:
                raise click.ClickException(f"only {len(bound)} of {wanted} pods were bound")
            for events in rig.api.watch(_PODS, version, 30, 60, {"fieldSelector": "spec.nodeName!="}):
                version = events[-1]["object"]["metadata"]["resourceVersion"]
                bound.update(each["object"]["metadata"]["name"] for each in events if each["type"] == "ADDED")
                if len(bound) >= wanted:
                    break
        seconds = time.monotonic() - started
        click.echo(f"  {setup}: {seconds:.1f} s; CPU seconds: {cpu()}", err=True)
        return seconds


def _compare(name: str, node_count: int, jobs: list[Json], rounds: int, target: float, kueue: Kueue | None) -> Figure:
    setups = _SETUPS | ({"Kueue": kueue.start} if kueue else {})
    runs = [[seconds_to_bind(node_count, jobs, *each) for each in setups.items()] for _ in range(rounds)]
    seconds = dict(zip(setups, map(statistics.median, zip(*runs, strict=True)), strict=True))
    detail = ", ".join(f"{setup} {each:.1f} s" for setup, each in seconds.items()) + f"; median of {rounds}"
    return Figure(name, seconds["gpuwarden"] / seconds["no admission"], "x", at_most=target, detail=detail)


def huge_gang(rounds: int, kueue: Kueue | None) -> Iterator[Figure]:
    jobs = [job("g", 5000, 8, queue=QUEUE, preferred=BLOCK)]
    yield _compare("One 5,000-pod gang, 5,000 nodes", 5000, jobs, rounds, 1.2, kueue)


def large_gang(rounds: int, kueue: Kueue | None) -> Iterator[Figure]:
    jobs = [job("g", 1000, 8, queue=QUEUE, preferred=BLOCK)]
    yield _compare("One 1,000-pod gang, 1,200 nodes", 1200, jobs, rounds, 1.2, kueue)


def small_gangs(rounds: int, kueue: Kueue | None) -> Iterator[Figure]:
    jobs = [job(f"g{n}", 2, 4, queue=QUEUE, required=RACK) for n in range(200)]
    yield _compare("200 rack gangs of 2, 1,200 nodes", 1200, jobs, rounds, 1.35, kueue)
