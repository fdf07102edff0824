"""gpuwarden check"""

from pathlib import Path

import click
import msgspec

from webhook.admission.preview import Preview
from webhook.cli.options import Cluster, cluster_options, optional_policy_option, output_option
from webhook.cli.terminal import echo_json, styled
from webhook.cli.typos import slips_in
from webhook.files.documents import STDIN, Document, read_documents
from webhook.files.errors import InputError, unusable
from webhook.model import keys
from webhook.model.raw import Json, Malformed, Raw, quoted
from webhook.model.text import counted, listed, printable, suggestion
from webhook.mutation.patches import pointer
from webhook.mutation.stamping import STAMP_PATH
from webhook.workloads.kinds import BUILT_IN, OPERATOR_TYPES

_TYPES = (*((each.api_version, each.kind) for each in BUILT_IN.submitted), *OPERATOR_TYPES)
_COLOURS = {"admit": "green", "wait": "yellow", "deny": "red", "skip": "bright_black"}


@click.command()
@click.option(
    "-f",
    "--filename",
    "files",
    multiple=True,
    metavar="FILE",
    help="A manifest, a folder of them, or - for standard input.",
)
@click.argument("more_files", nargs=-1, metavar="[FILE]...")
@optional_policy_option
@cluster_options
@click.option("-n", "--namespace", default="default", metavar="NS", help="For manifests that name no namespace.")
@click.option("--user", default="", metavar="NAME", help="The submitter, for perUser caps and userFairness.")
@output_option
def check(
    files: tuple[str, ...],
    more_files: tuple[str, ...],
    policy_dir: Path | None,
    cluster: Cluster,
    namespace: str,
    user: str,
    output: str,
) -> None:
    """Show what `kubectl create` would be told, and change nothing.

    Workloads are decided in order, and each admitted one counts against the next.
    Exits with 1 if any would be refused. The API server's own validation is not repeated.

    \b
    Example:
      gpuwarden check -f examples/rack-job.yaml --policy policies --cluster examples/cluster
    """
    sources = (*files, *more_files)
    if not sources:
        raise click.UsageError("Name a manifest with -f FILE, or -f - for standard input.")
    if STDIN in sources and STDIN in cluster.files:
        raise click.UsageError("Standard input can hold the manifests or the cluster, not both.")
    policy = cluster.policy(policy_dir)
    documents = list(read_documents(sources))
    if not documents:
        raise unusable(", ".join(sources), "holds no objects")
    state = cluster.load(policy)
    for file in dict.fromkeys(each.file for each in documents if each.data.get("kind") == "Node"):
        _warn(f"{file} is read as a manifest, so its Nodes do not count; give it with a --cluster of its own")
    if not list(state.nodes.all()):
        _warn(f"{listed(cluster.files) or 'the cluster'} has no Nodes, so nothing can be placed")
    records = decide_documents(Preview(state, namespace, user), documents)
    if output == "json":
        echo_json(records)
    else:
        click.echo("\n\n".join(map(_describe, records)) or "Nothing here makes pods, so there is nothing to decide.")
    if any(record["verdict"] == "deny" and record["enforced"] for record in records):
        raise SystemExit(1)


def decide_documents(preview: Preview, documents: list[Document]) -> list[Json]:
    records, findings, seen = [], [], set()
    for document in documents:
        try:
            preview.foresee(document.data)
        except Malformed as error:
            raise InputError([document.finding((), str(error))]) from None
    for document in documents:
        try:
            _check_type(document.data)
            if record := preview.check(document.data):
                record["warnings"] += slips_in(document.data)
                identity = (document.data["apiVersion"], record["kind"], record["namespace"], record["name"])
                if identity in seen and Raw(document.data).at("metadata").text("name"):
                    record["warnings"].append("an earlier manifest has this name too, so only one can be created")
                if record["verdict"] != "deny":
                    seen.add(identity)
                records.append(record)
        except Malformed as error:
            findings.append(document.finding((), str(error)))
    if findings:
        raise InputError(findings)
    return records


def _check_type(obj: Json) -> None:
    """A typo in the first two lines must not pass as something that is not ours to judge."""
    for key in ("apiVersion", "kind"):
        if not (isinstance(obj.get(key), str) and obj[key]):
            raise Malformed((key,), "is missing")
    version, kind = obj["apiVersion"], obj["kind"]
    # Any other group with a dot in its name may have a kind of this name.
    group = version.partition("/")[0]
    versions = [own for own, each in _TYPES if each == kind and ("." not in group or own.startswith(f"{group}/"))]
    if versions and version not in versions:
        raise Malformed(("apiVersion",), f"a {kind} has {' or '.join(versions)}, not {quoted(version)}")
    served = [each for own, each in _TYPES if own == version]
    if kind not in served and kind.lower() in map(str.lower, served):
        raise Malformed(("kind",), f"unknown kind {quoted(kind)}{suggestion(kind, served)}")


def _warn(text: str) -> None:
    click.echo(f"warning: {printable(text)}", err=True)


def _describe(record: Json) -> str:
    verdict = styled(f"{record['verdict'].upper():5}", _COLOURS[record["verdict"]])
    reason = "" if record["verdict"] == "admit" else f"[{record['reason']}] "
    first, *rest = record["message"].split("\n")
    details = [f"warning  {warning}" for warning in record["warnings"]]
    if record["mode"] != "Enforce" and not record["enforced"]:
        details.append(f"mode     {record['mode']}: it would be stored as it is")
    if record["charge"]:
        details.append(f"charge   {listed(f'{amount} {name}' for name, amount in record['charge'].items())}")
    for each in record["victims"]:
        details.append(
            f"evicts   {each['kind']} {each['namespace']}/{each['name']} of queue {each['queue']} ({each['reason']})"
        )
    for pod_set in record["podSets"]:
        for part in pod_set.get("byFlavor", [pod_set]):
            flavor = "" if part is pod_set else f" of flavor {'+'.join(part['flavors'])}"
            nodes = listed(f"{name} x{pods}" for name, pods in part["nodes"].items())
            if where := flavor + (nodes and f" on {nodes}"):
                details.append(f"plan     {pod_set['name']}: {counted(part['count'], 'pod')}{where}")
    details += [f"{'' if index else 'patch':9}{_operation(each)}" for index, each in enumerate(record["patch"])]
    return "\n".join(
        [
            f"{verdict} {reason}{first}",
            *(f"    {line}" for line in rest),
            *(f"      {printable(line)}" for line in details),
        ]
    )


def _operation(operation: Json) -> str:
    """The stamp repeats the plan, so it is left to -o json."""
    path, value = operation["path"], operation.get("value")
    if path == pointer(*STAMP_PATH) and value:
        value = "..."
    elif isinstance(value, dict) and keys.STAMP in value:
        value = {**value, keys.STAMP: "..."}
    return f"{operation['op']} {path}" + ("" if value is None else f" {msgspec.json.encode(value).decode()}")
