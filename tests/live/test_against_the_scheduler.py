"""Random constrained workloads, each given to the bare scheduler and to gpuwarden on identical nodes."""

import contextlib
import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support.builders import flavor, kueue, node, pod, queue, settings, topology
from tests.support.constraints import LOCAL, local_claim, local_volume, mounting, near, random_case, term
from tests.support.lab import is_gated, stamp
from tests.support.waiting import add_cluster_object
from webhook.kube.api import ApiError
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.kubelet import add_nodes
from webhook.sandbox.processes import wait_until

SEEDS = range(*map(int, os.environ.get("GPUWARDEN_TEST_SEEDS", "0:20").split(":")))
AT_ONCE = 10
VOLUMES = "/api/v1/persistentvolumes"
# Flavor b has no Topology, so only rules between pods pin there. Repair would hide a bad plan, so it never runs.
POLICY = [
    topology(),
    flavor("a"),
    kueue("ResourceFlavor", "b", nodeLabels={"pool": "b"}),
    flavor("c"),
    *queue(flavors=dict.fromkeys("abc", 100_000)),
    settings(exemptNamespaces=["kube-system", "bare"], repair={"stuckAfterSeconds": 3600}),
]


def test_what_the_scheduler_binds_inside_one_flavor_is_bound_whole_through_gpuwarden(lab):
    add_cluster_object(lab, LOCAL)
    lab.add_namespace("bare")
    lab.cleanup.callback(lab.api.request, "DELETE", VOLUMES)
    lab.start(POLICY, [], kubelet=False)
    outcomes = {}
    for start in range(0, len(SEEDS), AT_ONCE):
        outcomes |= run_together(lab, SEEDS[start : start + AT_ONCE])
        lab.sweep()
        for path in ("/api/v1/nodes", VOLUMES):
            lab.api.request("DELETE", path)
    tally = Counter(outcomes.values())
    print(tally)
    assert {seed: each for seed, each in outcomes.items() if each not in ("both", "only gpuwarden", "neither")} == {}
    assert tally["both"] >= len(SEEDS) // 3
    assert tally["neither"] >= len(SEEDS) // 10


def run_together(lab, seeds):
    ours = {seed: random_case(seed, f"s{seed}") for seed in seeds}
    bare = {
        seed: [random_case(seed, f"s{seed}-{name}", "bare", pool) for name, pool in (("any", None), ("p", 0), ("q", 1))]
        for seed in seeds
    }
    cases = [*ours.values(), *(each for twins in bare.values() for each in twins)]
    add_nodes(lab.api, [each for case in cases for each in case.nodes])
    create_all(lab, [each for case in cases for each in case.others])
    wait_for_caches(lab, f"last-{seeds[0]}")
    create_all(lab, [each.workload for twins in bare.values() for each in twins])
    stored = dict(zip(seeds, lab.post_all([each.workload for each in ours.values()], 4), strict=True))
    pool_of = {each["metadata"]["name"]: each["metadata"]["labels"]["pool"] for case in cases for each in case.nodes}
    outcomes = {}

    def settled():
        pods = {case.name: [] for case in cases}
        for each in lab.api.get("/api/v1/pods")["items"]:
            pods.get(each["metadata"].get("labels", {}).get("app"), []).append(each)
        for seed in seeds:
            outcomes[seed] = outcome(ours[seed], stored[seed], bare[seed], pods, pool_of)
        return all(each in ("both", "only gpuwarden", "neither") for each in outcomes.values())

    with contextlib.suppress(SandboxError):
        wait_until(settled, "every case to settle", 90, pause=0.5)
    return outcomes


def outcome(case, stored, twins, pods, pool_of):
    def nodes(each):
        return [one["spec"]["nodeName"] for one in pods[each.name] if one["spec"].get("nodeName")]

    if any(len(pods[each.name]) < each.pods or not all(map(was_tried, pods[each.name])) for each in twins):
        return "the bare scheduler has not finished"
    if len(nodes(case)) < sum(not is_gated(each) for each in pods[case.name]):
        return "an admitted pod is not bound"
    is_bindable = any(len(nodes(each)) == each.pods and len(set(map(pool_of.get, nodes(each)))) == 1 for each in twins)
    if len(nodes(case)) == case.pods:
        return "both" if is_bindable else "only gpuwarden"
    if is_bindable:
        return f"stranded: {stored}" if isinstance(stored, ApiError) else "stranded"
    started = case.workload["kind"] == "Job" and isinstance(stored, dict) and stamp(stored).state == "admitted"
    return "half started" if started or (case.workload["kind"] == "Job" and nodes(case)) else "neither"


def was_tried(each):
    return each["spec"].get("nodeName") or each["status"].get("conditions")


def create_all(lab, manifests):
    def create(each):
        return lab.api.request("POST", VOLUMES, each) if each["kind"] == "PersistentVolume" else lab.post(each)

    with ThreadPoolExecutor(4) as pool:
        assert [each for each in pool.map(create, manifests) if isinstance(each, ApiError)] == []


def wait_for_caches(lab, name):
    """Binds a pod that needs the newest node, pod, volume and claim. Each watch has then shown all the earlier ones."""

    def volumes_are_available():
        items = lab.api.get(VOLUMES)["items"]
        return all(each["status"]["phase"] != "Pending" for each in items)

    own = {"last": name}
    wait_until(volumes_are_available, "the volumes")
    add_nodes(lab.api, [node(name, pool="a")])
    create_all(lab, [local_volume(name, name, labels=own), local_claim(name, selector={"matchLabels": own})])
    create_all(lab, [pod(f"{name}-first", 0, labels=own, nodeName=name)])
    probe = pod(f"{name}-probe", affinity=near(term(labels=own)), volumes=mounting(name))
    wait_until(lambda: lab.fits(probe) and not stamp(lab.post(probe, dry_run=True)).assignments[0].soft, "the caches")
    create_all(lab, [probe])
    lab.landed(f"{name}-probe", 1)
