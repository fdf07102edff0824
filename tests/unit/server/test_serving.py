"""A real `gpuwarden serve` on a saved cluster, called as the API server calls it."""

import base64
import contextlib
import http.client
import json
import socket
import ssl
import sys
import time
import uuid

import jsonpatch
import pytest
import yaml

from tests.support.builders import GPU, HOST, container, node, pod, policy
from webhook.admission.review import MAX_REVIEW_BYTES
from webhook.sandbox.processes import LOOPBACK, wait_until
from webhook.sandbox.replicas import LocalReplica
from webhook.server.forwarding import THREADS

# The real command, with a bug that only pods named "bug" meet. A thread that waits for a client would wait for good.
WITH_A_BUG = """
from webhook.mutation import admit
from webhook.cli.main import main
from webhook.server import worker
decide = admit.decide
admit.decide = lambda workload, *rest: 1 / 0 if workload.name == "bug" else decide(workload, *rest)
worker.HANDSHAKE_SECONDS = 3
worker.STALL_SECONDS = 600
main()
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serving")
    (folder / "policy.yaml").write_text(yaml.safe_dump_all(policy(64)))
    (folder / "cluster.yaml").write_text(yaml.safe_dump_all([node("n1", 64)]))
    flags = [f"--cluster={folder / 'cluster.yaml'}"]
    replica = LocalReplica(folder, folder / "policy.yaml", flags, (sys.executable, "-c", WITH_A_BUG))
    try:
        replica.wait_ready()
        yield replica
    finally:
        replica.kill()


def review(obj, **request):
    request = {"uid": str(uuid.uuid4()), "operation": "CREATE", "namespace": "default", "object": obj, **request}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def ask(server, phase, obj, **request):
    sent = review(obj, **request)
    reply = server.http.request("POST", f"{server.url}/{phase}", json=sent)
    body = reply.json()
    assert (reply.status, body["apiVersion"], body["kind"]) == (200, sent["apiVersion"], sent["kind"])
    assert body["response"]["uid"] == sent["request"]["uid"]
    return body["response"]


def patched(obj, response):
    assert response["patchType"] == "JSONPatch"
    return jsonpatch.apply_patch(obj, json.loads(base64.b64decode(response["patch"])))


def trusting(server):
    return ssl.create_default_context(cafile=server.cert_dir / "ca.crt")


def connect(server, context=None):
    plain = socket.create_connection((LOOPBACK, server.port), timeout=60)
    return (context or trusting(server)).wrap_socket(plain, server_hostname=LOOPBACK)


def test_a_create_of_three_calls_gives_one_record_with_no_secret_in_it(server):
    main = container(2, env=[{"name": "TOKEN", "value": "secret-1"}], command=["secret-2"], args=["secret-3"])
    manifest = pod("logged", containers=[main], annotations={"example.com/note": "secret-4"})
    stored = patched(manifest, ask(server, "mutate", manifest))
    assert stored["spec"]["nodeSelector"][HOST] == "n1"
    assert "patch" not in ask(server, "mutate", stored)
    stored["metadata"]["uid"] = "u1"
    allowed = ask(server, "validate", stored, userInfo={"username": "alice"})
    assert allowed["allowed"]
    assert allowed["auditAnnotations"] == {"verdict": "admit", "reason": "Admitted", "queue": "team", "plan": "n1"}
    refused = ask(server, "mutate", pod("logged-too", 65, initContainers=[main]))
    assert (refused["allowed"], refused["status"]["code"], refused["status"]["reason"]) == (False, 403, "Forbidden")
    wait_until(lambda: any(each["name"] == "logged-too" for each in server.records()), "the last record")
    first, second = (each for each in server.records() if each["name"].startswith("logged"))
    assert (first["verdict"], first["user"], first["uid"], first["charge"]) == ("admit", "alice", "u1", {GPU: "2"})
    assert f"[Impossible] {second['message']}" == refused["status"]["message"]
    assert "secret-" not in server.audit_log.read_text() + server.log.read_text()


def nested(depth):
    return json.dumps(review({"spec": "HERE"})).replace('"HERE"', "[" * depth + "]" * depth).encode()


BAD_REVIEWS = {
    "empty": (b"", 400, "not JSON"),
    "not UTF-8": (b'{"a": "\xff"}', 400, "not JSON"),
    "a list": (b"[]", 400, "body: Input should be"),
    "no request": ({**review(pod()), "request": None}, 400, "request: Input should be"),
    "no uid": (review(pod(), uid=""), 400, "request.uid"),
    "v1beta1": ({**review(pod()), "apiVersion": "admission.k8s.io/v1beta1"}, 200, "'admission.k8s.io/v1'"),
    "unknown operation": (review(pod(), operation="MAKE"), 200, "request.operation"),
    "no object": (review(None), 200, "a CREATE lacks its object"),
    "no old object": (review(pod(), operation="UPDATE"), 200, "lacks its object"),
    "wrong type": (review(pod(containers={})), 200, "spec.containers: expected a list"),
    "deep": (nested(300), 200, "nested more than 255 levels"),
    "very deep": (nested(1_000_000), 400, "nested too deeply"),
}


@pytest.mark.parametrize("phase", ["mutate", "validate"])
@pytest.mark.parametrize("name", BAD_REVIEWS)
def test_a_bad_review_is_refused_with_its_cause(server, phase, name):
    body, status, words = BAD_REVIEWS[name]
    reply = server.http.request("POST", f"{server.url}/{phase}", body=body if type(body) is bytes else json.dumps(body))
    response = reply.json()["response"]
    assert (reply.status, response["allowed"], response["status"]["code"]) == (status, False, 400)
    assert words in response["status"]["message"]


def test_an_oversized_review_is_refused_before_it_is_sent(server):
    with connect(server) as client:
        client.sendall(b"POST /mutate HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % 2**30)
        reply = http.client.HTTPResponse(client)
        reply.begin()
        assert reply.status == 413
        assert b"reads reviews of up to 7 MiB" in reply.read()


@pytest.mark.parametrize(("size", "chunked", "status"), [(1, False, 413), (1, True, 413), (-4096, True, 200)])
def test_the_size_limit_holds_for_a_review_that_is_sent_whole(server, size, chunked, status):
    body = json.dumps(review(pod(gpus=0))).encode().ljust(MAX_REVIEW_BYTES + size)
    assert server.http.request("POST", f"{server.url}/mutate", body=body, chunked=chunked).status == status


def test_a_bug_of_ours_gets_a_well_formed_refusal(server):
    response = ask(server, "mutate", pod("bug"))
    assert (response["allowed"], response["status"]["code"]) == (False, 500)
    assert f"under the request id {response['uid']}" in response["status"]["message"]
    assert response["uid"] in server.log.read_text()
    assert "ZeroDivisionError" in server.log.read_text()
    assert ask(server, "mutate", pod("next"), dryRun=True)["allowed"]


@pytest.mark.parametrize(("path", "status"), [("/healthz", 200), ("/metrics", 200), ("/mutate", 405), ("/", 404)])
def test_routes(server, path, status):
    assert server.status(path) == status


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("version", ["TLSv1_1", "TLSv1_2", "TLSv1_3"])
def test_tls_versions(server, version):
    context = trusting(server)
    context.set_ciphers("ALL:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = ssl.TLSVersion[version]
    if version == "TLSv1_1":
        # An alert comes from the server, so this is not the client's own refusal.
        with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
            connect(server, context)
    else:
        with connect(server, context) as client:
            assert client.version() == version.replace("_", ".")


def healthy_on(client):
    client.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    reply = http.client.HTTPResponse(client)
    reply.begin()
    return reply.read() == b"ok\n"


def test_connections_that_stay_silent_after_the_handshake_hold_no_thread(server):
    context = trusting(server)
    with contextlib.ExitStack() as stack:
        spare = [stack.enter_context(connect(server, context)) for _ in range(THREADS + 20)]
        assert ask(server, "mutate", pod(), dryRun=True)["allowed"]
        assert all(map(healthy_on, spare))


def test_an_idle_connection_outlives_gunicorns_own_keep_alive_and_a_silent_handshake_does_not(server):
    with connect(server) as used, connect(server) as unused:
        assert healthy_on(used)
        idle_since = time.monotonic()
        with socket.create_connection((LOOPBACK, server.port), timeout=60) as silent:
            assert silent.recv(1) == b""
        assert time.monotonic() - idle_since > 2
        assert healthy_on(used) and healthy_on(unused)
