"""What the node index keeps from one decision to the next."""

import pytest

from tests.support.builders import HOST, RACK, node, pod, policy
from tests.support.leader import Leader
from webhook.state.node_index import NodeIndex


@pytest.mark.parametrize(
    ("changed", "racks", "is_kept"),
    [
        (node("n1", rack="r1", labels={"driver": "570"}), ["r1", "r2"], True),
        (node("n1", rack="r2"), ["r2", "r2"], False),
        (node("n3", rack="r3"), ["r1", "r2", "r3"], False),
    ],
    ids=["another label", "its rack", "a new node"],
)
def test_a_tree_is_built_again_only_when_its_levels_change(changed, racks, is_kept):
    leader = Leader(policy(), [node("n1", rack="r1"), node("n2", rack="r2")])
    nodes = leader.state.nodes
    before, _ = nodes.tree((RACK, HOST)), nodes.domains(RACK)
    leader.put(changed)
    after = nodes.tree((RACK, HOST))
    assert ([rack for rack, _ in after.paths], after is before) == (racks, is_kept)
    assert nodes.domains(RACK).max() == len(set(racks))


def test_a_long_selector_costs_no_look_at_all_nodes_for_each_key(monkeypatch):
    leader, labels, by_label = Leader(policy(), [node("n1")]), set(), NodeIndex._by_label
    monkeypatch.setattr(NodeIndex, "_by_label", lambda index, label: labels.add(label) or by_label(index, label))
    assert leader.submit(pod(nodeSelector={f"key-{n}": "v" for n in range(200)})) == "deny"
    assert 0 < len(labels) < 20
