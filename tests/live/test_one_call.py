"""A job's pod is spared /validate, unless anything that matters has changed since /mutate."""

import re

import pytest

from tests.support.builders import GPU, STAMP, container, job, node, pod, policy
from tests.support.lab import WEBHOOKS, gpus_of, stamp
from tests.support.sibling import LABEL, add_sibling
from webhook.admission.checked import as_checked
from webhook.model import keys
from webhook.policy.settings import DEFAULT_CONTROLLERS
from webhook.sandbox.processes import wait_until

CONTROLLER = next(each for each in DEFAULT_CONTROLLERS if each.endswith(":job-controller"))
MAIN, PASSES = "/spec/containers/0", "example.com/passes"
CHANGES = {
    "label": ("/metadata/labels/other", "x"),
    "env": (f"{MAIN}/env", [{"name": "A", "value": "b"}]),
    "gpus": (f"{MAIN}/resources", {"limits": {GPU: "3"}, "requests": {GPU: "3"}}),
    "cpu": (f"{MAIN}/resources", {"requests": {"cpu": "1"}}),
    "sidecar": ("/spec/containers/-", container(1, "more")),
    "init": ("/spec/initContainers", [container(2, "first")]),
    "variable": (f"{MAIN}/env", [{"name": keys.VISIBLE_DEVICES, "value": "all"}]),
    "claims": ("/spec/resourceClaims", [{"name": "c", "resourceClaimName": "c"}]),
    "node": ("/spec/nodeName", "n0"),
    "gate": ("/spec/schedulingGates", [{"name": keys.GATE}]),
    "stamp": ("/metadata/annotations/gpuwarden.io~1stamp", "{}"),
}


def on_its_second_pass(obj):
    """After gpuwarden's last look. The first change has gpuwarden invoked again, and its new patch this webhook."""
    metadata = obj["metadata"]
    if PASSES not in metadata["labels"]:
        return [
            {"op": "add", "path": "/metadata/labels/example.com~1passes", "value": "1"},
            {"op": "remove", "path": "/metadata/annotations/gpuwarden.io~1checked"},
        ]
    path, value = CHANGES[metadata["labels"][LABEL]]
    return [{"op": "add", "path": path, "value": value}]


@pytest.fixture(scope="module")
def started(module_lab):
    module_lab.add_namespace("watched")
    module_lab.start(policy(2, namespaces={"watched": {"mode": "Check"}}), [node("n0")])
    add_sibling(module_lab, "mutating", on_its_second_pass, reinvocationPolicy="IfNeeded")
    return module_lab


@pytest.fixture
def lab(started):
    yield started
    started.sweep()


def validations(lab):
    text = lab.replicas[0].http.request("GET", lab.replicas[0].url + "/metrics").data.decode()
    return int(
        float(
            re.search(
                r'duration_seconds_count\{phase="validate"\} (\S+)', text + 'duration_seconds_count{phase="validate"} 0'
            )[1]
        )
    )


def test_the_pods_of_a_gang_make_one_call_each(lab):
    lab.wait_fits(pod("all", 2))
    before, manifest = validations(lab), job("gang", 2, 1, limits={"cpu": "500m", "memory": "1Gi"})
    manifest["spec"]["template"]["spec"]["initContainers"] = [
        container(0, "side", {"cpu": "1"}, restartPolicy="Always")
    ]
    lab.create(manifest)
    lab.landed("gang-", 2)
    assert validations(lab) - before == 1
    assert "OverQuota" in lab.refused(pod("more"))


@pytest.mark.parametrize("change", CHANGES)
def test_what_a_later_webhook_changes_on_its_second_pass_is_still_validated(lab, change):
    before = validations(lab)
    lab.create(job(change, 1, 0, queue="team", labels={LABEL: change}, spec={"backoffLimit": 0}))
    is_harmless = change in ("label", "env")
    if is_harmless:
        (made,) = wait_until(lambda: lab.pods(change), "its pod")
        assert (stamp(made).state, made["metadata"]["labels"][PASSES], validations(lab) - before) == (
            "admitted",
            "1",
            1,
        )
    else:
        wait_until(lambda: lab.pods(change) or was_refused(lab, change), "its pod to be stored or refused")
        wait_until(lambda: validations(lab) - before > 1, "its pod to be validated")
    assert sum(map(gpus_of, lab.pods(change))) <= 2


def was_refused(lab, name):
    query = {"fieldSelector": f"involvedObject.name={name},reason=FailedCreate"}
    return lab.api.get("/api/v1/namespaces/default/events", query)["items"]


def forged(namespace, gpus=8):
    manifest = pod("forged", gpus, namespace=namespace, annotations={STAMP: "{}"})
    manifest["spec"]["containers"][0]["resources"]["requests"] = {GPU: str(gpus)}
    return as_checked(manifest, "forged")


@pytest.mark.parametrize("namespace", ["default", "watched"])
def test_a_mark_that_a_user_has_put_in_a_template_earns_nothing(lab, namespace):
    lab.wait_fits(pod("all", 2))
    manifest, before = forged(namespace, 1), validations(lab)
    assert keys.CHECKED in manifest["metadata"]["annotations"]
    lab.create(manifest, f"--as={CONTROLLER}", "--validate=false")
    assert keys.CHECKED not in lab.get("pod", "forged", namespace)["metadata"]["annotations"]
    assert validations(lab) > before


def test_without_the_mutating_webhook_no_pod_is_spared(lab):
    lab.api.request("DELETE", f"{WEBHOOKS[0]}/gpuwarden")
    wait_until(lambda: "checked" not in str(lab.api.get(f"{WEBHOOKS[1]}/gpuwarden")["webhooks"]), "the condition to go")
    flags = ("create", "-f", "-", "--dry-run=server", f"--as={CONTROLLER}", "--validate=false")
    wait_until(lambda: "validate.gpuwarden.io" in lab.kubectl(*flags, manifest=forged("default")).stderr, "a refusal")
