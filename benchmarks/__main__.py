"""make bench"""

import dataclasses
import json
import signal
from collections.abc import Callable, Iterable
from pathlib import Path

import click

from benchmarks import (
    audit_scale,
    dashboard,
    devices,
    engine,
    failover,
    gangs,
    lock,
    packing,
    preemption,
    release_latency,
    scale,
    simulation,
    stalls,
    throughput,
    zones,
)
from benchmarks.figures import Figure, draw, print_table
from benchmarks.kueue import Kueue

_NAMES = (
    "engine",
    "zones",
    "devices",
    "preemption",
    "lock",
    "stalls",
    "packing",
    "throughput",
    "small-gangs",
    "large-gang",
    "huge-gang",
    "scale",
    "failover",
    "release",
    "audit",
    "dashboard",
    "simulation",
)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(_NAMES))
@click.option(
    "--openb", type=click.Path(exists=True, file_okay=False, path_type=Path), help="The folder of the Alibaba trace."
)
@click.option(
    "--itp", type=click.Path(exists=True, file_okay=False, path_type=Path), help="The folder of the ITP trace."
)
@click.option(
    "--kueue",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    nargs=2,
    metavar="MANAGER MANIFESTS",
    help="Kueue's manager and its release's manifests.yaml. The gangs then run under Kueue too.",
)
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True, help="Of each comparison.")
@click.option("--minutes", type=click.FloatRange(0.1), default=10.0, show_default=True, help="Of churn, in `scale`.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/bench", show_default=True)
def bench(
    names: tuple[str, ...],
    openb: Path | None,
    itp: Path | None,
    kueue: tuple[Path, Path] | None,
    rounds: int,
    minutes: float,
    out: Path,
) -> None:
    """Run the named benchmarks, or all of them. docs/performance.md gives each one's method."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rival = Kueue.read(*kueue) if kueue else None
    benchmarks: dict[str, Callable[[], Iterable[Figure]]] = {
        "engine": engine.engine,
        "zones": zones.zones,
        "devices": devices.devices,
        "preemption": preemption.preemption,
        "lock": lock.lock,
        "stalls": stalls.stalls,
        "packing": lambda: packing.packing(openb) if openb else click.echo("  needs --openb", err=True) or (),
        "throughput": lambda: throughput.throughput(rounds),
        "small-gangs": lambda: gangs.small_gangs(rounds, rival),
        "large-gang": lambda: gangs.large_gang(rounds, rival),
        "huge-gang": lambda: gangs.huge_gang(rounds, rival),
        "scale": lambda: scale.scale(minutes),
        "failover": lambda: failover.failover(rounds),
        "release": release_latency.release_latency,
        "audit": audit_scale.audit_scale,
        "dashboard": dashboard.first_paint,
        "simulation": lambda: simulation.simulation(itp) if itp else click.echo("  needs --itp", err=True) or (),
    }
    out.mkdir(parents=True, exist_ok=True)
    figures: list[Figure] = []
    for name in names or _NAMES:
        click.echo(name, err=True)
        for figure in benchmarks[name]():
            figures.append(figure)
            click.echo(f"  {figure.name}: {figure.shown}", err=True)
            (out / "figures.json").write_text(json.dumps(list(map(dataclasses.asdict, figures)), indent=2))
    print_table(figures)
    if any(each.target for each in figures):
        draw(figures, out / "figures.png")
        click.echo(f"The figures and their plot are in {out}.")


bench()
