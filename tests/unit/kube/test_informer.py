"""The list-and-watch loop, against an API server that misbehaves on cue."""

import json
import queue
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import Mock
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.builders import compiled, node, policy
from webhook.kube.api import Api, Connection
from webhook.kube.informer import Informer, WatchTiming
from webhook.plugins.registry import PLUGINS, WATCHED
from webhook.sandbox.processes import LOOPBACK, wait_until
from webhook.state.clock import Clock
from webhook.state.cluster import ClusterState
from webhook.state.shared import SharedState
from webhook.tls.contexts import Certificates
from webhook.tls.issuing import write_certificates


def versioned(name, version):
    found = node(name)
    found["metadata"]["resourceVersion"] = str(version)
    return found


class Script:
    """The test takes each call as it comes, and says how to answer it."""

    def __init__(self, folder):
        self.folder = folder
        self._calls, self._answers, self.events_sent = queue.Queue(), None, threading.Event()
        script = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                answers = queue.Queue()
                query = {key: values[0] for key, values in parse_qs(urlsplit(self.path).query).items()}
                script._calls.put(({**query, "token": self.headers["Authorization"]}, answers))
                status, headers, lines, stay_open = answers.get()
                self.send_response(status)
                for key, value in headers.items():
                    self.send_header(key, value)
                self.end_headers()
                for line in lines:
                    self.wfile.write(line if isinstance(line, bytes) else json.dumps(line).encode() + b"\n")
                if "watch" in query:
                    script.events_sent.set()
                if stay_open:
                    self.rfile.read()

            def log_message(self, *_):
                pass

        write_certificates(folder, [LOOPBACK])
        self.server = ThreadingHTTPServer((LOOPBACK, 0), Handler)
        self.server.socket = Certificates(folder).current.server.wrap_socket(self.server.socket, server_side=True)
        self.write_kubeconfig("first")
        self.state = ClusterState(compiled(policy()), PLUGINS, Clock().wall)
        self.shared = SharedState(self.state)
        timing = WatchTiming(silence_seconds=2, longest_backoff_seconds=0.05)
        self.informer = Informer(Api(Connection(str(folder / "kubeconfig"))), WATCHED["nodes"], self.shared, timing)

    def write_kubeconfig(self, token):
        cluster = {"server": f"https://{LOOPBACK}:{self.server.server_port}", "certificate-authority": "ca.crt"}
        config = {
            "current-context": "c",
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": {"token": token}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        }
        (self.folder / "kubeconfig").write_text(json.dumps(config))

    def next_call(self):
        query, self._answers = self._calls.get(timeout=30)
        return query

    def next_page_and_watch(self):
        """They come in either order. Pass one to `answer` as `to`."""
        calls = {"watch" in self.next_call(): self._answers for _ in range(2)}
        return calls[False], calls[True]

    def answer(self, *lines, status=200, headers=None, stay_open=False, to=None):
        (to or self._answers).put((status, headers or {}, lines, stay_open))

    def answer_list(self, version, *names, more=None):
        items = [versioned(name, version) for name in names]
        self.answer({"metadata": {"resourceVersion": str(version), "continue": more}, "items": items})

    def listed(self, version, *names):
        """Answers a list, and takes the watch that follows."""
        assert "watch" not in self.next_call()
        self.answer_list(version, *names)
        assert self.next_call()["resourceVersion"] == str(version)

    def nodes(self):
        return [each.name for each in self.state.nodes.all()]


@pytest.fixture
def script(tmp_path):
    script, stop = Script(tmp_path), threading.Event()
    threading.Thread(target=script.server.serve_forever, args=(0.02,), daemon=True).start()
    threading.Thread(target=script.informer.run, args=(stop,), daemon=True).start()
    yield script
    stop.set()
    script.answer()
    script.server.shutdown()
    script.server.server_close()


def test_it_is_not_synced_before_the_last_page_and_then_as_fresh_as_the_events_meanwhile(script):
    script.next_call()
    script.answer_list(5, "a", more="page-2")
    page, watch = script.next_page_and_watch()
    before_the_event = time.monotonic()
    script.answer({"type": "ADDED", "object": versioned("c", 6)}, to=watch)
    assert script.next_call()["resourceVersion"] == "6"
    assert not script.informer.synced
    script.answer({"metadata": {"resourceVersion": "5"}, "items": [versioned("b", 5)]}, to=page)
    assert script.next_call()["resourceVersion"] == "6"
    assert script.informer.synced
    assert script.nodes() == ["a", "b", "c"]
    assert script.informer.age < time.monotonic() - before_the_event


def test_a_watch_resumes_from_its_last_event_or_bookmark(script):
    script.listed(5, "a")
    script.answer({"type": "ADDED", "object": versioned("b", 6)}, {"type": "DELETED", "object": versioned("a", 7)})
    assert script.next_call()["resourceVersion"] == "7"
    script.answer({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "20"}}})
    assert script.next_call()["resourceVersion"] == "20"
    assert script.nodes() == ["b"]


def test_an_event_is_not_held_back_by_the_end_of_its_chunk(script):
    """The API server sends that apart, for a large object."""
    script.listed(5, "a")
    events = [json.dumps({"type": "ADDED", "object": versioned("b", n)}).encode() + b"\n" for n in range(6, 40)]
    records = [part for each in events for part in (b"%x\r\n%s" % (len(each), each), b"\r\n")]
    script.answer(*records, headers={"Transfer-Encoding": "chunked"}, stay_open=True)
    assert script.next_call()["resourceVersion"] == "39"


def test_a_watch_that_has_fallen_behind_takes_the_lock_once_for_many_events(script):
    script.listed(5, "a")
    events = [json.dumps({"type": "ADDED", "object": versioned("b", n)}).encode() + b"\n" for n in range(6, 46)]
    script.shared.apply = apply = Mock(wraps=script.shared.apply)
    with script.shared.locked():
        chunks = [b"%x\r\n%s\r\n" % (len(each), each) for each in (*events, b"")]
        script.answer(*chunks, headers={"Transfer-Encoding": "chunked"})
        assert script.events_sent.wait(30)
    assert script.next_call()["resourceVersion"] == "45"
    assert sum(len(each.args[1]) for each in apply.call_args_list) == 40
    assert apply.call_count < 10


def test_a_silent_watch_is_given_up_and_a_410_replaces_the_cache(script):
    script.listed(5, "stays", "removed")
    script.answer(stay_open=True)
    assert script.next_call()["resourceVersion"] == "5"
    assert script.informer.age >= 2
    assert "no answer" in script.informer.error
    script.answer({"type": "ERROR", "object": {"code": 410, "message": "too old resource version"}})
    script.listed(9, "stays", "new")
    assert script.nodes() == ["new", "stays"]


def test_a_failed_relist_removes_nothing(script):
    script.listed(5, "a", "b")
    script.answer({"message": "gone"}, status=410)
    script.next_call()
    script.answer_list(9, "a", more="page-2")
    page, _ = script.next_page_and_watch()
    script.answer({"message": "the continue token has expired"}, status=410, to=page)
    assert "continue" not in script.next_call()
    assert script.nodes() == ["a", "b"]


def test_events_during_a_relist_are_taken_in_and_older_pages_do_not_undo_them(script):
    script.listed(5, "a", "changed", "deleted", "missed", "reborn")
    script.answer({"message": "gone"}, status=410)
    script.next_call()
    script.answer_list(9, "a", more="more")
    page, watch = script.next_page_and_watch()
    cordoned = versioned("changed", 10)
    cordoned["spec"]["unschedulable"] = True
    changes = {"MODIFIED": [cordoned], "DELETED": [versioned("deleted", 11)], "ADDED": [versioned("reborn", 12)]}
    events = [{"type": kind, "object": each} for kind, objects in changes.items() for each in objects]
    script.answer(*events, to=watch)
    # By its next watch it has read them all.
    assert script.next_call()["resourceVersion"] == "12"
    script.answer({"metadata": {"resourceVersion": "9", "continue": "last"}, "items": []}, to=page)
    assert script.next_call()["continue"] == "last"
    wait_until(lambda: "deleted" not in script.nodes(), "the events to be taken in")
    assert "missed" in script.nodes()
    script.answer_list(9, "changed", "deleted")
    assert script.next_call()["resourceVersion"] == "12"
    assert script.nodes() == ["a", "changed", "reborn"]
    assert script.state.nodes.node("changed").cordoned


@pytest.mark.parametrize("is_first_try", [True, False])
def test_a_relist_that_is_making_progress_keeps_the_cache_fresh(script, is_first_try):
    script.listed(5, "a")
    script.answer({"message": "gone"}, status=410)
    script.next_call()
    if not is_first_try:
        script.answer({"message": "busy"}, status=500)
        script.next_call()
    began = time.monotonic()
    script.answer_list(9, "a", more="more")
    page, watch = script.next_page_and_watch()
    script.answer({"type": "ADDED", "object": versioned("c", 10)}, to=watch)
    assert script.next_call()["resourceVersion"] == "10"
    script.answer({"metadata": {"resourceVersion": "9", "continue": "last"}, "items": [versioned("b", 9)]}, to=page)
    assert script.next_call()["continue"] == "last"
    # A page is asked for before the one ahead of it is read, so this is two further on.
    for token in ("later", "latest"):
        script.answer_list(9, more=token)
        assert script.next_call()["continue"] == token
    assert "c" in script.nodes()
    assert (time.monotonic() - script.informer.age > began) == is_first_try


def test_too_many_requests_is_obeyed_and_costs_no_relist(script):
    script.listed(5, "a")
    script.answer({"message": "slow down"}, status=429, headers={"Retry-After": "1"})
    assert script.next_call()["resourceVersion"] == "5"
    assert script.informer.age >= 1
    assert script.informer.error == "429: slow down"


def test_an_expired_token_is_read_again(script):
    script.listed(5, "a")
    script.write_kubeconfig("second")
    script.answer({"message": "Unauthorized"}, status=401)
    assert script.next_call()["token"] == "Bearer second"


def test_a_successor_whose_watch_falls_short_lists_again(script):
    script.listed(5, "a")
    script.informer.reach(9)
    script.answer()
    script.next_call()
    assert script.informer.behind
    script.answer()
    script.listed(12, "a", "b")
    wait_until(lambda: not script.informer.behind, "it to catch up")
    assert script.nodes() == ["a", "b"]


def test_one_unreadable_object_does_not_stop_the_rest(script, caplog):
    broken = versioned("broken", 6)
    broken["status"]["capacity"] = {"cpu": "many"}
    script.listed(5, "a")
    script.answer({"type": "ADDED", "object": broken}, {"type": "ADDED", "object": versioned("b", 7)})
    script.next_call()
    assert script.nodes() == ["a", "b"]
    assert "ignoring Node" in caplog.text


def test_a_relist_reads_only_what_changed(script):
    script.listed(5, "same", "changed")
    before = script.state.nodes.node("same")
    script.answer({"message": "gone"}, status=410)
    script.next_call()
    same, changed = versioned("same", 5), versioned("changed", 8)
    same["spec"]["unschedulable"] = changed["spec"]["unschedulable"] = True
    script.answer({"metadata": {"resourceVersion": "9"}, "items": [same, changed]})
    script.next_call()
    assert script.state.nodes.node("same") is before
    assert script.state.nodes.node("changed").cordoned
