"""A real Prometheus on loopback, with the chart's alerts loaded."""

import contextlib
import threading

import urllib3
import yaml
from werkzeug import Response
from werkzeug.serving import make_server

from tests.support.chart import CHART, program
from webhook.sandbox.processes import LOOPBACK, Process, free_port, wait_until


@contextlib.contextmanager
def prometheus(folder, port, **scraping):
    """Gives a function that calls its API, once it has scraped that port."""
    target = {"job_name": "gpuwarden", "static_configs": [{"targets": [f"{LOOPBACK}:{port}"]}], **scraping}
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(CHART / "files/alerts.yaml")],
        "scrape_configs": [target],
    }
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(settings))
    address = f"{LOOPBACK}:{free_port()}"
    flags = {
        "config.file": folder / "prometheus.yaml",
        "storage.tsdb.path": folder / "series",
        # It takes samples that are up to half this old.
        "storage.tsdb.min-block-duration": "4d",
        "web.listen-address": address,
    }
    command = [program("prometheus"), *(f"--{name}={value}" for name, value in flags.items())]
    process = Process(command, folder / "prometheus.log")

    def ask(path, **fields):
        response = urllib3.request("GET", f"http://{address}/api/v1/{path}", fields=fields, retries=False)
        assert response.status == 200, f"{fields}: {response.data}"
        return response.json()["data"]

    def scraped():
        process.require_running()
        with contextlib.suppress(urllib3.exceptions.HTTPError):
            ready = urllib3.request("GET", f"http://{address}/-/ready", retries=False).status == 200
            return ready and ask("query", query="up == 1")["result"]

    try:
        wait_until(scraped, "Prometheus to accept a scrape", pause=0.2)
        yield ask
    finally:
        process.kill()


@contextlib.contextmanager
def prometheus_reading(folder, metrics):
    """One that scrapes this text."""
    server = make_server(LOOPBACK, 0, Response(metrics))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        with prometheus(folder, server.port) as ask:
            yield ask
    finally:
        server.shutdown()
