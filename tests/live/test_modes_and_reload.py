"""Audit and Check modes, and a policy that changes while gpuwarden runs."""

import pytest
import yaml

from tests.support.builders import GPU, STAMP, job, node, pod, policy, queue
from tests.support.lab import WEBHOOKS
from webhook.sandbox.processes import wait_until

NODES = [node("n0"), node("n1", resources={"example.com/tpu": "4"})]
CLAIMS = [{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}]


def untouched(obj):
    spec = obj["spec"].get("template", obj)["spec"]
    return STAMP not in obj["metadata"].get("annotations", {}) and not {"nodeSelector", "schedulingGates"} & set(spec)


def test_audit_mode_refuses_nothing_and_one_namespace_can_be_enforced(lab):
    lab.add_namespace("pilot")
    queues = [*queue("team", 4), *queue("pilots", 4, namespace="pilot")]
    lab.start(policy(queues=queues, mode="Audit", namespaces={"pilot": {"mode": "Enforce"}}), NODES)
    assert lab.create(job("fits", 4)) == ""
    lab.landed("fits-", 4)
    lab.wait_logged("holding the Lease")
    warning = wait_until(lambda: lab.create(pod("over", 2), "--dry-run=server"), "the pods to be counted")
    assert "Warning: gpuwarden is in Audit mode; enforced, it would refuse this: [OverQuota]" in warning
    assert "[Impossible]" in lab.create(pod("huge", 9))
    assert all(map(untouched, [lab.job("fits"), *lab.pods()]))
    record = wait_until(lambda: lab.records("huge"), "its record")[0]
    assert (record["verdict"], record["mode"], record["enforced"]) == ("deny", "Audit", False)
    assert [each["name"] for each in lab.records()] == ["fits", "huge"]

    assert "[Impossible]" in lab.refused(pod("huge", 9, namespace="pilot"))
    assert not untouched(lab.post(pod("small", namespace="pilot")))


def test_check_mode_refuses_only_what_can_never_run(lab):
    lab.start(policy(4, mode="Check"), NODES)
    lab.create(pod("fills", 4))
    wait_until(lambda: "[OverQuota]" in lab.create(job("over", 2), "--dry-run=server"), "the pod to be counted")
    assert "it would refuse this" in lab.create(job("over", 2))
    assert "[Impossible]" in lab.refused(job("huge", 5))
    assert "[Invalid]" in lab.refused(job("typo", required="example.com/rak"))
    assert all(map(untouched, [lab.job("over"), *lab.pods()]))


def test_work_from_audit_mode_counts_once_the_policy_is_enforced(lab):
    lab.start(policy(4, mode="Audit"), NODES)
    lab.create(job("early", 3, indexed=False, spec={"completions": 9}))
    lab.landed("early-", 3)
    lab.write_policy(policy(4))
    wait_until(lambda: "it uses 3 of" in str(lab.post(pod("late", 2), dry_run=True)), "enforcement")
    lab.ok("patch", "job", "early", "-p", '{"spec":{"parallelism":6}}')
    wait_until(lambda: any(each["reason"] == "OverQuota" for each in lab.records() if "early-" in each["name"]), "a no")
    lab.landed("early-", 4)


def test_a_bad_edit_keeps_the_last_good_policy_and_a_lower_quota_evicts_nothing(lab):
    lab.start(policy(8), NODES)
    lab.create(job("train", 6))
    lab.landed("train-", 6)
    broken = policy(16)
    broken[2]["spec"]["resourceGrups"] = []
    lab.write_policy(broken)
    lab.wait_logged("keeping the last good policy")
    assert "did you mean resourceGroups" in lab.logs()
    assert lab.fits(pod("p", 2))
    assert not lab.fits(pod("p", 3))

    lab.write_policy(policy(2))
    lab.wait_fits(pod(), fits=False)
    assert "it uses 6 of its quota of 2" in lab.refused(pod())
    # A failed pod's replacement has its slot already.
    failed = lab.pods("train-0")[0]["metadata"]["name"]
    lab.ok("patch", "pod", failed, "--type=merge", "-p", '{"metadata":{"finalizers":null}}')
    lab.ok("delete", "pod", failed)
    lab.landed("train-", 6)


@pytest.fixture
def config_map(lab):
    """Writes the policy as a kubelet mounts a ConfigMap: through one symlink, which it swaps."""

    def write(documents):
        version = lab.policy_dir / f"..{len(list(lab.policy_dir.glob('..*')))}"
        version.mkdir(parents=True)
        for name, part in (("a.yaml", documents[:3]), ("b.yaml", documents[3:])):
            (version / name).write_text(yaml.safe_dump_all(part))
            if not (lab.policy_dir / name).is_symlink():
                (lab.policy_dir / name).symlink_to(f"..data/{name}")
        (lab.policy_dir / "..new").symlink_to(version.name)
        (lab.policy_dir / "..new").replace(lab.policy_dir / "..data")

    lab.write_policy = write


@pytest.mark.usefixtures("config_map")
def test_the_registration_follows_a_swapped_config_map(lab):
    lab.add_namespace("free")
    lab.start(policy(4), NODES)
    tpu = pod("tpu", 0, limits={"example.com/tpu": "2"})
    assert untouched(lab.post(tpu, dry_run=True))

    renamed = queue("renamed", {GPU: 4, "example.com/tpu": 1})
    own = {"accelerators": [GPU, "example.com/tpu"], "exemptNamespaces": ["free"], "deviceClaims": "Reject"}
    lab.write_policy(policy(queues=renamed, **own))
    wait_until(lambda: "[Impossible]" in str(lab.post(tpu, dry_run=True)), "the new accelerator to be governed")
    assert "has spec.resourceClaims" in lab.refused(pod("dra", 0, resourceClaims=CLAIMS))
    assert "last good policy" not in lab.logs()

    for path in WEBHOOKS:
        wait_until(lambda path=path: "free" in str(lab.api.get(f"{path}/gpuwarden")["webhooks"]), "the exemption")
    lab.api.request("DELETE", f"{WEBHOOKS[0]}/gpuwarden")
    lab.write_policy(policy(4))
    wait_until(lambda: "free" not in str(lab.api.get(f"{WEBHOOKS[1]}/gpuwarden")["webhooks"]), "the next update")
    assert lab.api.find(f"{WEBHOOKS[0]}/gpuwarden") is None
