"""What the chart renders, and that it agrees with the code."""

import base64
import json
import re
import runpy
import tomllib
from datetime import timedelta

import pytest
import yaml

from tests.support.builders import policy, settings
from tests.support.chart import CHART, ROOT, helm, render
from webhook.admission.registration import configurations
from webhook.cli.main import main
from webhook.cli.serve import serve
from webhook.policy.loading import compile_policy
from webhook.tls.issuing import issue_ca

CA = issue_ca(timedelta(days=1))
PEM = CA.certificate_pem.decode()
CUSTOM = settings(accelerators=["example.com/tpu-*", "*.example.org/npu"], exemptNamespaces=["zoo", "123", "warden"])
EVERYTHING = {
    "image": {"tag": 20261225, "pullSecrets": ["registry"]},
    "port": 10250,
    "certificates": {"source": "secret", "secretName": "mine", "caBundle": PEM + CA.key_pem.decode()},
    "clientAuth": {"caBundle": PEM, "names": ["system:kube-apiserver"]},
    "auditLog": {"persistence": {"enabled": True}, "maxMegabytes": 1000000},
    "networkPolicy": {"enabled": True, "apiServer": [{"ipBlock": {"cidr": "192.0.2.0/28"}}]},
    "monitoring": {name: {"enabled": True} for name in ("serviceMonitor", "alerts", "dashboard")},
    "podLabels": {"app.kubernetes.io/name": "other", "team": "platform"},
}


def pod_spec(objects):
    return objects["Deployment/gpuwarden"]["spec"]["template"]["spec"]


def webhooks(objects):
    return [each["webhooks"][0] for name, each in objects.items() if "WebhookConfiguration/" in name]


def test_the_generated_file_is_current():
    generator = runpy.run_path(str(ROOT / "helm/generate.py"))
    assert generator["TARGET"].read_text() == generator["generated"](), "run `make chart`"


def test_the_chart_has_the_version_of_the_package():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert chart["version"] == chart["appVersion"] == project["version"]


@pytest.mark.parametrize(
    "files",
    [
        pytest.param({}, id="no policy"),
        pytest.param({each.name: each.read_text() for each in (ROOT / "policies").glob("*.yaml")}, id="the example"),
        pytest.param({"a": yaml.safe_dump_all(policy()[:-1])}, id="no AdmissionPolicy"),
        pytest.param({"a": yaml.safe_dump(settings(exemptNamespaces=[]))}, id="nothing exempt"),
        pytest.param({"a": yaml.safe_dump(settings(deviceClaims="Count"))}, id="claims are counted"),
        pytest.param({"a": yaml.safe_dump_all([*policy()[:-1], CUSTOM])}, id="its own scope"),
        pytest.param(
            {"a.YML": "\ufeff" + f"--- # first\n---\n{yaml.safe_dump(CUSTOM)}...\n---\n".replace("\n", "\r\n")},
            id="saved on Windows",
        ),
        pytest.param({"a.json": json.dumps({"apiVersion": "v1", "kind": "List", "items": [CUSTOM]})}, id="a List"),
    ],
)
def test_the_registration_is_the_one_that_the_code_makes(files):
    objects = render({"policy": {"files": files}}, namespace="warden")
    mounted = {name: text.encode() for name, text in objects["ConfigMap/gpuwarden-chart-policy"]["data"].items()}
    assert not files or sorted(mounted.values()) == sorted(each.encode() for each in files.values())
    for expected in configurations(compile_policy(mounted, "warden"), "", ""):
        (webhook,), (rendered,) = expected["webhooks"], objects[f"{expected['kind']}/gpuwarden"]["webhooks"]
        service = {"namespace": "warden", "name": "gpuwarden", "port": 8443, "path": webhook["clientConfig"]["url"]}
        assert (
            objects[f"{expected['kind']}/gpuwarden"]["metadata"]["annotations"] == expected["metadata"]["annotations"]
        )
        assert rendered == {**webhook, "clientConfig": {"service": service}}


def test_the_defaults_are_for_production():
    objects = render()
    spec = pod_spec(objects)
    assert objects["Deployment/gpuwarden"]["spec"]["replicas"] == 2
    assert objects["PodDisruptionBudget/gpuwarden"]["spec"]["maxUnavailable"] == 1
    assert spec["topologySpreadConstraints"][0]["topologyKey"] == "kubernetes.io/hostname"
    assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"]
    assert not any("helm.sh/hook" in each["metadata"].get("annotations", {}) for each in objects.values())
    assert "*" not in json.dumps([objects["ClusterRole/gpuwarden"], objects["Role/gpuwarden"]])
    assert render() == objects, "GitOps would never see it in sync"


def test_every_option_at_once():
    helm("lint", "--strict", CHART, values=EVERYTHING)
    objects = render(EVERYTHING)
    (container,) = pod_spec(objects)["containers"]
    arguments = [each.replace("$(POD_IP)", "fd00::1") for each in container["args"]]
    parsed = serve.make_context("serve", arguments, main.make_context("gpuwarden", ["serve"])).params
    assert (parsed["listen"], parsed["client_names"]) == ("[fd00::1]:10250", ("system:kube-apiserver",))
    assert container["image"] == "gpuwarden:20261225"
    assert "PRIVATE KEY" not in json.dumps(objects)
    assert {base64.b64decode(each["clientConfig"]["caBundle"]).decode() for each in webhooks(objects)} == {PEM}
    assert "secrets" not in json.dumps(objects["Role/gpuwarden"])

    labels = objects["Deployment/gpuwarden"]["spec"]["template"]["metadata"]["labels"]
    network = objects["NetworkPolicy/gpuwarden"]["spec"]
    replicas = {"podSelector": network["podSelector"]}
    assert network["podSelector"]["matchLabels"].items() < labels.items()
    api_server = EVERYTHING["networkPolicy"]["apiServer"]
    assert network["ingress"] == [{"ports": [{"port": 10250}], "from": [replicas, *api_server]}]
    assert [each["to"] for each in network["egress"]] == [[replicas], api_server]

    monitor = objects["ServiceMonitor/gpuwarden"]["spec"]
    assert monitor["selector"]["matchLabels"].items() <= objects["Service/gpuwarden"]["metadata"]["labels"].items()
    trusted = monitor["endpoints"][0]["tlsConfig"]["ca"]["configMap"]
    assert objects[f"ConfigMap/{trusted['name']}"]["data"][trusted["key"]] == PEM
    assert objects["PrometheusRule/gpuwarden"]["spec"] == yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    dashboard = objects["ConfigMap/gpuwarden-dashboard"]["data"]["gpuwarden.json"]
    assert json.loads(dashboard) == json.loads((CHART / "files/dashboard.json").read_text())


def test_cert_manager_objects_lead_from_a_root_to_the_pods_and_the_registration():
    objects = render({"certificates": {"source": "certManager"}}, namespace="warden")
    serving = objects["Certificate/gpuwarden"]["spec"]
    leadership = objects["Certificate/gpuwarden-ca"]["spec"]
    assert serving["dnsNames"] == ["gpuwarden.warden.svc"]
    assert objects[f"Issuer/{serving['issuerRef']['name']}"]["spec"]["ca"]["secretName"] == leadership["secretName"]
    assert "selfSigned" in objects[f"Issuer/{leadership['issuerRef']['name']}"]["spec"]
    assert {"secretName": serving["secretName"], "defaultMode": 0o400} in [
        each.get("secret") for each in pod_spec(objects)["volumes"]
    ]
    for kind in ("Mutating", "Validating"):
        annotations = objects[f"{kind}WebhookConfiguration/gpuwarden"]["metadata"]["annotations"]
        assert annotations["cert-manager.io/inject-ca-from"] == "warden/gpuwarden"
    assert not any("--cert-secret" in each for each in pod_spec(objects)["containers"][0]["args"])


@pytest.mark.parametrize("source", ["self", "certManager"])
def test_aks_is_told_to_leave_the_registration_alone(source):
    objects = render({"certificates": {"source": source}})
    for kind in ("Mutating", "Validating"):
        annotations = objects[f"{kind}WebhookConfiguration/gpuwarden"]["metadata"]["annotations"]
        assert annotations["admissions.enforcer/disabled"] == "true"


def test_the_off_switch_for_gitops_leaves_the_replicas():
    objects = render({"registration": {"enabled": False}})
    assert (webhooks(objects), "Deployment/gpuwarden" in objects) == ([], True)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"replica": 3}, "replica"),
        ({"registration": {"failurePolicy": "fail"}}, "failurePolicy"),
        ({"certificates": {"lifetime": "90 days"}}, "lifetime"),
        ({"certificates": {"source": "secret"}}, "needs certificates.secretName and certificates.caBundle"),
        ({"certificates": {"secretName": "mine"}}, "need certificates.source=secret"),
        ({"certificates": {"issuerRef": {"name": "mine"}}}, "needs certificates.source=certManager"),
        ({"clientAuth": {"names": ["apiserver"]}}, "needs clientAuth.caBundle"),
        ({"policy": {"files": {"a": "x"}, "existingConfigMap": "mine"}}, "not both"),
        ({"policy": {"files": {"a": "x", "a.yaml": "y"}}}, "names a.yaml twice"),
        ({"policy": {"files": {"a": "kind: AdmissionPolicy\nspec:\n\tmode: Audit"}}}, "in a.yaml is not valid YAML"),
        (
            {"policy": {"files": {"a": yaml.safe_dump(settings(accelerators=["it's"]))}}},
            "spec.accelerators cannot hold",
        ),
        ({"policy": {"files": {"a": yaml.safe_dump(settings(exemptNamespaces="one"))}}}, "is not a list"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, message):
    assert message in helm("template", CHART, values=values, ok=False).stderr


@pytest.mark.parametrize(
    ("persistence", "more", "flags"),
    [
        ({}, {}, ["keep-days=400", "total-mb=8584"]),
        ({"size": "500M"}, {"keep": 8, "keepDays": 30}, ["keep-days=30", "total-mb=400", "keep=8"]),
        ({"existingClaim": "mine"}, {}, ["keep-days=400"]),
        ({"existingClaim": "mine"}, {"totalMegabytes": 7}, ["keep-days=400", "total-mb=7"]),
    ],
)
def test_the_audit_volume_keeps_400_days_within_its_size(persistence, more, flags):
    rendered = str(render({"auditLog": {"persistence": {"enabled": True, **persistence}, **more}}))
    assert re.findall(r"--audit-((?:keep|total)[-a-z]*=\d+)", rendered) == flags
