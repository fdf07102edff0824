"""The rules for gangs that have no job object."""

import pytest

from tests.support import gangs
from tests.support.builders import GPU, RACK, check, check_all, job, node, pod, policy, queue, template
from tests.support.leader import Leader
from tests.support.waiting import WAIT
from webhook.model import keys
from webhook.model.instant import format_timestamp
from webhook.mutation.patches import merged, set_at

NODES = [node(f"n{number}", rack=f"r{number // 2}") for number in range(4)]
CONTROLLER = "system:serviceaccount:kube-system:statefulset-controller"


@pytest.fixture
def leader():
    return Leader(policy(32, defaults=WAIT), NODES)


def used(leader):
    return sum(amount for key, amount in leader.state.usage.items() if key.resource == GPU)


def nodes(leader, *names):
    return [leader.planned_node(each) for each in names]


def stored(leader, manifest):
    leader.put(merged(manifest, {"metadata": {"uid": f"uid-{manifest['metadata']['name']}"}}))


def owned(manifest, kind, name):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": f"uid-{name}", "controller": True}
    return merged(manifest, {"metadata": {"ownerReferences": [owner]}})


def submit(leader, manifests, user="researcher"):
    for each in manifests:
        assert leader.submit(each, user) != "deny", leader.said
    leader.settle()


def ordinal(of, index, gpus=8, labels=None, **details):
    labels = {"apps.kubernetes.io/pod-index": str(index), **(labels or {})}
    return owned(pod(f"{of}-{index}", gpus, labels=labels, **details), "StatefulSet", of)


def group_of(lws, number, size=2, gpus=8):
    marks = {"labels": {keys.LWS_NAME: lws}, "annotations": {keys.LWS_SIZE: str(size)}}
    workers = (ordinal(f"{lws}-{number}", index, gpus, **marks) for index in range(1, size))
    return [ordinal(lws, number, gpus, **marks), *workers]


def test_a_group_holds_nothing_until_it_is_complete_and_is_then_placed_by_rank(leader):
    pods = gangs.group_pods("g", 3)
    ranked = [merged(e, {"metadata": {"labels": {keys.POD_GROUP_INDEX: str(2 - n)}}}) for n, e in enumerate(pods)]
    submit(leader, ranked[:2])
    assert (used(leader), nodes(leader, "g-0", "g-1")) == (0, [None, None])
    submit(leader, ranked[2:])
    assert (used(leader), nodes(leader, "g-2", "g-1", "g-0")) == (24, ["n0", "n1", "n2"])


def test_unlike_pods_of_a_group_are_pod_sets_and_a_surplus_one_stays_gated(leader):
    submit(leader, [pod(name, gpus, **gangs.joining("g", 3)) for name, gpus in (("a", 2), ("b", 8), ("c", 8))])
    submit(leader, [pod("d", 8, **gangs.joining("g", 3))])
    assert sorted(each.count for each in leader.stamp("podgroup.g").assignments) == [1, 2]
    assert (used(leader), leader.planned_node("d")) == (18, None)


def test_fast_admission_takes_the_first_pod_for_all(leader):
    first, second, _ = gangs.group_pods("g", 3, annotations={keys.POD_GROUP_FAST: "true"})
    submit(leader, [first])
    assert (used(leader), leader.planned_node("g-0")) == (24, "n0")
    submit(leader, [second])
    assert (used(leader), leader.planned_node("g-1")) == (24, "n1")


@pytest.mark.parametrize(
    ("second", "said"),
    [
        (pod("b", **gangs.joining("g", 3)), "is 3, and that of pod a of the group"),
        (pod("b", labels={keys.POD_GROUP: "g"}), "needs the annotation"),
        (pod("b", **gangs.joining("g", 2, annotations={keys.POD_GROUP_FAST: "true"})), "differ in"),
        (pod("b", queue="other", **gangs.joining("g", 2)), "it is for queue other, and pod a"),
    ],
)
def test_pods_of_a_group_must_agree(second, said):
    leader = Leader(policy(queues=[*queue("default"), *queue("other")]), NODES)
    leader.submit(pod("a", **gangs.joining("g", 2)))
    assert leader.submit(second) == "deny"
    assert said in leader.said


@pytest.mark.parametrize("api_version", [gangs.COSCHEDULING, gangs.VOLCANO])
def test_pods_beyond_min_member_are_decided_singly(leader, api_version):
    stored(leader, gangs.pod_group("g", 2, api_version))
    submit(leader, gangs.group_pods("g", 5, api_version=api_version))
    assert used(leader) == 32
    assert [bool(leader.stamp(f"g-{n}").root) for n in range(4)] == [True, True, False, False]
    assert leader.planned_node("g-4") is None


@pytest.mark.parametrize("ends", [True, False], ids=["a replacement", "a further pod"])
def test_an_owner_that_is_ahead_of_the_cache_keeps_its_pods_in_their_gang(leader, ends):
    stored(leader, gangs.pod_group("g", 2, gangs.VOLCANO))
    *first, third = (owned(each, "ReplicaSet", "rs") for each in gangs.group_pods("g", 3, api_version=gangs.VOLCANO))
    submit(leader, first)
    assert leader.submit(third) == "wait"
    if ends:
        leader.remove("g-0")
    leader.settle()
    assert (leader.planned_node("g-2"), used(leader)) == (("n0", 16) if ends else ("n2", 24))
    assert bool(leader.stamp("g-2").root) == ends


@pytest.mark.parametrize("groups", [[], [gangs.pod_group("g", 1)]], ids=["missing", "of one"])
def test_a_pod_group_that_asks_for_no_gang_makes_none(leader, groups):
    for each in groups:
        stored(leader, each)
    assert leader.submit(gangs.group_pods("g", 1, api_version=gangs.COSCHEDULING)[0]) == "admit"


@pytest.mark.parametrize(
    ("kind", "replicas", "kept"), [("ReplicaSet", 2, 16), ("ReplicaSet", 0, 0), ("Workflow", None, 16), (None, 0, 0)]
)
def test_a_group_whose_pods_have_gone_keeps_its_place_while_their_owner_may_make_them_again(
    leader, kind, replicas, kept
):
    if kind == "ReplicaSet":
        stored(leader, gangs.stateful_set("owner", replicas) | {"kind": kind})
    submit(leader, [owned(each, kind, "owner") if kind else each for each in gangs.group_pods("g", 2)])
    leader.remove("g-0", "g-1")
    leader.settle(20)
    assert used(leader) == kept
    leader.settle(15)
    assert (used(leader), leader.state.jobs) == (0, {})


@pytest.mark.parametrize(
    ("annotations", "phase", "kept"),
    [
        ({}, "Succeeded", 0),
        ({}, "Failed", 16),
        ({keys.POD_GROUP_RETRIABLE: "false"}, "Failed", 0),
        ({keys.POD_GROUP_SERVING: "true"}, "Succeeded", 16),
    ],
)
def test_when_a_group_has_ended(leader, annotations, phase, kept):
    submit(leader, gangs.group_pods("g", 2, annotations=annotations))
    for name in ("g-0", "g-1"):
        leader.edit(name, status={"phase": phase})
    leader.settle()
    assert used(leader) == kept


@pytest.mark.parametrize("allowed", [False, True])
def test_a_bare_group_is_evicted_whole_and_only_if_the_policy_allows(allowed):
    owner = queue("owner", 32, cohortName="all", preemption={"reclaimWithinCohort": "Any"})
    queues = [*owner, *queue("guest", 0, cohortName="all")]
    leader = Leader(policy(queues=queues, defaults=WAIT, preemption={"enabled": True, "barePods": allowed}), NODES)
    submit(leader, gangs.group_pods("g", 2, queue="guest"))
    submit(leader, [job("mine", 3, 8, queue="owner")])
    assert set(leader.deleted) == ({"g-0", "g-1"} if allowed else set())


def test_pods_that_were_admitted_one_by_one_go_on_so_and_are_charged_once(leader):
    stored(leader, gangs.stateful_set("s", 3, required=RACK))
    # No gang is made of pods that Kubernetes' controller did not send.
    submit(leader, [ordinal("s", 0, required=RACK)])
    submit(leader, [ordinal("s", 1, required=RACK)], CONTROLLER)
    assert (used(leader), leader.state.jobs) == (16, {})
    leader.remove("s-0", "s-1")
    stored(leader, gangs.stateful_set("s", 2, required=RACK))
    submit(leader, [ordinal("s", 0, required=RACK)], CONTROLLER)
    assert (used(leader), leader.stamp("s-0").root) == (16, leader.objects["statefulset.s"]["metadata"]["uid"])


def test_each_group_is_a_gang_and_one_that_is_scaled_away_is_released(leader):
    stored(leader, gangs.leader_worker_set("l", 2, groups=3, required=RACK))
    submit(leader, [each for number in range(3) for each in group_of("l", number)], CONTROLLER)
    assert nodes(leader, "l-0", "l-0-1", "l-1", "l-1-1", "l-2", "l-2-1") == ["n0", "n1", "n2", "n3", None, None]
    stored(leader, gangs.leader_worker_set("l", 2, groups=1, required=RACK))
    leader.remove("l-1", "l-1-1", "l-2", "l-2-1")
    leader.settle()
    assert (used(leader), len(leader.state.jobs)) == (16, 1)


@pytest.mark.parametrize(("gpus", "same"), [(8, True), (4, False)])
def test_a_rolled_group_keeps_its_plan_unless_its_shape_changes(leader, gpus, same):
    stored(leader, gangs.leader_worker_set("l", 2))
    submit(leader, group_of("l", 0), CONTROLLER)
    before = leader.stamp("leaderworkerset.l-0").id
    updated = gangs.leader_worker_set("l", 2, gpus)
    updated["spec"]["leaderWorkerTemplate"]["workerTemplate"]["spec"]["containers"][0] |= {
        "image": "newer",
        # As kubectl sends it. LeaderWorkerSet's webhook stored the first as text.
        "resources": {"limits": {GPU: gpus}},
    }
    stored(leader, updated)
    leader.remove("l-0", "l-0-1")
    submit(leader, group_of("l", 0, gpus=gpus), CONTROLLER)
    assert (leader.stamp("leaderworkerset.l-0").id == before, used(leader)) == (same, 2 * gpus)
    assert all(nodes(leader, "l-0", "l-0-1"))


def test_a_leader_without_gpus_is_no_part_of_the_gang(leader):
    stored(leader, gangs.leader_worker_set("l", 3, leader=template(0)))
    submit(leader, group_of("l", 0, 3)[1:], CONTROLLER)
    assert [(each.name, each.count) for each in leader.stamp("leaderworkerset.l-0").assignments] == [("worker", 2)]
    assert nodes(leader, "l-0-1", "l-0-2") == ["n0", "n1"]


@pytest.mark.parametrize("api_version", [gangs.COSCHEDULING, gangs.VOLCANO])
def test_a_pod_without_gpus_counts_towards_min_member(leader, api_version):
    stored(leader, group := gangs.pod_group("g", 3, api_version))
    submit(leader, workers := gangs.group_pods("g", 2, api_version=api_version))
    assert used(leader) == 0
    stored(leader, launcher := pod("launcher", 0, **gangs.joining("g", 3, api_version)))
    leader.settle()
    assert nodes(leader, "g-0", "g-1") == ["n0", "n1"]
    records = check_all(policy(32), [*NODES, group], [launcher, *workers])
    assert (records[-1]["verdict"], [each["warnings"] for each in records]) == ("admit", [[], [], []])


def test_a_leader_with_a_device_that_is_no_accelerator_leaves_the_gang_whole():
    leader, hca = Leader(policy(8, defaults=WAIT), NODES), {"rdma/hca": "1"}
    stored(leader, gangs.leader_worker_set("l", 3, leader=template(0, limits=hca)))
    stored(leader, ordinal("l", 0, 0, {keys.LWS_NAME: "l"}, limits=hca))
    submit(leader, group_of("l", 0, 3)[1:], CONTROLLER)
    assert nodes(leader, "l-0-1", "l-0-2") == [None, None]


def unlabel(leader, *names):
    for name in names:
        leader.put(set_at(leader.objects[name], ("metadata", "labels", keys.POD_GROUP), None))


def test_pods_that_drop_their_groups_label_are_stopped_and_released_all_the_same(leader):
    submit(
        leader, [merged(each, {"metadata": {"labels": {keys.TIME_LIMIT: "10"}}}) for each in gangs.group_pods("g", 2)]
    )
    unlabel(leader, "g-0", "g-1")
    leader.settle(12)
    assert set(leader.deleted) == {"g-0", "g-1"}
    leader.remove("g-0", "g-1")
    leader.settle()
    assert leader.state.jobs == {}


def test_a_pod_that_leaves_its_group_joins_the_line_at_the_back():
    leader = Leader(policy(8, defaults=WAIT), NODES)
    submit(leader, [pod("running", 8), job("first", 1, 8), pod("late", 8, **gangs.joining("g", 2))])
    unlabel(leader, "late")
    leader.settle()
    leader.remove("running")
    leader.settle()
    assert [leader.stamp(each).state for each in ("first", "late")] == ["admitted", "waiting"]


@pytest.mark.parametrize(
    ("phases", "left", "rerun", "charged"),
    [
        pytest.param(("Running", "Running"), False, {"size": 4, "queue": "a"}, {"a": 32}, id="larger"),
        pytest.param(("Running", "Running"), False, {"size": 2, "queue": "b"}, {"b": 16}, id="in another queue"),
        pytest.param(("Succeeded", "Failed"), False, {"size": 2, "queue": "a"}, {"a": 16}, id="after a success"),
        pytest.param(("Failed", "Failed"), True, {"size": 2, "gpus": 4, "queue": "a"}, {"a": 8}, id="of another shape"),
    ],
)
def test_a_rerun_under_the_same_name_is_a_group_of_its_own(phases, left, rerun, charged):
    leader = Leader(policy(queues=[*queue("a", 32), *queue("b", 32)]), NODES)
    submit(leader, [owned(each, "Workflow", "w") for each in gangs.group_pods("g", 2, queue="a")])
    for number, phase in enumerate(phases):
        leader.edit(f"g-{number}", status={"phase": phase})
        leader.settle()
    leader.remove(*(() if left else ("g-0", "g-1")))
    names = [f"again-{number}" for number in range(rerun["size"])]
    for name, each in zip(names, gangs.group_pods("g", **rerun), strict=True):
        assert not any(leader.planned_node(earlier) for earlier in names if earlier in leader.objects)
        submit(leader, [set_at(each, ("metadata", "name"), name)])
    assert all(nodes(leader, *names))
    assert {key.queue: amount for key, amount in leader.state.usage.items()} == charged


def test_a_stateful_set_that_stops_asking_for_a_topology_can_roll_at_full_quota():
    leader = Leader(policy(16, defaults=WAIT), NODES)
    stored(leader, gangs.stateful_set("s", 2, required=RACK))
    submit(leader, [ordinal("s", index, required=RACK) for index in range(2)], CONTROLLER)
    stored(leader, gangs.stateful_set("s", 2))
    leader.remove("s-1")
    submit(leader, [ordinal("s", 1)], CONTROLLER)
    assert (used(leader), bool(leader.planned_node("s-1"))) == (16, True)


def test_a_pod_group_keeps_no_slot_for_a_pod_that_came_as_a_surge(leader):
    stored(leader, gangs.pod_group("g", 2))
    submit(leader, gangs.group_pods("g", 3, api_version=gangs.COSCHEDULING))
    leader.remove("g-0")
    leader.settle()
    assert used(leader) == 16


def test_a_queue_label_on_one_template_counts_for_the_whole_group():
    leader = Leader(policy(queues=[*queue("a", 32), *queue("b", 32)]), NODES)
    stored(leader, gangs.leader_worker_set("l", 2, leader=template(8, labels={keys.QUEUE: "a"})))
    submit(leader, group_of("l", 0), CONTROLLER)
    assert all(nodes(leader, "l-0", "l-0-1"))


@pytest.mark.parametrize("in_the_spec", [0, 2])
def test_a_group_is_planned_for_the_gpus_that_its_pods_have(leader, in_the_spec):
    stored(leader, gangs.leader_worker_set("l", 2, in_the_spec))
    submit(leader, group_of("l", 0)[:1], CONTROLLER)
    assert (used(leader), leader.planned_node("l-0")) == (16, "n0")


def test_pods_wait_a_while_for_a_pod_group_that_the_cache_lacks(leader):
    stored(leader, gangs.pod_group("g", 2))
    created = {"metadata": {"creationTimestamp": format_timestamp(leader.state.wall())}}
    leader.submit(merged(gangs.group_pods("g", 1, api_version=gangs.COSCHEDULING)[0], created))
    leader.remove("g")
    leader.settle(20)
    assert leader.planned_node("g-0") is None
    leader.settle(15)
    assert leader.planned_node("g-0") == "n0"


def test_the_gated_pods_of_a_deleted_leader_worker_set_are_not_started(leader):
    stored(leader, gangs.leader_worker_set("l", 5))
    submit(leader, group_of("l", 0, 5), CONTROLLER)
    leader.remove("l", "leaderworkerset.l-0")
    leader.settle()
    assert used(leader) == 0


def test_check_lets_a_leader_worker_set_replace_its_own_groups(leader):
    stored(leader, manifest := gangs.leader_worker_set("l", 2, groups=2))
    submit(leader, [*group_of("l", 0), *group_of("l", 1)], CONTROLLER)
    record = check(policy(32), [*NODES, *(node(f"spare{n}") for n in range(4)), *leader.objects.values()], manifest)
    assert (record["verdict"], record["name"]) == ("admit", "l")
