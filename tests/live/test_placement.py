"""Pods land where they were planned."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest
import yaml

from tests.support.builders import (
    GPU,
    GPU_TAINT,
    GPU_TOLERATION,
    HOST,
    RACK,
    TAS,
    container,
    deployment,
    job,
    kueue,
    node,
    pod,
    policy,
    queue,
    settings,
    topology,
)
from tests.support.lab import is_gated, stamp
from tests.support.proxy import Proxy
from webhook.sandbox.processes import wait_until
from webhook.sandbox.replicas import LocalReplica

LAS_RACK = "lasyard.io/rack"


def lasyard(**own):
    """Three usable nodes of 8 GPUs: one in rack0 beside the control plane, two in rack1."""
    quota = {"cpu": 4, "memory": "64Gi", "pods": 4, GPU: 24}
    documents = [
        topology(("lasyard.io/region", LAS_RACK, HOST)),
        kueue("ResourceFlavor", "default", topologyName="dc", nodeLabels={"node-group": "tas"}),
        *queue("test", flavors={"default": quota}),
        settings(**own),
    ]
    nodes = [
        node(
            f"las{n}",
            8 if n else 0,
            labels={"node-group": "tas", "lasyard.io/region": "region0", LAS_RACK: f"rack{n // 2}"},
        )
        for n in range(4)
    ]
    nodes[0]["spec"]["taints"] = [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]
    return documents, nodes


def tas(pods, **request):
    return job("tas", pods, 4, queue="test", limits={"cpu": "1", "memory": "100Mi"}, **request)


def test_required_preferred_and_unconstrained_topology(lab):
    lab.start(*lasyard())
    assert (
        "Job default/tas needs 12 nvidia.com/gpu (3 pods x 4) inside one kubernetes.io/hostname; the largest has 8. "
        "It would fit in rack rack1: require that level, or use podset-preferred-topology."
    ) in lab.refused(tas(3, required=HOST))
    assert lab.pods() == []
    for manifest, nodes in [
        (tas(3, required=LAS_RACK), ["las2", "las2", "las3"]),
        (tas(3, preferred=HOST), ["las2", "las2", "las3"]),
        (tas(2, preferred=HOST), ["las1", "las1"]),
        (tas(3, annotations={TAS + "unconstrained-topology": "true"}), ["las1", "las1", "las2"]),
    ]:
        lab.create(manifest)
        assert lab.landed("tas-", len(nodes)) == nodes
        assert lab.pods()[-1]["spec"]["nodeSelector"] == {HOST: nodes[-1], "node-group": "tas"}
        lab.delete_job("tas")
        lab.wait_fits(job("whole", 3, 8))


def test_an_impossible_job_shows_as_suspended_when_the_policy_says_wait(lab):
    lab.start(*lasyard(defaults={"impossible": "Wait"}))
    assert "[Impossible]" in lab.create(tas(3, required=HOST))
    wait_until(lambda: "Suspended" in lab.ok("get", "job", "tas").stdout, "the Job to show as Suspended")
    assert lab.pods() == []


def test_two_containers_are_charged_together(lab):
    lab.start(policy(5), [node("n1")])
    lab.create(pod("gpu-pod", containers=[container(2, "cuda"), container(2, "digits")]))
    assert "has 1 free: it uses 4 of its quota of 5" in lab.refused(pod("more", 2))
    assert [each["charge"] for each in wait_until(lambda: lab.records("gpu-pod"), "a record")] == [{GPU: "4"}]


def test_stored_pods_carry_the_scheduler_the_flavor_and_the_host(lab):
    lab.create(
        {
            "apiVersion": "node.k8s.io/v1",
            "kind": "RuntimeClass",
            "metadata": {"name": "nvidia"},
            "handler": "nvidia",
            "overhead": {"podFixed": {"cpu": "250m"}},
        }
    )
    lab.cleanup.callback(lab.ok, "delete", "runtimeclass", "nvidia")
    defaults = {"schedulerName": "gang", "runtimeClassName": "nvidia"}
    lab.start(policy(16, defaults=defaults), [node(name, taints=[GPU_TAINT]) for name in ("n1", "n2")])
    own = {"key": "mine", "operator": "Exists"}
    lab.create(pod("bare", 4))
    lab.create(job("plain", 1, 4))
    lab.create(job("picky", 2, 4, indexed=False, tolerations=[own], nodeSelector={RACK: "r1"}))
    pods = wait_until(lambda: len(found := lab.pods()) == 4 and not any(map(is_gated, found)) and found, "four pods")
    for each in pods:
        assert {key: each["spec"][key] for key in defaults} == defaults
        assert each["spec"]["nodeSelector"]["pool"] == "gpu"
        assert GPU_TOLERATION in each["spec"]["tolerations"]
    assert [each["spec"]["nodeSelector"][HOST] for each in pods] == ["n1", "n2", "n2", "n1"]
    assert lab.job("picky")["spec"]["template"]["spec"]["tolerations"] == [own]


def from_cronjob(manifest):
    spec = {"schedule": "* * * * *", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": manifest["spec"]}}
    return {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "w"}, "spec": spec}


@pytest.mark.parametrize("kind", ["indexed", "non-indexed", "cronjob", "deployment"])
def test_each_kind_lands_as_planned_is_charged_once_and_is_released(lab, kind):
    lab.start(policy(14), [node(f"n{n}", rack=f"r{n // 2}", taints=[GPU_TAINT]) for n in range(4)])
    gang = job("w", 3, 4, required=RACK, indexed=kind == "indexed")
    lab.create({"cronjob": from_cronjob(gang), "deployment": deployment("w", 3, 4)}.get(kind, gang))
    if kind == "cronjob":
        # As if it had missed its last run, so that the controller starts one now.
        lab.ok(
            "patch",
            "cronjob",
            "w",
            "--subresource=status",
            "--type=merge",
            "-p",
            '{"status":{"lastScheduleTime":"' + two_minutes_ago() + '"}}',
        )
    landed = Counter(lab.landed("w-", 3, seconds=90))
    records = wait_until(lambda: len(found := lab.records()) >= (3 if kind == "deployment" else 1) and found, "records")
    assert sum((Counter(each["podSets"][0]["nodes"]) for each in records), Counter()) == landed == {"n0": 2, "n1": 1}
    assert all(stamp(each).assignments[0].nodes == {each["spec"]["nodeName"]: 1} for each in lab.pods())
    assert lab.fits(pod("rest", 2)) and not lab.fits(pod("rest", 3))
    if kind == "deployment":
        lab.ok("scale", "deployment", "w", "--replicas=0")
    else:
        if kind == "cronjob":
            lab.ok("patch", "cronjob", "w", "-p", '{"spec":{"suspend":true}}')
        lab.finish("w-")
    lab.wait_fits(job("all", 2, 7))
    wait_until(
        lambda: {each["uid"] for each in lab.records(event="release")} == {each["uid"] for each in records},
        "release records",
    )
    assert len(lab.records(event="release")) == len(lab.records()) == len(records)


def two_minutes_ago():
    return (datetime.now(UTC) - timedelta(minutes=2)).strftime("%Y-%m-%dT%H:%M:%SZ")


def test_a_job_with_more_completions_than_parallelism_reuses_its_slots(lab):
    lab.start(policy(8), [node("n1", 4), node("n2", 4)])
    lab.create(job("long", 2, 4, spec={"completions": 6}, annotations={"sandbox.gpuwarden.io/run-seconds": "0.2"}))

    def done():
        assert lab.gpus_in_use() <= 8
        return lab.job("long")["status"].get("succeeded") == 6

    wait_until(done, "six completions")


def test_slices_keep_neighbouring_ranks_on_one_host(lab):
    lab.start(policy(24), [node("n1", 3), node("n2", 3), node("n3", 3)])
    lab.create(
        job("s", 6, 1, required=RACK, annotations={TAS + "slice-required-topology": HOST, TAS + "slice-size": "2"})
    )
    assert lab.landed("s-", 6) == ["n1", "n1", "n2", "n2", "n3", "n3"]


def test_a_burst_of_200_creates_admits_exactly_the_quota(lab):
    lab.start(policy(24), [node(f"n{n}") for n in range(4)])
    results = lab.post_all([pod("burst-")] * 200, clients=200)
    errors = [each for each in results if not isinstance(each, dict)]
    assert {(each.status, "[OverQuota]" in str(each)) for each in errors} == {(403, True)}
    assert len(errors) == 176
    assert Counter(lab.landed("burst-", 24)) == {"n0": 8, "n1": 8, "n2": 8}
    wait_until(lambda: len(lab.records()) == 200, "one record for each create")


def test_a_burst_of_200_creates_that_all_fit_loses_none(lab):
    lab.start(policy(200), [node(f"n{n}") for n in range(25)])
    # The API server compiles the validating webhook's conditions at their first use.
    lab.wait_fits(pod())
    results = lab.post_all([pod(f"burst-{n}") for n in range(200)], clients=200)
    assert [each for each in results if not isinstance(each, dict)] == []
    assert Counter(lab.landed("burst-", 200, seconds=120)) == {f"n{n}": 8 for n in range(25)}


def test_a_job_is_told_at_once_which_node_has_lost_a_gpu(lab):
    lab.start(policy(8), [node("k8s-worker-04", 4), node("k8s-worker-05", 4, allocatable=3)])
    lab.create(job("first", 1, 4))
    assert lab.landed("first-", 1) == ["k8s-worker-04"]
    told = lab.create(job("second", 1, 4))
    assert "[NoRoom]" in told and "k8s-worker-05 offers 3 of its 4 GPUs" in told
    assert lab.job("second")["spec"]["suspend"] and lab.pods("second-") == []
    lab.set_allocatable("k8s-worker-05", 4)
    assert lab.landed("second-", 1) == ["k8s-worker-05"]


def test_it_is_not_ready_until_its_caches_are_full(lab):
    config = yaml.safe_load(lab.plane.kubeconfig.read_text())
    cluster = config["clusters"][0]["cluster"]
    port = urlsplit(cluster["server"]).port
    proxy = lab.cleanup.enter_context(Proxy([]))
    cluster["server"] = f"https://127.0.0.1:{proxy.port}"
    (lab.folder / "kubeconfig").write_text(yaml.safe_dump(config))
    lab.write_policy(policy())
    lab.replicas.append(replica := LocalReplica(lab.folder, lab.policy_dir, [f"--kubeconfig={lab.folder}/kubeconfig"]))
    wait_until(lambda: replica.status("/healthz") == 200, "gpuwarden to listen")
    reply = replica.http.request("GET", replica.url + "/readyz")
    assert (reply.status, b"is not filled yet" in reply.data) == (503, True)
    proxy.ports.append(port)
    replica.wait_ready()


@pytest.mark.parametrize("own", [{}, {"trustedControllers": []}], ids=["at creation", "at ungating"])
def test_in_a_large_cluster_a_job_s_pods_require_their_nodes_by_name(lab, own):
    lab.start(policy(16, **own), [node(f"n{n:03}", rack=f"r{n // 20}") for n in range(200)], kubelet=False)
    lab.create(job("g", 2, 8, required=RACK))
    lab.landed("g", 2)
    for each in lab.pods("g"):
        (term,) = each["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][
            "nodeSelectorTerms"
        ]
        assert term["matchFields"][0]["values"] == [each["spec"]["nodeName"]]
