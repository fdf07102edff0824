"""NUMA reports, Volcano's annotations and Ascend's switch map on a real control plane."""

from tests.support.builders import HOST, RACK, job, node, pod, policy
from tests.support.kinds import (
    MIN_MEMBER,
    NUMA,
    VOLCANO_QUEUE,
    guaranteed,
    kubeflow,
    numatopology,
    resource_topology,
    role,
    switch_map,
    task,
    vcjob,
    volcano_queue,
)
from tests.support.lab import is_gated, stamp
from tests.support.operators import install, make_pods, path_of, stored
from webhook.kube.api import MERGE_PATCH
from webhook.sandbox.processes import wait_until
from webhook.sandbox.replicas import register


def ungated(lab, prefix, count):
    return wait_until(
        lambda: len(found := lab.pods(prefix)) == count and not any(map(is_gated, found)) and found, "ungated pods"
    )


def told(pod):
    return pod["metadata"]["annotations"].get(NUMA), pod["spec"]["schedulerName"], pod["spec"]["nodeSelector"][HOST]


def test_cpu_jobs_are_planned_by_volcanos_reports_and_volcano_is_told(lab):
    reports = [numatopology("node-1", (12, 12)), numatopology("node-2", (20, 20))]
    sixteen = vcjob("vj-test", task("test", 1, 0, limits=guaranteed(16), fields={"topologyPolicy": "best-effort"}))
    each_role = role(1, 0, limits=guaranteed(15), annotations={NUMA: "best-effort"})
    tfjob = kubeflow(name="tfjob-test", PS=each_role, Worker=each_role)
    install(lab, reports[0], sixteen, tfjob, volcano_queue())
    for each in (*reports, volcano_queue("team")):
        lab.create(each)
    nodes = [node(f"node-{number}", 2, resources={"cpu": cpus}) for number, cpus in ((1, "24"), (2, "40"))]
    lab.start(policy(defaults={"numaPolicy": "best-effort"}), nodes)

    assert lab.create(sixteen) == ""
    assert stamp(stored(lab, sixteen)).assignments[0].nodes == {"node-2": 1}
    make_pods(lab, sixteen)
    assert [told(each) for each in ungated(lab, "vj-test", 1)] == [("best-effort", "volcano", "node-2")]

    lab.create(tfjob)
    make_pods(lab, tfjob)
    # One zone of node-2 is left whole; the other role spans node-1's two.
    assert [told(each) for each in ungated(lab, "tfjob-test", 2)] == [
        ("best-effort", "volcano", "node-2"),
        ("best-effort", "volcano", "node-1"),
    ]

    plain = job("plain", 2, 1, limits=guaranteed(1), indexed=False)
    lab.ok("apply", "-f", "-", manifest=plain)
    for each in ungated(lab, "plain-", 2):
        assert told(each)[:2] == ("best-effort", "volcano")
        assert each["metadata"]["annotations"][VOLCANO_QUEUE] == "team"
    lab.ok("apply", "--server-side", "-f", "-", manifest=plain)
    moved = lab.kubectl("annotate", "--overwrite", "pod", each["metadata"]["name"], f"{VOLCANO_QUEUE}=other")
    assert "while it runs" in moved.stderr
    lab.ok("annotate", "job", "plain", f"{MIN_MEMBER}-")
    assert lab.job("plain")["metadata"]["annotations"][MIN_MEMBER] == "2"


def test_a_gang_waits_for_whole_zones_from_an_exporter_that_arrives_later(lab):
    lab.start(policy(16), [node(name, rack=name[0]) for name in ("a1", "a2", "b1", "b2")])
    gang = job("gang", 2, 4, required=RACK, annotations={NUMA: "single-numa-node"})
    assert "there is no zone data" in lab.create(gang, "--dry-run=server")
    zones = {"a1": (3, 1), "a2": (1, 3), "b1": (4, 1), "b2": (3, 3)}
    install(lab, resource_topology("a1", ()))
    for name, free in zones.items():
        lab.create(pod(f"on-{name}", 8 - sum(free), namespace="kube-system", nodeName=name))
        lab.create(resource_topology(name, free))
    wait_until(lambda: "hold 1 such pod" in lab.create(gang, "--dry-run=server"), "all four reports")
    assert "node a1 has 3+1 nvidia.com/gpu free by zone" in lab.create(gang)
    assert lab.pods() == []

    whole = resource_topology("b2", (4, 2))
    lab.api.request("PATCH", path_of(whole), {"zones": whole["zones"]}, content_type=MERGE_PATCH)
    assert lab.landed("gang-", 2) == ["b1", "b2"]


def test_switch_affinity_follows_the_config_map_and_outlives_the_process(lab):
    npu = "huawei.com/Ascend910"
    nodes = [node(f"{switch}{at}", 0, resources={npu: "8"}) for switch in "abc" for at in range(3)]
    config_map = switch_map(nodes, {switch: [f"{switch}{at}" for at in range(3)] for switch in "abc"})
    lab.create(config_map)
    lab.cleanup.callback(lab.ok, "delete", "-n", "kube-system", "configmap", "basic-tor-node-cm")
    lab.start(policy({npu: 72}), nodes)
    first, second = (job(name, 4, 0, limits={npu: "8"}, labels={"tor-affinity": "large-model-schema"}) for name in "xy")
    lab.create(first)
    assert [name[0] for name in lab.landed("x-", 4)] == ["a", "a", "a", "b"]

    lab.replicas[0].kill()
    register(lab.plane, lab.add_replica())
    assert "those that no other job spans hold 3. The others hold 2" in lab.create(second)
    lab.finish("x-")
    assert [name[0] for name in lab.landed("y-", 4)] == ["a", "a", "a", "b"]
