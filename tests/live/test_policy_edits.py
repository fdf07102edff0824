"""The policy changes under running work: usage stays true, and nothing stays gated."""

import itertools
import json
import os
import random
from collections import Counter

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.builders import QUEUE, STAMP, flavor, job, kueue, node, pod, policy, queue, settings, topology
from tests.support.commands import run_json
from tests.support.lab import WEBHOOKS, gpus_of, is_gated, stamp
from tests.support.waiting import WAIT, evict
from webhook.sandbox.processes import wait_until
from webhook.sandbox.replicas import is_intercepted, register

QUOTA = 4
# Room for all that a run can have, so that only quota makes work wait.
NODES = [node(f"{pool}{n}", 24, pool=pool) for pool in "ah" for n in range(2)]
MOST_WORKLOADS = 10
SEEDS = range(int(os.environ.get("GPUWARDEN_TEST_POLICY_RUNS", "1")))


def put_in_force(lab, documents):
    before = lab.logs().count("is in force")
    lab.write_policy(documents)
    wait_until(lambda: lab.logs().count("is in force") > before, "the new policy")


def command(lab, name):
    return run_json(name, f"--policy={lab.policy_dir}", f"--kubeconfig={lab.plane.kubeconfig}", status=None)


class Run:
    """Seeded steps. After each, the leader's usage must come to equal what the stored pods use."""

    def __init__(self, lab, seed):
        self.lab, self.random, self.numbers = lab, random.Random(seed), itertools.count()
        # The ClusterQueue of each LocalQueue, and the flavor of each pool.
        self.queues, self.flavors, self.mode = {"x": "one", "y": "two"}, {"a": "a100", "h": "h100"}, "Enforce"
        # ClusterQueues that no LocalQueue leads to any more.
        self.idle, self.seen = set(), Counter()

    def documents(self):
        quotas = dict.fromkeys(self.flavors.values(), QUOTA)
        return [
            topology(),
            *(flavor(name, nodeLabels={"pool": pool}) for pool, name in self.flavors.items()),
            *(queue(name, flavors=quotas)[0] for name in sorted({*self.queues.values(), *self.idle})),
            *(kueue("LocalQueue", name, "default", clusterQueue=to) for name, to in self.queues.items()),
            settings(mode=self.mode, defaults=WAIT),
        ]

    def jobs(self):
        return self.lab.api.get("/apis/batch/v1/namespaces/default/jobs")["items"]

    def truth(self):
        """From the API server alone, and by none of gpuwarden's code. None until the controllers have caught up."""
        jobs, used, pods = {each["metadata"]["uid"]: each for each in self.jobs()}, Counter(), Counter()
        for each in self.lab.pods():
            owner = next((one["uid"] for one in each["metadata"].get("ownerReferences", ())), None)
            if is_gated(each) and not owner and self.mode == "Enforce":
                continue
            if "nodeName" not in each["spec"] or "deletionTimestamp" in each["metadata"] or owner not in (None, *jobs):
                return None
            pods[owner] += 1
            root = jobs.get(owner, each)["metadata"]
            was_admitted = json.loads(root.get("annotations", {}).get(STAMP, "{}")).get("state") == "admitted"
            # Work that was never admitted, on a node of no flavor, counts in the first.
            on = self.flavors.get(each["spec"]["nodeName"][0]) or (not was_admitted and self.flavors["a"])
            if on and (to := self.queues.get(root["labels"][QUEUE])):
                used[to, on] += gpus_of(each)
        wanted = {uid: 0 if each["spec"]["suspend"] else each["spec"]["parallelism"] for uid, each in jobs.items()}
        return dict(used) if all(pods[uid] == count for uid, count in wanted.items()) else None

    def usage(self):
        [replica] = self.lab.replicas
        text = replica.http.request("GET", f"{replica.url}/metrics").data.decode()
        [used] = (each for each in text_string_to_metric_families(text) if each.name == "gpuwarden_quota_used")
        return {(each.labels["queue"], each.labels["flavor"]): each.value for each in used.samples if each.value}

    def settle(self):
        last = []

        def agree():
            last[:] = self.truth(), self.usage(), self.truth()
            return last[0] == last[1] == last[2]

        try:
            wait_until(agree, "usage to equal the truth", 30)
        finally:
            print(self.queues, self.flavors, self.mode, *last[:2])
        return last[0]

    def apply(self):
        put_in_force(self.lab, self.documents())
        return self.settle()

    def submit(self, suspend=False):
        details = {"queue": self.random.choice("xy"), "nodeSelector": {"pool": self.random.choice("ah")}}
        name, gpus = f"w{next(self.numbers)}", self.random.randint(1, 2)
        if suspend or self.random.random() < 0.7:
            spec = {"completions": 9, "suspend": suspend}
            stored = self.lab.post(job(name, self.random.randint(1, 2), gpus, spec=spec, **details))
        else:
            stored = self.lab.post(pod(name, gpus, **details))
        assert isinstance(stored, dict), stored
        self.seen["waited"] += "waiting" in stored["metadata"].get("annotations", {}).get(STAMP, "")
        return name

    def delete(self, keep=0):
        roots = [("job", each) for each in self.jobs()]
        roots += [("pod", each) for each in self.lab.pods() if "ownerReferences" not in each["metadata"]]
        if len(roots) > keep:
            kind, victim = self.random.choice(roots)
            self.lab.ok("delete", kind, victim["metadata"]["name"])

    def fail_a_pod(self):
        """Only an admitted job is promised a replacement."""
        admitted = [
            each for each in self.jobs() if "admitted" in each["metadata"].get("annotations", {}).get(STAMP, "")
        ]
        if pods := [each for one in admitted for each in self.lab.pods(one["metadata"]["name"] + "-")]:
            evict(self.lab, self.random.choice(pods))
            self.seen["replaced"] += 1

    def rename_queue(self):
        old, new = self.queues[self.random.choice("xy")], f"queue{next(self.numbers)}"
        self.queues = {name: new if to == old else to for name, to in self.queues.items()}

    def repoint_queue(self):
        """To the other's ClusterQueue, or away from it. The old one stays."""
        name, other = self.random.sample("xy", 2)
        self.idle.add(self.queues[name])
        is_shared = self.queues[name] == self.queues[other]
        self.queues[name] = f"queue{next(self.numbers)}" if is_shared else self.queues[other]

    def rename_flavor(self):
        self.flavors[self.random.choice("ah")] = f"flavor{next(self.numbers)}"

    def repoint_flavors(self):
        self.flavors = {"a": self.flavors["h"], "h": self.flavors["a"]}

    def remove_queue(self):
        """For a while. All the names in stamps go too, since work would fall back to those."""
        self.queues, self.idle = {"x": f"queue{next(self.numbers)}"}, set()
        self.apply()
        self.queues["y"] = f"queue{next(self.numbers)}"

    def remove_flavor(self):
        del self.flavors["h"]
        self.flavors["a"] = f"flavor{next(self.numbers)}"
        self.apply()
        self.flavors["h"] = f"flavor{next(self.numbers)}"

    def audit_for_a_while(self):
        name = self.submit(suspend=True)
        self.mode = "Audit"
        self.apply()
        self.lab.ok("patch", "job", name, "-p", '{"spec":{"suspend":false}}')
        self.submit()
        self.settle()
        self.mode = "Enforce"
        self.apply()
        wait_until(lambda: stamp(self.lab.job(name)).state == "admitted", "the job to be adopted")
        evict(self.lab, self.lab.pods(f"{name}-")[0])
        self.rename_queue()

    def run(self):
        edits = [self.rename_queue, self.repoint_queue, self.rename_flavor, self.repoint_flavors]
        edits += [*edits, self.remove_queue, self.remove_flavor, self.audit_for_a_while]
        self.random.shuffle(edits)
        for _ in range(8):
            self.submit()
        used = self.settle()
        assert max(used.values()) <= QUOTA
        for edit in edits:
            print(edit.__name__)
            edit()
            used = self.apply()
            for step in (self.submit, self.fail_a_pod, lambda: self.delete(keep=MOST_WORKLOADS - 2)):
                step()
            before, used = used, self.settle()
            assert all(gpus <= max(QUOTA, before.get(key, 0)) for key, gpus in used.items()), (before, used)


@pytest.mark.parametrize("seed", SEEDS)
def test_usage_equals_the_truth_while_the_policy_is_edited(lab, seed):
    run = Run(lab, seed)
    lab.start(run.documents(), NODES)
    run.run()
    assert run.seen["waited"] and run.seen["replaced"], run.seen

    def shown():
        rows = ((each["queue"], quota) for each in command(lab, "queues") for quota in each["quotas"])
        return {(name, quota["flavor"]): int(quota["used"]) for name, quota in rows if quota["used"] != "0"}

    wait_until(lambda: shown() == run.truth(), "`queues` to show the truth")
    assert not [each for each in command(lab, "doctor") if each["check"].startswith("Lost")]


def test_a_gang_runs_on_through_a_migrated_label_and_a_renamed_flavor(lab):
    def documents(name, **labels):
        tolerations = [{"key": "gpu", "operator": "Exists"}]
        return [topology(), flavor(name, nodeLabels=labels, tolerations=tolerations), *queue(flavors={name: 16})]

    taints = [{"key": "gpu", "effect": "NoSchedule"}]
    lab.start(documents("gpu", pool="gpu"), [node(name, taints=taints) for name in ("n0", "n1")])
    lab.create(job("gang", 2, 8))
    nodes = lab.landed("gang-", 2)
    lab.ok("label", "nodes", "--all", "model=h100")
    put_in_force(lab, documents("gpu", model="h100"))
    lab.ok("label", "nodes", "--all", "pool-")
    survivor = lab.pods("gang-1")[0]["metadata"]["uid"]
    for edited in (None, documents("h100", model="h100")):
        if edited:
            put_in_force(lab, edited)
        evict(lab, lab.pods("gang-0")[0])
        assert lab.landed("gang-", 2) == nodes
        assert "it uses 16 of" in lab.refused(pod())
    assert lab.pods("gang-1")[0]["metadata"]["uid"] == survivor
    assert not [each for each in lab.events("gang") if each["reason"] in ("Waiting", "Replanning")]


def test_a_job_that_was_resumed_under_the_off_switch_is_adopted(lab):
    lab.start(policy(8), [node("n0"), node("n1")])
    lab.create(job("late", 1, 4, spec={"completions": 5, "suspend": True}))
    lab.create(pod("other", 6))
    for path in WEBHOOKS:
        lab.api.request("DELETE", f"{path}/gpuwarden")
    wait_until(lambda: not is_intercepted(lab.plane), "the webhooks to be forgotten")
    lab.ok("patch", "job", "late", "-p", '{"spec":{"suspend":false}}')
    lab.landed("late-0", 1)

    register(lab.plane, lab.replicas[0])
    # Only a pod that still runs is adopted past the quota.
    wait_until(lambda: stamp(lab.job("late")).assignments, "its adoption")
    lab.finish("late-0")
    lab.landed("late-1", 1)
    assert stamp(lab.pods("late-1")[0]).root == lab.job("late")["metadata"]["uid"]
    assert "it uses 10 of" in lab.refused(pod())
