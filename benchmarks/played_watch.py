"""A pod watch whose events the benchmark makes up, since real writes would take most of two cores.

python -m benchmarks.played_watch serve ...: gpuwarden, with its pod watch taken from there. Its other watches
and its Lease still go to the real API server, and so does its list of pods unless one has been recorded.
"""

import contextlib
import json
import sys
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import msgspec

from webhook.cli.main import main
from webhook.kube.api import PAGE_SIZE, Api, Connection, Query
from webhook.kube.informer import Informer
from webhook.kube.pages import Page
from webhook.model.raw import Json
from webhook.sandbox.processes import LOOPBACK

# Beside the policy folder.
_KUBECONFIG = "played.kubeconfig"
_NO_PAGE = b'{"metadata": {"resourceVersion": ""}}'
_EXPIRED = {"type": "ERROR", "object": {"code": 410, "message": "too old resource version"}}
# Above any version of the real API server.
_FIRST_VERSION = 10**9


class PlayedWatch(ThreadingHTTPServer):
    def __init__(self, folder: Path) -> None:
        super().__init__((LOOPBACK, 0), _Stream)
        # Each event's version is its index above the first.
        self.lines: list[bytes] = []
        # Where a watch from the version of a real list begins.
        self.since_list = 0
        # By the token that asks for each: a page, and how long the idle API server took over it.
        self.pages: dict[str, tuple[bytes, float]] = {}
        self.grown = threading.Condition()
        self.listed = threading.Event()
        config = {
            "current-context": "played",
            "clusters": [{"name": "played", "cluster": {"server": f"http://{LOOPBACK}:{self.server_port}"}}],
            "contexts": [{"name": "played", "context": {"cluster": "played"}}],
        }
        (folder / _KUBECONFIG).write_text(json.dumps(config))
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def send(self, change: str, pod: Json) -> None:
        with self.grown:
            pod["metadata"]["resourceVersion"] = str(_FIRST_VERSION + len(self.lines))
            self.lines.append(msgspec.json.encode({"type": change, "object": pod}) + b"\n")
            self.grown.notify_all()

    def record_list(self, api: Api) -> None:
        token = ""
        while token or not self.pages:
            started = time.monotonic()
            page = api.get("/api/v1/pods", {"limit": PAGE_SIZE, "continue": token})
            self.pages[token] = (msgspec.json.encode(page), time.monotonic() - started)
            token = page["metadata"].get("continue", "")

    def expire(self) -> None:
        with self.grown:
            self.listed.clear()
            self.lines.append(msgspec.json.encode(_EXPIRED) + b"\n")
            self.since_list = len(self.lines)
            self.grown.notify_all()


class _Stream(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: PlayedWatch

    def do_POST(self) -> None:
        self.server.listed.set()
        self._answer(b"{}")

    def do_GET(self) -> None:
        query = parse_qs(urlsplit(self.path).query)
        self._watch(query) if "watch" in query else self._list(query.get("continue", [""])[0])

    def _list(self, token: str) -> None:
        page, seconds = self.server.pages.get(token, (_NO_PAGE, 0.0))
        time.sleep(seconds)
        self._answer(page)

    def _answer(self, body: bytes) -> None:
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    def _watch(self, query: dict[str, list[str]]) -> None:
        server = self.server
        version, end = int(query["resourceVersion"][0]), time.monotonic() + int(query["timeoutSeconds"][0])
        sent = version + 1 - _FIRST_VERSION if version >= _FIRST_VERSION else server.since_list
        self.close_connection = True
        with contextlib.suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n")
            while (left := end - time.monotonic()) > 0:
                with server.grown:
                    if len(server.lines) == sent:
                        server.grown.wait(left)
                for line in server.lines[sent:]:
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))
                    sent += 1
            self.wfile.write(b"0\r\n\r\n")


def _take_pods_from(kubeconfig: Path) -> None:
    page, watch, list_all, played = Api.page, Api.watch, Informer.list, Api(Connection(str(kubeconfig)))

    def recorded_or_real(api: Api, path: str, query: Query) -> Page:
        recorded = path.endswith("/pods") and page(played, path, query)
        return recorded if recorded and recorded.items else page(api, path, query)

    def diverted(api: Api, path: str, *rest: object) -> Iterator[list[Json]]:
        return watch(played if path.endswith("/pods") else api, path, *rest)

    def announced(informer: Informer) -> bool:
        installed = list_all(informer)
        if informer.watched.kind == "Pod":
            played.request("POST", "/listed")
        return installed

    Api.page, Api.watch, Informer.list = recorded_or_real, diverted, announced


if __name__ == "__main__":
    policy = next(each.removeprefix("--policy=") for each in sys.argv if each.startswith("--policy="))
    _take_pods_from(Path(policy).with_name(_KUBECONFIG))
    main()
