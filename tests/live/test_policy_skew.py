"""Each kubelet refreshes a mounted policy in its own time, so replicas disagree for a minute after every edit."""

import yaml

from tests.support.builders import STAMP, node, pod, policy
from tests.support.lab import WEBHOOKS
from webhook.kube.api import JSON_PATCH
from webhook.sandbox.processes import wait_until
from webhook.sandbox.replicas import LocalReplica


def test_the_policy_of_the_leader_answers_both_calls(lab):
    lab.start(policy(mode="Enforce"), [node("n1")])
    lab.leader()
    (lab.folder / "other").mkdir()
    (lab.folder / "other/policy.yaml").write_text(yaml.safe_dump_all(policy(mode="Audit")))
    standby = LocalReplica(lab.folder, lab.folder / "other", [f"--kubeconfig={lab.plane.kubeconfig}"])
    lab.replicas.append(standby)
    standby.wait_ready()
    to_standby = [{"op": "replace", "path": "/webhooks/0/clientConfig/url", "value": f"{standby.url}/mutate"}]
    lab.api.request("PATCH", f"{WEBHOOKS[0]}/gpuwarden", to_standby, content_type=JSON_PATCH)

    def standby_is_called():
        lab.post(pod(), dry_run=True)
        return b'phase="mutate"' in standby.http.request("GET", f"{standby.url}/metrics").data

    wait_until(standby_is_called, "/mutate to go to the standby")
    lab.create(pod())
    assert STAMP in lab.get("pod", "p")["metadata"]["annotations"]
