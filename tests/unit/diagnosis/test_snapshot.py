"""A snapshot holds all that gpuwarden reads, and nothing secret."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from tests.support.builders import container, job, node, pod, policy, workload_of
from tests.support.commands import run, run_json, save, saved
from webhook.diagnosis.redaction import SHAPES, redacted
from webhook.files.documents import read_documents
from webhook.model.raw import Raw
from webhook.plugins.registry import WATCHED, watched_kind
from webhook.workloads.kinds import BUILT_IN

SECRET = "hunter2"
EXAMPLES = [
    each.data for each in read_documents([str(Path(__file__).parents[3] / "examples")]) if watched_kind(each.data)
]


def leaky():
    secretive = container(
        command=["run", SECRET],
        args=[SECRET],
        env=[{"name": SECRET, "value": SECRET}, {"name": "NVIDIA_VISIBLE_DEVICES", "value": SECRET}],
        envFrom=[{"secretRef": {"name": SECRET}}],
        ports=[{"containerPort": 1, "hostPort": 2, "name": SECRET}],
        livenessProbe={"httpGet": {"httpHeaders": [{"name": "Authorization", "value": SECRET}]}},
        lifecycle={"postStart": {"exec": {"command": [SECRET]}}},
    )
    details = {
        "containers": [secretive],
        "initContainers": [secretive],
        "ephemeralContainers": [secretive],
        "imagePullSecrets": [{"name": SECRET}],
        "volumes": [
            {"name": "v", "iscsi": {"chap": SECRET}},
            {"name": "w", "persistentVolumeClaim": {"claimName": "c"}},
        ],
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": SECRET, "gpuwarden.io/token": SECRET},
    }
    status = {
        "message": SECRET,
        "conditions": [{"type": "Ready", "status": "False", "message": SECRET}],
        "containerStatuses": [{"name": "main", "state": {"waiting": {"reason": "Error", "message": SECRET}}}],
    }
    template, named = job(**details)["spec"]["template"], {"metadata": {"name": "x", "managedFields": [SECRET]}}
    tasks = {"tasks": [{"name": "t", "replicas": 2, "template": template}], "plugins": {"ssh": [SECRET]}}
    roles = {"pytorchReplicaSpecs": {"Worker": {"replicas": 2, "template": template}}}
    volume = {"csi": {"volumeAttributes": {"key": SECRET}}}
    hooks = [{"name": "h", "clientConfig": {"url": f"https://x/?token={SECRET}"}}]
    return [
        {**pod(**details), "status": status},
        {**job(**details), "status": status},
        {"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", **named, "spec": tasks},
        {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", **named, "spec": roles},
        {"apiVersion": "v1", "kind": "PersistentVolume", **named, "spec": volume},
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            **named,
            "webhooks": hooks,
        },
        {"apiVersion": "v1", "kind": "Secret", **named, "stringData": {"key": SECRET}},
        {"apiVersion": "v1", "kind": "ConfigMap", **named, "data": {"tor_info": SECRET}},
    ]


@pytest.mark.parametrize("output", ["yaml", "json"])
def test_nothing_secret_is_kept(tmp_path, output):
    text = run("snapshot", "--cluster", save(tmp_path / "c.yaml", leaky()), "-o", output).stdout
    objects = json.loads(text) if output == "json" else list(yaml.safe_load_all(text))
    assert [each["kind"] for each in objects] == ["Snapshot", *(each["kind"] for each in leaky()[:-2])]
    assert SECRET not in text


@pytest.mark.parametrize(
    "obj", [*EXAMPLES, *leaky()[:5]], ids=lambda each: f"{each['kind']}-{each['metadata'].get('name')}"
)
def test_gpuwarden_reads_the_same_from_what_is_kept(obj):
    def read(source):
        record = watched_kind(source).read(Raw(source))
        adapter = BUILT_IN.adapter_for(source)
        return (replace(record, source=None), workload_of(source)) if adapter else record

    assert read(redacted(obj)) == read(obj)


def test_every_kind_that_is_read_has_a_shape():
    assert {
        watched.kind for watched in WATCHED.values() if watched.resource not in BUILT_IN.by_resource
    } <= SHAPES.keys()


def test_text_that_looks_like_another_type_stays_text(tmp_path):
    labels = {"a": "true", "b": "007", "c": "1e3", "d": "null", "e": "", "f": "2026-01-01", "g": "no"}
    text = run("snapshot", "--cluster", save(tmp_path / "c.yaml", [node("n", labels=labels)])).stdout
    assert labels.items() <= run_json("snapshot", "--cluster=-", stdin=text)[1]["metadata"]["labels"].items()


@pytest.mark.parametrize("command", ["why p", "doctor", "queues", "topology", "snapshot"])
@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([], "c.yaml: holds no objects"),
        ([{**node("n"), "kind": "node"}], "c.yaml:1: kind: unknown kind 'node' (did you mean Node?)"),
        ([{**node("n"), "kind": None}], "c.yaml:1: kind: is missing"),
        ([{**pod(), "metadata": 3}], "c.yaml:1: metadata: expected a mapping"),
    ],
)
def test_a_faulty_cluster_file_does_not_pass_for_a_smaller_cluster(tmp_path, command, objects, cause):
    assert cause in run(*command.split(), *saved(tmp_path, policy(), objects), status=2).stderr


@pytest.mark.parametrize("command", ["doctor", "queues", "snapshot"])
def test_a_snapshot_from_a_later_release_is_refused(tmp_path, command):
    header = {"apiVersion": "gpuwarden.io/v1alpha1", "kind": "Snapshot", "spec": {"version": 2}}
    result = run(command, *saved(tmp_path, policy(), [header, node("n")]), status=2)
    assert "c.yaml:1: spec.version: this release reads snapshots of version 1, not 2" in result.stderr
    assert result.stdout == ""
