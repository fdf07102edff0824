"""gpuwarden topology"""

from collections.abc import Iterator
from pathlib import Path

import click

from webhook.cli.display import bar, echo, heading, table
from webhook.cli.options import Cluster, cluster_options, optional_policy_option, output_option
from webhook.cli.terminal import echo_json
from webhook.diagnosis.topology import topology_records
from webhook.files.errors import unusable
from webhook.model.raw import Json
from webhook.model.text import counted, suggestion


@click.command()
@click.argument("names", nargs=-1, metavar="[FLAVOR]...")
@optional_policy_option
@cluster_options
@click.option("--gpus-per-pod", type=click.IntRange(1), default=1, show_default=True, metavar="N", help="Of the gang.")
@click.option("--depth", type=click.IntRange(0), metavar="N", help="Draw only this many levels of the tree.")
@output_option
def topology(
    names: tuple[str, ...], policy_dir: Path | None, cluster: Cluster, gpus_per_pod: int, depth: int | None, output: str
) -> None:
    """Draw the free GPUs of each flavor as a tree, with the largest gang that fits at each level.

    Only GPUs are counted: quota, CPU and memory are left to `check`. The bar shows what is taken.
    """
    policy = cluster.policy(policy_dir)
    for name in names:
        if name not in policy.flavors:
            raise unusable(
                policy_dir or "the policy in force", f"has no flavor {name}{suggestion(name, policy.flavors)}"
            )
    records = [
        each
        for each in topology_records(cluster.survey(policy).state, gpus_per_pod)
        if not names or each["flavor"] in names
    ]
    if output == "json":
        echo_json(records)
    else:
        echo(
            "\n\n".join("\n".join(_lines(each, depth)) for each in records) or "No queue has quota for an accelerator."
        )


def _lines(tree: Json, depth: int | None) -> list[str]:
    title = heading(f"Flavor {tree['flavor']}: {tree['free']} of {tree['capacity']} {tree['resource']} free")
    if not tree["domains"]:
        return [title, "No node has the flavor's labels and this resource."]
    gangs = [
        (
            f"in one {each['level']}" if each["level"] else "anywhere",
            counted(each["pods"], "pod"),
            (each["pods"] and each["domain"]) or "",
        )
        for each in tree["largestGang"]
    ]
    return [
        title,
        *table(("", ">", "", ""), _branches(tree["domains"], "", -1 if depth is None else depth)),
        f"Largest gang that fits now, at {tree['gpusPerPod']} for each pod:",
        *table(("", ">", ""), gangs, "  "),
    ]


def _branches(domains: list[Json], indent: str, depth: int) -> Iterator[tuple[str, ...]]:
    if not depth:
        return
    for domain in domains:
        last, is_node = domain is domains[-1], "domains" not in domain
        kind = "" if is_node else domain["level"].rpartition("/")[2] + " "
        lost = is_node and domain["allocatable"] < domain["capacity"]
        yield (
            f"{indent}{'└─' if last else '├─'} {kind}{domain['name']}",
            f"{domain['free']} of {domain['capacity']} free",
            bar(domain["capacity"] - domain["free"], 0, domain["capacity"]),
            domain.get("unusable") or (f"only {domain['allocatable']} allocatable" if lost else ""),
        )
        yield from _branches(domain.get("domains", []), indent + ("   " if last else "│  "), depth - 1)
