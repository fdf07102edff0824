"""What becomes of an update, in each state of a workload."""

import random
from collections import Counter

import pytest

from tests.support.builders import GPU, QUEUE, STAMP, job, node, pod, policy, queue
from tests.support.kinds import kubeflow, role
from tests.support.simulation import JOB_CONTROLLER
from tests.support.webhooks import Webhooks
from webhook.model.stamp import stamp_of
from webhook.mutation.patches import get_at, set_at

POLICY = policy(queues=[*queue("team", 8), *queue("other", 8)], defaults={"overQuota": "Wait"})
STORED = {
    "running": job("j", 2, 2, queue="team", spec={"completions": 9}),
    "suspended": job("j", 2, 2, queue="team", spec={"completions": 9, "suspend": True}),
    "waiting": job("j", 4, 2, queue="team", spec={"completions": 9}),
    "waiting pod": pod("j", 8, queue="team"),
    "waiting tfjob": kubeflow(name="j", queue="team", Worker=role(4, 2)),
}
PARALLELISM, SUSPEND, LABEL = ("spec", "parallelism"), ("spec", "suspend"), ("metadata", "labels", QUEUE)
STAMP_PATH, SELECTOR = ("metadata", "annotations", STAMP), ("spec", "template", "spec", "nodeSelector")
WORKER = ("spec", "tfReplicaSpecs", "Worker", "template", "spec")


def cluster(stored):
    """Queue team has 6 of its 8 GPUs free, before `stored` is created."""
    webhooks = Webhooks(POLICY, [node("n1"), node("n2")])
    webhooks.write(pod("resident", 2, queue="team"))
    return webhooks, webhooks.write(STORED[stored])


def charged(webhooks):
    return {key.queue: amount for key, amount in webhooks.state.usage.items() if key.resource == GPU}


@pytest.mark.parametrize(
    ("stored", "path", "value", "state", "usage"),
    [
        ("running", PARALLELISM, 3, "admitted", {"team": 8}),
        ("running", PARALLELISM, 1, "admitted", {"team": 4}),
        ("running", SUSPEND, True, "admitted", {"team": 2}),
        ("running", ("metadata", "labels", "note"), "edited", "admitted", {"team": 6}),
        ("suspended", SUSPEND, False, "admitted", {"team": 6}),
        ("suspended", PARALLELISM, 9, "suspended", {"team": 2}),
        ("suspended", LABEL, "other", "suspended", {"team": 2}),
        ("waiting", PARALLELISM, 1, "waiting", {"team": 2}),
        ("waiting", LABEL, "other", "admitted", {"team": 2, "other": 8}),
        ("waiting pod", LABEL, "other", "admitted", {"team": 2, "other": 8}),
    ],
)
def test_an_update_that_passes(stored, path, value, state, usage):
    webhooks, old = cluster(stored)
    new = webhooks.write(set_at(old, path, value), old)
    assert (stamp_of(new).state, get_at(new, path), charged(webhooks)) == (state, value, usage)


@pytest.mark.parametrize(
    ("stored", "path", "value"),
    [
        ("running", STAMP_PATH, None),
        ("running", STAMP_PATH, '{"v":1,"claim":"forged","state":"admitted"}'),
        ("running", SELECTOR, None),
        ("waiting", SUSPEND, False),
        ("waiting", STAMP_PATH, None),
    ],
)
def test_an_update_that_is_undone(stored, path, value):
    webhooks, old = cluster(stored)
    assert webhooks.write(set_at(old, path, value), old) == old


@pytest.mark.parametrize(
    ("stored", "path", "value", "reason"),
    [
        ("running", PARALLELISM, 4, "[OverQuota]"),
        ("running", PARALLELISM, 9, "[Impossible]"),
        ("running", LABEL, "other", "[Forbidden]"),
        ("waiting", LABEL, "none-such", "[NoQueue]"),
        ("waiting pod", ("spec", "schedulingGates"), None, "[Forbidden]"),
        ("waiting tfjob", (*WORKER, "tolerations"), "all", "[Invalid] spec.tfReplicaSpecs.Worker.template.spec.tol"),
        ("waiting tfjob", (*WORKER, "nodeSelector"), ["a"], "[Invalid] spec.tfReplicaSpecs.Worker.template.spec.node"),
    ],
)
def test_an_update_that_is_refused(stored, path, value, reason):
    webhooks, old = cluster(stored)
    before = charged(webhooks)
    assert webhooks.write(set_at(old, path, value), old).startswith(reason)
    assert charged(webhooks) == before


def test_a_waiter_that_is_unreadable_already_can_be_edited_and_mended():
    webhooks, good = cluster("waiting tfjob")
    webhooks.put(broken := set_at(good, (*WORKER, "tolerations"), "all"))
    labelled = set_at(broken, ("metadata", "labels", "note"), "edited")
    assert webhooks.write(labelled, broken) == labelled
    assert webhooks.write(good, broken) == good


def test_growth_keeps_the_time_of_admission_and_a_resume_sets_it_anew():
    webhooks, first = cluster("running")
    grown = webhooks.write(set_at(first, PARALLELISM, 3), first)
    assert stamp_of(grown).id != stamp_of(first).id
    assert stamp_of(grown).admitted_at == stamp_of(first).admitted_at > 0
    paused = webhooks.write(set_at(grown, SUSPEND, True), grown)
    assert stamp_of(webhooks.write(set_at(paused, SUSPEND, False), paused)).admitted_at > stamp_of(first).admitted_at


def test_the_pods_of_a_deleted_job_are_no_credit_for_its_successor():
    webhooks, first = cluster("running")
    owner, template = {key: first["metadata"][key] for key in ("name", "uid")}, first["spec"]["template"]
    for name in ("orphan-0", "orphan-1"):
        webhooks.write(pod(name, 2, owner=owner, labels=template["metadata"]["labels"]), user=JOB_CONTROLLER)
    # This growth is allowed and never stored, so it stays assumed under the name after the Job has gone.
    webhooks.write(set_at(first, PARALLELISM, 3), first, watched=False)
    webhooks.put(first, gone=True)
    assert charged(webhooks) == {"team": 8}
    assert stamp_of(webhooks.write(STORED["running"])).state == "waiting"


COHORT = policy(queues=[*queue("a", 4, cohortName="all"), *queue("b", 4, cohortName="all")])


def start_pod(webhooks, owner, name):
    reference, template = {key: owner["metadata"][key] for key in ("name", "uid")}, owner["spec"]["template"]
    child = {**pod(name, owner=reference, labels=template["metadata"]["labels"]), "spec": template["spec"]}
    return webhooks.write(child, user=JOB_CONTROLLER)


def test_pods_that_are_stopping_in_one_queue_are_no_credit_in_another():
    webhooks = Webhooks(COHORT, [node("n1"), node("n2")])
    stored = webhooks.write(job("j", 1, 8, queue="a"))
    child = start_pod(webhooks, stored, "j-0")
    for path, value in ((SUSPEND, True), (LABEL, "b")):
        stored = webhooks.write(set_at(stored, path, value), stored)
    assert webhooks.write(set_at(stored, SUSPEND, False), stored).startswith("[OverQuota]")
    webhooks.put(child, gone=True)
    webhooks.write(set_at(stored, SUSPEND, False), stored)
    assert charged(webhooks) == {"b": 8}


def test_a_cohort_stays_within_its_quota_while_jobs_move_and_their_pods_linger():
    seen = Counter()
    for seed in range(20):
        chance, webhooks, pods = random.Random(seed), Webhooks(COHORT, [node(f"n{n}") for n in range(4)]), []
        spec = {"completions": 9, "suspend": True}
        jobs = [webhooks.write(job(name, 1, chance.choice((2, 4)), queue="a", spec=spec)) for name in "xyz"]
        for step in range(80):
            old = jobs[index := chance.randrange(3)]
            toggle = (SUSPEND, not old["spec"]["suspend"])
            edit = chance.choice((toggle, toggle, (LABEL, chance.choice("ab")), (PARALLELISM, chance.randint(1, 2))))
            if isinstance(new := webhooks.write(set_at(old, *edit), old), dict):
                jobs[index] = new
                if not new["spec"]["suspend"] and isinstance(child := start_pod(webhooks, new, f"p{step}"), dict):
                    pods.append(child)
            if pods and chance.random() < 0.25:
                webhooks.put(pods.pop(chance.randrange(len(pods))), gone=True)
            usage = charged(webhooks)
            assert sum(usage.values()) <= 8, (seed, step)
            seen[len(usage), sum(usage.values())] += 1
    assert seen[2, 8] > 100
