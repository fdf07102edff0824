"""Every way round a plain create is charged or refused."""

import json

import pytest

from tests.support.builders import GATE, GPU, HOST, QUEUE, STAMP, container, job, node, pod, policy, queue
from tests.support.lab import is_gated, stamp
from tests.support.sibling import LABEL, add_sibling
from webhook.sandbox.processes import wait_until

VISIBLE = "NVIDIA_VISIBLE_DEVICES"
ADD_GPUS = [
    {"op": "add", "path": "/spec/containers/0/resources", "value": {"limits": {GPU: "3"}, "requests": {GPU: "3"}}}
]


@pytest.fixture(scope="module")
def started(module_lab):
    for namespace in ("other", "waiters"):
        module_lab.add_namespace(namespace, team=namespace)
    only_other = {"matchLabels": {"team": "other"}}
    queues = [
        *queue("default", {GPU: 4, "cpu": 4}),
        *queue("spare", 4),
        *queue("theirs", 8, namespace="other", namespaceSelector=only_other),
        *queue("patient", 1, namespace="waiters"),
    ]
    queues.append({**queues[5], "metadata": {"name": "borrowed", "namespace": "default"}})
    documents = policy(queues=queues)
    documents[-1]["spec"]["queues"] = {"patient": {"overQuota": "Wait"}}
    module_lab.start(documents, [node("n0"), node("n1")])
    add_sibling(module_lab, "mutating", lambda _: ADD_GPUS)
    return module_lab


@pytest.fixture
def lab(started):
    yield started
    started.sweep()
    started.wait_fits(pod("all", 4, limits={"cpu": "4"}))


def attempt(lab, *arguments, manifest=None):
    """It must fail. Returns the message."""
    result = lab.kubectl(*arguments, manifest=manifest)
    assert result.returncode, result.stdout
    return result.stderr


def patch(kind, name, *flags, **spec):
    return "patch", kind, name, *flags, "-p", json.dumps({"spec": spec})


def free_gpus(lab):
    return next((gpus for gpus in (4, 3, 2, 1) if lab.fits(pod("probe-", gpus))), 0)


def test_more_parallelism_is_a_new_admission(lab):
    lab.create(job("grows", 2, indexed=False, spec={"completions": 10}))
    lab.create(pod("neighbour"))
    before = lab.landed("grows-", 2)
    assert "[OverQuota]" in attempt(lab, *patch("job", "grows", parallelism=4))
    assert "[Impossible]" in attempt(lab, *patch("job", "grows", parallelism=9))
    lab.ok(*patch("job", "grows", parallelism=3))
    assert set(before) <= set(lab.landed("grows-", 3))
    assert free_gpus(lab) == 0
    lab.ok(*patch("job", "grows", parallelism=1))
    lab.landed("grows-", 1)
    lab.wait_fits(pod("taker", 2))
    lab.create(pod("taker", 2))
    assert "[OverQuota]" in attempt(lab, *patch("job", "grows", parallelism=3))


def test_an_elastic_indexed_job_grows_only_within_quota(lab):
    lab.create(job("elastic", 2))
    lab.landed("elastic-", 2)
    assert "[Impossible]" in attempt(lab, *patch("job", "elastic", parallelism=5, completions=5))
    lab.ok(*patch("job", "elastic", parallelism=4, completions=4))
    lab.landed("elastic-", 4)
    assert free_gpus(lab) == 0


def test_a_job_that_starts_at_no_pods_pays_when_it_grows(lab):
    lab.create(job("zero", 0, 2, indexed=False, spec={"completions": 5}))
    assert free_gpus(lab) == 4
    assert "[Impossible]" in attempt(lab, *patch("job", "zero", parallelism=3))
    lab.ok(*patch("job", "zero", parallelism=2))
    lab.landed("zero-", 2)
    assert free_gpus(lab) == 0


def test_unsuspending_is_a_new_admission(lab):
    lab.create(job("paused", 2, 2, spec={"suspend": True}))
    lab.create(pod("taker"))
    assert "[OverQuota]" in attempt(lab, *patch("job", "paused", suspend=False))
    lab.ok("delete", "pod", "taker")
    lab.wait_fits(pod("all", 4))
    lab.ok(*patch("job", "paused", suspend=False))
    lab.landed("paused-", 2)
    assert free_gpus(lab) == 0

    lab.ok(*patch("job", "paused", suspend=True))
    lab.wait_fits(pod("taker"))
    lab.create(pod("taker"))
    assert "[OverQuota]" in attempt(lab, *patch("job", "paused", suspend=False))


def test_resizing_is_charged(lab):
    def resize(cpu):
        resources = {"limits": {"cpu": cpu}, "requests": {"cpu": cpu}}
        return patch("pod", "p", "--subresource=resize", containers=[{"name": "main", "resources": resources}])

    lab.create(pod("p", limits={"cpu": "1"}))
    lab.create(pod("q", limits={"cpu": "1"}))
    lab.landed("p", 1)
    assert "[OverQuota]" in attempt(lab, *resize("4"))
    lab.ok(*resize("3"))
    assert "needs 1 cpu" in lab.refused(pod("r", limits={"cpu": "1"}))


def test_a_node_name_is_charged_and_never_gated(lab):
    lab.create(pod("direct", 3, nodeName="n1"))
    assert "nodeSelector" not in lab.get("pod", "direct")["spec"]
    assert "[OverQuota]" in lab.refused(pod("second", 2, nodeName="n1"))
    assert "[OverQuota]" in lab.refused(job("third", 2, nodeName="n0"))
    lab.create(pod("fills", namespace="waiters"))
    assert "[OverQuota]" in lab.refused(pod("cannot-wait", namespace="waiters", nodeName="n0"))


def test_a_copied_stamp_is_discarded(lab):
    lab.create(pod("original", 3))
    original = lab.get("pod", "original")
    annotations = original["metadata"]["annotations"]
    assert "[OverQuota]" in lab.refused(pod("copy", 3, annotations=annotations))
    for name, text in (("copy", annotations[STAMP]), ("garbage", "zlib:!")):
        stored = lab.post(pod(name, 1, annotations={STAMP: text}), dry_run=name == "garbage")
        if name == "copy":
            assert stamp(stored).id != stamp(original).id
            assert stamp(stored).assignments[0].requests[GPU] == 1
        else:
            assert "[OverQuota]" in str(stored)


@pytest.mark.parametrize("manifest", [pod("x", 4), job("x", 2, 2)], ids=["pod", "job"])
def test_an_edited_or_removed_stamp_is_put_back(lab, manifest):
    kind = manifest["kind"]
    lab.create(manifest)
    written = lab.get(kind, "x")["metadata"]["annotations"][STAMP]
    cheaper = written.replace('"queue":"default"', '"queue":"spare"')
    for edit in (f"{STAMP}={cheaper}", f"{STAMP}={cheaper.replace(json.loads(written)['claim'], 'mine')}", f"{STAMP}-"):
        lab.ok("annotate", "--overwrite", kind, "x", edit)
        assert lab.get(kind, "x")["metadata"]["annotations"][STAMP] == written
    assert free_gpus(lab) == 0


def test_a_stamp_cannot_be_added_to_an_ungoverned_job(lab):
    lab.create(job("real", 2, 2))
    lab.create(job("cpu", 1, 0))
    lab.ok("annotate", "job", "cpu", f"{STAMP}={lab.job('real')['metadata']['annotations'][STAMP]}")
    assert STAMP not in lab.job("cpu")["metadata"].get("annotations", {})


def test_a_forged_owner_gets_no_free_pass(lab):
    lab.create(job("real", 2, 2))
    lab.landed("real-", 2)
    labels = {"gpuwarden.io/pod-set": "main"}
    owner = {"name": "real", "uid": lab.job("real")["metadata"]["uid"]}
    assert is_gated(lab.post(pod("stowaway", 2, owner=owner, labels=labels)))
    assert "[OverQuota]" in lab.refused(pod("bound", 2, owner=owner, labels=labels, nodeName="n0"))
    assert "[OverQuota]" in lab.refused(pod("nobodys", 2, owner={"name": "real", "uid": "1234"}, labels=labels))
    assert lab.gpus_in_use() == 4


def test_a_gate_cannot_be_removed(lab):
    for name in ("runs", "waits"):
        lab.create(pod(name, namespace="waiters"))
    removal = patch("pod", "waits", "-n", "waiters", "--type=merge", schedulingGates=None)
    assert f"must keep the scheduling gate {GATE}" in attempt(lab, *removal)
    both = {"metadata": {"annotations": {STAMP: None}}, "spec": {"schedulingGates": None}}
    lab.ok("patch", "pod", "waits", "-n", "waiters", "--type=merge", "-p", json.dumps(both))
    assert is_gated(lab.get("pod", "waits", "waiters"))


def test_a_pod_stripped_of_its_labels_stays_charged_and_its_replacement_waits(lab):
    lab.create(job("stripped", 2, 2, indexed=False))
    lab.landed("stripped-", 2)
    name = lab.pods("stripped-")[0]["metadata"]["name"]
    lab.ok("patch", "pod", name, "--type=merge", "-p", '{"metadata":{"labels":null}}')
    wait_until(lambda: len(lab.pods("stripped-")) == 3, "the Job controller to replace it")
    assert lab.gpus_in_use() == 4
    lab.ok("delete", "pod", name)
    lab.landed("stripped-", 2)


def test_orphans_stay_charged(lab):
    lab.create(job("parent", 3))
    lab.landed("parent-", 3)
    lab.ok("delete", "job", "parent", "--cascade=orphan")
    assert "it uses 3 of" in lab.refused(pod("next", 2))
    assert "it uses 3 of" in lab.refused(job("parent", 3))
    lab.finish("parent-")
    lab.wait_fits(pod("next", 4))


@pytest.mark.parametrize("manifest", [pod("x", 4, queue="default"), job("x", 4, queue="default")], ids=["pod", "job"])
def test_running_work_cannot_change_its_queue(lab, manifest):
    lab.create(manifest)
    for edit in (f"{QUEUE}=spare", f"{QUEUE}-"):
        assert "cannot change its queue" in attempt(lab, "label", "--overwrite", manifest["kind"], "x", edit)
    assert free_gpus(lab) == 0


def test_another_teams_queue_is_out_of_reach(lab):
    assert "[NoQueue]" in lab.refused(pod(queue="theirs"))
    assert "[Forbidden] Pod default/p may not use queue theirs" in lab.refused(pod(queue="borrowed"))
    lab.create(pod(queue="theirs", namespace="other"))


def test_gpus_from_a_limit_range_are_charged(lab):
    limits = [{"type": "Container", "default": {GPU: "2"}}]
    lab.create({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "gpus"}, "spec": {"limits": limits}})
    wait_until(lambda: "[Impossible]" in str(lab.post(job("named", 3, 0, queue="default"), dry_run=True)), "defaults")
    lab.create(job("silent", 3, 0))
    wait_until(lambda: any(each["reason"] == "OverQuota" for each in lab.records() if "silent" in each["name"]), "a no")
    lab.landed("silent-", 2)
    assert lab.gpus_in_use() == 4


def test_gpus_from_a_later_webhook_are_charged_or_refused(lab):
    grown = lab.post(pod("grown", 1, labels={LABEL: "yes"}))
    assert stamp(grown).assignments[0].requests[GPU] == 3
    assert free_gpus(lab) == 1
    assert "[OverQuota]" in lab.refused(pod("too-much", 1, labels={LABEL: "yes"}))


def test_a_pod_that_gets_all_its_gpus_from_a_later_webhook_needs_a_queue_label(lab):
    said = lab.refused(pod("unseen", 0, labels={LABEL: "yes"}))
    assert "[Forbidden]" in said
    assert f"Set the label {QUEUE}" in said
    stored = lab.post(pod("driver", 0, queue="default", labels={LABEL: "yes"}))
    assert HOST in stored["spec"]["nodeSelector"]
    assert free_gpus(lab) == 1


def test_a_child_that_outgrows_its_slot_pays_for_the_excess(lab):
    lab.create(job("swells", 2, 1, labels={LABEL: "yes"}))
    wait_until(lambda: len(lab.pods("swells-")) == 2, "both pods")
    # One pod of 3 and one slot of 1 are all that a quota of 4 holds.
    assert sorted(map(is_gated, lab.pods("swells-"))) == [False, True]
    assert free_gpus(lab) == 0


def test_an_init_container_alone_is_charged_and_patched(lab):
    assert "[Impossible]" in lab.refused(pod("big", 0, initContainers=[container(5, "init")]))
    stored = lab.post(pod("init", 0, initContainers=[container(2, "init"), container(0, "plain")]))
    assert HOST in stored["spec"]["nodeSelector"]
    assert free_gpus(lab) == 2


def test_the_visible_devices_variable(lab):
    def with_env(gpus, namespace="default", **variable):
        return pod("env-", 0, namespace=namespace, containers=[container(gpus, env=[{"name": VISIBLE, **variable}])])

    from_field = {"fieldRef": {"fieldPath": "metadata.name"}}
    for manifest in (with_env(0, value="all"), with_env(1, value="all"), with_env(0, valueFrom=from_field)):
        assert f"[Forbidden] Pod default/env-* sets {VISIBLE} in container main" in lab.refused(manifest)
    for manifest in (with_env(0, value="void"), with_env(1, value="none"), with_env(0, "kube-system", value="all")):
        lab.create(manifest)

    lab.create(pod("cpu", 0))
    assert f"sets {VISIBLE}" in attempt(lab, "debug", "cpu", "--image=busybox", f"--env={VISIBLE}=all")
    lab.ok("debug", "cpu", "--image=busybox")


def test_a_device_claim_is_warned_about_and_logged(lab):
    claims = [{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}]
    assert "are not counted against any quota" in lab.create(pod("dra", 0, resourceClaims=claims))
    assert lab.get("pod", "dra")["spec"]["resourceClaims"] == claims
    assert "DRA" in wait_until(lambda: lab.records("dra"), "its record")[0]["warnings"][0]
