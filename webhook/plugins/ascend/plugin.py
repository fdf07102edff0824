"""Checks requests for Ascend's NPUs, and places jobs under the leaf switches that they may span."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from webhook.engine.flavors import FlavorChoice, flavor_choices
from webhook.engine.plugin import NodeUse, Plugin
from webhook.engine.room import Need, NodeSnapshot
from webhook.engine.topology.tree import BoolArray
from webhook.engine.validation import refusal
from webhook.engine.view import NodeView
from webhook.model import keys
from webhook.model.decision import Assignment, Decision, Reason, Verdict
from webhook.model.nodes import Node
from webhook.model.obstacles import FlavorMismatch
from webhook.model.watched import Key, WatchedKind
from webhook.model.workload import Identity, PodSet
from webhook.plugins.ascend.affinity import SwitchAffinity
from webhook.plugins.ascend.devices import SWITCH_MAP, read_switch_map
from webhook.plugins.ascend.index import SwitchIndex
from webhook.plugins.ascend.reading import NAME, switch_role, with_ascend_rules
from webhook.plugins.ascend.switches import NO_SWITCH, STAMP_KEY, Fabric, Rules
from webhook.plugins.ascend.validation import count_mismatch, count_mismatches, virtual_device_problem
from webhook.policy.compiled import Policy, Queue
from webhook.workloads.adapter import Source


class Ascend(Plugin):
    name = NAME
    watched_kinds = (WatchedKind("v1", "ConfigMap", "configmaps", read_switch_map, namespaced=True, only=SWITCH_MAP),)

    def __init__(self, nodes: NodeView) -> None:
        super().__init__(nodes)
        self._index = SwitchIndex()

    def read(self, source: Source, pod_sets: list[PodSet]) -> list[PodSet]:
        templates = [] if source.adapter.is_pod else [each.raw for each in source.templates]
        return with_ascend_rules([source.raw, *templates], pod_sets, source.remarks)

    def validate(self, pod_set: PodSet, policy: Policy, queue: Queue | None) -> Decision | None:
        name = queue.name if queue else ""
        if cause := virtual_device_problem(policy, pod_set):
            return refusal(Reason.INVALID, cause, queue=name)
        if not policy.limits_device_counts:
            return None
        found = count_mismatches(policy, flavor_choices(policy, queue, pod_set), pod_set)
        return Decision(Verdict.DENY, Reason.INVALID, name, obstacles=found) if found else None

    def mismatch(self, pod_set: PodSet, policy: Policy, choice: FlavorChoice) -> FlavorMismatch | None:
        return count_mismatch(policy, choice, pod_set)

    def places_together(self, pod_set: PodSet) -> bool:
        return bool(switch_role(pod_set))

    def constraint(
        self, needs: Sequence[Need], snapshot: NodeSnapshot, policy: Policy, identity: Identity | None
    ) -> SwitchAffinity | None:
        """Its switch affinity; None without one, and when no switch of the flavor's nodes is known."""
        flavored = needs[0].flavored
        if not ((role := switch_role(flavored.pod_set)) and flavored.placeable):
            return None
        fabric = self._fabric(policy)
        if not (fabric.switch_of[flavored.in_flavor(snapshot)] != NO_SWITCH).any():
            return None
        gone = {identity, *snapshot.overlays.get(NAME, ())}
        others = [] if snapshot.ideal else [each for job, each in fabric.crossings.items() if job not in gone]
        return SwitchAffinity(self.nodes, fabric, Rules(policy.settings.ascend, role, others))

    def without(self, freed: Sequence[NodeUse], plans: Iterable[Identity]) -> frozenset[Identity]:
        return frozenset(plans)

    def replacement_nodes(self, assignment: Assignment, policy: Policy) -> BoolArray | None:
        """The nodes under the switches that its job was given."""
        if STAMP_KEY not in assignment.plugins:
            return None
        switch_of = self._fabric(policy).switch_of
        own = switch_of[[row for name in assignment.nodes if (row := self.nodes.row_of(name)) is not None]]
        own = own[own != NO_SWITCH]
        return np.isin(switch_of, own) if len(own) else None

    def warn_about_plan(self, pod_set: PodSet, assignment: Assignment, choice: FlavorChoice) -> Iterator[str]:
        if switch_role(pod_set) and assignment.nodes and STAMP_KEY not in assignment.plugins:
            yield (
                f"{keys.TOR_AFFINITY} has no effect: no node's switch is known, from the policy's ascend.switchLabel "
                f"or from the ConfigMap {'/'.join(SWITCH_MAP)}"
            )

    def put(self, resource: str, key: Key, record: object | None) -> bool:
        assert record is None or isinstance(record, dict)
        if key != SWITCH_MAP or self._index.by_address == record:
            return False
        self._index.by_address = record
        self._index.forget()
        return True

    def node_changed(self, row: int, old: Node | None, new: Node | None) -> None:
        if not (old and new and (old.labels, old.addresses) == (new.labels, new.addresses)):
            self._index.forget()

    def plan_changed(self, identity: Identity, assignments: Iterable[Assignment]) -> None:
        self._index.put_job(identity, assignments)

    def _fabric(self, policy: Policy) -> Fabric:
        return self._index.fabric(policy.settings.ascend.switch_label, self.nodes)
