"""The pods of one Volcano task share their hard constraint, and only prefer their own host."""

import pytest

from tests.support.builders import HOST, RACK, TAS, check, job, node, pod, policy, workload_of
from tests.support.kinds import kubeflow, role, task, vcjob
from tests.support.leader import Leader
from tests.support.operators import VOLCANO_CONTROLLER
from webhook.model.raw import Raw
from webhook.model.selectors import has_labels
from webhook.mutation.patches import merged
from webhook.mutation.stamping import unstamped
from webhook.workloads.kinds import BUILT_IN, POD
from webhook.workloads.tasks import MAX_SHARED_VALUES

NODES = [node(f"n{n}", rack=f"r{n // 2}") for n in range(6)]
IN_TASK = {"volcano.sh/task-spec": "work"}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
SLICES = {TAS + "slice-required-topology": RACK, TAS + "slice-size": "2"}


def admitted(manifest, nodes=NODES, **settings):
    leader = Leader(policy(10_000, **settings), nodes)
    manifest["metadata"]["namespace"] = "default"
    assert leader.submit(manifest) == "admit"
    return leader


def make_pods(leader, ranks, *, annotations=IN_TASK, user=VOLCANO_CONTROLLER):
    """The pods of job j, as an operator makes them for Volcano."""
    owner = leader.objects["j"]
    reference = {"kind": owner["kind"], "name": "j", "uid": owner["metadata"]["uid"], "controller": True}
    for rank in ranks:
        metadata = {
            "name": f"j-{rank}",
            "namespace": "default",
            "ownerReferences": [reference],
            "annotations": {**annotations, "volcano.sh/task-index": str(rank)},
        }
        fields = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"schedulerName": "volcano"}}
        leader.submit(merged(BUILT_IN.adapter_for(owner).templates(Raw(owner))[0].raw.data, fields), user)
    return [f"j-{rank}" for rank in ranks]


def accepted(made, nodes=NODES):
    """The nodes that the scheduler may bind it to."""
    pod_set = workload_of(made).pod_sets[0]
    return {
        name
        for name, labels in ((each["metadata"]["name"], each["metadata"]["labels"]) for each in nodes)
        if has_labels(labels, pod_set.selector)
        and all(any(term.matches(name, labels) for term in each) for each in pod_set.affinities)
    }


def preferred(made):
    (term,) = made["spec"]["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    return term["preference"]["matchExpressions"][0]["values"][0]


def assert_shared(leader, names, hosts, nodes=NODES):
    for name in names:
        assert accepted(leader.objects[name], nodes) == hosts
        assert preferred(leader.objects[name]) == leader.planned_node(name)


@pytest.mark.parametrize(
    ("manifest", "pods", "settings", "hosts"),
    [
        (vcjob("j", task("work", 2, 8)), 2, {}, {"n0", "n1"}),
        (vcjob("j", task("work", 6, 4)), 6, {}, {"n0", "n1", "n2"}),
        (vcjob("j", task("work", 2, 8, required=RACK)), 2, {}, {"n0", "n1"}),
        (vcjob("j", task("work", 3, 8, preferred=RACK)), 3, {"pin": "Domain"}, {"n0", "n1", "n2", "n3"}),
        (vcjob("j", task("work", 4, 8, annotations=SLICES)), 4, {}, {"n0", "n1", "n2", "n3"}),
        (vcjob("j", task("work", 4, 8, annotations=SLICES)), 4, {"pin": "Flavor"}, {"n0", "n1", "n2", "n3"}),
        (kubeflow("PyTorchJob", "j", Worker=role(2, 8)), 2, {}, {"n0", "n1"}),
        (job("j", 2, 8), 2, {}, {"n0", "n1"}),
    ],
    ids=["hosts", "several on a host", "required", "domains", "slices", "only slices", "kubeflow", "plain job"],
)
def test_the_pods_of_a_task_accept_the_same_nodes(manifest, pods, settings, hosts):
    leader = admitted(manifest, defaults=settings)
    assert_shared(leader, make_pods(leader, range(pods)), hosts)


def test_pods_that_were_gated_get_the_same():
    leader = admitted(vcjob("j", task("work", 2, 8)))
    names = make_pods(leader, range(2), user="someone")
    assert leader.release() == names
    assert_shared(leader, names, {"n0", "n1"})


def test_pods_that_swap_hosts_swap_their_slots():
    leader = admitted(vcjob("j", task("work", 2, 8)), NODES[:2])
    for name, host in zip(make_pods(leader, range(2)), ("n1", "n0"), strict=True):
        leader.edit(name, spec={"nodeName": host})
    leader.remove("j-1")
    assert leader.submit(pod("other", 8)) == "wait"
    assert [leader.planned_node(name) for name in make_pods(leader, [1])] == ["n0"]


def test_hosts_that_a_plugin_chose_are_shared_too():
    labels = [{"nvidia.com/gpu.memory": size} for size in ("16000", "81559", "16000", "81559")]
    nodes = [node(f"n{n}", labels=each) for n, each in enumerate(labels)]
    manifest = vcjob("j", task("work", 2, 8, annotations={"gpuwarden.io/min-gpu-memory": "40Gi"}))
    leader = admitted(manifest, nodes, defaults={"pin": "Flavor"})
    assert_shared(leader, make_pods(leader, range(2)), {"n1", "n3"}, nodes)


@pytest.mark.parametrize(
    ("manifest", "annotations", "settings"),
    [
        (vcjob("j", task("work", 2, 8)), IN_TASK, {"volcano": {"predicateErrorCacheEnable": False}}),
        (vcjob("j", task("work", 2, 4)), IN_TASK, {}),
        (job("j", 2, 8), {}, {}),
    ],
    ids=["cache off", "one host", "no task"],
)
def test_where_each_pod_can_be_pinned_it_is(manifest, annotations, settings):
    leader = admitted(manifest, **settings)
    for name in make_pods(leader, range(2), annotations=annotations):
        assert leader.objects[name]["spec"]["nodeSelector"][HOST] == leader.planned_node(name)
        assert "affinity" not in leader.objects[name]["spec"]


def test_each_of_its_own_terms_is_narrowed_and_a_copy_gets_them_back():
    terms = [
        {"matchExpressions": [{"key": RACK, "operator": "In", "values": ["r1"]}]},
        {},
        {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n0"]}]},
    ]
    own = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    leader = admitted(vcjob("j", task("work", 2, 8, affinity=own)))
    assert_shared(leader, make_pods(leader, range(2)), {"n0", "n2"})
    assert leader.objects["j-0"]["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"][1] == {}
    assert unstamped(POD, leader.objects["j-0"], leader.state.policy)["spec"]["affinity"] == own


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 2, 1, 0)])
@pytest.mark.parametrize("lost", [["n0"], ["n1"], ["n0", "n1"]])
def test_every_pod_accepts_the_nodes_that_its_siblings_move_to(lost, order):
    leader = admitted(vcjob("j", task("work", 4, 4)))
    for name in lost:
        leader.put(node(name, unschedulable=True))
    names = make_pods(leader, order)
    planned = {leader.planned_node(name) for name in names}
    assert len(planned) == 2
    assert not planned & set(lost)
    assert_shared(leader, names, planned | set(lost))


def test_a_large_cluster_brings_no_pin_by_name_and_a_huge_task_no_list():
    nodes = [node(f"n{n:03}") for n in range(MAX_SHARED_VALUES + 1)]
    leader = admitted(vcjob("j", task("work", 2, 8)), nodes)
    assert_shared(leader, make_pods(leader, range(2)), {"n000", "n001"}, nodes)
    leader = admitted(vcjob("j", task("work", len(nodes), 8)), nodes)
    (name,) = make_pods(leader, [7])
    assert REQUIRED not in leader.objects[name]["spec"]["affinity"]["nodeAffinity"]
    assert preferred(leader.objects[name]) == "n007"


def test_a_pod_whose_siblings_are_unknown_only_prefers_its_host():
    made = check(policy(), NODES, pod(gpus=8, required=RACK, annotations=IN_TASK, schedulerName="volcano"))["object"]
    assert made["spec"]["nodeSelector"] == {"pool": "gpu"}
    assert (len(accepted(made)), preferred(made)) == (len(NODES), "n0")


@pytest.mark.parametrize(
    ("manifest", "settings", "words"),
    [
        (vcjob("j", task("work", 4, 8, annotations=SLICES)), {}, "slices are only preferred"),
        (kubeflow(Worker=role(4, 8, annotations=SLICES)), {"defaults": {"schedulerName": "volcano"}}, "slices are"),
        (vcjob("j", task("work", 501, 8)), {}, "on more than 500 hosts only prefers them"),
        (vcjob("j", task("work", 4, 8, annotations=SLICES)), {"volcano": {"predicateErrorCacheEnable": False}}, ""),
        (vcjob("j", task("work", 2, 8, annotations=SLICES)), {}, ""),
        (job("j", 4, 8, annotations=SLICES, schedulerName="volcano"), {}, ""),
    ],
)
def test_the_author_hears_what_a_shared_pin_cannot_hold(manifest, settings, words):
    nodes = [node(f"n{n}", rack=f"r{n // 2}") for n in range(501)]
    warnings = check(policy(10_000, **settings), nodes, manifest)["warnings"]
    assert [words in each for each in warnings] == [True] * bool(words)
