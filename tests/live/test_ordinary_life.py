"""What people and controllers do to admitted work every day passes, also at full quota."""

import json

import pytest

from tests.support.builders import GPU_TAINT, GPU_TOLERATION, HOST, RACK, STAMP, job, node, pod, policy
from tests.support.lab import stamp
from webhook.sandbox.processes import wait_until

OWN = {
    "nodeSelector": {RACK: "r1"},
    "tolerations": [{"key": "example.com/spot", "operator": "Exists"}],
    "labels": {"app": "train"},
}


@pytest.fixture(scope="module")
def started(module_lab):
    module_lab.add_namespace("old")
    module_lab.create(pod("predates", 8, namespace="old", queue="team"))
    documents = policy(4)
    return module_lab.start(documents, [node("n0", taints=[GPU_TAINT]), node("n1", taints=[GPU_TAINT])])


@pytest.fixture
def lab(started):
    started.wait_fits(pod("all", 4))
    yield started
    started.sweep()


def test_a_finalizer_comes_off_a_pod_that_predates_the_install(lab):
    def finalizers(value):
        patch = json.dumps({"metadata": {"finalizers": value}})
        return json.loads(
            lab.ok("patch", "pod", "predates", "-n", "old", "--type=merge", "-p", patch, "-o=json").stdout
        )

    before = finalizers(["example.com/hold"])
    after = finalizers(None)
    assert after["spec"] == before["spec"]
    assert "annotations" not in after["metadata"]


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client", "server"])
@pytest.mark.parametrize("own", [{}, OWN], ids=["plain", "own-fields"])
@pytest.mark.parametrize("kind", ["pod", "job"])
def test_applying_again_changes_nothing(lab, kind, own, flags):
    manifest = pod("x", 4, **own) if kind == "pod" else job("x", 2, 2, spec={"suspend": False}, **own)
    lab.ok("apply", "-f", "-", *flags, manifest=manifest)
    lab.landed("x", 1 if kind == "pod" else 2)
    before = lab.get(kind, "x")
    for each in lab.pods("x"):
        assert all(wanted in each["spec"]["tolerations"] for wanted in (GPU_TOLERATION, *own.get("tolerations", ())))
        assert each["spec"]["nodeSelector"].keys() >= {"pool", HOST, *own.get("nodeSelector", ())}

    difference = lab.kubectl("diff", "-f", "-", *flags, manifest=manifest)
    assert difference.returncode in (0, 1), difference.stderr
    assert "gpuwarden" not in "".join(line for line in difference.stdout.splitlines() if line[:2] in ("+ ", "- "))
    manifest["metadata"]["annotations"] = {"note": "second"}
    lab.ok("apply", "-f", "-", *flags, manifest=manifest)
    after = lab.get(kind, "x")
    assert after["spec"] == before["spec"]
    assert after["metadata"]["annotations"][STAMP] == before["metadata"]["annotations"][STAMP]


def test_diff_of_new_work_shows_the_patch_and_costs_nothing(lab):
    for _ in range(2):
        assert "gpuwarden.io/pod-set: main" in lab.kubectl("diff", "-f", "-", manifest=job("new", 4)).stdout
    lab.create(job("other", 4))


def test_labels_scaling_down_and_deleting(lab):
    lab.create(job("train", 4, indexed=False))
    lab.landed("train-", 4)
    planned = stamp(lab.job("train"))
    lab.ok("cordon", next(iter(planned.assignments[0].nodes)))
    lab.ok("label", "job", "train", "stage=late")
    lab.ok("label", "pods", "--all", "stage=late")
    lab.ok("uncordon", "n0", "n1")
    assert stamp(lab.job("train")) == planned
    lab.ok("patch", "job", "train", "-p", '{"spec":{"parallelism":1}}')
    lab.wait_fits(pod("next", 3))
    lab.delete_job("train")
    lab.wait_fits(pod("next", 4))
    assert len(lab.records("train")) == 1
    wait_until(lambda: lab.records("train", "release"), "a record of the release")


def test_replacing_an_exported_job_plans_it_afresh(lab):
    lab.create(job("train", 2, 2))
    lab.landed("train-", 2)
    exported = lab.job("train")
    lab.delete_job("train")
    lab.wait_fits(pod("all", 4))
    # What the API server itself would refuse in a copy.
    del exported["spec"]["selector"], exported["status"]
    exported["metadata"] = {key: exported["metadata"][key] for key in ("name", "annotations")}
    exported["spec"]["template"]["metadata"]["labels"] = {"gpuwarden.io/pod-set": "main"}
    lab.create(exported)
    lab.landed("train-", 2)
    assert stamp(lab.job("train")).id != stamp(exported).id
    assert lab.job("train")["spec"]["template"]["spec"] == exported["spec"]["template"]["spec"]
