"""gpuwarden serve"""

import logging
import os
import re
import socket
from datetime import timedelta
from functools import partial
from pathlib import Path

import click

from webhook.admission.registration import DEFAULT_NAME
from webhook.audit.log import open_log_file
from webhook.audit.rotation import Rotation
from webhook.cli.addresses import address, listen_on
from webhook.cli.options import Cluster, cluster_options, policy_option, read_policy, rotation_options
from webhook.cli.replies import reply
from webhook.diagnosis.answering import Answers
from webhook.kube.api import Api
from webhook.policy.compiled import DEFAULT_NAMESPACE
from webhook.server.options import Options
from webhook.server.serving import Server
from webhook.tls.contexts import Certificates
from webhook.tls.issuing import host_name, write_folder
from webhook.tls.keeper import Keeper, Keeping
from webhook.tls.renewal import Terms

_PATH = click.Path(path_type=Path)
_ANY_ADDRESS = ("0.0.0.0", "[::]")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _lifetime(_: click.Context, parameter: click.Parameter, value: str) -> timedelta:
    match = re.fullmatch(r"([0-9]{1,9})([smhd])", value)
    seconds = int(match[1]) * _UNIT_SECONDS[match[2]] if match else 0
    if not 10 <= seconds <= 825 * _UNIT_SECONDS["d"]:
        raise click.BadParameter("expected a time from 10s to 825d, such as 90d or 12h", param=parameter)
    return timedelta(seconds=seconds)


def _hosts(_: click.Context, parameter: click.Parameter, hosts: tuple[str, ...]) -> tuple[str, ...]:
    try:
        return tuple(str(host_name(each).value) for each in hosts)
    except ValueError as error:
        raise click.BadParameter(str(error), param=parameter) from None


@click.command()
@policy_option
@cluster_options
@click.option(
    "--cert-dir",
    type=_PATH,
    default="certs",
    show_default=True,
    metavar="DIR",
    help="Holds tls.crt, tls.key and ca.crt.",
)
@click.option(
    "--cert-secret",
    metavar="NAME",
    help="Make and renew the certificates in this Secret, copy them to --cert-dir, and keep caBundle current.",
)
@click.option(
    "--cert-host",
    "cert_hosts",
    multiple=True,
    metavar="NAME",
    callback=_hosts,
    help="With --cert-secret: a name by which the API server reaches gpuwarden. Repeatable.",
)
@click.option(
    "--cert-lifetime",
    default="90d",
    show_default=True,
    metavar="TIME",
    callback=_lifetime,
    help="With --cert-secret: how long a serving certificate lasts. The CA lasts 20 times as long.",
)
@click.option("--listen", default="127.0.0.1:8443", show_default=True, metavar="HOST:PORT", callback=address)
@click.option(
    "--advertise",
    metavar="HOST:PORT",
    callback=address,
    help="Where other replicas reach this one. Default: --listen.",
)
@click.option("--audit-log", type=_PATH, metavar="FILE", help="Default: standard output.")
@rotation_options
@click.option(
    "--namespace", default=DEFAULT_NAMESPACE, show_default=True, help="Its own: exempt, and home of the Lease."
)
@click.option("--name", default=DEFAULT_NAME, show_default=True, help="Of the Lease and both webhook configurations.")
@click.option(
    "--client-ca",
    type=_PATH,
    metavar="FILE",
    help="Take reviews only from clients that this CA signed, and from other replicas.",
)
@click.option(
    "--client-name",
    "client_names",
    multiple=True,
    metavar="CN",
    help="With --client-ca: accept only this common name. Repeatable.",
)
@click.option(
    "--drain-seconds",
    type=click.FloatRange(0, 300),
    default=2.0,
    show_default=True,
    help="How long to go on answering after SIGTERM.",
)
def serve(
    policy_dir: Path,
    cluster: Cluster,
    cert_dir: Path,
    cert_secret: str | None,
    cert_hosts: tuple[str, ...],
    cert_lifetime: timedelta,
    listen: str,
    advertise: str | None,
    audit_log: Path | None,
    audit_rotation: Rotation,
    namespace: str,
    name: str,
    client_ca: Path | None,
    client_names: tuple[str, ...],
    drain_seconds: float,
) -> None:
    """Serve the webhooks over TLS: /mutate, /validate, /healthz, /readyz and /metrics.

    The policy and the certificates are reloaded when their files change.

    \b
    Example:
      gpuwarden serve --policy policies --kubeconfig FILE --cert-dir certs --listen 127.0.0.1:8443
    """
    if client_names and not client_ca:
        raise click.UsageError("--client-name needs --client-ca.")
    if bool(cert_secret) != bool(cert_hosts):
        raise click.UsageError("--cert-secret and --cert-host go together.")
    if cert_secret and cluster.files:
        raise click.UsageError("--cert-secret needs a live cluster, so it cannot go with --cluster.")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    options = Options(
        policy_dir=policy_dir,
        cert_dir=cert_dir,
        listen=listen,
        advertise=advertise or _reachable(listen),
        connection=cluster.connection(),
        namespace=namespace,
        name=name,
        audit_log=audit_log,
        audit_rotation=audit_rotation,
        client_ca=client_ca,
        client_names=client_names,
        drain_seconds=drain_seconds,
        keeping=Keeping(namespace, cert_secret, name, Terms(cert_hosts, cert_lifetime)) if cert_secret else None,
        answer=partial(reply, Answers()),
    )
    # Whatever can be wrong with the input shows here, before gunicorn forks.
    state = cluster.from_files(read_policy(policy_dir, namespace))
    if options.connection:
        api = Api(options.connection)
        if options.keeping:
            Keeper(api, options.keeping, partial(write_folder, cert_dir)).bootstrap()
    certificates = Certificates(cert_dir, client_ca)
    if audit_log:
        os.close(open_log_file(audit_log))
    listen_on(listen).close()
    logging.info("serving policy %s on https://%s", state.policy.revision, listen)
    Server(options, state, certificates).run()


def _reachable(listen: str) -> str:
    host, _, port = listen.rpartition(":")
    if host not in _ANY_ADDRESS:
        return listen
    try:
        return f"{socket.gethostbyname(socket.gethostname())}:{port}"
    except OSError:
        raise click.UsageError(f"{listen} is no address that another replica could use; add --advertise.") from None
