"""With --client-ca, only the API server and other replicas may send reviews."""

import json
import ssl

import pytest
import urllib3

from tests.support.builders import node, pod, policy
from tests.support.lab import Lab
from webhook.sandbox.control_plane import ControlPlane
from webhook.tls.issuing import write_certificates


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A control plane of its own, whose API server shows a client certificate to webhooks."""
    folder = tmp_path_factory.mktemp("mutual")
    for name in ("api-server", "stranger"):
        write_certificates(folder / name, [name])
    user = {"client-certificate": str(folder / "api-server/tls.crt"), "client-key": str(folder / "api-server/tls.key")}
    kubeconfig = folder / "webhooks.kubeconfig"
    kubeconfig.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", "users": [{"name": "*", "user": user}]}))
    version = "apiserver.config.k8s.io/v1"
    plugin = {"apiVersion": version, "kind": "WebhookAdmissionConfiguration", "kubeConfigFile": str(kubeconfig)}
    plugins = [{"name": f"{kind}AdmissionWebhook", "configuration": plugin} for kind in ("Mutating", "Validating")]
    admission = folder / "admission.json"
    admission.write_text(json.dumps({"apiVersion": version, "kind": "AdmissionConfiguration", "plugins": plugins}))
    with ControlPlane(folder, [f"--admission-control-config-file={admission}"]) as plane:
        lab = Lab(plane, folder)
        try:
            yield lab.start(policy(), [node("n0")], replicas=2, flags=[f"--client-ca={folder / 'api-server/ca.crt'}"])
        finally:
            lab.close()


def review(replica, certificate=None):
    context = ssl.create_default_context(cafile=replica.cert_dir / "ca.crt")
    if certificate:
        context.load_cert_chain(certificate / "tls.crt", certificate / "tls.key")
    request = {"uid": "1", "operation": "CREATE", "dryRun": True, "object": pod("asked-about")}
    body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    return urllib3.PoolManager(ssl_context=context, retries=False).request("POST", f"{replica.url}/mutate", json=body)


def test_the_api_server_gets_through_and_so_does_a_forwarding_replica(lab):
    lab.create(pod())
    standby = next(each for each in lab.replicas if each is not lab.leader())
    assert review(standby, lab.folder / "api-server").json()["response"]["patch"]


def test_anyone_else_gets_only_the_probes_and_metrics(lab):
    replica = lab.leader()
    assert review(replica).status == 403
    with pytest.raises(urllib3.exceptions.HTTPError):
        review(replica, lab.folder / "stranger")
    assert [replica.status(path) for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3


def test_client_names_narrow_a_ca_that_signs_for_others_too(lab):
    flags = [f"--client-ca={lab.folder / 'api-server/ca.crt'}", "--client-name=kube-apiserver"]
    assert review(lab.add_replica(flags), lab.folder / "api-server").status == 403
