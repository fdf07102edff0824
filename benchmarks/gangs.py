"""From submission to the last pod bound, with gpuwarden, with webhooks that do nothing, and with none."""

import statistics
import time
from collections.abc import Callable, Iterator

import click

from benchmarks.figures import Figure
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


def seconds_to_bind(node_count: int, jobs: list[Json], setup: str) -> float:
    with fresh_rig(node_count) as rig:
        _SETUPS[setup](rig)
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


def _compare(name: str, node_count: int, jobs: list[Json], rounds: int, target: float) -> Figure:
    runs = [[seconds_to_bind(node_count, jobs, each) for each in _SETUPS] for _ in range(rounds)]
    bare, noop, ours = (statistics.median(each) for each in zip(*runs, strict=True))
    detail = f"{ours:.1f} s; no admission {bare:.1f} s, no-op pair {noop:.1f} s; median of {rounds}"
    return Figure(name, ours / bare, "x", at_most=target, detail=detail)


def huge_gang(rounds: int) -> Iterator[Figure]:
    yield _compare("One 5,000-pod gang, 5,000 nodes", 5000, [job("g", 5000, 8, preferred=BLOCK)], rounds, 1.2)


def large_gang(rounds: int) -> Iterator[Figure]:
    yield _compare("One 1,000-pod gang, 1,200 nodes", 1200, [job("g", 1000, 8, preferred=BLOCK)], rounds, 1.2)


def small_gangs(rounds: int) -> Iterator[Figure]:
    jobs = [job(f"g{n}", 2, 4, required=RACK) for n in range(200)]
    yield _compare("200 rack gangs of 2, 1,200 nodes", 1200, jobs, rounds, 1.35)
