"""Mixed jobs, with nodes coming and going and one failover."""

import contextlib
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support.builders import GPU, HOST, RACK, job, node, pod, policy, queue
from tests.support.lab import gpus_of, is_gated, stamp
from tests.support.waiting import WAIT, add_priority_class, evict, patch_node
from webhook.kube.api import ApiError
from webhook.sandbox.kubelet import RUN_SECONDS, add_nodes
from webhook.sandbox.processes import wait_until

JOBS = int(os.environ.get("GPUWARDEN_TEST_JOBS", "200"))
NODES = [node(f"n{n}", rack=f"r{n // 4}") for n in range(16)]
# Together more than the nodes have, so that work waits for room as well as for quota.
LIMITS = {"a": 64, "b": 64, "a+b": 96, "strict": 48}
SHARING = {"gpu": {GPU: {"nominalQuota": 48, "borrowingLimit": 16}}}
QUEUES = [
    *queue("a", flavors=SHARING, cohortName="shared"),
    *queue("b", flavors=SHARING, cohortName="shared", fairSharing={"weight": 2}),
    *queue("strict", LIMITS["strict"], queueingStrategy="StrictFIFO"),
]


def workload(number, chance):
    """Every 50th can never run."""
    details = {
        "queue": chance.choice(("a", "a", "b", "b", "strict")),
        "annotations": {RUN_SECONDS: str(chance.uniform(0.1, 1.0))},
        **({"priorityClassName": "high"} if chance.random() < 0.2 else {}),
    }
    if number % 50 == 0:
        return job(f"never-{number}", 3, 4, **{**details, "queue": "a"}, required=HOST)
    if chance.random() < 0.15:
        return pod(f"pod-{number}", chance.choice((1, 2, 8)), **details)
    pods = chance.choice((1, 1, 1, 2, 2, 3))
    topology = chance.choice(({}, {"required": RACK}, {"preferred": HOST}))
    spec = {"backoffLimit": 0, "completions": pods + (chance.random() < 0.1)}
    indexed = chance.random() < 0.6
    return job(
        f"job-{number}", pods, chance.choice((1, 1, 2, 2, 4, 8)), indexed=indexed, spec=spec, **topology, **details
    )


class Meter:
    """Adds up the GPUs of ungated pods after every change that the API server stores."""

    def __init__(self, api):
        self.peaks, self.succeeded, self.disrupted = Counter(), set(), {}
        self._api, self._pods = api, {}
        self._version = api.get("/api/v1/pods")["metadata"]["resourceVersion"]

    def run(self, stop):
        while not stop.is_set():
            for events in self._api.watch("/api/v1/pods", self._version, 2, 60):
                for event in events:
                    self._version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        self._see(event["object"], gone=event["type"] == "DELETED")

    def _see(self, seen, gone):
        uid, phase = seen["metadata"]["uid"], seen["status"]["phase"]
        self._pods.pop(uid, None)
        for each in seen["status"].get("conditions", ()):
            if each["type"] == "DisruptionTarget":
                self.disrupted[seen["metadata"]["name"]] = each["reason"]
        if phase == "Succeeded":
            self.succeeded.add(uid)
        elif phase != "Failed" and not gone and not is_gated(seen):
            self._pods[uid] = Counter({stamp(seen).queue: gpus_of(seen)})
        used = sum(self._pods.values(), Counter())
        self.peaks |= used + Counter({"a+b": used["a"] + used["b"]})


def churn(lab, chance, stop):
    """One node at a time is away for a while. Returns how many faults there were."""
    faults = 0
    while not stop.wait(0.5):
        victim, fault = chance.choice(NODES), chance.choice(("cordon", "gpu", "delete"))
        name, faults = victim["metadata"]["name"], faults + 1
        if fault == "gpu":
            lab.set_allocatable(name, 7)
        elif fault == "cordon":
            patch_node(lab, name, unschedulable=True)
        else:
            lab.api.request("DELETE", f"/api/v1/nodes/{name}")
        for each in lab.api.get("/api/v1/pods", {"fieldSelector": f"spec.nodeName={name},status.phase=Running"})[
            "items"
        ]:
            if "ownerReferences" in each["metadata"]:
                with contextlib.suppress(ApiError):
                    evict(lab, each)
        # Long enough, at times, for a pin on it to be given up.
        stop.wait(chance.choice((1, 2, 7)))
        if fault == "delete":
            add_nodes(lab.api, [victim])
        lab.set_allocatable(name, 8)
        patch_node(lab, name, unschedulable=False)
    return faults


def submit(lab, manifest):
    """As a user would, again if gpuwarden was changing hands."""

    def stored():
        result = lab.post(manifest)
        assert isinstance(result, dict) or result.status == 409 or result.status >= 500, result
        return isinstance(result, dict) or result.status == 409

    wait_until(stored, "a create to be answered", pause=0.5)


def unfinished(lab, meter):
    jobs = lab.api.get("/apis/batch/v1/namespaces/default/jobs")["items"]
    assert not [each["metadata"]["name"] for each in jobs if each["status"].get("failed")], meter.disrupted
    return {each["metadata"]["name"] for each in (*jobs, *lab.pods()) if "completionTime" not in each["status"]}


def test_every_possible_job_finishes_within_quota_and_nothing_is_left(lab):
    # If a node loses a GPU just as a pod is pinned to it, kube-scheduler would preempt there, which fails a Job.
    add_priority_class(lab, preemptionPolicy="Never")
    lab.start(policy(queues=QUEUES, defaults={**WAIT, "impossible": "Wait"}), NODES, replicas=2)
    chance, meter = random.Random(4), Meter(lab.api)
    manifests = [workload(number, chance) for number in range(JOBS)]
    impossible = {name for each in manifests if (name := each["metadata"]["name"]).startswith("never-")}
    # The queues start full, so that lines form however slowly the jobs arrive.
    first = enumerate(["a"] * 7 + ["b"] * 5 + ["strict"] * 4)
    lab.post_all([pod(f"first-{n}", 8, queue=name, annotations={RUN_SECONDS: "8"}) for n, name in first], clients=8)
    calm, done = threading.Event(), threading.Event()
    with ThreadPoolExecutor(6) as pool, contextlib.ExitStack() as at_the_end:
        at_the_end.callback(calm.set)
        at_the_end.callback(done.set)
        metering, faults = pool.submit(meter.run, done), pool.submit(churn, lab, random.Random(5), calm)
        submissions = [pool.submit(submit, lab, each) for each in manifests]
        wait_until(lambda: len(meter.succeeded) > JOBS // 4 or metering.done(), "the first pods to end", 600)
        lab.leader().kill()
        for each in submissions:
            each.result()
        wait_until(lambda: len(meter.succeeded) > JOBS or metering.done(), "most pods to end", 600)
        calm.set()
        assert faults.result() >= 3
        deadline = time.monotonic() + 300
        while (left := unfinished(lab, meter)) != impossible and time.monotonic() < deadline:
            time.sleep(2)
    metering.result()
    events = lab.api.get("/api/v1/events", {"fieldSelector": "source=gpuwarden"})["items"]
    print(f"peaks {dict(meter.peaks)}, {faults.result()} faults, Events {Counter(each['reason'] for each in events)}")
    assert max(Counter(each["involvedObject"]["uid"] for each in events).values()) < 15
    assert left == impossible and lab.pods() == []
    for name, limit in LIMITS.items():
        assert limit / 2 < meter.peaks[name] <= limit, meter.peaks
    # Usage is zero if each queue can be given all that it may have, and all nodes are free if they hold that.
    for name in ("a", "b", "strict"):
        lab.wait_fits(job("all", LIMITS[name] // 8, 8, queue=name))
    lab.create(job("half", 8, 8, queue="a"))
    lab.create(job("rest", 4, 8, queue="b"))
    lab.create(job("last", 4, 8, queue="strict"))
    assert sorted(lab.landed("", 16)) == sorted(each["metadata"]["name"] for each in NODES)
