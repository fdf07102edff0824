"""Placement by NUMA zone, and what Volcano is told about it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.builders import (
    GPU,
    HOST,
    RACK,
    check,
    check_all,
    container,
    flavor,
    job,
    node,
    pod,
    policy,
    queue,
    state_of,
    topology,
)
from tests.support.kinds import (
    NUMA,
    guaranteed,
    kubeflow,
    numatopology,
    outcome,
    plan,
    resource_topology,
    role,
    task,
    vcjob,
)
from tests.support.leader import Leader
from webhook.admission.preview import Preview
from webhook.files.errors import InputError
from webhook.model.raw import Raw
from webhook.plugins.numa.index import RESOURCE_TOPOLOGIES
from webhook.plugins.numa.reports import read_resource_topology

SINGLE = {NUMA: "single-numa-node"}
NO_ROOM, IMPOSSIBLE = ("wait", "NoRoom"), ("deny", "Impossible")


def cpu_nodes(*policies, free=((12, 12), (20, 20))):
    names = [f"node-{number + 1}" for number in range(len(free))]
    reports = [
        numatopology(name, zones, policy=each)
        for name, zones, each in zip(names, free, policies * len(free), strict=False)
    ]
    return [
        node(name, 0, resources={"cpu": str(sum(zones))}) for name, zones in zip(names, free, strict=True)
    ] + reports


def gpu_nodes(**free):
    return [each for name, zones in free.items() for each in (node(name), resource_topology(name, zones))]


def cpu_job(cpus, numa_policy, replicas=1):
    return vcjob("vj", task("test", replicas, 0, limits=guaranteed(cpus), fields={"topologyPolicy": numa_policy}))


def patched(record):
    template = record["object"]["spec"].get("template", record["object"])
    return template["metadata"].get("annotations", {}).get(NUMA), template["spec"].get("schedulerName")


@pytest.mark.parametrize("numa_policy", ["best-effort", "restricted", "single-numa-node"])
def test_sixteen_cpus_go_to_the_node_with_a_zone_that_holds_them(numa_policy):
    record = check(policy(), cpu_nodes(numa_policy), cpu_job(16, numa_policy))
    assert (plan(record), record["warnings"]) == ({"node-2": 1}, [])


def test_without_a_policy_the_tighter_node_wins():
    assert plan(check(policy(), cpu_nodes("best-effort"), pod(gpus=0, queue="team", limits=guaranteed(16)))) == {
        "node-1": 1
    }


@pytest.mark.parametrize(
    ("numa_policy", "free", "cpus", "expected"),
    [
        ("best-effort", (10, 10), 16, ("admit", "Admitted")),
        ("restricted", (10, 10), 16, NO_ROOM),
        ("restricted", (15, 15), 24, ("admit", "Admitted")),
        ("restricted", (10, 10), 24, NO_ROOM),
        ("single-numa-node", (10, 10), 16, NO_ROOM),
        ("single-numa-node", (20, 20), 24, IMPOSSIBLE),
    ],
)
def test_each_policy_on_two_zones_of_twenty_cpus(numa_policy, free, cpus, expected):
    cluster = [node("n1", 0), numatopology("n1", free, size=20, policy=numa_policy)]
    assert outcome(check(policy(), cluster, cpu_job(cpus, numa_policy))) == expected


def test_reserved_cpus_come_off_the_first_zone():
    cluster = [node("n1", 0), numatopology("n1", (8, 8), policy="single-numa-node", resReserved={"cpu": "500m"})]
    record = check(policy(), cluster, cpu_job(8, "single-numa-node", replicas=2))
    assert outcome(record) == IMPOSSIBLE
    assert "node n1 has 7+8 cpu by zone" in record["message"]


def rack_of_split_nodes_and_a_looser_one():
    tight = [node("a1", rack="tight"), node("a2", rack="tight")]
    fillers = [pod(f"fill-{name}", 4, namespace="kube-system", nodeName=name) for name in ("a1", "a2")]
    loose = [node("b1", rack="loose"), node("b2", rack="loose")]
    zones = {"a1": (3, 1), "a2": (1, 3), "b1": (4, 4), "b2": (4, 4)}
    reports = [resource_topology(name, free, policy="best-effort") for name, free in zones.items()]
    return tight + fillers + loose + reports


def test_a_gang_skips_a_tighter_rack_whose_zones_are_split():
    cluster = rack_of_split_nodes_and_a_looser_one()
    for each in cluster[4:6]:
        each["status"]["allocatable"] = {**each["status"]["allocatable"], GPU: "5"}
    assert plan(check(policy(), cluster, job("j", 2, 4, required=RACK))) == {"a1": 1, "a2": 1}
    assert plan(check(policy(), cluster, job("j", 2, 4, required=RACK, annotations=SINGLE))) == {"b1": 1, "b2": 1}


def test_a_gang_that_finds_only_split_zones_hears_how_they_are_split():
    record = check(policy(), gpu_nodes(a1=(3, 1), a2=(1, 3)), job("j", 2, 4, required=RACK, annotations=SINGLE))
    assert outcome(record) == NO_ROOM
    assert (
        "needs 4 nvidia.com/gpu in one NUMA zone for each of 2 pods, all inside one example.com/rack "
        "(NUMA policy single-numa-node); node a1 has 3+1 nvidia.com/gpu free by zone."
    ) in record["message"]


def test_fewer_zones_are_not_worth_more_racks():
    zones = {"a1": (3, 3), "a2": (4, 1), "b1": (4, 0)}
    cluster = [node(name, allocatable=sum(free), rack=name[0]) for name, free in zones.items()]
    cluster += [resource_topology(name, free, policy="best-effort") for name, free in zones.items()]
    loose = {NUMA: "best-effort"}
    assert plan(check(policy(), cluster, job("j", 2, 4, preferred=RACK, annotations=loose))) == {"a1": 1, "a2": 1}
    assert plan(check(policy(), cluster, job("j", 2, 4, annotations=loose))) == {"a2": 1, "b1": 1}


def test_the_kubelets_own_policy_binds_a_pod_that_asks_for_nothing():
    documents = [topology((RACK,)), flavor(), *queue()]
    record = check(documents, gpu_nodes(n1=(3, 1), n2=(4, 4)), pod(gpus=4))
    assert record["object"]["spec"]["nodeSelector"][HOST] == "n2", "the Topology has no host level, but zones need one"
    assert patched(record) == (None, None)
    refused = check(documents, gpu_nodes(n1=(4, 4)), pod(gpus=8))
    assert outcome(refused) == IMPOSSIBLE
    assert "(the kubelet's policy single-numa-node); node n1 has 4+4 nvidia.com/gpu by zone" in refused["message"]


@pytest.mark.parametrize(
    ("limits", "expected"),
    [(guaranteed(8), "wait"), ({"cpu": "8"}, "admit"), (guaranteed("8500m"), "admit")],
    ids=["guaranteed", "burstable", "fractional"],
)
def test_gpus_and_exclusive_cpus_must_share_the_zone(limits, expected):
    cluster = [node("n1"), resource_topology("n1", (4, 0), cpus=(4, 32))]
    assert check(policy(), cluster, pod(gpus=2, limits=limits))["verdict"] == expected


@pytest.mark.parametrize(("scope", "expected"), [("container", "admit"), ("pod", "deny")])
def test_containers_align_one_by_one_unless_the_scope_is_the_pod(scope, expected):
    cluster = [node("n1"), resource_topology("n1", (4, 4), scope=scope)]
    assert check(policy(), cluster, pod(containers=[container(3, "a"), container(3, "b")]))["verdict"] == expected


def test_an_init_containers_gpus_need_a_zone_too():
    manifest = pod(gpus=0, initContainers=[container(4, "warm-up")])
    assert plan(check(policy(), gpu_nodes(n1=(3, 1), n2=(4, 4)), manifest)) == {"n2": 1}


def test_a_restricted_kubelet_wants_as_many_zones_for_cpus_as_for_gpus():
    cluster = [node("n1"), resource_topology("n1", (4, 4), cpus=(32, 32), policy="restricted")]
    assert check(policy(), cluster, pod(gpus=8, limits=guaranteed(48)))["verdict"] == "admit"
    record = check(policy(), cluster, pod(gpus=8, limits=guaranteed(8)))
    assert outcome(record) == IMPOSSIBLE
    assert "2 zones for nvidia.com/gpu and 1 zone for cpu" in record["message"]


def test_planned_pods_count_against_zones_before_any_report():
    records = check_all(policy(), gpu_nodes(n1=(4, 4)), [pod("a", 3), pod("b", 3), pod("c", 2), pod("d", 1)])
    assert [each["verdict"] for each in records] == ["admit", "admit", "wait", "admit"]


def test_earlier_pod_sets_of_a_job_count_against_zones():
    manifest = kubeflow(Worker=role(2, 3), Chief=role(1, 2))
    assert plan(check(policy(), gpu_nodes(n1=(4, 4), n2=(4, 4)), manifest)) == {"worker": {"n1": 2}, "chief": {"n2": 1}}


@pytest.mark.parametrize("reported", [(4, 4), (1, 4), (1, 1)], ids=["neither", "one", "both"])
def test_bound_pods_count_once_whether_or_not_the_exporter_has_seen_them(reported):
    running = [pod(name, 3, nodeName="n1") for name in ("a", "b")]
    records = check_all(policy(16), gpu_nodes(n1=reported) + running, [pod("c", 2), pod("d", 1), pod("e", 1)])
    assert [each["verdict"] for each in records] == ["wait", "admit", "admit"]


def test_cpus_in_the_shared_pool_take_nothing_from_a_zone():
    cluster = [node("n1", 0), numatopology("n1", (8, 8), policy="single-numa-node")]
    for limits, verdict in (({"cpu": "2"}, "admit"), (guaranteed(2), "wait")):
        neighbour = pod("agent", 0, nodeName="n1", limits=limits)
        assert check(policy(), [*cluster, neighbour], cpu_job(8, "single-numa-node", 2))["verdict"] == verdict


def test_reports_may_come_change_and_go():
    state = state_of(policy(64), [node("n1")])

    def fits(free):
        report = free and read_resource_topology(Raw(resource_topology("n1", free, size=2)))
        state.put(RESOURCE_TOPOLOGIES, ("", "n1"), report)
        answer = Preview(state).check(pod(gpus=2))["verdict"] == "admit"
        for claim in list(state.assumed):
            state.forget(claim)
        return answer

    assert [fits(each) for each in (None, (1, 1), (1, 1, 1, 2), (1, 1), None)] == [True, False, True, False, True]


def test_the_two_reports_of_a_node_are_read_together():
    cluster = [*gpu_nodes(n1=(4, 4)), numatopology("n1", (8,), policy="single-numa-node")]
    assert check(policy(), cluster, pod(gpus=4, limits=guaranteed(8)))["verdict"] == "admit"
    assert check(policy(), cluster, job("j", 2, 4, limits=guaranteed(8)))["verdict"] == "deny"


@pytest.mark.parametrize(
    ("queue_policy", "node_policies", "details", "expected"),
    [
        ("restricted", ["restricted"], {}, ("restricted", "volcano")),
        ("restricted", ["best-effort", "restricted"], {}, ("restricted", "volcano")),
        ("restricted", ["best-effort"], {}, (None, None)),
        ("Auto", ["single-numa-node"], {}, ("single-numa-node", "volcano")),
        ("Auto", ["none"], {}, (None, None)),
        ("restricted", ["restricted"], {"schedulerName": "mine"}, (None, "mine")),
        ("restricted", ["restricted"], {"annotations": {NUMA: "none"}}, ("none", None)),
        (
            "restricted",
            ["restricted"],
            {"hostNetwork": True, "volumes": [{"name": "v", "ephemeral": {}}]},
            (None, None),
        ),
        (None, ["best-effort"], {"annotations": {NUMA: "best-effort"}}, ("best-effort", "volcano")),
        (None, ["restricted"], {"annotations": {NUMA: "best-effort"}}, ("best-effort", None)),
    ],
)
@pytest.mark.parametrize("make", [pod, job])
def test_volcano_is_told_only_where_it_cannot_strand_the_pod(make, queue_policy, node_policies, details, expected):
    manifest = make(gpus=0, queue="team", limits=guaranteed(8), **details)
    documents, cluster = policy(defaults={"numaPolicy": queue_policy}), cpu_nodes(*node_policies)
    record = check(documents, cluster, manifest)
    assert (record["verdict"], patched(record)) == ("admit", expected)
    assert check(documents, cluster, record["object"])["patch"] == []


def test_auto_says_nothing_for_a_gang_on_nodes_of_two_policies():
    cluster = cpu_nodes("restricted", "best-effort", free=((8, 0), (8, 0)))
    record = check(policy(defaults={"numaPolicy": "Auto"}), cluster, job("j", 2, 0, queue="team", limits=guaranteed(8)))
    assert (plan(record), patched(record)) == ({"node-1": 1, "node-2": 1}, (None, None))


def test_a_waiting_pod_gets_the_scheduler_that_it_cannot_be_given_later():
    cluster = [node("n1", 0), numatopology("n1", (4, 4), size=8, policy="restricted")]
    record = check(
        policy(defaults={"numaPolicy": "restricted"}), cluster, pod(gpus=0, queue="team", limits=guaranteed(8))
    )
    assert (record["verdict"], patched(record)) == ("wait", (None, "volcano"))


def test_a_waiting_job_is_told_once_it_starts_and_its_replacements_keep_to_that_policy():
    cluster = cpu_nodes("restricted", "best-effort", "restricted", free=((8, 8), (8, 8), (8, 8)))
    leader = Leader(policy({"cpu": 8}, defaults={"numaPolicy": "restricted", "overQuota": "Wait"}), cluster)
    verdicts = [leader.submit(job(name, 1, 0, queue="team", limits=guaranteed(8))) for name in ("first", "j")]
    assert (verdicts, patched({"object": leader.objects["j"]})) == (["admit", "wait"], (None, "volcano"))
    leader.remove("first")
    assert leader.release() == ["j"]
    assert patched({"object": leader.objects["j"]}) == ("restricted", "volcano")
    leader.put({**cluster[0], "spec": {"unschedulable": True}})
    assert leader.make_pod("j", 0) == "node-3"


def test_a_pod_of_very_many_containers_is_judged_by_its_largest():
    crowd = [container(0, f"c{n}", guaranteed("10m")) for n in range(300)]
    manifest = pod(containers=[*crowd, container(4, limits=guaranteed(1))])
    assert plan(check(policy(), gpu_nodes(n1=(3, 1), n2=(4, 4)), manifest)) == {"n2": 1}


def test_a_volcano_job_is_kept_to_nodes_of_its_very_policy():
    assert plan(check(policy(), cpu_nodes("restricted", "best-effort"), cpu_job(16, "restricted"))) == {"node-1": 1}
    record = check(policy(), cpu_nodes("best-effort"), cpu_job(8, "restricted"))
    assert outcome(record) == IMPOSSIBLE
    assert "There is room on 2 nodes with policy best-effort" in record["message"]


def test_a_strict_policy_keeps_off_nodes_that_cannot_be_seen_while_others_can():
    record = check(policy(), [node("blind"), *gpu_nodes(seen=(3, 1))], pod(gpus=4, annotations=SINGLE))
    assert outcome(record) == NO_ROOM


@pytest.mark.parametrize(
    ("reports", "limits", "warning"),
    [
        ([], guaranteed(4), "is not checked: there is no zone data"),
        ([resource_topology("other", (4, 4))], guaranteed(4), "is not checked on n1: there is no zone data"),
        ([numatopology("n1", (8, 8))], guaranteed(4), "is not checked for nvidia.com/gpu on n1"),
        ([resource_topology("n1", (4, 4), cpus=(8, 8), policy="none")], guaranteed(4), "is not enforced on n1"),
        ([resource_topology("n1", (4, 4))], {"cpu": "4"}, "its pods are not Guaranteed"),
        ([resource_topology("n1", (4, 4))], guaranteed("1500m"), "a whole number of them"),
    ],
)
def test_an_alignment_that_cannot_be_seen_is_not_claimed(reports, limits, warning):
    record = check(policy(), [node("n1"), *reports], pod(gpus=2, limits=limits, annotations=SINGLE))
    assert record["verdict"] == "admit"
    assert [warning in each for each in record["warnings"]] == [True]


def test_an_unknown_policy_is_invalid():
    for manifest in (pod(annotations={NUMA: "single-numa"}), cpu_job(4, "single-numa")):
        record = check(policy(), [node("n1")], manifest)
        assert outcome(record) == ("deny", "Invalid")
        assert "did you mean single-numa-node?" in record["message"]


def test_an_older_resource_topology_names_its_policy_another_way():
    old = resource_topology("n1", (4, 4)) | {"attributes": None, "topologyPolicies": ["SingleNUMANodePodLevel"]}
    report = read_resource_topology(Raw(old))
    assert (report.policy, report.pod_scope) == ("single-numa-node", True)


def test_a_broken_report_in_a_file_names_its_field():
    broken = numatopology("n1", (4, 4))
    broken["spec"]["numares"]["cpu"]["allocatable"] = "0-3,x"
    with pytest.raises(InputError, match=r"spec\.numares\.cpu\.allocatable: expected CPU numbers"):
        state_of(policy(), [broken])


def test_a_report_whose_kind_is_in_the_wrong_case_is_not_passed_over():
    with pytest.raises(InputError, match="did you mean Numatopology"):
        state_of(policy(), [numatopology("n1", (4, 4)) | {"kind": "NumaTopology"}])


def kubelet_admits(zones, containers):
    """Pods that a single-numa-node kubelet starts one after another."""
    zones, pods = [list(each) for each in zones], 0
    while True:
        for gpus, cpus in containers:
            zone = next((each for each in zones if each[0] >= gpus and each[1] >= cpus), None)
            if zone is None:
                return pods
            zone[:] = zone[0] - gpus, zone[1] - cpus
        pods += 1


@settings(max_examples=60)
@given(
    st.lists(
        st.lists(st.tuples(st.integers(0, 4), st.integers(0, 32)), min_size=1, max_size=4), min_size=1, max_size=3
    ),
    st.lists(st.tuples(st.integers(1, 3), st.integers(1, 12)), min_size=1, max_size=3),
)
def test_a_gang_is_admitted_exactly_when_the_kubelets_would_start_it(machines, containers):
    cluster, holds = [], {}
    for number, zones in enumerate(machines):
        gpus, cpus = zip(*zones, strict=True)
        cluster += [node(f"n{number}", 16, resources={"cpu": "128"}), resource_topology(f"n{number}", gpus, cpus=cpus)]
        holds[f"n{number}"] = kubelet_admits(zones, containers)
    parts = [container(gpus, f"c{index}", guaranteed(cpus)) for index, (gpus, cpus) in enumerate(containers)]
    most = sum(holds.values())
    if most:
        planned = plan(check(policy(999), cluster, job("j", most, containers=parts)))
        assert planned == {name: pods for name, pods in holds.items() if pods}
    assert check(policy(999), cluster, job("j", most + 1, containers=parts))["verdict"] != "admit"
