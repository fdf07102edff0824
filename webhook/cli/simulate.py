"""gpuwarden simulate"""

import contextlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from webhook.audit.reading import Intake
from webhook.audit.sorting import SortedEntries
from webhook.cli.display import echo, heading, note, paragraph, progress, table
from webhook.cli.logs import reading
from webhook.cli.options import Cluster, cluster_options, output_option, read_policy
from webhook.cli.outputs import check_writable, write_text
from webhook.cli.terminal import echo_json
from webhook.diagnosis.survey import take_survey
from webhook.files.documents import STDIN, Document, files_under
from webhook.files.errors import unusable
from webhook.model.raw import Json
from webhook.model.spans import format_span
from webhook.model.text import counted, listed
from webhook.policy.compiled import Policy
from webhook.simulation import tables
from webhook.simulation.hardware import idle, resized
from webhook.simulation.jobs import History
from webhook.simulation.logged import read_history
from webhook.simulation.measures import Result
from webhook.simulation.page import render_page
from webhook.simulation.playing import play
from webhook.simulation.trace import read_trace
from webhook.state.cluster import ClusterState

_MAX_ADDED_NODES = 10_000
_MAX_LISTED = 5
_SEVERAL = ("--policy", "--audit")


class _TakingSeveral(click.Command):
    """Reads `--audit a b` as `--audit a --audit b`, so that a shell's wildcard works."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spelled, flag = list[str](), ""
        for each in args:
            if each.startswith("-") and each != STDIN:
                flag = name if (name := each.partition("=")[0]) in _SEVERAL else ""
            elif flag and spelled[-1] != flag:
                spelled.append(flag)
            spelled.append(each)
        return super().parse_args(ctx, spelled)


def _node_changes(_: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, int]:
    changes: dict[str, int] = {}
    for value in values:
        if not (found := re.fullmatch(r"([^=]+)=([+-][0-9]{1,9})", value)):
            raise click.BadParameter(f"expected FLAVOR=+N or FLAVOR=-N, found {value!r}", param=parameter)
        changes[found[1]] = changes.get(found[1], 0) + int(found[2])
    if sum(changes.values()) > _MAX_ADDED_NODES:
        raise click.BadParameter(f"at most {_MAX_ADDED_NODES} nodes can be added", param=parameter)
    return changes


@click.command(cls=_TakingSeveral)
@click.option(
    "--policy",
    "policy_dirs",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="DIR...",
    help="A folder of policy files; several are shown side by side. Default: $GPUWARDEN_POLICY, or the one in force.",
)
@cluster_options
@click.option("--trace", metavar="FILE", help="CSV with the columns name, queue, submit, duration, pods and gpus.")
@click.option("--audit", "logs", multiple=True, metavar="FILE...", help="Audit logs, or folders of them.")
@click.option(
    "--checkpoint",
    type=click.IntRange(1),
    metavar="SECONDS",
    help="How often jobs save their work. Without it, an evicted job starts from the beginning.",
)
@click.option(
    "--nodes",
    "changes",
    multiple=True,
    callback=_node_changes,
    metavar="FLAVOR=+N",
    help="Also play each policy with N more nodes of a flavor, or with -N fewer. Repeatable.",
)
@click.option("--schedule", type=click.Path(path_type=Path), metavar="OUT", help="Write a line of JSON for each run.")
@click.option("--html", type=click.Path(path_type=Path), metavar="OUT", help="Also write one self-contained page.")
@output_option
def simulate(
    policy_dirs: tuple[Path, ...],
    cluster: Cluster,
    trace: str | None,
    logs: tuple[str, ...],
    checkpoint: int | None,
    changes: dict[str, int],
    schedule: Path | None,
    html: Path | None,
    output: str,
) -> None:
    """Play a history through the real scheduler, once for each policy.

    The cluster gives only its nodes: they start idle, and nothing in it is changed.

    \b
    Example:
      gpuwarden simulate --policy examples/simulate/today examples/simulate/reclaim \\
        --cluster examples/simulate/nodes.yaml --trace examples/simulate/trace.csv
    """
    policy_dirs = policy_dirs or tuple(map(Path, filter(None, [os.environ.get("GPUWARDEN_POLICY")])))
    if not (policy_dirs or cluster.api):
        raise click.UsageError("Name a policy with --policy DIR.")
    if bool(trace) == bool(logs):
        raise click.UsageError("Give the history with either --trace FILE or --audit FILE.")
    sources = (trace,) if trace else logs
    if STDIN in sources and STDIN in cluster.files:
        raise click.UsageError("Standard input can hold the history or the cluster, not both.")
    if schedule and html and schedule.resolve() == html.resolve():
        raise click.UsageError("Give --schedule and --html different files.")
    for flag, path in (("--schedule", schedule), ("--html", html)):
        check_writable(
            path, flag, (*sources, *cluster.files, *(file for each in policy_dirs for file in files_under(each)))
        )
    policies = {str(each): read_policy(each) for each in dict.fromkeys(policy_dirs)}
    policies = policies or {"in force": cluster.policy(None)}
    first = next(iter(policies.values()))
    with contextlib.closing(cluster.documents(first)) as found:
        documents = list(found)
    state = take_survey(first, documents).state
    if not state.nodes.all():
        raise unusable(listed(cluster.files) or "the cluster", "has no Nodes, so nothing could run")
    variants = list(_variants(policies, idle(documents), changes))
    del documents
    history = _history(trace, logs, state)
    if any(count > 0 for count in changes.values()):
        history.remarks.append("--nodes changes no quota; where that is the limit, also name a policy that has more")
    for remark in history.remarks:
        note(f"note: {remark}")
    with progress("Simulating", len(variants) * len(history.jobs)) as advance:
        results = [
            Result(title, policy, history, play(history, policy, nodes, checkpoint, advance))
            for title, policy, nodes in variants
        ]
    records = [each.to_json() for each in results]
    warnings = list(dict.fromkeys(each for result in results for each in result.schedule.warnings))
    for warning in warnings:
        note(f"warning: {warning}")
    if schedule:
        write_text(schedule, "".join(_schedule_lines(results)))
    if html:
        write_text(html, render_page(results, records, listed(sources, 3), history.remarks))
    if output == "json":
        echo_json(records)
    else:
        echo(*_lines(records))


def _variants(
    policies: dict[str, Policy], cluster: list[Document], changes: dict[str, int]
) -> Iterator[tuple[str, Policy, list[Document]]]:
    """A policy goes by its folder's name, unless another has that too."""
    names = Counter(Path(each).resolve().name for each in policies)
    for folder, policy in policies.items():
        title = name if names[name := Path(folder).resolve().name] == 1 else folder
        yield title, policy, cluster
        if changes:
            changed = " ".join(f"{count:+} {flavor}" for flavor, count in changes.items())
            yield f"{title} {changed}", policy, resized(cluster, policy, changes)


def _history(trace: str | None, logs: tuple[str, ...], state: ClusterState) -> History:
    if trace:
        return read_trace(trace, state.read)
    with SortedEntries() as ordered:
        with reading(logs, Intake()) as entries:
            ordered.extend(entries)
        history = read_history(ordered)
    if not history.jobs:
        raise unusable(listed(logs), "holds no decision about a workload, so there is nothing to play")
    return history


def _schedule_lines(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        named = {"policy": result.title} if results[1:] else {}
        for run in sorted(result.schedule.runs, key=lambda each: each.number):
            yield json.dumps(run.to_json() | named) + "\n"


def _lines(records: Sequence[Json]) -> Iterator[str]:
    seconds = max(each["end"] for each in records) - records[0]["start"]
    yield heading(f"{counted(records[0]['submitted'], 'job')} over {format_span(seconds)}".removesuffix(" over 0s"))
    totals = tables.totals(records)
    yield from table(("", *(f">{each}" for each in totals.header[1:])), totals.rows)
    for title, header, rows in tables.parts(records):
        named = (header[0].upper(), header[1].upper(), *(f">{each.upper()}" for each in header[2:]))
        yield from ("", heading(title), *table(named, rows)) if rows else ()
    for record in (each for each in records if each["notRun"]):
        reasons = Counter(each["reason"] for each in record["notRun"])
        counts = listed(f"{count} {reason}" for reason, count in reasons.most_common())
        yield from ("", heading(f"Not run under {record['policy']}: {counts}"))
        # The rarest reasons first, since a job that can never fit must not be lost among refusals for quota.
        for each in sorted(record["notRun"], key=lambda each: reasons[each["reason"]])[:_MAX_LISTED]:
            yield paragraph(f"[{each['reason']}] {' '.join(each['message'].split())}", "  ")
        if len(record["notRun"]) > _MAX_LISTED:
            yield f"  and {len(record['notRun']) - _MAX_LISTED} more; -o json lists all"
