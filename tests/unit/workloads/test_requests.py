"""Quantities, and what one pod asks for."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.builders import GPU, check, container, job, node, pod, policy, settings
from webhook.model.quantities import format_amount, parse_amount
from webhook.model.raw import Raw
from webhook.workloads.requests import ContainerDefaults
from webhook.workloads.sizes import size_of

NODES = [node("n1")]


@pytest.mark.parametrize(
    ("resource", "text", "amount"),
    [
        ("cpu", "1", 1000),
        ("cpu", "0.1", 100),
        ("cpu", ".5", 500),
        ("cpu", "2.", 2000),
        ("cpu", "+250m", 250),
        ("cpu", "1500u", 2),
        ("cpu", "1n", 1),
        ("cpu", "1e-999999999", 1),
        ("cpu", "-0", 0),
        ("memory", "1.5Gi", 3 * 2**29),
        ("memory", "129e6", 129_000_000),
        ("memory", "129M", 129_000_000),
        ("memory", "1E", 10**18),
        ("memory", "1E3", 1000),
        ("memory", "100m", 1),
        ("memory", "9007199254740993", 2**53 + 1),
        (GPU, "1000m", 1),
        (GPU, "1k", 1000),
        (GPU, "1Ki", 1024),
        (GPU, "010", 10),
    ],
)
def test_quantities(resource, text, amount):
    assert parse_amount(resource, text) == amount


@pytest.mark.parametrize(
    "text", ["", "four", "1K", "1ki", "1GB", "1 Gi", "1,5", "0x10", "1_0", "1e", "1e1.5", "1e3Gi", "nan", "٤", "9" * 65]
)
def test_text_that_is_no_quantity(text):
    with pytest.raises(ValueError, match="is not a quantity; write it like"):
        parse_amount("memory", text)


@given(st.sampled_from(["cpu", "memory", "hugepages-2Mi", GPU]), st.integers(0, 2**20), st.integers(0, 30))
def test_a_written_amount_reads_back_the_same(resource, digits, shift):
    assert parse_amount(resource, format_amount(resource, digits << shift)) == digits << shift


def cpu(amount, **fields):
    return container(0, limits={"cpu": amount}, **fields)


def sidecar(gpus):
    return container(gpus, restartPolicy="Always")


def requests_of(manifest, objects=(), documents=None):
    record = check(documents or policy(), [*NODES, *objects], manifest)
    assert record["verdict"] == "admit", record["message"]
    return record["podSets"][0]["requests"]


@pytest.mark.parametrize(
    ("init", "main", "gpus"),
    [
        pytest.param([], [2, 2], 4, id="containers add up"),
        pytest.param([container(2)], [0], 2, id="only an init container asks"),
        pytest.param([container(0)], [3], 3, id="an idle init container changes nothing"),
        pytest.param([container(2), container(4)], [3], 4, id="init containers run one at a time"),
        pytest.param([sidecar(1)], [3], 4, id="a sidecar runs beside the containers"),
        pytest.param([sidecar(1), container(4)], [1], 5, id="and beside later init containers"),
        pytest.param([container(4), sidecar(1)], [1], 4, id="but not beside earlier ones"),
    ],
)
def test_containers(init, main, gpus):
    assert requests_of(pod(initContainers=init, containers=[container(each) for each in main])) == {GPU: str(gpus)}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        pytest.param(
            {"containers": [{"resources": {"limits": {GPU: 1, "cpu": 4, "memory": "1Gi"}, "requests": {"cpu": 1}}}]},
            {"cpu": "1", "memory": "1Gi"},
            id="a limit stands in for a missing request",
        ),
        pytest.param(
            {"containers": [container(), cpu("100m"), cpu("0.2")]}, {"cpu": "300m"}, id="no floating-point drift"
        ),
        pytest.param({"initContainers": [cpu("2")]}, {"cpu": "2"}, id="the peak is taken for each resource"),
        pytest.param({"limits": {"cpu": "1"}, "overhead": {"cpu": "250m"}}, {"cpu": "1250m"}, id="overhead"),
        pytest.param(
            {"limits": {"cpu": "1"}, "resources": {"requests": {"cpu": "3", GPU: "5"}}},
            {"cpu": "3"},
            id="the pod level overrides CPU and never GPUs",
        ),
        pytest.param(
            {"limits": {"cpu": "1"}, "resources": {"limits": {"cpu": "3", "memory": "1Gi"}}},
            {"cpu": "1", "memory": "1Gi"},
            id="a pod-level limit counts only where no container asks",
        ),
    ],
)
def test_other_resources(spec, expected):
    assert requests_of(job(**spec)) == {GPU: "1", **expected}


def limit_range(namespace="default", **limits):
    spec = {"limits": [{"type": "Container", **limits}, {"type": "Pod", "max": {"cpu": "60"}}]}
    return {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "l", "namespace": namespace}, "spec": spec}


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        (limit_range(default={GPU: "2"}), {GPU: "3"}),
        (limit_range(default={"cpu": "4"}, defaultRequest={"cpu": "1"}), {GPU: "1", "cpu": "2"}),
        (limit_range(max={"cpu": "4"}), {GPU: "1", "cpu": "8"}),
        (limit_range("other", default={GPU: "2"}), {GPU: "1"}),
    ],
)
def test_a_limit_range_fills_what_a_template_leaves_open(limits, expected):
    assert requests_of(job(containers=[container(1), container(0)]), [limits]) == expected


@pytest.mark.parametrize(
    ("manifest", "documents"),
    [
        (job(runtimeClassName="kata"), policy()),
        (job(), policy(defaults={"runtimeClassName": "kata"})),
        (pod(runtimeClassName="kata", overhead={"cpu": "250m"}), policy()),
    ],
)
def test_a_runtime_class_adds_its_overhead_once(manifest, documents):
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "kata"}}
    runtime["overhead"] = {"podFixed": {"cpu": "250m"}}
    assert requests_of(manifest, [runtime], documents) == {GPU: "1", "cpu": "250m"}


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({GPU: "-1"}, "limits.nvidia.com/gpu: '-1' is negative"),
        ({GPU: "500m"}, "'500m' is a fraction; devices come in whole numbers"),
        ({GPU: 0.5}, "'0.5' is a fraction"),
        ({GPU: "1e999999999"}, "is more than any machine has"),
        ({GPU: "2M"}, "is more than any machine has"),
        ({GPU: True}, "'true' is not a quantity"),
        ({"memory": "32GB"}, "spec.containers[0].resources.limits.memory: '32GB' is not a quantity"),
        ({"pods": "1"}, "a container cannot ask for pods"),
    ],
)
def test_bad_amounts_are_refused(limits, words):
    record = check(policy(), NODES, pod(limits=limits))
    assert (record["verdict"], record["reason"]) == ("deny", "Invalid")
    assert words in record["message"]


@pytest.mark.parametrize(
    ("spec", "count"),
    [
        ({"parallelism": 4, "completions": 2}, 2),
        ({"parallelism": 2, "completions": 9}, 2),
        ({"parallelism": 3, "completions": None}, 3),
        ({"parallelism": None, "completions": 9}, 1),
    ],
)
def test_a_job_is_charged_for_the_pods_that_run_at_once(spec, count):
    assert check(policy(), NODES, job(gpus=2, spec=spec))["charge"] == {GPU: str(2 * count)}


@pytest.mark.parametrize(
    ("resource", "own", "governed"),
    [
        ("nvidia.com/mig-1g.5gb", {}, True),
        ("nvidia.com/gpu.shared", {}, True),
        ("amd.com/gpu", {}, True),
        ("habana.ai/gaudi", {}, True),
        ("huawei.com/Ascend910", {}, True),
        ("nvidia.com/hostdev", {}, False),
        ("nvidiaXcom/gpu", {}, False),
        ("example.com/tpu-v5", {}, False),
        ("example.com/tpu-v5", {"accelerators": ["example.com/tpu-*"]}, True),
    ],
)
def test_accelerator_names_are_patterns(resource, own, governed):
    record = check([settings(**own)], NODES, pod(gpus=0, limits={resource: "1"}))
    assert record["reason"] == ("NoQueue" if governed else "NotGoverned")


def test_a_remembered_size_keeps_each_pod_s_own_paths_and_defaults():
    spec = {"containers": [{"name": "a", "resources": {"limits": {GPU: "0.5"}}}]}
    for path in (("spec",), ("spec", "template", "spec"), ("spec",)):
        (problem,) = size_of(Raw(spec, path)).problems
        assert problem.startswith(".".join(path) + ".containers[0]")
    sizes = [size_of(Raw(spec), ContainerDefaults({"cpu": cpu})).requests["cpu"] for cpu in (1000, 2000, 1000)]
    assert sizes == [1000, 2000, 1000]
