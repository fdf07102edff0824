"""DRA claims through time: templates that come and change, shared claims, allocations and preemption."""

from types import SimpleNamespace

import pytest

from tests.support.builders import GPU, job, pod, policy, queue
from tests.support.commands import run, run_json, save, saved
from tests.support.dra import CLASSES, LARGE, asking, claim, claim_template, device_class, dra_node, gpu, using
from tests.support.gangs import joining
from tests.support.leader import Leader
from tests.support.waiting import WAIT
from webhook.admission.allocations import validate_allocation
from webhook.mutation.admit import Candidate, admit_create
from webhook.workloads.kinds import POD

CLUSTER = [*CLASSES, *dra_node("n0"), *dra_node("n1")]


def counting(quota=8, *objects, **settings):
    return Leader(policy(quota, deviceClaims="Count", **settings), [*CLUSTER, *objects])


def used(leader):
    return sum(amount for key, amount in leader.state.usage.items() if key.resource == GPU)


def give(leader, name, on, devices, *requests):
    """As the scheduler allocates and binds."""
    leader.put(claim(f"{name}-t", *requests or [asking(len(devices))], on=on, devices=devices))
    statuses = [{"name": "t", "resourceClaimName": f"{name}-t"}]
    leader.edit(name, spec={"nodeName": on}, status={"phase": "Running", "resourceClaimStatuses": statuses})


@pytest.mark.parametrize(("count", "state"), [(8, "admitted"), (9, "waiting")])
@pytest.mark.parametrize("make", [pod, job])
def test_it_waits_for_its_template_and_is_then_held_to_the_quota(make, count, state):
    leader = counting()
    assert leader.submit(make("w", **using("t"))) == "wait"
    assert "needs the ResourceClaimTemplate t, which its namespace does not have yet" in leader.said
    leader.settle()
    leader.put(claim_template("t", asking(count)))
    leader.settle()
    assert (leader.stamp("w").state, used(leader)) == (state, 8 * (state == "admitted"))


def test_a_running_jobs_pod_pays_for_a_template_that_has_grown_or_stays_gated():
    leader = counting(6, claim_template("t", asking(1)))
    leader.submit(job("j", 3, **using("t")))
    leader.put(claim_template("t", asking(3)))
    assert [bool(leader.make_pod("j", rank)) for rank in range(3)] == [True, False, False]
    assert used(leader) == 5


def test_a_pod_is_charged_as_admitted_until_it_is_allocated_and_then_as_it_was_given():
    alternatives = [asking(6, f"!({LARGE})"), asking(2)]
    leader = counting(8, template := claim_template("t", alternatives))
    leader.submit(pod("p", **using("t")))
    leader.put(template, gone=True)
    assert used(leader) == 6
    give(leader, "p", "n0", (0, 1))
    assert (used(leader), leader.state.nodes.used_on("n0")[GPU]) == (2, 2)


def test_pods_from_before_are_charged_when_the_policy_begins_to_count_and_freed_when_it_stops():
    leader = Leader(policy(8), [*CLUSTER, claim_template("t", asking(4))])
    leader.submit(pod("p", **using("t")))
    give(leader, "p", "n0", range(4))
    for setting, expected in (("Count", 4), ("Warn", 0)):
        leader.set_policy(policy(8, deviceClaims=setting))
        assert (used(leader), leader.state.nodes.node("n0").allocatable.get(GPU, 0)) == (expected, 2 * expected)


def test_a_shared_claim_is_charged_once_holds_its_pods_together_and_outlasts_its_first():
    leader = counting(8, claim("c", asking(8)))
    assert [leader.submit(pod(name, **using(shared=["c"]))) for name in "ab"] == ["admit", "admit"]
    assert (used(leader), leader.planned_node("b")) == (8, leader.planned_node("a"))
    leader.remove("a")
    assert used(leader) == 8
    leader.remove("b")
    assert used(leader) == 0


def test_a_sharer_in_flight_takes_over_the_charge():
    leader = counting(8, claim("c", asking(8)))
    leader.submit(pod("a", **using(shared=["c"])))
    manifest, state = pod("b", **using(shared=["c"])), leader.state
    mutation = admit_create(Candidate(POD, manifest, state.read(POD, manifest, "default")), state, "b", "", 1)
    leader.assumptions.assume(mutation, state, [])
    assert used(leader) == 8
    leader.remove("a")
    assert used(leader) == 8
    state.forget("b")
    assert used(leader) == 0


def test_a_jobs_pods_share_one_claim_on_one_node():
    leader = counting(6, claim("c", asking(6)), claim("large", asking(7)))
    assert leader.submit(job("over", 3, **using(shared=["large"]))) == "deny"
    leader.submit(job("j", 3, **using(shared=["c"])))
    assert ({leader.make_pod("j", rank) for rank in range(3)}, used(leader)) == ({"n0"}, 6)


def test_a_claim_is_not_shared_across_queues():
    leader = counting(8, claim("c"), queues=[*queue("a"), *queue("b", 1)])
    leader.submit(pod("a", queue="a", **using(shared=["c"])))
    assert leader.submit(pod("b", queue="b", **using(shared=["c"]))) == "deny"
    assert "with a pod of queue a" in leader.said


def test_the_victim_is_the_one_that_has_the_devices_that_are_wanted():
    owner = queue("owner", 8, cohortName="all", preemption={"reclaimWithinCohort": "Any"})
    documents = policy(
        queues=[*owner, *queue("guest", 0, cohortName="all")],
        defaults=WAIT,
        deviceClaims="Count",
        preemption={"enabled": True, "barePods": True},
    )
    mixed = [gpu(n, "80Gi" if n < 2 else "40Gi") for n in range(4)]
    leader = Leader(
        documents,
        [*CLASSES, *dra_node("n0", mixed), claim_template("t", asking(2)), claim_template("large", asking(2, LARGE))],
    )
    for name, devices in (("older", (0, 1)), ("newer", (2, 3))):
        leader.submit(pod(name, queue="guest", **using("t")))
        give(leader, name, "n0", devices)
    leader.submit(pod("mine", queue="owner", **using("large")))
    leader.settle()
    assert set(leader.deleted) == {"older"}
    leader.remove("older")
    leader.settle()
    assert leader.planned_node("mine") == "n0"


def test_the_commands_see_the_devices(tmp_path):
    leader = counting(16, template := claim_template("t", asking(6)))
    for name in ("a", "b"):
        leader.submit(pod(name, **using("t")))
    give(leader, "a", "n0", range(6))
    objects = [*CLUSTER, device_class("own.example.com"), template, *leader.objects.values()]
    flags = saved(tmp_path, policy(16, deviceClaims="Count"), objects)
    flags[1] = f"--cluster={save(tmp_path / 'snapshot.yaml', run_json('snapshot', *flags))}"
    assert [(each["free"], each["capacity"]) for each in run_json("topology", *flags)] == [(4, 16)]
    assert "fits on n1" in run_json("why", "pod/b", *flags, status=1)[0]["summary"]
    assert "UnmappedDeviceClass" in run("doctor", *flags, "-o", "json", status=1).stdout


def test_doctor_advises_counting_and_policy_init_writes_it(tmp_path):
    flags = saved(tmp_path, policy(), CLUSTER)
    checks = {each["check"] for each in run_json("doctor", *flags, status=None)}
    assert ("ClaimsNotCounted" in checks, "NoDevicePlugin" in checks) == (True, False)
    run("policy", "init", tmp_path / "drafted", flags[1])
    manifests = save(tmp_path / "in.yaml", [pod(**using("t")), claim_template("t", asking(8))])
    (record,) = run_json("check", "-f", manifests, f"--policy={tmp_path / 'drafted'}", flags[1])
    assert record["charge"] == {GPU: "8"}


@pytest.mark.parametrize(("count", "charged"), [(4, 8), (8, 0)])
def test_the_pods_of_a_group_wait_for_their_template_behind_the_gate(count, charged):
    leader = counting()
    for name in "ab":
        leader.submit(pod(name, **using("t"), **joining("g", 2)))
    leader.settle()
    assert all(leader.objects[name]["spec"]["schedulingGates"] for name in "ab")
    leader.put(claim_template("t", asking(count)))
    leader.settle()
    assert used(leader) == charged


@pytest.mark.parametrize(("count", "allowed"), [(1, True), (8, False)])
def test_a_sharer_cannot_have_a_claim_allocated_larger_than_its_payer_was_charged(count, allowed):
    leader = counting(1, claim("c", asking(1)))
    leader.submit(pod("a", **using(shared=["c"]), schedulingGates=[{"name": "example.com/hold"}]))
    leader.put(claim("c", asking(count)))
    assert leader.submit(pod("b", **using(shared=["c"]))) == "admit"
    allocated = claim("c", asking(count), on="n0", devices=range(count))
    allocated["status"]["reservedFor"][0]["name"] = "b"
    stored = SimpleNamespace(fetch=lambda identity: leader.objects[identity.name])
    replica = SimpleNamespace(shared=leader.assumptions.shared, leadership=stored)
    assert validate_allocation(replica, SimpleNamespace(object=allocated, old_object={}), "default").allowed == allowed
