"""Pod creates a second through the API server, from 16 clients."""

import statistics
import time
from collections.abc import Callable, Iterator

import click

from benchmarks.figures import Figure
from benchmarks.rig import Rig, fresh_rig
from tests.support.builders import GPU, pod
from webhook.sandbox.processes import wait_until

_NODES, _WARM_UP, _PODS, _CLIENTS = 300, 200, 2000, 16


def _resource_quota(rig: Rig) -> None:
    spec = {"hard": {f"requests.{GPU}": "100000"}}
    rig.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "gpus"}, "spec": spec})
    wait_until(lambda: rig.api.get("/api/v1/namespaces/default/resourcequotas/gpus")["status"], "the quota's status")


_SETUPS: dict[str, Callable[[Rig], None]] = {
    "no webhook": lambda rig: None,
    "ResourceQuota": _resource_quota,
    "no-op pair": Rig.allow_everything,
    "gpuwarden": Rig.enforce,
}


def creates_per_second(setup: str) -> float:
    with fresh_rig(_NODES) as rig:
        _SETUPS[setup](rig)
        # Of 2,000 generated names, two are the same in one run of eight, and that create is refused.
        pods = [pod(f"p{number}") for number in range(_WARM_UP + _PODS)]
        rig.create_all(pods[:_WARM_UP], _CLIENTS)
        rig.wait_quiet()
        cpu, started = rig.cpu_meter(), time.monotonic()
        rig.create_all(pods[_WARM_UP:], _CLIENTS)
        rate = _PODS / (time.monotonic() - started)
        click.echo(f"  {setup}: {rate:.0f} a second; CPU seconds: {cpu()}", err=True)
        return rate


def throughput(rounds: int) -> Iterator[Figure]:
    runs = [[creates_per_second(each) for each in _SETUPS] for _ in range(rounds)]
    rates = dict(zip(_SETUPS, map(statistics.median, zip(*runs, strict=True)), strict=True))
    detail = ", ".join(f"{name} {rate:.0f}/s" for name, rate in rates.items()) + f"; median of {rounds}"
    ratio = rates["gpuwarden"] / rates["no-op pair"]
    yield Figure("Pod creates a second, against a no-op pair", ratio, "x", at_least=0.7, detail=detail)
