"""gpuwarden why"""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import click

from webhook.cli.display import echo, heading, paragraph, table
from webhook.cli.options import Cluster, cluster_options, optional_policy_option, output_option
from webhook.cli.questions import leaders_reply
from webhook.cli.terminal import echo_json, styled
from webhook.diagnosis.answers import SETTLED
from webhook.diagnosis.privacy import without_others
from webhook.diagnosis.why import explain_reference, latest_warnings, saved_events
from webhook.files.errors import InputError
from webhook.model.raw import Json
from webhook.model.spans import format_span
from webhook.model.text import counted, listed, printable

_MAX_ROWS = 8


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="KIND/NAME")
@click.option("-n", "--namespace", metavar="NS", help="Default: `default`, or that of the kubeconfig's context.")
@optional_policy_option
@cluster_options
@output_option
def why(words: tuple[str, ...], namespace: str | None, policy_dir: Path | None, cluster: Cluster, output: str) -> None:
    """Explain why a workload waits, is gated or stays Pending, and what to change.

    It need not have been admitted by gpuwarden. Exits with 0 if it runs or has finished, and else with 1.
    Without the right to list the cluster, it asks gpuwarden itself, which needs only `edit` in the namespace.

    \b
    Example:
      gpuwarden why job/train -n research --kubeconfig FILE
    """
    reference = "/".join(words)
    if reference.count("/") > 1:
        raise click.UsageError("Name one workload, such as job/train, and its namespace with -n.")
    chosen = namespace or cluster.context_namespace()
    if reply := leaders_reply(cluster, policy_dir, chosen, f"why {reference}"):
        answer = reply["answer"]
        if uid := reply["eventsOf"]:
            answer["details"] += without_others(latest_warnings(cluster.events(), chosen, uid), chosen)
    else:
        answer = _explained(cluster, policy_dir, reference, [namespace] if namespace else ["default", chosen])
    if output == "json":
        echo_json([answer])
    else:
        echo(*answer_lines(answer))
    if answer["state"] not in SETTLED:
        raise SystemExit(1)


def _explained(cluster: Cluster, policy_dir: Path | None, reference: str, namespaces: list[str]) -> Json:
    survey = cluster.survey(cluster.policy(policy_dir, required=False))
    events = cluster.events() if cluster.api else saved_events(survey)
    for namespace in namespaces[:-1]:
        with contextlib.suppress(InputError):
            return explain_reference(survey, reference, namespace, events).to_json()
    return explain_reference(survey, reference, namespaces[-1], events).to_json()


def answer_lines(answer: Json) -> list[str]:
    lines = [styled(printable(answer["summary"]), "green" if answer["state"] in SETTLED else "yellow")]
    lines += [paragraph(each, "  ") for each in answer["details"]]
    if answer["advice"]:
        lines += ["", heading("What to do"), *(paragraph(each, "  - ") for each in answer["advice"])]
    if answer["nodes"]:
        rows = [(counted(each["count"], "node"), each["reason"], listed(each["nodes"], 4)) for each in answer["nodes"]]
        lines += ["", heading("Nodes, nearest first"), *_capped(("", "", ""), rows)]
    if answer["nearestMiss"] and answer["nearestMiss"]["message"] not in answer["summary"]:
        lines.append(f"  Nearest miss: {printable(answer['nearestMiss']['message'])}.")
    if answer["quota"] or answer["position"]:
        place = f", position {answer['position']} in line" if answer["position"] else ""
        lines += ["", heading(f"Queue {answer['queue']}{place}")]
    if answer["quota"]:
        keys = [
            key
            for key in ("needed", "available", "used", "nominal", "limit")
            if any(each[key] for each in answer["quota"])
        ]
        header = ("FLAVOR", "RESOURCE", *(f">{key.upper()}" for key in keys))
        lines += table(
            header, ([each[key] or "-" for key in ("flavor", "resource", *keys)] for each in answer["quota"]), "  "
        )
    if answer["ahead"]:
        lines.append(f"  Ahead of it: {printable(listed(answer['ahead'], 5))}")
    if answer["holders"]:
        held = [
            (
                *(each[key] for key in ("workload", "queue", "flavor")),
                each["amount"],
                each["resource"],
                format_span(each["ageSeconds"]),
                each["submitter"] or "-",
            )
            for each in answer["holders"]
        ]
        lines += [
            "",
            heading("Who holds the quota"),
            *_capped(("WORKLOAD", "QUEUE", "FLAVOR", ">HOLDS", "", ">AGE", "SUBMITTER"), held),
        ]
    return lines


def _capped(header: tuple[str, ...], rows: Sequence[Sequence[object]]) -> list[str]:
    rest = [f"  and {len(rows) - _MAX_ROWS} more; -o json lists all"] if len(rows) > _MAX_ROWS else []
    return [*table(header, rows[:_MAX_ROWS], "  "), *rest]
