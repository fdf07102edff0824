"""gpuwarden queues"""

from pathlib import Path

import click

from webhook.cli.display import bar, echo, heading, table
from webhook.cli.options import (
    Cluster,
    cluster_options,
    optional_policy_option,
    output_option,
    own_namespace_option,
)
from webhook.cli.questions import leaders_reply
from webhook.cli.terminal import echo_json
from webhook.diagnosis.privacy import without_others
from webhook.diagnosis.queues import queue_records
from webhook.explain.amounts import amount_of
from webhook.files.errors import unusable
from webhook.model.quantities import parse_amount
from webhook.model.raw import Json
from webhook.model.text import listed, printable, suggestion
from webhook.policy.compiled import DEFAULT_NAMESPACE

_AMOUNTS = ("used", "nominal", "borrowed", "limit", "available", "inFlight")
_TITLES = (">USED", ">NOMINAL", ">BORROWED", ">LIMIT", ">AVAILABLE", ">IN-FLIGHT")
_HEADER = ("QUEUE", "COHORT", ">WAITING", "FLAVOR", "RESOURCE", *_TITLES, "")


@click.command()
@click.argument("names", nargs=-1, metavar="[QUEUE]...")
@click.option(
    "-n", "chosen", metavar="NS", help="Only this namespace's queues, with its waiters and who holds the quota."
)
@optional_policy_option
@cluster_options
@own_namespace_option
@output_option
def queues(names: tuple[str, ...], chosen: str | None, policy_dir: Path | None, cluster: Cluster, output: str) -> None:
    """Show each queue's use of its quota, and how many workloads wait.

    NOMINAL is its own quota, LIMIT the most that it can have by borrowing, and AVAILABLE what nobody uses now.
    IN-FLIGHT is held by creates that were allowed and are not stored. The bar runs to the limit; its lighter part is
    borrowed. What is kept for a waiter is listed below the table. With -n, `edit` in that namespace is enough.
    """
    asked_in = chosen or (cluster.context_namespace() if cluster.own_namespace == DEFAULT_NAMESPACE else None)
    if reply := leaders_reply(cluster, policy_dir, asked_in or cluster.own_namespace, "queues"):
        records, chosen = reply["answer"], asked_in or cluster.own_namespace
    else:
        survey = cluster.survey(cluster.policy(policy_dir))
        survey.confined_to = chosen or ""
        records = without_others(queue_records(survey), chosen) if chosen else queue_records(survey)
    known = [each["queue"] for each in records]
    for name in (each for each in names if each not in known):
        source = f"namespace {chosen}" if chosen else policy_dir or "the policy in force"
        raise unusable(source, f"has no queue {name}{suggestion(name, known)}")
    records = [each for each in records if not names or each["queue"] in names]
    if output == "json":
        echo_json(records)
    else:
        echo(*queue_lines(records) if records or not chosen else [printable(f"Namespace {chosen} has no queue.")])


def queue_lines(records: list[Json]) -> list[str]:
    lines = table(_HEADER, (row for each in records for row in _rows(each)))
    for each in records:
        if each["inFlight"]:
            lines.append(printable(f"In flight in {each['queue']}: {listed(each['inFlight'])}"))
        lines += (printable(f"Kept in {each['queue']}: {kept['message']}") for kept in each["kept"])
    for each in (each for each in records if "waiters" in each):
        if each["waiters"]:
            keys = ("position", "workload", "submitter", "estimatedStart")
            rows = ([waiter[key] or "-" for key in keys] for waiter in each["waiters"])
            lines += ["", heading(f"Waiting in {each['queue']}")]
            lines += table((">POSITION", "WORKLOAD", "SUBMITTER", "EXPECTED START"), rows, "  ")
        if each["bySubmitter"]:
            keys_of_holders = ("submitter", "flavor", "amount", "resource", "workloads")
            rows = ([holder[key] or "-" for key in keys_of_holders] for holder in each["bySubmitter"])
            lines += ["", heading(f"Who holds {each['queue']}")]
            lines += table(("SUBMITTER", "FLAVOR", ">HOLDS", "", ">WORKLOADS"), rows, "  ")
    return lines


def _rows(queue: Json) -> list[tuple[object, ...]]:
    lead = (queue["queue"] + " (stopped)" * queue["stopped"], queue["cohort"] or "-", queue["waiting"])
    rows: list[tuple[object, ...]] = []
    for quota in queue["quotas"]:
        resource = quota["resource"]
        amounts = {key: parse_amount(resource, quota[key]) for key in _AMOUNTS if quota[key]}
        drawn = bar(
            amounts["used"] - amounts["borrowed"], amounts["borrowed"], amounts.get("limit", amounts["nominal"])
        )
        shown = (amount_of(resource, amounts[key]) if key in amounts else "-" for key in _AMOUNTS)
        rows.append((*(("", "", "") if rows else lead), quota["flavor"], resource, *shown, drawn))
    return rows or [(*lead, *["-"] * (len(_HEADER) - len(lead) - 1), "")]
