"""The dashboard's page, without a browser."""

import html
import re
import socket

import pytest

from tests.support.builders import job, node, pod, policy
from tests.support.commands import run, running, save, saved
from tests.support.leader import Leader
from tests.support.pages import HOSTILE
from tests.support.waiting import WAIT
from webhook.cli.dashboard import _Reader
from webhook.cli.options import Cluster
from webhook.dashboard.app import create_app
from webhook.dashboard.feed import Feed

POLICY = policy(64, defaults=WAIT | {"reserveAfterSeconds": 0})


def serve(folder, objects, documents=POLICY):
    saved(folder, documents, objects)
    reader = _Reader(folder / "policy" if documents else None, Cluster((str(folder / "c.yaml"),), None, None))
    feed = Feed(reader.read, is_live=False)
    return feed, create_app(feed, {"localhost", "::1"}).test_client()


def hosts(page):
    found = re.findall(r'<a class="host( marked)?" href="\?node=([^"]+)".*?</span>(.*?)</a>', page)
    return {name: re.sub("<[^>]+>", "", cells) + "*" * bool(marked) for marked, name, cells in found}


def test_each_gpu_has_the_sign_of_what_has_it(tmp_path):
    nodes = [node("a", 4), node("b", 4, allocatable=3), node("c", 2, unschedulable=True), node("d", 40, pool="other")]
    leader = Leader(POLICY, nodes)
    leader.put(running("system", 1, "b", namespace="kube-system"))
    leader.submit(job("runs", 1, 3))
    leader.submit(job("waits", 1, 4))
    leader.settle(60)
    _, client = serve(tmp_path, [*nodes, *leader.objects.values()])
    assert hosts(client.get("/").text) == {"a": "AAA◇", "b": "+··✕", "c": "✕✕", "d": "40·"}
    page = client.get("/", query_string={"workload": "jobs.batch/default/waits"}).text
    assert hosts(page)["a"] == "AAA◇*"
    assert "Kept for it, outlined on the map: a." in page
    assert "Job default/runs</a>" not in client.get("/?q=WAIT+team").text
    assert "has finished, or is gone" in client.get("/?workload=x").text


@pytest.mark.parametrize("name", HOSTILE)
def test_names_that_look_like_markup_stay_text(tmp_path, name):
    _, client = serve(tmp_path, [node(name, rack=name), running(name, 1, name), pod(f"{name}2", namespace=name)])
    page = client.get("/", query_string=dict.fromkeys(("q", "node"), name) | {"workload": f"pods/default/{name}"}).text
    assert f"is running on {name}" in html.unescape(page)
    assert name not in page


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:8080", 200), ("[::1]:1", 200), ("example.com", 403), ("localhost.example.com", 403)],
)
def test_it_answers_only_to_its_own_names_and_only_reads(tmp_path, host, status):
    _, client = serve(tmp_path, [node("a")], documents=[])
    assert [client.get(path, headers={"Host": host}).status_code for path in ("/", "/status")] == [status] * 2
    assert client.post("/").status_code == 405


def test_it_follows_its_file_and_says_when_that_cannot_be_read(tmp_path):
    feed, client = serve(tmp_path, [node("a")])
    first = client.get("/status").json
    feed.refresh()
    assert client.get("/status").json == first
    (tmp_path / "c.yaml").write_text("[")
    feed.refresh()
    assert client.get("/status").json["stale"]
    assert list(hosts(client.get("/").text)) == ["a"]
    save(tmp_path / "c.yaml", [node("b")])
    feed.refresh()
    assert (client.get("/status").json["stale"], list(hosts(client.get("/").text))) == (False, ["b"])


def test_a_port_that_is_taken_is_a_plain_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = f"--listen=127.0.0.1:{taken.getsockname()[1]}"
        assert "cannot listen" in run("dashboard", *saved(tmp_path, POLICY, [node("a")]), listen, status=2).output
