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
from webhook.model.raw import Json
from webhook.plugins.registry import PLUGINS
from webhook.policy.compiled import DEFAULT_NAMESPACE, Policy
from webhook.policy.loading import load_policy
from webhook.policy.settings import Settings
from webhook.state.clock import Clock
from webhook.state.cluster import ClusterState
from webhook.state.loading import fill

if TYPE_CHECKING:
    from webhook.kube.api import Api, Connection

Command = Callable[..., Any]

_policy_option = functools.partial(
    click.option, "--policy", "policy_dir", type=click.Path(path_type=Path), metavar="DIR", envvar="GPUWARDEN_POLICY"
)
policy_option = _policy_option(required=True, help="The folder of policy files. Default: $GPUWARDEN_POLICY.")
optional_policy_option = _policy_option(
    help="The folder of policy files. Default: $GPUWARDEN_POLICY, or else the policy in force in a live cluster."
)
# It reaches the command as part of `cluster`.
own_namespace_option = click.option(
    "--namespace",
    "own_namespace",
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


@dataclass
class Cluster:
    """Where the cluster's state comes from."""

    files: tuple[str, ...]
    kubeconfig: str | None
    context: str | None
    # Where gpuwarden runs, unless its registration says.
    own_namespace: str = DEFAULT_NAMESPACE

    def connection(self) -> "Connection | None":
        """None when the state comes from files."""
        if self.files:
            return None
        # Importing the Kubernetes client takes a second.
        from webhook.kube.api import Connection

        return Connection(self.kubeconfig, self.context)

    @functools.cached_property
    def api(self) -> "Api | None":
        if not (connection := self.connection()):
            return None
        from webhook.kube.api import Api

        return Api(connection)

    def context_namespace(self) -> str:
        connection = self.connection()
        return connection.namespace() if connection and self.api else "default"

    def events(self) -> Callable[[str, str], list[Json]]:
        """Of a live cluster: the Warning events of an object, by its namespace and UID."""
        from webhook.diagnosis.listing import warnings_about

        assert self.api
        return functools.partial(warnings_about, self.api)

    @functools.cached_property
    def policy_in_force(self) -> Policy | None:
        """None for a saved cluster, and if the caller may not read it."""
        if not self.api:
            return None
        from webhook.controller.policy_in_force import find_policy
        from webhook.kube.api import ApiError

        try:
            return find_policy(self.api, self.own_namespace)
        except ApiError as error:
            if error.status != 403:
                raise unusable(self.api.host, f"cannot look for the policy in force: {error}") from None
            return None

    def policy(self, folder: Path | None, *, required: bool = True) -> Policy:
        if found := None if folder else self.policy_in_force:
            return found
        if required and not folder:
            lacking = (
                "A saved cluster holds no policy" if self.files else "No policy in force that you may read was found"
            )
            raise click.UsageError(f"Missing option '--policy'. {lacking}.")
        return read_policy(folder, self.own_namespace)

    def from_files(self, policy: Policy) -> ClusterState:
        state = ClusterState(policy, PLUGINS, Clock().wall)
        fill(state, readable(read_documents(self.files, MAX_SNAPSHOT_BYTES)))
        return state

    def documents(
        self, policy: Policy, *, may_be_empty: bool = False, warnings: list[str] | None = None
    ) -> Generator[Document, None, None]:
        """Given a list for its warnings, it prints nothing."""
        found, remarks = read_documents(self.files, MAX_SNAPSHOT_BYTES), [] if warnings is None else warnings
        with progress("Reading the cluster", None, hidden=warnings is not None):
            if self.api:
                from webhook.diagnosis.listing import list_cluster

                found = list_cluster(self.api, policy, remarks.append)
            first = next(found, None)
            if not (first or may_be_empty):
                raise unusable(", ".join(self.files), "holds no objects; did the command that wrote it fail?")
            yield from readable(itertools.chain([first] if first else [], found))
        for remark in remarks if warnings is None else ():
            note(f"warning: {remark}")

    def survey(self, policy: Policy, *, may_be_empty: bool = False, warnings: list[str] | None = None) -> Survey:
        with contextlib.closing(self.documents(policy, may_be_empty=may_be_empty, warnings=warnings)) as documents:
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
        own_namespace = str(others.pop("own_namespace", DEFAULT_NAMESPACE))
        return command(cluster=Cluster(cluster_files, kubeconfig, context, own_namespace), **others)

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
        metavar="N",
        help=f"How many rotated files to keep. Default: {usual.keep}, or with --audit-keep-days any number.",
    )
    @click.option(
        "--audit-keep-days",
        type=click.IntRange(1),
        metavar="N",
        help="Delete older logs from the folder of --audit-log, other replicas' too.",
    )
    @click.option(
        "--audit-total-mb",
        type=click.FloatRange(0.001, 1e12),
        metavar="MB",
        help="Delete the oldest logs in that folder when they take more than this.",
    )
    @functools.wraps(command)
    def with_rotation(
        *,
        audit_rotate: bool,
        audit_max_mb: float,
        audit_keep: int | None,
        audit_keep_days: int | None,
        audit_total_mb: float | None,
        **others: object,
    ) -> object:
        keep = audit_keep or (None if audit_keep_days else usual.keep)
        most = int(audit_total_mb * MEGABYTE) if audit_total_mb else None
        rotation = Rotation(audit_rotate, int(audit_max_mb * MEGABYTE), keep, audit_keep_days, most)
        return command(audit_rotation=rotation, **others)

    return with_rotation


def read_policy(folder: Path | None, own_namespace: str = DEFAULT_NAMESPACE) -> Policy:
    """Without a folder: no queues, no revision, and all work let through."""
    if folder is None:
        return Policy(Settings.model_validate({"unqueued": "Allow"}), {}, {}, {}, {}, own_namespace=own_namespace)
    policy = load_policy(folder, own_namespace)
    for warning in policy.warnings:
        click.echo(f"warning: {warning}", err=True)
    return policy
