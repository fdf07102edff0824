"""gpuwarden dashboard"""

import contextlib
import ipaddress
import logging
import threading
from pathlib import Path

import click
from werkzeug.serving import make_server

from webhook.cli.addresses import address, listen_on
from webhook.cli.display import note
from webhook.cli.options import Cluster, cluster_options, optional_policy_option, own_namespace_option
from webhook.dashboard.app import create_app
from webhook.dashboard.feed import Feed
from webhook.dashboard.overview import Overview
from webhook.diagnosis.why import saved_events
from webhook.files.documents import STDIN, files_under
from webhook.policy.loading import load_policy

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


@click.command()
@optional_policy_option
@cluster_options
@own_namespace_option
@click.option("--listen", default="127.0.0.1:8080", show_default=True, metavar="HOST:PORT", callback=address)
@click.option("--allow-host", "names", multiple=True, metavar="NAME", help="Another name to answer to. Repeatable.")
def dashboard(policy_dir: Path | None, cluster: Cluster, listen: str, names: tuple[str, ...]) -> None:
    """Serve a read-only page with the map of GPUs, the queues, each workload's `why`, and `doctor`'s findings.

    It reads the cluster with your own rights, and has no login: whoever reaches it sees what you may see.

    \b
    Example:
      gpuwarden dashboard --policy policies --cluster examples/cluster
    """
    host = listen.rpartition(":")[0].strip("[]")
    with listen_on(listen) as listening:
        feed = Feed(_Reader(policy_dir, cluster).read, is_live=not cluster.files)
        app = create_app(feed, {each.strip("[]").lower() for each in (host, *_LOOPBACK_NAMES, *names)})
        if not ipaddress.ip_address(listening.getsockname()[0]).is_loopback:
            note(f"warning: {listen} is open to other machines, and the page has no login")
        logging.getLogger("werkzeug").setLevel(logging.WARNING)
        server = make_server(host, 0, app, threaded=True, fd=listening.fileno())
        threading.Thread(target=feed.run, name="feed", daemon=True).start()
        click.echo(f"The dashboard is at http://{listen}/ until Ctrl-C.")
        server.serve_forever()


class _Reader:
    def __init__(self, policy_dir: Path | None, cluster: Cluster) -> None:
        self._policy_dir, self._cluster = policy_dir, cluster
        self._seen: object = None

    def read(self) -> Overview | None:
        """Files are read again only when they have changed."""
        cluster, folder = self._cluster, self._policy_dir
        policy = load_policy(folder, cluster.own_namespace) if folder else cluster.policy(None, required=False)
        seen = [] if STDIN in cluster.files else [policy.revision, *map(_written_at, cluster.files)]
        if cluster.files and seen == self._seen:
            return None
        survey = cluster.survey(policy, warnings=(warnings := list[str]()))
        overview = Overview(survey, cluster.events() if cluster.api else saved_events(survey), warnings)
        self._seen = seen
        return overview


def _written_at(source: str) -> list[int]:
    with contextlib.suppress(OSError):
        path = Path(source)
        return [each.stat().st_mtime_ns for each in (files_under(path) if path.is_dir() else [path]) if each.is_file()]
    return []
