"""What DRA claims cost, and where their pods go."""

import pytest

from tests.support.builders import GPU, HOST, RACK, check, check_all, flavor, job, node, pod, policy, queue
from tests.support.dra import (
    CHANNEL,
    CLASSES,
    GPUS,
    LARGE,
    MIG,
    NUMA_NODE,
    OWN,
    ROOT,
    asking,
    claim,
    claim_template,
    device_class,
    dra_node,
    gpu,
    resource_slice,
    using,
)
from webhook.diagnosis.redaction import redacted
from webhook.model import keys
from webhook.model.device_selectors import evaluate
from webhook.model.devices import read_slice
from webhook.model.raw import Raw

SMALL_MIG, LARGE_MIG = "nvidia.com/mig-1g.10gb", "nvidia.com/mig-3g.40gb"
POLICY = policy({GPU: 64, SMALL_MIG: 8, LARGE_MIG: 8}, deviceClaims="Count")
ONE = [*CLASSES, *dra_node("n0")]
SLICED = [gpu(n, type="mig", profile="3g.40gb" if n > 3 else "1g.10gb", parentUUID=f"u{n // 2}") for n in range(6)]
MEMORY = 'device.capacity["gpu.nvidia.com"].memory'


def decided(objects, *requests, same=None, documents=POLICY, **details):
    return check(documents, [*objects, claim_template("t", *requests, same=same)], pod(**using("t"), **details))


def host_of(record):
    return record["object"]["spec"].get("nodeSelector", {}).get(HOST)


@pytest.mark.parametrize(
    ("expression", "answer"),
    [
        (LARGE, True),
        (f'{MEMORY} == quantity("81920Mi")', True),
        (f'{MEMORY}.compareTo(quantity("80G")) > 0 && !{MEMORY}.isLessThan(quantity("80Gi"))', True),
        (f'{MEMORY}.add(1).sub(quantity("80Gi")).asInteger() == 1', True),
        (f'{OWN}.cudaComputeCapability.isGreaterThan(semver("9.0.0-rc.1"))', True),
        (f'{OWN}.cudaComputeCapability.isLessThan(semver("10.0.0")) && {OWN}.cudaComputeCapability.major() == 9', True),
        (f'cel.bind(a, {OWN}, a.type.upperAscii() == "GPU" && a.?absent.orValue(1) == 1)', True),
        ('device.attributes["resource.kubernetes.io"].numaNode == 1', False),
        ('"type" in device.attributes["other.example.com"]', False),
        (f"{OWN}.absent == 1", None),
        (f'{OWN}.uuid == "GPU-1"', None),
        (f'{MEMORY}.compareTo(semver("1.0.0")) == 0', None),
        ("1 +", None),
    ],
)
def test_selectors(expression, answer):
    (device,) = read_slice(Raw(resource_slice("n", [gpu(0)]))).devices
    assert evaluate(expression, device.shape) is answer


@pytest.mark.parametrize(
    ("requests", "charge"),
    [
        ([asking(2), asking(3)], {GPU: "5"}),
        ([asking("All")], {GPU: "8"}),
        ([[asking(4, LARGE), asking(6)]], {GPU: "6"}),
        ([asking(2, f'{OWN}.profile == "1g.10gb"', of=MIG)], {SMALL_MIG: "2"}),
        ([asking(1, of=MIG)], {SMALL_MIG: "1", LARGE_MIG: "1"}),
        ([[asking(1, f'{OWN}.profile == "3g.40gb"', of=MIG), asking(1)]], {GPU: "1", LARGE_MIG: "1"}),
        ([asking(2), asking(of=CHANNEL)], {GPU: "2"}),
    ],
)
def test_the_charge_also_from_a_snapshot(requests, charge):
    objects = [*ONE, *dra_node("n1", SLICED), claim_template("t", *requests)]
    for clean in (lambda each: each, redacted):
        record = check(POLICY, list(map(clean, objects)), clean(pod(**using("t"))))
        assert (record["verdict"], record["charge"], record["warnings"]) == ("admit", charge, [])
        assert host_of(record)


def test_one_quota_covers_both_ways_of_asking_and_each_keeps_to_its_nodes():
    objects = [*CLASSES, *dra_node("a-dra"), node("b-plugin"), claim_template("t", asking(4))]
    implicit = pod("implicit", 0, limits={f"deviceclass.resource.kubernetes.io/{GPUS}": "2"})
    manifests = [pod("limits", 4), pod("claims", **using("t")), implicit, pod("more", 1)]
    records = check_all(policy(10, deviceClaims="Count"), objects, manifests)
    assert [host_of(each) for each in records[:3]] == ["b-plugin", "a-dra", "a-dra"]
    assert (records[2]["charge"], records[3]["reason"]) == ({GPU: "2"}, "OverQuota")


def test_a_class_that_serves_an_extended_resource_takes_pods_with_limits_and_is_charged_once():
    stored = pod("old", 6, nodeName="n0", phase="Running")
    stored["status"]["extendedResourceClaimStatus"] = {"resourceClaimName": "made"}
    objects = [
        device_class(extendedResourceName=GPU),
        *dra_node("n0"),
        claim("made", asking(6), on="n0", devices=range(6)),
    ]
    fits, over = check_all(policy(8, deviceClaims="Count"), [*objects, stored], [pod("a", 2), pod("b", 1)])
    assert (host_of(fits), over["reason"]) == ("n0", "OverQuota")
    assert "only a resource claim can get" in check(POLICY, ONE, pod())["message"]


def test_a_channel_is_free_and_a_node_has_one():
    objects = [*ONE, *dra_node("n1"), claim_template("t", asking(of=CHANNEL))]
    fits, too_many = (check(POLICY, objects, job(pods=pods, **using("t"))) for pods in (2, 3))
    assert (fits["charge"], fits["podSets"][0]["nodes"]) == ({}, {"n0": 1, "n1": 1})
    assert too_many["reason"] == "Impossible"


@pytest.mark.parametrize(
    ("requests", "same", "said"),
    [
        ([asking(9)], None, "needs 9 nvidia.com/gpu on one node; the largest of flavor gpu, n0, has 8"),
        ([asking(3)], ROOT, f"claims 3 devices of {GPUS} with the same {ROOT} on one node; node n0 has 8 that match"),
        ([asking(3, 'device.attributes["resource.kubernetes.io"].pcieRoot == "pci0000:01"')], None, "has 2 that match"),
        ([asking(1, f"!({LARGE})")], None, f"without a device of the class {GPUS} that its claim selects"),
        ([asking(of="gpu.nvidia.co")], None, f"which does not exist (did you mean {GPUS}?)"),
    ],
)
def test_what_can_never_be_allocated_is_impossible(requests, same, said):
    record = decided(ONE, *requests, same=same)
    assert (record["verdict"], record["reason"]) == ("deny", "Impossible")
    assert said in record["message"]


def test_match_attribute_goes_by_the_devices_that_are_allocated():
    objects = [*ONE, *dra_node("n1"), claim("scattered", asking(4), on="n0", devices=(0, 2, 4, 6), for_pods=False)]
    assert [host_of(decided(objects, asking(2), same=each)) for each in (None, ROOT)] == ["n0", "n1"]


def test_match_attribute_on_an_identifier():
    objects, profile = [*CLASSES, *dra_node("n0", SLICED)], f'{OWN}.profile == "1g.10gb"'
    verdicts = [decided(objects, asking(n, profile, of=MIG), same=f"{GPUS}/parentUUID")["verdict"] for n in (2, 3)]
    assert verdicts == ["admit", "deny"]


def test_planned_pods_take_the_devices_that_they_select():
    mixed = [gpu(n, "80Gi" if n > 5 else "40Gi") for n in range(8)]
    objects = [
        *CLASSES,
        *dra_node("n0", mixed),
        claim_template("large", asking(2, LARGE)),
        claim_template("any", asking(6)),
    ]
    records = check_all(POLICY, objects, [pod(name, **using(name.rstrip("2"))) for name in ("large", "large2", "any")])
    assert [each["reason"] for each in records] == ["Admitted", "NoRoom", "Admitted"]


def test_all_needs_a_node_where_none_is_taken_and_costs_what_its_queues_nodes_have():
    objects = [*ONE, *dra_node("small0", 4, pool="small"), *dra_node("small1", 4, pool="small")]
    objects.append(claim("one", on="small0", devices=[3], for_pods=False))
    documents = [*policy(queues=queue(flavors={"small": 4}), deviceClaims="Count"), flavor("small")]
    record = decided(objects, asking("All"), documents=documents)
    assert (record["charge"], host_of(record)) == ({GPU: "4"}, "small1")


def test_an_alternative_lets_it_start_on_a_smaller_node():
    assert host_of(decided([*CLASSES, *dra_node("n0", 4)], [asking(8), asking(4)])) == "n0"


def test_only_a_pools_newest_generation_and_its_untainted_devices_count():
    tainted = gpu(0, fields={"taints": [{"key": "xid", "effect": "NoSchedule"}]})
    objects = [*ONE, resource_slice("n0", [tainted, gpu(1), gpu(2)], generation=2, name="newer")]
    assert [decided(objects, asking(n))["reason"] for n in (2, 3, 4)] == ["Admitted", "NoRoom", "Impossible"]


PARTITION = {"consumesCounters": [{"counterSet": "gpu-0", "counters": {}}]}


@pytest.mark.parametrize(
    ("objects", "asked", "said"),
    [
        (ONE, asking(2, f'{OWN}.uuid != "x"'), "a device selector that names a single device"),
        (ONE, asking(2, f"{OWN}.index < 2"), "or that fails on some"),
        ([*CLASSES, *dra_node("n0", [gpu(n, fields=PARTITION) for n in range(2)])], asking(2), "partitionable devices"),
        ([*CLASSES, node("n0", 0), resource_slice("", [gpu(0), gpu(1)])], asking(2), "not tied to one node"),
    ],
)
def test_what_cannot_be_worked_out_is_charged_not_pinned_and_warned_of(objects, asked, said):
    record = decided(objects, asked)
    assert (record["charge"], host_of(record)) == ({GPU: "2"}, None)
    assert said in record["warnings"][0]


def test_admin_access_and_an_unmapped_class_are_free_with_a_warning():
    objects = [*ONE, device_class("own.example.com")]
    for asked, said in (
        (asking(8, adminAccess=True), "adminAccess"),
        (asking(of="own.example.com"), "deviceClasses lacks"),
    ):
        record = decided(objects, asked)
        assert (record["verdict"], record["charge"], said in record["warnings"][0]) == ("admit", {}, True)
    mapped = policy(deviceClaims="Count", deviceClasses={"own.example.com": GPU})
    assert decided(objects, asking(of="own.example.com"), asking(), documents=mapped)["charge"] == {GPU: "2"}


def test_warn_counts_nothing_and_leaves_the_nodes_as_they_are():
    record = decided(ONE, asking(9), documents=policy())
    assert (record["verdict"], record["charge"], "not counted" in record["warnings"][0]) == ("admit", {}, True)
    implicit = pod(gpus=0, limits={f"deviceclass.resource.kubernetes.io/{GPUS}": "2"})
    assert [check(policy(deviceClaims=each), ONE, implicit)["verdict"] for each in ("Warn", "Reject")] == [
        "admit",
        "deny",
    ]


def test_a_gang_gets_the_only_rack_with_the_devices_that_it_selects():
    racks = (("a", "40Gi", 2), ("b", "80Gi", 3))
    objects = [
        e for rack, size, count in racks for n in range(count) for e in dra_node(f"{rack}{n}", 8, size, rack=rack)
    ]
    record = check(
        POLICY, [*CLASSES, *objects, claim_template("t", asking(8, LARGE))], job(pods=2, required=RACK, **using("t"))
    )
    assert record["podSets"][0]["nodes"] == {"b0": 1, "b1": 1}


@pytest.mark.parametrize("annotations", [{keys.CUDA_VERSION: "11.4"}, {keys.MIN_GPU_MEMORY: "100Gi"}])
def test_the_cuda_rules_read_the_devices_attributes(annotations):
    objects = [*CLASSES, *dra_node("n0", 2), *dra_node("n1", [gpu(n, "141Gi", capability="8.0.0") for n in range(8)])]
    assert [host_of(decided(objects, annotations=each)) for each in ({}, annotations)] == ["n0", "n1"]


def test_a_numa_policy_asks_for_one_zone_and_says_how_to_hold_the_scheduler_to_it():
    objects = [*ONE, *dra_node("n1"), claim("middle", asking(2), on="n0", devices=(3, 4), for_pods=False)]
    aligned = {keys.NUMA_POLICY: "single-numa-node"}
    assert host_of(decided(objects, asking(4))) == "n0"
    for same, warned in ((None, True), (NUMA_NODE, False)):
        record = decided(objects, asking(4), same=same, annotations=aligned)
        assert (host_of(record), any("matchAttribute" in each for each in record["warnings"])) == ("n1", warned)


@pytest.mark.parametrize(("claims", "verdict", "host"), [(2, "admit", "n0"), (5, "admit", None), (65, "deny", None)])
def test_the_limits_of_the_search_are_for_the_whole_pod(claims, verdict, host):
    names = [f"t{each}" for each in range(claims)]
    templates = [claim_template(each, asking(1), same=ROOT) for each in names]
    cluster = [*CLASSES, *dra_node("n0", [gpu(each, root=each) for each in range(8)]), *templates]
    record = check(POLICY, cluster, pod(**using(*names)))
    assert (record["verdict"], record["object"] and host_of(record)) == (verdict, host)


def test_counts_of_a_free_class_cannot_overflow():
    assert decided(ONE, *[asking(2**63 - 1, of=CHANNEL)] * 2)["reason"] == "Impossible"


def test_a_claim_of_no_fixed_size_beside_the_same_devices_under_limits_is_not_pinned():
    cluster = [device_class(extendedResourceName=GPU), *dra_node("n0"), claim_template("t", [asking(6), asking(5)])]
    record = check(POLICY, cluster, pod(**using("t") | {"gpus": 6}))
    assert (record["charge"][GPU], host_of(record)) == ("12", None)
