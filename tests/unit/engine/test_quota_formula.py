"""How much a queue may take: cohorts, hierarchy, borrowing, lending and the order of flavors."""

import random

import pytest

from tests.support.builders import GPU, QUEUE, check, check_all, compiled, flavor, job, kueue, node, pod, policy, queue
from tests.support.builders import resource_group as group
from webhook.engine.quota import Ledger
from webhook.model.decision import QuotaKey

NODES = [node(f"{pool}{n}", pool=pool) for pool in ("gpu", "old") for n in range(8)]


def limits(nominal, borrow=None, lend=None):
    return {"gpu": {GPU: {"nominalQuota": nominal, "borrowingLimit": borrow, "lendingLimit": lend}}}


def member(name, nominal, cohort="lab", **bounds):
    return queue(name, flavors=limits(nominal, **bounds), cohortName=cohort)


def cohort(name, nominal=0, parent=None, **bounds):
    return [kueue("Cohort", name, parentName=parent, resourceGroups=[group(limits(nominal, **bounds))])]


def tree(left=None, right=None):
    """Queue a (4) under left, and queue b (8) under right, both under top (2)."""
    cohorts = cohort("top", 2) + cohort("left", 0, "top", **left or {}) + cohort("right", 0, "top", **right or {})
    return cohorts + member("a", 4, "left") + member("b", 8, "right")


@pytest.mark.parametrize(
    ("queues", "used", "most"),
    [
        pytest.param(member("a", 4, None) + member("b", 8, None), {"a": 1}, 3, id="alone"),
        pytest.param(member("a", 4) + member("b", 8), {}, 12, id="borrows what is idle"),
        pytest.param(member("a", 4) + member("b", 8), {"a": 2, "b": 5}, 5, id="and only that"),
        pytest.param(member("a", 4) + member("b", 8), {"b": 11}, 1, id="what it lent is not taken back"),
        pytest.param(member("a", 4) + member("b", 8, "other"), {}, 4, id="another cohort"),
        pytest.param(member("a", 4, borrow=3) + member("b", 8), {"a": 5}, 2, id="borrowing limit"),
        pytest.param(member("a", 4, borrow=0) + member("b", 8), {}, 4, id="borrowing limit of zero"),
        pytest.param(member("a", 4) + member("b", 8, lend=3), {"b": 5}, 7, id="a lender uses what it kept first"),
        pytest.param(member("a", 4) + member("b", 8, lend=3), {"b": 7}, 5, id="and then what it would lend"),
        pytest.param(member("a", 4, lend=1) + member("b", 8), {"b": 9}, 3, id="what it keeps is safe"),
        pytest.param(member("a", 4, lend=1, borrow=2) + member("b", 8), {}, 6, id="both limits"),
        pytest.param(member("a", 0) + cohort("lab", 6), {}, 6, id="a cohort's own quota"),
        pytest.param(tree(), {"b": 1}, 13, id="hierarchy"),
        pytest.param(tree(left={"borrow": 3}), {}, 7, id="a cohort's borrowing limit"),
        pytest.param(tree(right={"lend": 1}), {"b": 7}, 7, id="a cohort's lending limit"),
    ],
)
def test_the_most_that_queue_a_can_take(queues, used, most):
    before = [job(name, gpus, queue=name) for name, gpus in used.items()]
    asks = [job("more", most + 1, queue="a"), job("most", most, queue="a")]
    *earlier, over, exact = check_all(policy(queues=queues), NODES, before + asks)
    assert [each["verdict"] for each in (*earlier, exact)] == ["admit"] * (len(used) + 1)
    assert over["verdict"] == "deny"
    assert f"has {most} free" in over["message"] or f"never have more than {most}" in over["message"]


@pytest.mark.parametrize("seed", range(20))
def test_taking_all_that_is_offered_never_breaks_a_limit(seed):
    rng = random.Random(seed)
    nominal = {name: rng.randint(0, 8) for name in "abcd"}
    borrow = {name: rng.choice([None, rng.randint(0, 6)]) for name in nominal}
    lend = {name: rng.choice([None, rng.randint(0, nominal[name])]) for name in nominal}
    documents = cohort("x", 0, "top") + cohort("y", 0, "top")
    for name in nominal:
        documents += member(name, nominal[name], rng.choice("xy"), borrow=borrow[name], lend=lend[name])
    queues, used = compiled(policy(queues=documents)).queues, dict.fromkeys(nominal, 0)

    def free(name):
        ledger = Ledger({QuotaKey(each, "gpu", GPU): amount for each, amount in used.items()})
        return ledger.available(queues[name], ("gpu", GPU))

    while open_queues := [name for name in nominal if free(name)]:
        name = rng.choice(open_queues)
        used[name] += rng.randint(1, free(name))
    kept = {name: 0 if lend[name] is None else nominal[name] - lend[name] for name in nominal}
    capped = {name for name in nominal if borrow[name] is not None and used[name] >= nominal[name] + borrow[name]}
    assert all(used[name] == nominal[name] + borrow[name] for name in capped)
    assert all(used[name] >= kept[name] for name in nominal)
    assert sum(used.values()) == sum(nominal.values()) or capped == nominal.keys()


@pytest.mark.parametrize(
    ("quota", "words"),
    [
        ({GPU: 8, "cpu": 3}, "needs 4 cpu (2 pods x 2)"),
        ({GPU: 8, "pods": 1}, "needs 2 pod slots"),
        ({GPU: 8}, "admitted"),
    ],
)
def test_only_covered_resources_have_a_quota(quota, words):
    assert words in check(policy(quota), NODES, job(pods=2, limits={"cpu": "2"}))["message"]


def two_flavors(first=8, old=None, **spec):
    lender = queue("lender", namespace="other", cohortName="lab", quota=0 if first > 2 else 8)
    own = queue(flavors={"gpu": first, "old": 64}, cohortName="lab", **spec)
    return [*policy(queues=own + lender), flavor("old", **old or {})]


@pytest.mark.parametrize(
    ("documents", "objects", "manifest", "chosen"),
    [
        pytest.param(two_flavors(), NODES, job(gpus=4), "gpu", id="the first that fits"),
        pytest.param(two_flavors(3), NODES, job(gpus=4), "old", id="no quota in the first"),
        pytest.param(two_flavors(), [node("g", 2), *NODES[8:]], job(gpus=4), "old", id="no room in the first"),
        pytest.param(two_flavors(), NODES, job(nodeSelector={"pool": "old"}), "old", id="the selector chooses"),
        pytest.param(two_flavors(2), NODES, job(gpus=4), "gpu", id="borrows before it tries the next"),
        pytest.param(
            two_flavors(2, flavorFungibility={"whenCanBorrow": "TryNextFlavor"}), NODES, job(gpus=4), "old", id="or not"
        ),
        pytest.param(
            two_flavors(3, {"nodeTaints": [{"key": "spot", "effect": "NoSchedule"}]}),
            NODES,
            job(gpus=4),
            None,
            id="a flavor's taint keeps it out",
        ),
    ],
)
def test_flavor_order(documents, objects, manifest, chosen):
    assert check(documents, objects, manifest)["podSets"][0]["flavor"] == chosen


def test_each_resource_group_gives_a_flavor():
    queues = queue(resourceGroups=[group({"any": {"cpu": 3}}), group({"gpu": 8})])
    documents = [*policy(queues=queues), kueue("ResourceFlavor", "any")]
    first, second = check_all(documents, NODES, [pod(name, limits={"cpu": "2"}) for name in "ab"])
    assert (first["charge"], first["podSets"][0]["flavor"]) == ({GPU: "1", "cpu": "2"}, "gpu")
    assert "needs 2 cpu of flavor any; queue team has 1 free" in second["message"]


def test_pods_from_before_the_install_are_charged():
    old = pod("old", 6, nodeName="gpu0", phase="Running", labels={QUEUE: "team"})
    assert "has 2 free: it uses 6 of its quota of 8" in check(policy(), [*NODES, old], pod(gpus=3))["message"]
