"""Seeded runs of creates, updates, late events, lost answers, pauses, crashes and policy edits."""

import contextlib
import copy
import os
import random
import threading
from collections import Counter

import pytest

from tests.support.builders import (
    GPU,
    STAMP,
    compiled,
    flavor,
    job,
    kueue,
    node,
    pod,
    queue,
    settings,
    state_of,
    topology,
)
from tests.support.lab import gpus_of, is_gated
from tests.support.simulation import JOB_CONTROLLER, ApiServer, Replica, Store
from webhook.controller.expiry import expire_assumed
from webhook.kube import journal, leader_election
from webhook.model.stamp import decode
from webhook.state.leadership import NotLeader, Unavailable

QUOTA = 8
SEEDS = range(*map(int, os.environ.get("GPUWARDEN_TEST_SEEDS", "0:12").split(":")))
NODES = [node(f"n{n}", 4, rack=f"r{n // 2}") for n in range(4)]


def documents(queue_name, flavor_name):
    """The LocalQueue leads to one of two ClusterQueues, or to a third that replaces them."""
    names = ("one", "two") if queue_name in ("one", "two") else (queue_name,)
    return [
        topology(),
        flavor(flavor_name, nodeLabels={"pool": "gpu"}),
        *(queue(name, flavors={flavor_name: QUOTA})[0] for name in names),
        kueue("LocalQueue", "team", "default", clusterQueue=queue_name),
        settings(defaults={"noRoom": "Reject"}),
    ]


POLICIES = {
    (name, each): compiled(documents(name, each)) for name in ("one", "two", "renamed") for each in ("gpu", "h100")
}


def is_live(pod):
    return pod.get("status", {}).get("phase") != "Succeeded" and not is_gated(pod)


def owner_of(pod):
    return next((each["uid"] for each in pod["metadata"].get("ownerReferences", ())), None)


def pods_wanted(job):
    spec = job["spec"]
    return 0 if spec.get("suspend") else min(spec["parallelism"], spec["completions"] - job["status"]["succeeded"])


def summary(state):
    nodes = {each.name: state.nodes.used_on(each.name) for each in state.nodes.all()}
    return dict(state.usage), nodes, state.pending.queues(), state.lookups.gated, state.lookups.unbound


class World:
    def __init__(self, seed, clock):
        self.random, self.clock = random.Random(seed), clock
        self.store = Store()
        self.server = ApiServer(self.store, clock)
        for each in NODES:
            self.store.put(each)
        self.names = ("one", "gpu")
        self.policy = POLICIES[self.names]
        self.replicas = [Replica(self.store, self.policy, clock) for _ in range(2)]
        self.seen = Counter()
        self.leader = None

    def run(self, steps):
        weights = {
            self.create: 10,
            self.update: 4,
            self.advance: 55,
            self.job_controller: 8,
            self.kubelet: 3,
            self.delete: 2,
            self.deliver: 14,
            self.renew: 12,
            self.wait: 2,
            self.crash: 0.3,
            self.edit_policy: 1,
        }
        for action in self.random.choices(list(weights), list(weights.values()), k=steps):
            action()
            self.notice_failover()
            used = self.gpus_granted()
            assert used <= QUOTA
            self.seen["full"] += used == QUOTA

    def gpus_granted(self):
        """From the store alone, and by none of gpuwarden's own arithmetic."""
        running = Counter()
        for each in filter(is_live, self.store.all("Pod")):
            running[owner_of(each) or each["metadata"]["uid"]] += gpus_of(each)
        for each in self.store.all("Job"):
            reserved = pods_wanted(each) * gpus_of(each["spec"]["template"])
            running[each["metadata"]["uid"]] = max(reserved, running[each["metadata"]["uid"]])
        return running.total()

    def notice_failover(self):
        lease = self.store.lease
        if lease and lease["spec"]["holderIdentity"] != self.leader:
            self.leader = lease["spec"]["holderIdentity"]
            self.seen["failovers"] += 1

    def informer(self, replica, resource):
        return next(each for each in replica.informers.all if each.watched.resource == resource)

    def pick(self, kind):
        return self.random.choice(self.store.all(kind) or [None])

    def create(self):
        name, gpus = self.random.choice(["a", "b", "c", "x-", "x-"]), self.random.randint(1, 3)
        if self.random.random() < 0.5:
            self.server.begin(pod(name, gpus))
            return
        spec = {"completions": 5, "suspend": self.random.random() < 0.15}
        self.server.begin({**job(name, self.random.randint(1, 3), gpus, spec=spec), "status": {"succeeded": 0}})

    def update(self):
        if old := self.pick("Job"):
            new = copy.deepcopy(old)
            new["spec"] |= self.random.choice(
                [{"parallelism": self.random.randint(0, 4)}, {"suspend": not old["spec"].get("suspend")}]
            )
            if self.random.random() < 0.2:
                del new["metadata"]["annotations"][STAMP]
            self.server.begin(new, old)

    def advance(self):
        if self.server.writes:
            # The newest go first more often, which leaves some waiting for a long time.
            write = self.random.choice(self.server.writes[-self.random.choice([1, 2, 99]) :])
            if self.random.random() < 0.02:
                self.server.writes.remove(write)
                return
            self.store.lose_answer = self.random.random() < 0.02
            if self.server.advance(write, self.random.sample(self.replicas, 2)):
                self.seen["children" if write.user == JOB_CONTROLLER else "updates" if write.old else "creates"] += 1
            self.store.lose_answer = False
            if write.user == JOB_CONTROLLER and write.stages == ["store"] and write in self.server.writes:
                self.journal_or_lose(write)

    def journal_or_lose(self, child):
        """A child that was allowed just before a crash is outside the promise (docs/quota.md), so none is stored."""
        for replica in self.replicas:
            if replica.leadership.is_leader:
                replica.step()
        claim = decode(child.obj["metadata"]["annotations"][STAMP]).id
        written = journal.decode(self.store.lease["metadata"]["annotations"][journal.ANNOTATION], 0)
        if claim and claim not in [each.id for each in written.assumed]:
            self.server.writes.remove(child)

    def job_controller(self):
        if not (owner := self.pick("Job")):
            return
        uid = owner["metadata"]["uid"]
        children = [each for each in self.store.all("Pod") if owner_of(each) == uid and is_live(each)]
        if len(children) > pods_wanted(owner):
            self.store.put(children[0], "DELETED")
        elif len(children) < pods_wanted(owner):
            child = pod("child-", owner={"name": owner["metadata"]["name"], "uid": uid})
            child["metadata"]["labels"] = owner["spec"]["template"]["metadata"]["labels"]
            child["spec"] = owner["spec"]["template"]["spec"]
            self.server.begin(child, user=JOB_CONTROLLER)

    def kubelet(self):
        if not (found := self.pick("Pod")) or not is_live(found):
            return
        if "nodeName" not in found["spec"]:
            planned = decode(found["metadata"]["annotations"][STAMP]).assignments[0].nodes
            self.store.put({**found, "spec": {**found["spec"], "nodeName": next(iter(planned))}})
            return
        self.store.put({**found, "status": {"phase": "Succeeded"}})
        for each in self.store.all("Job"):
            if each["metadata"]["uid"] == owner_of(found):
                self.store.put({**each, "status": {"succeeded": min(5, each["status"]["succeeded"] + 1)}})

    def delete(self):
        if found := self.pick(self.random.choice(["Pod", "Job"])):
            self.store.put(found, "DELETED")
            if found["kind"] == "Job":
                # Creates of one name share a charge (docs/quota.md), so here none outlives its stored twin.
                name = found["metadata"]["name"]
                self.server.writes = [each for each in self.server.writes if each.obj["metadata"].get("name") != name]

    def deliver(self):
        watched = self.informer(self.random.choice(self.replicas), self.random.choice(["pods", "jobs.batch"]))
        self.store.batch = self.random.choice([1, 2, 99])
        watched.list() if self.random.random() < 0.05 else watched.watch(threading.Event())

    def renew(self):
        replica = self.random.choice(self.replicas)
        replica.step()
        with contextlib.suppress(NotLeader, Unavailable):
            expire_assumed(replica.assumptions)

    def wait(self):
        """Long enough, at times, for the Lease to lapse while its holder is paused."""
        self.clock.now += self.random.choice([1, 3, 6, 12])
        for replica in self.replicas:
            for each in replica.informers.all:
                if each.watched.resource not in ("pods", "jobs.batch"):
                    each.list()

    def crash(self):
        self.replicas[self.random.randrange(2)] = Replica(self.store, self.policy, self.clock)

    def edit_policy(self):
        """One replica sees it first, and the other may never."""
        self.names = self.random.choice(list(POLICIES))
        self.policy = POLICIES[self.names]
        self.random.choice(self.replicas).state.set_policy(self.policy)

    def settle(self):
        for replica in self.replicas:
            if replica.state.policy is not self.policy:
                replica.state.set_policy(self.policy)
        self.server.writes.clear()
        self.store.batch = 10**6
        for _ in range(12):
            self.clock.now += 4
            for replica in self.replicas:
                for each in replica.informers.all:
                    each.watch(threading.Event())
                replica.step()
                with contextlib.suppress(NotLeader):
                    expire_assumed(replica.assumptions)


def test_usage_never_passes_the_quota_and_the_running_sums_equal_a_rebuild(clock):
    seen = Counter()
    for seed in SEEDS:
        world = World(seed, clock)
        for _ in range(3):
            world.run(500)
            world.settle()
            rebuilt = state_of(
                documents(*world.names), [each for kind in ("Job", "Pod", "Node") for each in world.store.all(kind)]
            )
            for replica in world.replicas:
                assert not replica.state.assumed, seed
                assert summary(replica.state) == summary(rebuilt), seed
            assert Counter(rebuilt.usage) == Counter({(*world.names, GPU): world.gpus_granted()}), seed
        seen += world.seen
    assert min(seen[each] for each in ("creates", "updates", "children", "failovers", "full")) >= 2 * len(SEEDS), seen


def test_the_runs_do_find_a_successor_that_forgets_the_claims(clock, monkeypatch):
    monkeypatch.setattr(leader_election.LeaderElector, "record_assumed", lambda self, term: None)
    monkeypatch.setattr(journal, "decode", lambda text, now: journal.Journal())
    with pytest.raises(AssertionError, match=f"<= {QUOTA}"):
        for seed in range(40):
            World(seed, clock).run(1500)
