"""gpuwarden snapshot"""

import sys
from pathlib import Path

import click
import yaml

from webhook.cli.display import echo_array
from webhook.cli.options import Cluster, cluster_options, optional_policy_option, own_namespace_option
from webhook.diagnosis.snapshots import snapshot_of

_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


@click.command()
@optional_policy_option
@cluster_options
@own_namespace_option
@click.option(
    "-o", "--output", type=click.Choice(["yaml", "json"]), default="yaml", help="json is quicker to write and to read."
)
def snapshot(policy_dir: Path | None, cluster: Cluster, output: str) -> None:
    """Print the cluster as a file for --cluster, with no env values, commands or secrets.

    It serves any policy. Given --cluster, it cleans saved kubectl output in the same way.

    \b
    Example:
      gpuwarden snapshot --kubeconfig FILE > cluster.yaml
    """
    # Whole before any of it is printed: half a snapshot would pass for an emptier cluster.
    policy = cluster.policy(policy_dir, required=False)
    objects = snapshot_of(cluster.documents(policy), policy)
    if output == "json":
        echo_array(objects)
    else:
        yaml.dump_all(objects, sys.stdout, _DUMPER, sort_keys=False, explicit_start=True, width=2**20)
