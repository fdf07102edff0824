"""The chart's whole life on a real control plane, with its own pods running under its own role."""

import json

import pytest
import yaml

from tests.support.builders import GPU, STAMP, job, node, pod, policy
from tests.support.chart import CHART, ROOT, follow, helm, policy_values, shell_blocks
from tests.support.installation import Installation, Load, samples
from tests.support.lab import is_gated, stamp
from webhook.files.documents import read_documents
from webhook.kube.api import MERGE_PATCH
from webhook.sandbox.kubelet import add_nodes
from webhook.sandbox.processes import wait_until

pytestmark = pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
OPERATIONS = "docs/operations.md"


def cluster_wide(lab):
    kinds = lab.ok("api-resources", "--namespaced=false", "--verbs=list,delete", "-o", "name").stdout.split()
    return set(lab.ok("get", ",".join(kinds), "-o", "name").stdout.split())


def may(site, verb, resource, name="", namespace="", group=""):
    attributes = {"verb": verb, "group": group, "resource": resource, "name": name, "namespace": namespace}
    review = {"spec": {"user": f"system:serviceaccount:{site.namespace}:gpuwarden", "resourceAttributes": attributes}}
    answer = site.lab.api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)
    return answer["status"]["allowed"]


def test_default_install_then_upgrades_then_uninstall(lab):
    helm("lint", "--strict", CHART)
    add_nodes(lab.api, [node("n1")])
    with Installation(lab, "warden-system") as site:
        before = cluster_wide(lab)
        installed = site.deploy()
        assert "PodSecurity" not in installed.stderr
        assert "Audit mode" in installed.stdout
        site.wait_intercepting()
        assert {each.manifest["spec"]["priority"] for each in site.host.serving()} == {10**9}
        assert "clusterrole.rbac.authorization.k8s.io/gpuwarden" in cluster_wide(lab) - before

        # With no policy, even a pod that could never run is only logged.
        assert lab.create(pod("huge", 64)) == ""
        assert STAMP not in lab.get("pod", "huge")["metadata"].get("annotations", {})
        wait_until(lambda: '"name":"huge"' in site.host.logs(), "its record on standard output")
        lab.ok("delete", "pod", "huge")

        assert may(site, "delete", "pods", namespace="default")
        assert may(site, "get", "secrets", "gpuwarden-keyring", site.namespace)
        for too_much in [
            ("get", "secrets", "another", site.namespace),
            ("create", "secrets", "", site.namespace),
            ("list", "secrets"),
            ("list", "configmaps"),
            ("create", "pods", "", "default"),
            ("patch", "nodes"),
            ("update", "leases", "kube-scheduler", "kube-system", "coordination.k8s.io"),
            ("patch", "mutatingwebhookconfigurations", "another", "", "admissionregistration.k8s.io"),
            ("create", "mutatingwebhookconfigurations", "", "", "admissionregistration.k8s.io"),
        ]:
            assert not may(site, *too_much), too_much

        # A policy arrives without a restart.
        first_pods, bundles = site.host.serving(), site.ca_bundles()
        enforcing = policy_values(policy(8, defaults={"overQuota": "Wait"}))
        site.deploy(enforcing)
        for each in first_pods:
            wait_until(lambda each=each: b'mode="Enforce"' in each.get("/metrics").data, "the new policy")
        assert site.host.serving() == first_pods

        # A change to the pods replaces them one by one, and no create notices.
        with Load(lab) as load:
            site.deploy({**enforcing, "podAnnotations": {"release": "next"}})
            site.wait_rolled_out()
        assert not set(site.host.serving()) & set(first_pods)
        assert load.failures == []
        assert lab.gpus_in_use() == 8
        assert site.ca_bundles() == bundles

        site.about_to_uninstall()
        site.helm("uninstall", "gpuwarden")
        wait_until(lambda: cluster_wide(lab) <= before, "nothing cluster-wide to be left")


def test_the_readme_s_install_section(lab):
    objects = [each.data for each in read_documents([str(ROOT / "examples/cluster")])]
    add_nodes(lab.api, [each for each in objects if each["kind"] == "Node"])
    install, give_policy, switch_off = shell_blocks("README.md", "Install it")
    with Installation(lab, "gpuwarden") as site:
        follow("".join(line for line in install.splitlines(True) if not line.startswith("docker ")), lab.plane)
        *set_up, try_it = give_policy.splitlines()
        follow("\n".join(set_up), lab.plane)
        site.wait_rolled_out()
        assert "denied the request: [Impossible] Job default/too-big" in follow(f"! {try_it}", lab.plane)
        follow(switch_off, lab.plane)
        wait_until(lambda: isinstance(lab.post(pod("unchecked", 64)), dict), "GPU pods to pass unchecked")
        site.about_to_uninstall()
        lab.api.request("DELETE", f"{site.core}/configmaps/gpuwarden-policy")


def test_the_manual_from_install_to_uninstall(lab):
    objects = [each.data for each in read_documents([str(ROOT / "examples/cluster")])]
    add_nodes(lab.api, [each for each in objects if each["kind"] == "Node"])

    def do(heading, block=0):
        return follow(
            shell_blocks(OPERATIONS, heading)[block], lab.plane, IMAGE="registry.example.com/gpuwarden", TAG="0.1.0"
        )

    def scrape():
        return samples(site.leader().get("/metrics").data.decode())

    with Installation(lab, "gpuwarden") as site:
        do("Install", 1)
        do("Give it a policy")
        site.wait_rolled_out()
        site.wait_intercepting()

        lab.ok("create", "-f", str(ROOT / "examples/rack-job.yaml"))
        assert len(set(lab.landed("train-", 3))) == 2
        assert "[OverQuota]" in lab.kubectl("create", "-f", str(ROOT / "examples/over-quota-job.yaml")).stderr
        assert "[NoRoom]" in lab.ok("create", "-f", str(ROOT / "examples/waiting-job.yaml")).stderr
        wait_until(lambda: lab.events("finetune"), "an Event that says why it waits")
        now = scrape()
        assert now["gpuwarden_waiting_workloads", "research"] == now["gpuwarden_degraded_accelerators", GPU] == 1
        assert now["gpuwarden_quota_used", "h100", "research", GPU] == 12
        assert now["gpuwarden_lease_holder",] == now["gpuwarden_registered", "validate"] == 1
        lab.set_allocatable("a100-2", 4)
        assert lab.landed("finetune-", 2) == ["a100-1", "a100-2"]

        # The policy's repository names a new accelerator and a new exemption. Helm is not told.
        configmap = f"{site.core}/configmaps/gpuwarden-policy"
        settings = yaml.safe_load(lab.api.get(configmap)["data"]["admission.yaml"])
        settings["spec"] |= {"accelerators": [GPU, "example.com/tpu"], "exemptNamespaces": ["kube-system", "sandbox"]}
        lab.api.request(
            "PATCH", configmap, {"data": {"admission.yaml": json.dumps(settings)}}, content_type=MERGE_PATCH
        )

        def follows_the_policy():
            return all("tpu" in str(each["matchConditions"]) and "sandbox" in str(each) for each in site.webhooks())

        wait_until(follows_the_policy, "the registration to follow the policy")
        current = site.webhooks()
        do("Upgrade")
        assert site.webhooks() == current
        # A stored manifest, like one from GitOps, has the old scope. It must apply cleanly, and then be mended.
        site.helm("rollback", "gpuwarden", "2")
        wait_until(lambda: site.webhooks() == current, "the scope to be mended")

        waiting = {"nodeSelector": {"example.com/gpu": "a100"}}
        settings["spec"]["defaults"]["overQuota"] = "Wait"
        lab.api.request(
            "PATCH", configmap, {"data": {"admission.yaml": json.dumps(settings)}}, content_type=MERGE_PATCH
        )
        wait_until(lambda: isinstance(lab.post(pod("lone", 4, **waiting)), dict), "the queue to let work wait")
        lab.create(job("in-line", 1, 4, **waiting))
        lab.create(job("paused", 1, 4, spec={"suspend": True}, **waiting))
        assert stamp(lab.job("in-line")).state == "waiting"
        assert is_gated(lab.get("pod", "lone"))

        do("Switch it off")
        wait_until(lambda: isinstance(lab.post(pod("unchecked", 64)), dict), "GPU pods to pass unchecked")
        wait_until(lambda: scrape()["gpuwarden_registered", "mutate"] == 0, "the leader to notice, and leave it so")

        do("Upgrade")
        site.wait_intercepting()

        site.about_to_uninstall()
        do("Uninstall")
        do("Release what still waits")
        assert not lab.job("in-line")["spec"]["suspend"]
        assert not is_gated(lab.get("pod", "lone"))
        assert lab.job("paused")["spec"]["suspend"]
        lab.api.request("DELETE", configmap)
