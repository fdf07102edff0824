"""`check`, `certs` and `registration`, as a user types them."""

import base64
import json
import re
import shlex
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from cryptography import x509

from tests.support.builders import GPU, deployment, job, node, pod, policy, queue
from tests.support.constraints import two_flavors
from webhook.cli.main import main

ROOT = Path(__file__).parents[3]
CHECK = "check --policy policy.yaml --cluster cluster.yaml"
REGISTRATION = "registration --policy policy.yaml"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("policy.yaml", *policy(12))
    save("cluster.yaml", node("n1"))


def save(name, *documents):
    Path(name).write_text(yaml.safe_dump_all(documents))


def run(command, *stdin):
    return CliRunner().invoke(main, shlex.split(command), input=yaml.safe_dump_all(stdin), catch_exceptions=False)


def records(*manifests, flags=""):
    return json.loads(run(f"{CHECK} -f - -o json {flags}", *manifests).stdout)


def test_the_readme_shows_what_its_check_line_prints(monkeypatch):
    monkeypatch.chdir(ROOT)
    command, shown = re.search(r"\$ \S*gpuwarden (check .*?)\n(.*?)```", Path("README.md").read_text(), re.S).groups()
    result = run(command)
    assert (result.output, result.exit_code) == (shown, 1)


@pytest.mark.parametrize(
    ("manifest", "own", "status", "start"),
    [
        (pod(), {}, 0, "ADMIT Pod default/p"),
        (job(pods=3, gpus=4), {"defaults": {"impossible": "Wait"}}, 0, "WAIT  [Impossible]"),
        (pod(gpus=0), {}, 0, "SKIP  [NotGoverned]"),
        (pod(gpus=9), {}, 1, "DENY  [Impossible]"),
        (pod(gpus=9), {"mode": "Check"}, 1, "DENY  [Impossible]"),
        (pod(gpus=9), {"mode": "Audit"}, 0, "DENY  [Impossible]"),
        ({"apiVersion": "v1", "kind": "ConfigMap"}, {}, 0, "Nothing here makes pods"),
    ],
)
def test_exit_status(manifest, own, status, start):
    save("policy.yaml", *policy(12, **own))
    result = run(f"{CHECK} -f -", manifest)
    assert (result.exit_code, result.stdout[: len(start)]) == (status, start)


def test_replicas_that_take_two_flavors_show_what_each_gets():
    save("policy.yaml", *two_flavors(8))
    save("cluster.yaml", node("a0", pool="a"), node("b0", pool="b"))
    manifest = deployment("d", 3, 4)
    (record,) = records(manifest)
    (pod_set,) = record["podSets"]
    assert pod_set.pop("byFlavor") == [
        {"count": 2, "flavor": "a", "flavors": ["a"], "nodes": {"a0": 2}},
        {"count": 1, "flavor": "b", "flavors": ["b"], "nodes": {"b0": 1}},
    ]
    earlier_fields = {"count": 3, "flavor": "a", "flavors": ["a"], "nodes": {"a0": 2, "b0": 1}}
    assert pod_set == {"name": "main", "requests": {GPU: "4"}, **earlier_fields}
    assert record["charge"] == {GPU: "12"}
    text = run(f"{CHECK} -f -", manifest).stdout
    assert f"with 8 {GPU} of flavor a on a0 x2, and with 4 {GPU} of flavor b on b0." in text
    assert "main: 2 pods of flavor a on a0 x2\n      plan     main: 1 pod of flavor b on b0 x1\n" in text
    assert "byFlavor" not in records(deployment("d", 2, 4))[0]["podSets"][0]


def test_json_is_one_array_in_the_order_given_with_warnings_kept_out_of_it():
    save("policy.yaml", *policy(12), {"apiVersion": "v1", "kind": "Secret"})
    Path("more").mkdir()
    Path("more/b.json").write_text(json.dumps(job("b", 1, 4)))
    save("c.yaml", job("c", 1, 4), job("d", 1, 1))
    result = run(f"{CHECK} -o json -f - -f more c.yaml", job("a", 2, 2))
    first, *_ = found = json.loads(result.stdout)
    assert [f"{each['name']} {each['verdict']}" for each in found] == ["a admit", "b admit", "c wait", "d wait"]
    assert first["podSets"] == [
        {"name": "main", "count": 2, "flavor": "gpu", "flavors": ["gpu"], "nodes": {"n1": 2}, "requests": {GPU: "2"}}
    ]
    assert (first["schemaVersion"], first["queue"], first["charge"]) == (1, "team", {GPU: "4"})
    assert "'Secret' is not policy" in result.stderr


def test_the_namespace_flag_is_for_manifests_without_one():
    found = records(pod("a", namespace=None), pod("b"), flags="-n other")
    assert [(each["namespace"], each["reason"]) for each in found] == [("other", "NoQueue"), ("default", "Admitted")]


@pytest.mark.parametrize(
    ("command", "stdin", "words"),
    [
        (CHECK, [], "Name a manifest with -f"),
        (f"{CHECK} -f -", [], "holds no objects"),
        (f"{CHECK} -f missing.yaml", [], "error: missing.yaml: cannot be read"),
        (f"{CHECK} -f -", [{"kind": "Pod"}], "standard input:1: apiVersion: is missing"),
        (f"{CHECK} -f -", [pod(), job(pods="many")], "spec.parallelism: expected a whole number, found 'many'"),
        (
            f"{CHECK} -f -",
            [{"apiVersion": "kubeflow.org/v1beta2", "kind": "TFJob"}],
            "a TFJob has kubeflow.org/v1, not",
        ),
        (f"{CHECK} -f -", [pod(containers="main")], "spec.containers: expected a list"),
        (f"{CHECK} -f - --cluster -", [pod()], "not both"),
        (f"{CHECK} -f - --kubeconfig k", [pod()], "cannot go with --kubeconfig"),
        (f"{CHECK} -f cluster.yaml --cluster -", [node("n2", "x")], "status.capacity.nvidia.com/gpu: 'x' is not a"),
        (f"{CHECK} -f cluster.yaml --cluster -", [pod(gpus="n/a")], "'n/a' is not a quantity"),
        ("check --policy policy.yaml -f -", [pod()], "Say which cluster"),
        ("check --policy policy.yaml -f - --kubeconfig k", [pod()], "no such kubeconfig"),
        ("check --policy cluster.yaml --cluster cluster.yaml -f -", [pod()], "no policy document found"),
        ("certs --host https://a:1", [], "leave out any scheme and port"),
        ("certs --host a --out policy.yaml", [], "policy.yaml: cannot be written"),
        (f"{REGISTRATION} --ca c --url http://localhost", [], "expected https://HOST:PORT"),
        (f"{REGISTRATION} --ca c --url https://localhost:x", [], "expected https://HOST:PORT"),
        (f"{REGISTRATION} --ca c --url https://me@localhost", [], "expected https://HOST:PORT"),
        (f"{REGISTRATION} --ca c --url https://localhost/mutate", [], "leave out /mutate"),
        (f"{REGISTRATION} --ca policy.yaml --url https://localhost", [], "holds no PEM certificate"),
    ],
)
def test_unusable_input(command, stdin, words):
    result = run(command, *stdin)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


@pytest.mark.parametrize(
    ("container", "words"),
    [
        ({"resource": {"limits": {GPU: 1}}}, "containers[0].resource: unknown field (did you mean resources?)"),
        ({"resources": {"limit": {GPU: 1}}}, "(did you mean limits?)"),
        ({"resources": {GPU: 1}}, "amounts go under limits or requests"),
        ({"resources": {"limits": {"gpu": 1}}}, "a device has its vendor's prefix"),
        ({"resources": {"limits": {"nvidia.com/GPUs": 1}}}, f"(did you mean {GPU}?)"),
    ],
)
def test_a_slip_that_hides_the_gpus_is_pointed_out(container, words):
    [record] = records(job(containers=[container]))
    [warning] = record["warnings"]
    assert words in warning


def test_names_that_a_create_would_trip_over():
    found = [each["warnings"] for each in records(pod("Bad_Name"), pod("a"), pod("a"), pod("b-"), pod("b-"))]
    assert [len(each) for each in found] == [1, 0, 1, 0, 0]
    assert "Kubernetes refuses 'Bad_Name'" in found[0][0]
    assert "only one can be created" in found[2][0]


def test_a_namespace_in_the_manifests_counts_for_what_follows_it():
    save("policy.yaml", *policy(queues=queue(namespace="new", namespaceSelector={"matchLabels": {"team": "a"}})))
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "new", "labels": {"team": "a"}}}
    found = records(pod(namespace="new"), namespace, pod(namespace="new"))
    assert [each["reason"] for each in found] == ["Forbidden", "Admitted"]


def test_a_shell_pattern_after_cluster_is_noticed():
    save("a.yaml", {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}})
    warnings = run("check -f - --policy policy.yaml --cluster a.yaml cluster.yaml", pod()).stderr
    assert "cluster.yaml is read as a manifest" in warnings
    assert "a.yaml has no Nodes" in warnings


@pytest.mark.parametrize("command", ["check", "serve", "certs", "registration"])
def test_help_has_an_example(command):
    assert f"  {command} " in run("--help").stdout
    assert f"gpuwarden {command} -" in run(f"{command} -h").stdout


def test_certs_writes_a_private_key_and_never_replaces_one_unasked():
    assert run("certs --host localhost,::1 127.0.0.1").exit_code == 0
    ca, leaf = (x509.load_pem_x509_certificate(Path(f"certs/{name}.crt").read_bytes()) for name in ("ca", "tls"))
    leaf.verify_directly_issued_by(ca)
    names = leaf.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert [str(each.value) for each in names] == ["localhost", "::1", "127.0.0.1"]
    key = Path("certs/tls.key")
    before = key.read_bytes()
    assert key.stat().st_mode & 0o777 == 0o600
    assert (run("certs --host localhost").exit_code, key.read_bytes()) == (2, before)
    assert run("certs --host localhost --force").exit_code == 0
    assert key.read_bytes() != before


def test_registration_fails_closed_spares_exempt_namespaces_and_leaks_no_key():
    run("certs --host localhost")
    ca = Path("certs/ca.crt").read_bytes()
    Path("both.pem").write_bytes(Path("certs/tls.key").read_bytes() + ca)
    printed = run(f"{REGISTRATION} --url https://localhost:8443/ --ca both.pem --namespace own").stdout
    for phase, configuration in zip(("mutate", "validate"), yaml.safe_load_all(printed), strict=True):
        hook = configuration["webhooks"][0]
        assert hook["clientConfig"] == {
            "url": f"https://localhost:8443/{phase}",
            "caBundle": base64.b64encode(ca).decode(),
        }
        assert (hook["failurePolicy"], hook["sideEffects"]) == ("Fail", "NoneOnDryRun")
        assert hook["namespaceSelector"]["matchExpressions"][0]["values"] == [
            "gpu-operator",
            "kube-system",
            "nvidia-device-plugin",
            "nvidia-gpu-operator",
            "own",
        ]


def test_registration_prints_both_configurations_for_the_url(tmp_path):
    run(f"certs --out {tmp_path} --host localhost")
    printed = run(f"registration --policy={ROOT}/policies --url=https://localhost:8443 --ca={tmp_path}/ca.crt").stdout
    urls = [each["webhooks"][0]["clientConfig"]["url"] for each in yaml.safe_load_all(printed)]
    assert urls == ["https://localhost:8443/mutate", "https://localhost:8443/validate"]
