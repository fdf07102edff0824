"""Certificates change while creates go on."""

import base64
import socket
import ssl
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from cryptography import x509

from tests.support.builders import compiled, node, policy
from tests.support.chart import policy_values
from tests.support.installation import Installation, Load, samples
from tests.support.lab import WEBHOOKS
from webhook.admission.registration import configurations
from webhook.files.errors import InputError
from webhook.kube.api import JSON_PATCH, MERGE_PATCH, Api, Connection
from webhook.sandbox.kubelet import add_nodes
from webhook.sandbox.processes import free_port, wait_until
from webhook.tls.issuing import issue_ca, issue_serving
from webhook.tls.keeper import FORMAT_ANNOTATION, RENEW_ANNOTATION, Keeper, Keeping
from webhook.tls.renewal import Terms

pytestmark = pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")
WAITING = policy_values(policy(8, defaults={"overQuota": "Wait"}))
DAY = timedelta(days=1)


def encoded(content):
    return base64.b64encode(content).decode()


def served(site):
    """What each pod shows to a new connection that trusts what the API server trusts."""
    context = ssl.create_default_context(cadata=site.ca_bundles()[0].decode())
    shown = set()
    for pod in site.host.serving():
        connection = socket.create_connection((pod.ip, pod.port("https")), timeout=30)
        with context.wrap_socket(connection, server_hostname=f"gpuwarden.{site.namespace}.svc") as secured:
            shown.add(x509.load_der_x509_certificate(secured.getpeercert(binary_form=True)))
    return shown


def send_all_through_the_standby(site):
    """It closes the API server's connection after each call, so every call needs a new handshake and a forward."""
    site.host.eligible = lambda pod: pod is not site.leader()


def test_renewing_the_certificate_and_then_the_ca_fails_no_create(lab):
    add_nodes(lab.api, [node("n1")])
    with Installation(lab, "renewal") as site:
        send_all_through_the_standby(site)
        site.deploy({**WAITING, "certificates": {"lifetime": "20s"}})
        site.wait_intercepting()
        (old_ca,) = x509.load_pem_x509_certificates(site.ca_bundles()[0])
        with Load(lab) as load:
            first = served(site)
            wait_until(lambda: not served(site) & first, "the serving certificate to renew itself", pause=0.2)
            assert {each.issuer for each in served(site)} == {old_ca.subject}
            load.go_on()

            lab.ok("annotate", "secret", "gpuwarden-keyring", "-n", site.namespace, f"{RENEW_ANNOTATION}=ca")
            stages = []

            def old_ca_is_gone():
                trusted = x509.load_pem_x509_certificates(site.ca_bundles()[0])
                stages.append((len(trusted), {each.issuer == old_ca.subject for each in served(site)}))
                return all(old_ca not in x509.load_pem_x509_certificates(each) for each in site.ca_bundles())

            wait_until(old_ca_is_gone, "the CA to be replaced", 120, pause=0.2)
        assert load.failures == []
        assert stages.index((2, {True})) < stages.index((2, {False}))
        assert lab.gpus_in_use() == 8
        assert "forwarding to" not in site.host.logs()
        for pod in site.host.serving():
            assert stat.S_IMODE((pod.volumes["certs"] / "tls.key").stat().st_mode) == 0o600
            assert {each.name for each in pod.volumes["certs"].glob("[!.]*")} == {"ca.crt", "tls.crt", "tls.key"}


def test_swapping_a_mounted_pair_keeps_the_last_good_one_meanwhile(lab):
    add_nodes(lab.api, [node("n1")])
    ca = issue_ca(DAY)
    old, new = (issue_serving(ca, ["gpuwarden.own-secret.svc"], DAY) for _ in range(2))
    with Installation(lab, "own-secret") as site:

        def put(certificate, key):
            data = {"tls.crt": encoded(certificate), "tls.key": encoded(key)}
            lab.api.request("PATCH", f"{site.core}/secrets/mine", {"data": data}, content_type=MERGE_PATCH)

        def wait_failing(value):
            def reported():
                scrapes = (samples(each.get("/metrics").data.decode()) for each in site.host.serving())
                return {each["gpuwarden_certificate_failing",] for each in scrapes} == {value}

            wait_until(reported, "the replicas to look at the files", pause=0.2)

        lab.api.request("POST", f"{site.core}/secrets", {"metadata": {"name": "mine"}})
        put(old.certificate_pem, old.key_pem)
        # The scheduler binds a pod only once its claim is bound.
        volume = {"accessModes": ["ReadWriteMany"], "capacity": {"storage": "10Gi"}, "hostPath": {"path": "/unused"}}
        lab.api.request("POST", "/api/v1/persistentvolumes", {"metadata": {"name": "audit"}, "spec": volume})
        lab.cleanup.callback(lab.api.request, "DELETE", "/api/v1/persistentvolumes/audit")
        send_all_through_the_standby(site)
        certificates = {"source": "secret", "secretName": "mine", "caBundle": ca.certificate_pem.decode()}
        site.deploy({**WAITING, "certificates": certificates, "auditLog": {"persistence": {"enabled": True}}})
        site.wait_intercepting()
        leader = lab.api.get(site.lease)["spec"]["holderIdentity"]

        with Load(lab) as load:
            put(new.certificate_pem, old.key_pem)
            wait_failing(1)
            load.go_on()
            assert served(site) == {old.certificate}
            put(new.certificate_pem, new.key_pem)
            wait_failing(0)
            assert served(site) == {new.certificate}
        assert load.failures == []
        # The same process went on deciding, so no claim was forgotten.
        assert lab.api.get(site.lease)["spec"]["holderIdentity"] == leader
        assert lab.gpus_in_use() == 8
        assert '"verdict":"admit"' in (site.leader().volumes["audit"] / f"{site.leader().name}.jsonl").read_text()


class Keepers:
    """Keepers in this process, on a clock that the test moves, with a registration that matches nothing."""

    secret = "/api/v1/namespaces/default/secrets/keyring"
    terms = Terms(("localhost",), 90 * DAY)

    def __init__(self, lab):
        self.lab, self.now, self.installed, self.all = lab, 0.0, {}, []
        for path, each in zip(WEBHOOKS, self.registration(), strict=True):
            lab.api.request("POST", path, each)

    def registration(self):
        documents = configurations(compiled(policy()), f"https://127.0.0.1:{free_port()}", "")
        for each in documents:
            each["webhooks"][0]["rules"] = []
        return documents

    def add(self, api=None):
        def install(bundle, serving):
            self.installed[keeper] = (bundle, serving.certificate)

        keeping = Keeping("default", "keyring", "gpuwarden", self.terms)
        keeper = Keeper(api or self.lab.api, keeping, install, lambda: self.now)
        self.all.append(keeper)
        return keeper

    def published(self):
        webhooks = [self.lab.api.get(f"{path}/gpuwarden")["webhooks"][0] for path in WEBHOOKS]
        (bundle,) = {base64.b64decode(each["clientConfig"].get("caBundle", "")) for each in webhooks}
        return bundle

    def pass_time(self, seconds):
        """After every step of any keeper, the API server and each replica must accept every replica."""
        for _ in range(int(seconds / self.terms.poll_seconds)):
            self.now += self.terms.poll_seconds
            for keeper in self.all:
                keeper.tick()
                for bundle in (self.published(), *(bundle for bundle, _ in self.installed.values())):
                    trusted = {each.subject for each in x509.load_pem_x509_certificates(bundle)}
                    assert {each.issuer for _, each in self.installed.values()} <= trusted


@pytest.fixture
def keepers(lab):
    yield Keepers(lab)
    lab.ok("delete", "secret", "keyring", "--ignore-not-found")


def test_replicas_that_start_together_agree_on_one_keyring(keepers):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(Keeper.bootstrap, [keepers.add() for _ in range(8)]))
    assert len(keepers.installed) == 8
    keepers.pass_time(30)
    ((bundle, _),) = set(keepers.installed.values())
    assert keepers.published() == bundle
    assert len(x509.load_pem_x509_certificates(bundle)) == 1


def test_a_sync_that_wipes_the_bundle_is_mended_and_the_off_switch_is_not(keepers):
    keeper = keepers.add()
    keeper.bootstrap()
    bundle = keepers.published()
    for path in WEBHOOKS:
        wipe = [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]
        keepers.lab.api.request("PATCH", f"{path}/gpuwarden", wipe, content_type=JSON_PATCH)
    keeper.tick()
    assert keepers.published() == bundle
    keepers.lab.api.request("DELETE", WEBHOOKS[0])
    keepers.now += 3600
    keeper.tick()
    assert (keepers.lab.api.get(WEBHOOKS[0])["items"], keeper.error) == ([], "")


@pytest.mark.parametrize("loss", [("DELETE", None), ("PATCH", {"data": {"tls.key": encoded(b"half")}})])
def test_a_lost_secret_brings_a_new_ca_without_a_gap(keepers, loss):
    for _ in range(2):
        keepers.add().bootstrap()
    old = keepers.published()
    keepers.lab.api.request(loss[0], keepers.secret, loss[1], content_type=MERGE_PATCH)
    keepers.pass_time(2.5 * keepers.terms.overlap_seconds)
    assert old not in keepers.published()
    assert len(set(keepers.installed.values())) == 1


def test_a_new_replica_that_finds_no_secret_keeps_the_running_ones_trusted(keepers):
    keepers.add().bootstrap()
    old = keepers.published()
    keepers.lab.api.request("DELETE", keepers.secret)
    keepers.add().bootstrap()
    assert old in keepers.published() != old
    keepers.pass_time(1.5 * keepers.terms.overlap_seconds)
    assert old not in keepers.published()


@pytest.mark.parametrize(
    ("annotations", "maker"), [({}, "something other than gpuwarden"), ({FORMAT_ANNOTATION: "2"}, "a later release")]
)
def test_a_secret_that_is_not_ours_is_left_alone(keepers, annotations, maker):
    secret = {"metadata": {"name": "keyring", "annotations": annotations}, "data": {"tls.key": encoded(b"theirs")}}
    stored = keepers.lab.api.request("POST", keepers.secret.rpartition("/")[0], secret)
    with pytest.raises(InputError, match=f"Secret default/keyring.*made by {maker}"):
        keepers.add().bootstrap()
    assert keepers.lab.api.get(keepers.secret) == stored


def test_a_missing_permission_is_named(keepers):
    keeper = keepers.add(Api(Connection(str(keepers.lab.plane.write_kubeconfig("researcher")))))
    with pytest.raises(InputError, match=r'could not be read or written: 403.*"researcher" cannot get'):
        keeper.bootstrap(patience=0)
