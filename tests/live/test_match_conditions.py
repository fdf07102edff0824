"""The registration's CEL and its twins in Python, on one table. With the replica down, a request that matches fails."""

import pytest

from tests.support.builders import GPU, RACK, TAS, compiled, container, job, node, pod, policy, workload_of
from tests.support.kinds import NUMA, ROLES_KEYS, VOLCANO_QUEUE, kubeflow, role, task, vcjob
from tests.support.operators import install, path_of, stored
from webhook.admission.updates import asks_for_more
from webhook.engine.validation import is_governed
from webhook.kube.api import JSON_PATCH, ApiError
from webhook.model.stamp import stamp_of
from webhook.mutation.patches import pointer, set_at
from webhook.plugins.registry import PLUGINS
from webhook.state.node_index import NodeIndex
from webhook.workloads.kinds import BUILT_IN

POLICY = policy(64)


def visible(value):
    return {"containers": [container(0, env=[{"name": "NVIDIA_VISIBLE_DEVICES", **value}])]}


# What a pod or its template has, and whether that makes it gpuwarden's business.
TEMPLATES = {
    "nothing": ({}, False),
    "cpu and memory": ({"limits": {"cpu": "2", "memory": "1Gi"}}, False),
    "another device": ({"limits": {"example.com/dongle": "1"}}, False),
    "a gpu": ({"limits": {GPU: "1"}}, True),
    "zero gpus": ({"limits": {GPU: "0"}}, False),
    "a mig slice": ({"limits": {"nvidia.com/mig-1g.5gb": "1"}}, True),
    "a gpu in an init container": ({"initContainers": [container(1, "init")]}, True),
    "a queue label": ({"labels": {"kueue.x-k8s.io/queue-name": "team"}}, True),
    "the marker label": ({"labels": {"gpuwarden.io/pod-set": "main"}}, True),
    "a required level": ({"required": RACK}, True),
    "unconstrained": ({"annotations": {TAS + "unconstrained-topology": "true"}}, True),
    "a network tier": ({"annotations": {"volcano.sh/network-topology-highest-tier": "1"}}, True),
    "a volcano queue": ({"annotations": {VOLCANO_QUEUE: "team"}}, True),
    "volcano's default queue": ({"annotations": {VOLCANO_QUEUE: "default"}}, False),
    "a numa policy": ({"annotations": {NUMA: "restricted"}}, True),
    "the numa policy none": ({"annotations": {NUMA: "none"}}, False),
    "all devices made visible": (visible({"value": "all"}), True),
    "no device made visible": (visible({"value": "void"}), False),
    "devices from a field": (visible({"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}), True),
    "a resource claim": ({"resourceClaims": [{"name": "c", "resourceClaimName": "c"}]}, True),
}
KINDS = {
    "pod": lambda details: pod("new", 0, **details),
    "job": lambda details: job("new", 1, 0, **details),
    "vcjob": lambda details: vcjob("new", task(gpus=0, **details)),
    "tfjob": lambda details: kubeflow(name="new", Chief=role(gpus=0), Worker=role(gpus=0, **details)),
}
CREATES = {
    **{f"{kind}: {name}": (make(row[0]), row[1]) for kind, make in KINDS.items() for name, row in TEMPLATES.items()},
    "vcjob: its queue field": (vcjob("new", task(gpus=0), queue="team"), True),
    "vcjob: the default queue": (vcjob("new", task(gpus=0), queue="default"), False),
    "vcjob: a task's policy": (vcjob("new", task(gpus=0, fields={"topologyPolicy": "restricted"})), True),
    "vcjob: a network topology": (vcjob("new", task(gpus=0), networkTopology={"highestTierAllowed": 1}), True),
    **{f"{kind}: {n} gpus": (kubeflow(kind, "new", Worker=role(gpus=n)), n > 0) for kind in ROLES_KEYS for n in (0, 1)},
    "tfjob: its queue label": (kubeflow(name="new", queue="team", Worker=role(gpus=0)), True),
}

RUNNING = job("running", 2, spec={"completions": 4})
SUSPENDED = job("suspended", spec={"suspend": True})
KUBEFLOW = {kind: kubeflow(kind, "running", Worker=role(2)) for kind in ROLES_KEYS}
VCJOB = vcjob("vc", task(replicas=2))
PAUSED = kubeflow(name="paused", spec={"runPolicy": {"suspend": True}})
# The stored object, the field that an update sets, and whether that asks for more.
UPDATES = {
    "more parallelism": (RUNNING, ("spec", "parallelism"), 3, True),
    "less parallelism": (RUNNING, ("spec", "parallelism"), 1, False),
    "a label": (RUNNING, ("metadata", "labels", "note"), "edited", False),
    "a backoff limit": (RUNNING, ("spec", "backoffLimit"), 1, False),
    "a suspend": (RUNNING, ("spec", "suspend"), True, False),
    "a resume": (SUSPENDED, ("spec", "suspend"), False, True),
    **{
        f"{kind}: {n} workers": (KUBEFLOW[kind], ("spec", roles, "Worker", "replicas"), n, n > 2)
        for kind, roles in ROLES_KEYS.items()
        for n in (1, 3)
    },
    "a new role": (KUBEFLOW["TFJob"], ("spec", "tfReplicaSpecs", "PS"), role(), True),
    "a resume by runPolicy": (PAUSED, ("spec", "runPolicy", "suspend"), False, True),
    "more replicas of a task": (VCJOB, ("spec", "tasks", 0, "replicas"), 3, True),
    "fewer replicas of a task": (VCJOB, ("spec", "tasks", 0, "replicas"), 1, False),
}


@pytest.fixture(scope="module")
def down(module_lab):
    install(module_lab, *KUBEFLOW.values(), VCJOB)
    module_lab.start(POLICY, [node("n1", 64)])
    for manifest in (RUNNING, SUSPENDED, *KUBEFLOW.values(), VCJOB, PAUSED):
        module_lab.create(manifest)
    module_lab.landed("running-", 2)
    module_lab.replicas[0].kill()
    return module_lab


def is_sent_to_us(lab, method, path, body, **options):
    try:
        lab.api.request(method, path, body, query={"dryRun": "All"}, **options)
    except ApiError as error:
        assert 'failed calling webhook "mutate.gpuwarden.io"' in str(error)
        return True
    return False


def test_a_create_is_sent_to_us_exactly_when_it_is_governed(down):
    rules, plugins, found = compiled(POLICY), NodeIndex(PLUGINS).plugins, {}
    for name, (manifest, _) in CREATES.items():
        in_cel = is_sent_to_us(down, "POST", path_of(manifest).rpartition("/")[0], manifest)
        found[name] = (in_cel, is_governed(workload_of(manifest), rules, plugins))
    assert found == {name: (governed, governed) for name, (_, governed) in CREATES.items()}


def test_an_update_is_sent_to_us_exactly_when_it_asks_for_more(down):
    found = {}
    for name, (manifest, path, value, _) in UPDATES.items():
        old, patch = stored(down, manifest), [{"op": "add", "path": pointer(*path), "value": value}]
        in_cel = is_sent_to_us(down, "PATCH", path_of(manifest), patch, content_type=JSON_PATCH)
        found[name] = (in_cel, asks_for_more(BUILT_IN.adapter_for(old), stamp_of(old), old, set_at(old, path, value)))
    assert found == {name: (more, more) for name, (*_, more) in UPDATES.items()}
