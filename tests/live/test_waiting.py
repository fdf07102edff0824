"""Work waits, says why, and starts by itself."""

from tests.support.builders import HOST, RACK, deployment, flavor, job, node, pod, policy, queue, settings, topology
from tests.support.lab import is_gated, stamp
from tests.support.waiting import WAIT, add_cluster_object, is_waiting, patch_node, pinned_pods, told
from webhook.sandbox.kubelet import add_nodes
from webhook.sandbox.processes import wait_until


def test_a_job_waits_names_the_degraded_node_and_starts_when_its_gpu_returns(lab):
    lab.start(policy(8), [node("k8s-worker-04", 4), node("k8s-worker-05", 4, allocatable=3)])
    assert lab.create(job("first", 1, 4)) == ""
    warning = lab.create(job("second", 1, 4))
    for said in (warning, told(lab, "second", "Waiting")):
        assert "[NoRoom]" in said and "k8s-worker-05 offers 3 of its 4 GPUs" in said
        assert "position 1 in queue team" in said
    assert lab.landed("first-", 1) == ["k8s-worker-04"]
    assert is_waiting(lab, "second") and lab.pods("second-") == []
    lab.set_allocatable("k8s-worker-05", 4)
    assert lab.landed("second-", 1) == ["k8s-worker-05"]
    assert "on k8s-worker-05" in told(lab, "second", "Admitted")
    assert len(lab.events("second")) == 2


def test_a_new_node_an_uncordon_and_a_new_policy_each_start_a_waiter(lab):
    defaults = {**WAIT, "impossible": "Wait"}
    lab.start(policy(12, defaults=defaults), [node("small", 4, unschedulable=True)])
    assert "[Impossible]" in lab.create(job("wide", 2, 4, required=HOST))
    wait_until(lambda: "Suspended" in lab.ok("get", "job", "wide").stdout, "the Job to show as Suspended")
    assert "[NoRoom]" in lab.create(pod("bare", 4))
    assert is_gated(lab.get("pod", "bare"))
    patch_node(lab, "small", unschedulable=False)
    assert lab.landed("bare", 1) == ["small"]
    add_nodes(lab.api, [node("large", 12)])
    assert lab.landed("wide-", 2) == ["large", "large"]
    assert "[OverQuota]" in lab.create(job("more", 4, 1, indexed=False))
    lab.write_policy(policy(16, defaults=defaults))
    assert lab.landed("more-", 4) == ["large"] * 4
    # Nothing may stay held in a namespace that is no longer enforced.
    lab.create(job("last"))
    lab.create(pod("late"))
    lab.write_policy(policy(16, mode="Audit"))
    pinned_pods(lab, "la", 2)


def test_no_room_admit_leaves_the_pod_unpinned_so_that_it_can_preempt(lab):
    manifest = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "preempting"}}
    add_cluster_object(lab, {**manifest, "value": 10})
    lab.start(policy(16, defaults={"noRoom": "Admit"}), [node("n1")])
    lab.create(pod("humble", 8))
    lab.landed("humble", 1)
    assert "admitted unpinned" in lab.create(job("urgent", 1, 8, priorityClassName="preempting"))
    assert lab.landed("urgent-", 1) == ["n1"]
    assert [each["spec"]["nodeSelector"] for each in lab.pods()] == [{"pool": "gpu"}]


def test_an_autoscaled_flavor_is_judged_by_quota_alone_even_without_nodes(lab):
    flavors = [flavor(), flavor("spot")]
    own = settings(defaults=WAIT, flavors={"spot": {"autoscaled": True}}, repair={"stuckAfterSeconds": 1})
    lab.start([topology(), *flavors, *queue(flavors={"gpu": 4, "spot": 16}), own], [node("n1", 4)])
    assert "topology request is not enforced" in lab.create(job("burst", 2, 8, required=RACK))
    assert [each["spec"]["nodeSelector"] for each in pinned_pods(lab, "burst-", 2)] == [{"pool": "spot"}] * 2
    assert "[OverQuota]" in lab.create(job("next", 1, 8))
    # A pin that is found stuck shows that the timeout has passed for the autoscaled pods too.
    lab.create(pod("timer", 4, schedulerName="absent"))
    told(lab, "timer", "StuckPin")
    assert stamp(lab.job("burst")).replans == 0
    lab.delete_job("burst")
    pinned_pods(lab, "next-", 1)
    add_nodes(lab.api, [node("scaled-up", pool="spot")])
    assert lab.landed("next-", 1) == ["scaled-up"]


def test_a_rolling_update_at_full_quota_is_told_about_max_surge_and_the_advice_works(lab):
    lab.start(policy(8), [node("n1")])
    lab.create(deployment("web", 2, 4))
    lab.landed("web-", 2)
    lab.ok("set", "image", "deployment/web", "main=busybox:2")
    wait_until(lambda: "maxSurge: 0" in str(lab.get("deployment", "web")["status"]["conditions"]), "the advice")
    strategy = '{"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}}'
    lab.ok("patch", "deployment", "web", "-p", strategy)
    lab.ok("rollout", "status", "deployment/web", "--timeout=100s")


def claim(name, volume=None):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}, "storageClassName": ""}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name},
        "spec": {**spec, "volumeName": volume},
    }


def local_volume(name, host):
    terms = [{"matchExpressions": [{"key": HOST, "operator": "In", "values": [host]}]}]
    spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "local": {"path": "/data"}}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": {**spec, "nodeAffinity": {"required": {"nodeSelectorTerms": terms}}},
    }


def mounting(name):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}


def test_a_pod_is_pinned_where_its_volume_is_and_not_at_all_while_that_is_unknown(lab):
    add_cluster_object(lab, local_volume("on-n2", "n2"))
    lab.create(claim("bound", "on-n2"))
    lab.ok("wait", "pvc/bound", "--for=jsonpath={.status.phase}=Bound", "--timeout=60s")
    lab.start(policy(24), [node("n1", 4), node("n2", 8)])
    assert lab.post(pod("control"), dry_run=True)["spec"]["nodeSelector"][HOST] == "n1"
    lab.create(pod("reader", **mounting("bound")))
    assert lab.landed("reader", 1) == ["n2"]
    assert lab.get("pod", "reader")["spec"]["nodeSelector"][HOST] == "n2"

    assert "volume claims that are not bound" in lab.create(job("early", required=RACK, **mounting("later")))
    assert HOST not in pinned_pods(lab, "early-", 1)[0]["spec"]["nodeSelector"]
    add_cluster_object(lab, local_volume("also-on-n2", "n2"))
    lab.create(claim("later", "also-on-n2"))
    assert lab.landed("early-", 1) == ["n2"]

    lab.create(pod("filler", 6, nodeSelector={HOST: "n2"}))
    assert "outside the required node or volume affinity" in lab.create(job("patient", **mounting("bound")))
    lab.finish("filler")
    assert lab.landed("patient-", 1) == ["n2"]


def test_a_waiter_whose_start_another_admission_rule_refuses_is_told_and_holds_nobody_up(lab):
    api = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": ["batch"], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["jobs"]}
    validation = {"expression": "object.metadata.name != 'frozen'", "message": "it is frozen"}
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}
    binding = {"policyName": "freeze", "validationActions": ["Deny"]}
    for kind, each in (("ValidatingAdmissionPolicy", spec), ("ValidatingAdmissionPolicyBinding", binding)):
        add_cluster_object(lab, {"apiVersion": api, "kind": kind, "metadata": {"name": "freeze"}, "spec": each})
    lab.start(policy(4, defaults=WAIT), [node("n1")])
    for name in ("running", "frozen", "next"):
        lab.create(job(name, 1, 4))
    wait_until(lambda: lab.kubectl("label", "job", "frozen", "a=b", "--dry-run=server").returncode, "the freeze")
    lab.delete_job("running")
    lab.landed("next-", 1)
    lab.delete_job("next")
    wait_until(lambda: any("it is frozen" in each["message"] for each in lab.events("frozen")), "an Event", 90)
    lab.wait_fits(pod("after", 4))
