"""Options that several commands share, and what they load."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from webhook.audit.rotation import MEGABYTE, Rotation
from webhook.cli.display import note, progress
from webhook.diagnosis.snapshots import readable
from webhook.diagnosis.survey import Survey, take_survey
from webhook.files.documents import MAX_SNAPSHOT_BYTES, Document, read_documents
from webhook.files.errors import unusable
from webhook.plugins.registry import PLUGINS
from webhook.policy.compiled import DEFAULT_NAMESPACE, Policy
from webhook.policy.loading import load_policy
from webhook.policy.settings import Settings
from webhook.state.clock import Clock
from webhook.state.cluster import ClusterState
from webhook.state.loading import fill

if TYPE_CHECKING:
    from webhook.kube.api import Connection

Command = Callable[..., Any]

_policy_option = functools.partial(
    click.option, "--policy", "policy_dir", type=click.Path(path_type=Path), metavar="DIR", envvar="GPUWARDEN_POLICY"
)
policy_option = _policy_option(required=True, help="The folder of policy files. Default: $GPUWARDEN_POLICY.")
optional_policy_option = _policy_option(
    help="The folder of policy files. Default: $GPUWARDEN_POLICY, or else none, and then no queue is known."
)
own_namespace_option = click.option(
    "--namespace",
    default=DEFAULT_NAMESPACE,
    show_default=True,
    metavar="NS",
    help="The namespace that gpuwarden runs in.",
)
output_option = click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json"]),
    default="text",
    help="json prints one array and nothing else.",
)


@dataclass(frozen=True, slots=True)
class Cluster:
    """Where the cluster's state comes from."""

    files: tuple[str, ...]
    kubeconfig: str | None
    context: str | None

    def connection(self) -> "Connection | None":
        """None when the state comes from files."""
        if self.files:
            return None
        # Importing the Kubernetes client takes a second.
        from webhook.kube.api import Connection

        return Connection(self.kubeconfig, self.context)

    def from_files(self, policy: Policy) -> ClusterState:
        state = ClusterState(policy, PLUGINS, Clock().wall)
        fill(state, readable(read_documents(self.files, MAX_SNAPSHOT_BYTES)))
        return state

    def documents(self, policy: Policy, *, may_be_empty: bool = False) -> Generator[Document, None, None]:
        found, remarks = read_documents(self.files, MAX_SNAPSHOT_BYTES), list[str]()
        with progress("Reading the cluster", None):
            if connection := self.connection():
                from webhook.diagnosis.listing import list_cluster
                from webhook.kube.api import Api

                found = list_cluster(Api(connection), policy, remarks.append)
            first = next(found, None)
            if not (first or may_be_empty):
                raise unusable(", ".join(self.files), "holds no objects; did the command that wrote it fail?")
            yield from readable(itertools.chain([first] if first else [], found))
        for remark in remarks:
            note(f"warning: {remark}")

    def survey(self, policy: Policy, *, may_be_empty: bool = False) -> Survey:
        with contextlib.closing(self.documents(policy, may_be_empty=may_be_empty)) as documents:
            return take_survey(policy, documents)

    def load(self, policy: Policy) -> ClusterState:
        return self.survey(policy, may_be_empty=True).state


def cluster_options(command: Command) -> Command:
    """Gives the command one `cluster` argument."""

    @click.option(
        "--kubeconfig", metavar="FILE", help="A live cluster. Default: $KUBECONFIG, or in a pod its service account."
    )
    @click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
    @click.option(
        "--cluster",
        "cluster_files",
        multiple=True,
        metavar="FILE",
        help="A saved cluster, as `kubectl get nodes,pods,jobs,namespaces -A -o yaml` prints it. Repeatable.",
    )
    @functools.wraps(command)
    def with_cluster(
        *, kubeconfig: str | None, context: str | None, cluster_files: tuple[str, ...], **others: object
    ) -> object:
        if cluster_files and (kubeconfig or context):
            raise click.UsageError("--cluster reads files, so it cannot go with --kubeconfig or --context.")
        kubeconfig = kubeconfig or os.environ.get("KUBECONFIG")
        if not (cluster_files or kubeconfig or "KUBERNETES_SERVICE_HOST" in os.environ):
            raise click.UsageError("Say which cluster: --kubeconfig FILE (or $KUBECONFIG), or --cluster FILE.")
        return command(cluster=Cluster(cluster_files, kubeconfig, context), **others)

    return with_cluster


def rotation_options(command: Command) -> Command:
    """Gives the command one `audit_rotation` argument."""
    usual = Rotation()

    @click.option(
        "--audit-rotate/--no-audit-rotate",
        default=True,
        show_default=True,
        help="Rotate and gzip --audit-log daily and by size. Turn it off under logrotate.",
    )
    @click.option(
        "--audit-max-mb",
        type=click.FloatRange(0.001, 1e6),
        default=usual.max_bytes // MEGABYTE,
        show_default=True,
        metavar="MB",
        help="The size at which it is rotated.",
    )
    @click.option(
        "--audit-keep",
        type=click.IntRange(1),
        default=usual.keep,
        show_default=True,
        metavar="N",
        help="How many rotated files to keep.",
    )
    @functools.wraps(command)
    def with_rotation(*, audit_rotate: bool, audit_max_mb: float, audit_keep: int, **others: object) -> object:
        return command(audit_rotation=Rotation(audit_rotate, int(audit_max_mb * MEGABYTE), audit_keep), **others)

    return with_rotation


def read_policy(folder: Path | None, own_namespace: str = DEFAULT_NAMESPACE) -> Policy:
    """Without a folder: no queues, no revision, and all work let through."""
    if folder is None:
        return Policy(Settings.model_validate({"unqueued": "Allow"}), {}, {}, {}, {}, own_namespace=own_namespace)
    policy = load_policy(folder, own_namespace)
    for warning in policy.warnings:
        click.echo(f"warning: {warning}", err=True)
    return policy
