"""A controller whose creates are rejected after gpuwarden allowed them holds no more than it lacks."""

import pytest
import yaml

from tests.support.builders import compiled, job, kueue, node, pod, policy, queue
from tests.support.commands import run, run_json, saved
from tests.support.constraints import apart, term
from tests.support.owners import Cluster, controller, owned, two_queues, with_uid
from tests.support.simulation import Write
from webhook.admission import owned as owned_creates
from webhook.kube import journal
from webhook.model.stamp import stamp_of
from webhook.mutation.patches import merged

UNKNOWN = with_uid({"apiVersion": "example.com/v1", "kind": "Workflow", "metadata": {"name": "w"}})


def replica_set(replicas, name="d"):
    return with_uid(controller("ReplicaSet", name, replicas))


def cluster_with(clock, *owners):
    return Cluster(clock, two_queues(), [each for each in owners if each is not UNKNOWN])


@pytest.mark.parametrize("stages", [1, 2], ids=["before validate", "after validate"])
@pytest.mark.parametrize(
    ("owner", "make", "stored", "held"),
    [
        (replica_set(1), pod, 0, 1),
        (replica_set(3), pod, 0, 3),
        (replica_set(5), pod, 3, 2),
        (replica_set(0), pod, 0, 1),
        (with_uid(controller("DaemonSet")), pod, 0, 1),
        (with_uid(controller("CronJob")), job, 0, 1),
        (UNKNOWN, pod, 0, 1),
        (UNKNOWN, job, 2, 3),
    ],
)
def test_retries_under_new_names_hold_what_the_owner_lacks(clock, owner, make, stored, held, stages):
    cluster, made = cluster_with(clock, owner), owned(make("x-"), owner)
    for _ in range(stored):
        cluster.create(made)
        cluster.deliver()
    refusals = [cluster.create(made, stages=stages).refusal for _ in range(10)]
    assert cluster.used() == stored + held
    assert refusals[:held] == [""] * held
    assert all(each.startswith("[Unavailable]") and "try again" in each for each in refusals[held:])
    assert f"{owner['kind']} {owner['metadata']['name']} has {held} create" in refusals[-1]

    cluster.wait(36)
    assert cluster.used() == stored
    assert not cluster.create(made).refusal


@pytest.mark.parametrize(("kind", "make"), [("StatefulSet", pod), ("CronJob", job)])
def test_retries_under_one_name_are_allowed_and_charged_once(clock, kind, make):
    cluster = cluster_with(clock, owner := with_uid(controller(kind)))
    assert not any(cluster.create(owned(make("d-0", gpus=8), owner), stages=2).refusal for _ in range(10))
    assert cluster.used() == 8


def test_other_owners_and_work_without_one_go_on(clock):
    cluster = cluster_with(clock, stuck := replica_set(1), other := replica_set(1, "other"))
    for _ in range(10):
        cluster.create(owned(pod("x-", 8), stuck), stages=2)
    assert not any(cluster.create(each).refusal for each in (owned(pod("y-"), other), pod("z-"), pod("z-")))


def test_pods_of_another_namespace_do_not_count_for_an_owner(clock):
    owner = replica_set(2)
    cluster = cluster_with(clock, owner, owned(pod("stranger", 0, namespace="elsewhere"), owner))
    assert not any(cluster.create(owned(pod("x-"), owner)).refusal for _ in range(2))


@pytest.mark.parametrize("cached", [None, 1, 50], ids=["new", "scaled up", "known"])
def test_fifty_replicas_never_wait_for_the_watch(clock, cached):
    cluster = cluster_with(clock, *([replica_set(cached)] if cached else []))
    cluster.store.put(owner := replica_set(50))
    assert not any(cluster.create(owned(pod("x-"), owner)).refusal for _ in range(50))
    assert cluster.used() == 50


def test_the_pods_of_a_job_never_wait_for_the_watch(clock):
    cluster = cluster_with(clock)
    stored = cluster.create(job("j", 50)).obj
    child = owned(merged(stored["spec"]["template"], pod("j-")), stored)
    assert not any(cluster.create(child).refusal for _ in range(50))
    assert cluster.used() == 50


def test_a_burst_of_an_unknown_controller_waits_for_the_watch_only_as_it_doubles(clock, monkeypatch):
    cluster, pauses = cluster_with(clock), []

    def pause():
        pauses.append(cluster.used())
        cluster.deliver()
        return True

    monkeypatch.setattr(owned_creates, "_pause", pause)
    assert not any(cluster.create(owned(pod("x-"), UNKNOWN)).refusal for _ in range(50))
    assert pauses == [1, 3, 7, 15, 31]


def test_a_create_that_is_overdue_is_not_waited_for(clock, monkeypatch):
    cluster = cluster_with(clock)
    cluster.create(owned(pod("x-"), UNKNOWN), stages=2)
    cluster.wait(3)
    monkeypatch.setattr(owned_creates, "_pause", lambda: pytest.fail("it waited"))
    assert "[Unavailable]" in cluster.create(owned(pod("x-"), UNKNOWN)).refusal


def test_a_second_call_about_one_create_is_not_a_second_create(clock):
    cluster = cluster_with(clock, owner := replica_set(1))
    first = cluster.create(owned(pod("x-"), owner), stages=1)
    assert not cluster.create(first.obj).refusal
    assert cluster.used() == 1


def test_the_next_leader_keeps_the_limit(clock):
    cluster = cluster_with(clock, owner := replica_set(1))
    cluster.create(owned(pod("x-"), owner), stages=2)
    cluster.take_over()
    assert "1 create in flight" in cluster.create(owned(pod("x-"), owner)).refusal


@pytest.mark.parametrize("new_leader", [False, True])
def test_a_create_that_the_api_server_tries_under_a_second_name_is_charged_once(clock, new_leader):
    cluster = cluster_with(clock)
    mutated = cluster.create(pod("x-", 4), stages=1).obj
    attempts = [Write(merged(mutated, {"metadata": {"name": name}}), None, "me", clock.now) for name in ("x-a", "x-b")]
    for attempt in attempts:
        # Only /validate is called again, with the same stamp and a new name and UID.
        attempt.stages.remove("mutate")
        cluster.server.writes.append(attempt)
        cluster.server.advance(attempt, [cluster.replica])
        if new_leader:
            cluster.take_over()
        assert cluster.used() == 4
    assert [each.refusal[:13] for each in attempts] == ["", "[Unavailable]"]


def test_queues_shows_what_is_in_flight_and_a_snapshot_keeps_it(clock, tmp_path):
    cluster = cluster_with(clock)
    stored = cluster.create(pod("stored", 2)).obj
    cluster.create(pod("rejected", 8), stages=2)
    lease = {**cluster.store.lease, "apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}
    annotations = lease["metadata"]["annotations"]
    annotations[journal.ANNOTATION] = annotations[journal.ANNOTATION].replace('"address":""', '"address":"leader:1"')
    flags = saved(tmp_path, two_queues(), [node("n0"), stored, lease])

    default, serving = run_json("queues", *flags)
    assert (default["inFlight"], serving["inFlight"]) == (["Pod default/rejected"], [])
    assert [default["quotas"][0][key] for key in ("used", "inFlight", "available")] == ["2", "8", "54"]
    header, row, *_, last = run("queues", *flags).stdout.splitlines()
    assert dict(zip(header.split(), row.split(), strict=False))["IN-FLIGHT"] == "8"
    assert last == "In flight in default: Pod default/rejected"

    snapshot = run("snapshot", *flags).stdout
    assert "leader:1" not in snapshot
    assert run_json("queues", *saved(tmp_path, two_queues(), list(yaml.safe_load_all(snapshot)))) == [default, serving]


@pytest.mark.parametrize("annotations", [{}, {journal.ANNOTATION: "{"}, {journal.ANNOTATION: 1}])
def test_without_a_readable_journal_queues_does_not_claim_that_nothing_is_in_flight(tmp_path, annotations):
    metadata = {"name": "gpuwarden", "annotations": annotations}
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}
    default, _ = run_json("queues", *saved(tmp_path, two_queues(), [lease]))
    assert (default["inFlight"], default["quotas"][0]["inFlight"]) == (None, None)


@pytest.mark.parametrize("stages", [1, 2], ids=["before validate", "after validate"])
def test_jobs_of_one_generate_name_keep_off_each_others_hosts(clock, stages):
    rule = apart(term(mismatchLabelKeys=["job-name"]))
    cluster, manifest = cluster_with(clock), job("j-", 2, labels={"app": "x"}, affinity=rule)
    writes = [cluster.create(manifest, stages=stages) for _ in range(2)]
    assert [stamp_of(each.obj).assignments[0].nodes for each in writes] == [{"n0": 2}, {"n1": 2}]


@pytest.mark.parametrize(("creates", "held"), [(1, 0), (60, 60)], ids=["alone", "in a burst"])
def test_a_burst_gets_longer_to_reach_validate(clock, creates, held):
    cluster = cluster_with(clock)
    writes = [cluster.create(pod(f"p{number}"), stages=1) for number in range(creates)]
    cluster.wait(12)
    for each in writes[1:]:
        cluster.server.advance(each, [cluster.replica])
    cluster.wait(1)
    assert cluster.used() == held
    cluster.wait(4)
    assert cluster.used() == creates - 1


def test_a_create_stays_in_the_lease_when_its_queue_is_renamed(clock):
    def named(name):
        return policy(queues=[queue(name, 8)[0], kueue("LocalQueue", "team", "default", clusterQueue=name)])

    cluster = Cluster(clock, named("old"))
    assert not cluster.create(pod("first", 8), stages=2).refusal
    cluster.policy = compiled(named("new"))
    cluster.replica.state.set_policy(cluster.policy)
    cluster.replica.step()
    cluster.take_over()
    assert "[OverQuota]" in cluster.create(pod("second", 8)).refusal
