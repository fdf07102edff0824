"""Running the gpuwarden command in this process, and the clusters that its tests share."""

import json

import yaml
from click.testing import CliRunner

from tests.support.builders import job, node, pod
from webhook.cli.main import main

MASTER_TAINT = {"key": "node-role.kubernetes.io/master", "effect": "NoSchedule"}


def run(*arguments, status=0, stdin=None, charset="utf-8", **options):
    result = CliRunner(charset).invoke(
        main, [str(each) for each in arguments], stdin, catch_exceptions=False, **options
    )
    assert status in (None, result.exit_code), result.output
    return result


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "-o", "json", **options).stdout)


def save(path, documents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump_all(documents))
    return path


def saved(folder, policy, objects):
    """The flags for this policy and this cluster."""
    return [
        f"--policy={save(folder / 'policy/p.yaml', policy).parent}",
        f"--cluster={save(folder / 'c.yaml', objects)}",
    ]


def running(name, gpus, on, **details):
    return pod(name, gpus, nodeName=on, phase="Running", **details)


def short_of_one_gpu():
    """Two GPU workers of four cards each, of which k8s-worker-05 has lost one; and two nodes without GPUs."""
    return [
        node("master-01", 0, pool="none", taints=[MASTER_TAINT]),
        node("k8s-worker-04", 4),
        node("k8s-worker-05", 4, allocatable=3),
        node("k8s-worker-09", 0, pool="none"),
    ]


def training(name, make=job, **details):
    """It takes a whole worker."""
    return make(name, gpus=4, limits={"cpu": "40", "memory": "300Gi"}, nodeSelector={"pool": "gpu"}, **details)
