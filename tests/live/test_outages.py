"""When gpuwarden is down, or cannot see the cluster."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.builders import deployment, job, node, pod, policy
from tests.support.proxy import Proxy
from webhook.sandbox.kubelet import add_nodes
from webhook.sandbox.processes import wait_until

NODES = [node("n0"), node("n1")]


def test_with_every_replica_down_only_gpu_creates_fail(lab):
    for namespace in ("gpuwarden", "gpu-operator"):
        lab.add_namespace(namespace)
    lab.start(policy(8), NODES)
    for name in ("finishes", "deleted", "shrinks"):
        lab.create(job(name, 2))
        lab.landed(f"{name}-", 2)
    lab.create(pod("bare"))
    lab.replicas[0].kill()

    lab.create(pod("itself", 0, namespace="gpuwarden"))
    lab.create(pod("cni", 0, namespace="kube-system"))
    lab.create(pod("device-plugin", 1, namespace="gpu-operator"))
    lab.create(pod("cpu", 0))
    lab.create(job("cpu-job", 2, 0))
    lab.create(deployment("web", 2, 0))
    lab.landed("cpu-job-", 2)
    lab.landed("web-", 2)
    for manifest in (pod("gpu"), job("gpu-job")):
        assert 'failed calling webhook "mutate.gpuwarden.io"' in lab.refused(manifest)

    lab.ok("label", "pod", "bare", "note=edited")
    lab.ok("annotate", "job", "finishes", "note=edited")
    lab.finish("finishes-")
    lab.ok("wait", "--for=condition=Complete", "job/finishes", "--timeout=60s")
    lab.ok("patch", "job", "shrinks", "-p", '{"spec":{"parallelism":1}}')
    lab.landed("shrinks-", 1)
    lab.ok("patch", "job", "shrinks", "-p", '{"spec":{"suspend":true}}')
    lab.delete_job("deleted")
    lab.ok("delete", "job", "finishes", "--cascade=foreground")
    lab.ok("delete", "pod", "bare")
    wait_until(lambda: not lab.gpus_in_use(), "the GPU pods to go")


def test_the_quota_holds_through_a_restart_of_the_api_server(lab):
    lab.start(policy(8), NODES, replicas=2)
    lab.create(pod("before", 2))
    with ThreadPoolExecutor(5) as pool:
        restart = pool.submit(lab.plane.restart_api_server)

        def client():
            while not restart.done():
                lab.post(pod("during-"))
                time.sleep(0.1)

        for each in [restart, *(pool.submit(client) for _ in range(4))]:
            each.result()
    # A create that the restart cut off keeps its claim until it can no longer be stored.
    wait_until(lambda: lab.post(pod("after-")) and lab.gpus_in_use() >= 8, "the quota to fill", 120, pause=0.2)
    wait_until(lambda: "OverQuota" in lab.refused(pod("one-more")), "a refusal")
    assert lab.gpus_in_use() == 8


def test_a_silent_connection_is_never_answered_with_a_guess(lab):
    proxy = lab.cleanup.enter_context(Proxy([lab.plane.port]))
    kubeconfig = lab.plane.write_kubeconfig("admin", port=proxy.port)
    lab.start(policy(8), NODES, flags=[f"--kubeconfig={kubeconfig}"])
    lab.create(pod("ends", 4))
    lab.create(pod("stays", 2))
    lab.landed("ends", 1)

    proxy.silence(new_too=True)
    lab.finish("ends")
    lab.ok("delete", "node", "n1")
    add_nodes(lab.api, [node("n2")])
    message = wait_until(lambda: "s old" in (text := lab.refused(pod("blind", 2))) and text, "a stale cache", 120)
    assert "[Unavailable] Pod default/blind cannot be decided now: gpuwarden's cache of" in message
    assert lab.gpus_in_use() == 2

    proxy.heal()
    wait_until(
        lambda: isinstance(lab.post(pod("sighted", 6, nodeSelector={"kubernetes.io/hostname": "n2"})), dict),
        "recovery",
        120,
        pause=0.5,
    )
    assert lab.landed("sighted", 1) == ["n2"]
    assert "OverQuota" in lab.refused(pod("one-more"))
