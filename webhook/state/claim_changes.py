"""What a change to DRA's objects, or to the policy's view of them, does to nodes, pods and waiters."""

from collections import Counter
from collections.abc import Iterable
from typing import Protocol

from webhook.model.device_claims import ALLOCATED, ClaimSpec, ResourceClaim, write_devices
from webhook.model.devices import ResourceSlice
from webhook.model.raw import Raw
from webhook.model.watched import Key
from webhook.model.workload import POD_RESOURCE, Identity
from webhook.policy.compiled import Policy
from webhook.state.accounts import Accounts
from webhook.state.assumed import Assumed
from webhook.state.catalog import Catalog
from webhook.state.claims import CLAIMS, CLASSES, SLICES
from webhook.state.node_index import NodeIndex
from webhook.state.pod_usage import PodUsage
from webhook.state.records import JobRecord, PodRecord
from webhook.state.watched import NODES
from webhook.workloads.pod_sets import claim_names


class State(Protocol):
    policy: Policy
    catalog: Catalog
    nodes: NodeIndex
    accounts: Accounts
    pods: dict[Identity, PodRecord]

    def put(self, resource: str, key: Key, record: object | None) -> None: ...

    def assume(self, assumed: Assumed) -> None: ...

    def read_again(self, waiters: Iterable[Identity]) -> None: ...


class ClaimChanges:
    def __init__(self, state: State) -> None:
        self._state, self._claims = state, state.catalog.claims
        # The waiters that name each template or claim, and the reverse.
        self._waiters: dict[Key, set[Identity]] = {}
        self._named_by: dict[Identity, set[Key]] = {}

    def follow_policy(self) -> None:
        """Call it also when a DeviceClass has changed."""
        state, settings = self._state, self._state.policy.settings
        resources = settings.class_resources if settings.device_claims == "Count" else None
        if self._claims.devices.count(resources, state.catalog.all(CLASSES.resource)):
            self._put_nodes(self._claims.devices.nodes)
            self._put_pods([identity for identity, pod in state.pods.items() if pod.claims])
            for resource, key, record in list(state.catalog.records()):
                if resource == CLAIMS.resource and isinstance(record, ResourceClaim):
                    self._put_podless(key, record)
            state.read_again(list(self._named_by))

    def put(self, resource: str, key: Key, old: object, new: object) -> None:
        """Call it once the catalog has the new record."""
        claims = self._claims
        if resource == CLASSES.resource:
            self.follow_policy()
        elif resource == SLICES.resource:
            assert isinstance(old, ResourceSlice | None) and isinstance(new, ResourceSlice | None)
            before = claims.inventory
            self._put_nodes(claims.devices.put_slice(key[1], old, new))
            if claims.inventory is not before:
                self._state.read_again(list(self._named_by))
        elif isinstance(old, ResourceClaim) or isinstance(new, ResourceClaim):
            self._put_pods(list(claims.users(key)))
            self._put_podless(key, new if isinstance(new, ResourceClaim) else None)
        else:
            claims.specs.update([new] if isinstance(new, ClaimSpec) else ())
            claims.specs -= Counter([old] if isinstance(old, ClaimSpec) else ())
        self._state.read_again(list(self._waiters.get(key, ())))

    def hand_over(self, unpaid: Iterable[Key]) -> None:
        """Charges another pod for each of these shared claims."""
        state = self._state
        for key in unpaid:
            self._put_pods([each for each in self._claims.users(key) if state.pods[each].active][:1])
            if assumed := self._claims.taking_over(key):
                state.assume(assumed)

    def file_waiter(self, identity: Identity, record: PodRecord | JobRecord | None) -> None:
        for key in self._named_by.pop(identity, ()):
            self._waiters[key].remove(identity)
            if not self._waiters[key]:
                del self._waiters[key]
        templates = record.adapter.templates(Raw(record.source)) if record and record.source else ()
        for key in {(identity.namespace, name) for each in templates for name in claim_names(each.raw)}:
            self._named_by.setdefault(identity, set()).add(key)
            self._waiters.setdefault(key, set()).add(identity)

    def _put_nodes(self, names: Iterable[str]) -> None:
        for node in filter(None, map(self._state.nodes.node, names)):
            self._state.put(NODES, ("", node.name), node)

    def _put_pods(self, identities: Iterable[Identity]) -> None:
        for each in identities:
            self._state.put(POD_RESOURCE, each[1:], self._state.pods[each])

    def _put_podless(self, key: Key, claim: ResourceClaim | None) -> None:
        """An allocation that is for no pod still takes its devices."""
        inventory, identity, usage = self._claims.inventory, Identity(CLAIMS.resource, *key), None
        if inventory and claim and (found := claim.allocation) and found.node and not found.has_pods:
            requests = self._claims.allocated(claim, inventory)
            devices = ((ALLOCATED, write_devices(name for _, name in found.devices)),)
            usage = PodUsage(found.node, requests, bound=True, plugins=devices)
        if usage or self._state.accounts.pod_usage(identity):
            self._state.accounts.put_pod_usages({identity: usage})
