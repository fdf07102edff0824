"""DRA on a real control plane, whose scheduler allocates. No driver runs: the slices are written here."""

import random

import pytest

from tests.support.builders import GPU, HOST, RACK, job, node, pod, policy, queue
from tests.support.commands import run_json
from tests.support.dra import (
    CHANNEL,
    CLASSES,
    LARGE,
    NUMA_NODE,
    OWN,
    ROOT,
    asking,
    claim,
    claim_template,
    dra_node,
    gpu,
    using,
)
from tests.support.lab import is_gated, stamp
from webhook.kube.api import MERGE_PATCH
from webhook.sandbox.kubelet import pod_path
from webhook.sandbox.processes import wait_until

API = "/apis/resource.k8s.io/v1"
MIXED = [gpu(n, "80Gi" if n in (1, 2, 3, 6) else "40Gi", capability="9.0.0" if n < 5 else "8.0.0") for n in range(8)]
CLUSTER = [
    *(each for name in ("small0", "small1") for each in dra_node(name, 8, "40Gi", rack="small")),
    *(each for name in ("large0", "large1", "large2") for each in dra_node(name, rack="large")),
    *dra_node("mixed", MIXED, rack="mixed"),
    *(node(f"plugin{number}", rack="plugin") for number in range(3)),
]


def create_all(lab, manifests):
    lab.create({"apiVersion": "v1", "kind": "List", "items": list(manifests)})


def sweep_claims(lab):
    for plural in ("resourceclaimtemplates", "resourceclaims"):
        lab.api.request("DELETE", f"{API}/namespaces/default/{plural}")
    wait_until(lambda: not lab.api.get(f"{API}/resourceclaims")["items"], "the claims to go")


@pytest.fixture(scope="module")
def started(module_lab):
    for plural in ("deviceclasses", "resourceslices"):
        module_lab.cleanup.callback(module_lab.api.request, "DELETE", f"{API}/{plural}")
    create_all(module_lab, [*CLASSES, *(each for each in CLUSTER if each["kind"] != "Node")])
    documents = policy(queues=[*queue("default", 24), *queue("tight", 4)], deviceClaims="Count")
    return module_lab.start(documents, [each for each in CLUSTER if each["kind"] == "Node"])


@pytest.fixture
def lab(started):
    yield started
    started.sweep()
    sweep_claims(started)
    started.wait_fits(job("all", 3, 8))


def allocated(lab, driver="gpu.nvidia.com"):
    claims = lab.api.get(f"{API}/resourceclaims")["items"]
    results = (e for each in claims for e in each["status"].get("allocation", {}).get("devices", {}).get("results", ()))
    return sum(each["driver"] == driver for each in results)


def replace_template(lab, *requests):
    lab.ok("replace", "--force", "-f", "-", manifest=claim_template("t", *requests))


def test_a_gang_binds_in_the_only_rack_with_the_gpus_that_it_selects_and_its_channels_are_free(lab):
    gang = job("gang", 2, required=RACK, **using("t", "imex"))
    create_all(lab, [claim_template("t", asking(8, LARGE)), claim_template("imex", asking(of=CHANNEL)), gang])
    assert lab.landed("gang-", 2) == ["large0", "large1"]
    assert (allocated(lab), allocated(lab, "compute-domain.nvidia.com")) == (16, 2)
    assert wait_until(lambda: lab.records("gang"), "its record")[0]["charge"] == {GPU: "16"}
    flags = (f"--policy={lab.policy_dir}", f"--kubeconfig={lab.plane.kubeconfig}")
    assert [(each["free"], each["capacity"]) for each in run_json("topology", *flags)] == [(56, 72)]


def test_200_concurrent_creates_of_both_kinds_store_exactly_the_quota(lab):
    lab.create(claim_template("t"))
    results = lab.post_all([pod(f"p{n}", **using("t")) if n % 2 else pod(f"p{n}") for n in range(200)], 16)
    stored = [each for each in results if isinstance(each, dict)]
    assert len(stored) == 24
    assert all("[OverQuota]" in str(each) for each in results if not isinstance(each, dict))
    hosts = lab.landed("p", 24)
    assert 0 < allocated(lab) == sum(not each.startswith("plugin") for each in hosts) < 24
    lab.finish("p")
    lab.wait_fits(job("all", 3, 8))


def test_a_claim_for_more_than_any_node_has_is_impossible(lab):
    lab.create(claim_template("t", asking(12)))
    said = lab.refused(pod(**using("t")))
    assert "[Impossible] Pod default/p needs 12 nvidia.com/gpu on one node" in said
    assert "has 8" in said


def test_a_job_whose_template_grew_while_it_was_suspended_does_not_pass_the_quota(lab):
    create_all(lab, [claim_template("t"), job("j", 2, queue="tight", spec={"suspend": True}, **using("t"))])
    replace_template(lab, asking(4))
    wait_until(
        lambda: "needs 8" in str(lab.post(job("probe", 2, queue="tight", **using("t")), dry_run=True)), "the template"
    )
    assert "needs 8 nvidia.com/gpu" in lab.kubectl("patch", "job", "j", "-p", '{"spec": {"suspend": false}}').stderr


def test_a_claim_that_is_made_again_larger_after_its_pods_admission_is_not_allocated(lab):
    held = pod("p", queue="tight", schedulingGates=[{"name": "example.com/own"}], **using(shared=["c"]))
    create_all(lab, [claim("c"), held])
    lab.ok("replace", "--force", "-f", "-", manifest=claim("c", asking(8)))
    lab.api.request("PATCH", pod_path(held), {"spec": {"schedulingGates": None}}, content_type=MERGE_PATCH)
    wait_until(
        lambda: "admitted with 1 nvidia.com/gpu" in str(lab.get("pod", "p")["status"]), "the scheduler's failure"
    )
    assert allocated(lab) == 0


def test_a_pod_waits_for_its_template(lab):
    assert "needs the ResourceClaimTemplate t" in lab.create(pod("p", queue="tight", **using("t")))
    assert is_gated(*lab.pods("p"))
    lab.create(claim_template("t", asking(4)))
    lab.landed("p", 1)
    assert not lab.fits(pod("more", queue="tight"))


def test_a_shared_claim_is_charged_once(lab):
    shared = {"queue": "tight", **using(shared=["c"])}
    create_all(lab, [claim("c", asking(4)), job("s-job", 3, **shared)])
    lab.landed("s-", 3)
    lab.create(pod("s-pod", **shared))
    assert len(set(lab.landed("s-", 4))) == 1
    lab.delete_job("s-job")
    assert not lab.fits(pod("more", queue="tight"))
    lab.finish("s-")
    lab.wait_fits(pod("more", 4, queue="tight"))


def random_claim(chance, name):
    selectors = [LARGE, f"!({LARGE})", f'{OWN}.cudaComputeCapability.compareTo(semver("9.0.0")) >= 0']

    def request():
        return asking(chance.choice([1, 1, 1, 2, 2, 3, "All"]), *chance.sample(selectors, chance.choice([0, 1, 1, 2])))

    requests = [
        [request(), request()] if chance.random() < 0.25 else request() for _ in range(chance.choice([1, 1, 2]))
    ]
    return claim_template(name, *requests, same=chance.choice([None, None, ROOT, NUMA_NODE]))


def outcome(lab, manifest):
    """Whether the scheduler binds it."""

    def decided():
        conditions = lab.api.get(pod_path(manifest))["status"].get("conditions", ())
        return next((each for each in conditions if each["type"] == "PodScheduled"), None)

    return wait_until(decided, "the scheduler's answer", pause=0.02)["status"] == "True"


def test_on_100_random_claims_we_and_the_scheduler_agree_on_what_fits_a_node(lab):
    """Each round has a fresh set of devices taken. What we admit must bind; what we do not must fail unchecked too."""
    chance, on_mixed, answers = random.Random(16), {"nodeSelector": {HOST: "mixed"}}, []
    templates = [random_claim(chance, f"t{number}") for number in range(100)]
    exempt = [each | {"metadata": each["metadata"] | {"namespace": "kube-system"}} for each in templates]
    create_all(lab, [*templates, *exempt])
    lab.cleanup.callback(lab.api.request, "DELETE", f"{API}/namespaces/kube-system/resourceclaimtemplates")
    for number in range(100):
        if number % 4 == 0:
            lab.api.request("DELETE", "/api/v1/namespaces/default/pods", {"gracePeriodSeconds": 0})
            wait_until(lambda: not allocated(lab), "the devices to be given back", pause=0.02)
        manifest = pod(f"p{number}", **using(f"t{number}"), **on_mixed)
        if ours := lab.fits(manifest):
            assert not stamp(lab.post(manifest)).assignments[0].soft
        else:
            manifest["metadata"]["namespace"] = "kube-system"
            lab.post(manifest)
        answers.append((number, ours, outcome(lab, manifest)))
        if not ours:
            lab.api.request("DELETE", pod_path(manifest), {"gracePeriodSeconds": 0})
    assert [each for each in answers if each[1] != each[2]] == []
    assert 30 < sum(each[1] for each in answers) < 70
