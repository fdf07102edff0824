"""The policy as the engine reads it: references resolved, quantities parsed, nothing optional left open."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, TypeVar, TypeVarTuple

from webhook.model import keys
from webhook.model.quantities import Resources, is_extended, total
from webhook.model.selectors import Requirement, Taint, Toleration
from webhook.model.workload import QueueName
from webhook.policy.settings import Behaviour, Mode, Settings

DEFAULT_NAMESPACE = "gpuwarden"
# What a Volcano Queue's quota is counted under, since it spans all flavors. No flavor can have this name.
ANY_FLAVOR = "*"

_MAX_CACHED = 8192
_Result = TypeVar("_Result")
_Arguments = TypeVarTuple("_Arguments")

# A flavor and a resource.
Pair = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Flavor:
    name: str
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    # Widest first; empty without a Topology.
    levels: tuple[str, ...] = ()
    topology: str = ""
    autoscaled: bool = False
    # How many whole devices one pod may ask for; empty allows any number.
    device_counts: tuple[int, ...] = ()
    cuda_forward_compatible: bool = False


@dataclass(frozen=True, slots=True)
class Quota:
    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None


@dataclass(eq=False)
class Pool:
    """A node of the quota tree: a queue, or a cohort above it."""

    name: str
    quotas: Mapping[Pair, Quota] = field(default_factory=dict)
    is_queue: bool = False
    parent: "Pool | None" = field(default=None, repr=False)
    children: list["Pool"] = field(default_factory=list, repr=False)
    # Its own quota plus what its children lend it, and the part of that which it does not lend on.
    total: dict[Pair, int] = field(default_factory=dict)
    kept: dict[Pair, int] = field(default_factory=dict)
    weight: float = 1.0

    @property
    def root(self) -> "Pool":
        return self.parent.root if self.parent else self

    @cached_property
    def size(self) -> int:
        """Its queues. Ask for this and the next only once the tree is built."""
        return 1 if self.is_queue else sum(each.size for each in self.children)

    @cached_property
    def nominal(self) -> Resources:
        """By resource, over every flavor and every pool below it."""
        own = ({resource: quota.nominal} for (_, resource), quota in self.quotas.items())
        return total((*own, *(each.nominal for each in self.children)))

    def path(self) -> list["Pool"]:
        """It, and the cohorts above it up to the root."""
        return [self, *self.parent.path()] if self.parent else [self]

    def queues(self) -> list[str]:
        return [self.name] if self.is_queue else [name for child in self.children for name in child.queues()]


@dataclass(frozen=True, slots=True)
class ResourceGroup:
    resources: tuple[str, ...]
    flavors: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Preemption:
    """Whom a queue's work may evict, in Kueue's words. False when that is nobody."""

    within: str = "Never"
    reclaim: str = "Never"
    while_borrowing: bool = False
    max_priority_threshold: int | None = None
    # whenCanPreempt: MayStopSearch, and preference: PreemptionOverBorrowing.
    stops_search: bool = False
    over_borrowing: bool = False

    def __bool__(self) -> bool:
        return (self.within, self.reclaim) != ("Never", "Never")

    @property
    def prefers_it_to_a_fit(self) -> bool:
        """Whether its work may evict in one flavor though it would fit in another."""
        return self.stops_search or self.over_borrowing


@dataclass(frozen=True, slots=True)
class Queue:
    name: str
    pool: Pool
    groups: tuple[ResourceGroup, ...]
    behaviour: Behaviour
    # None matches no namespace; an empty tuple matches all.
    namespace_selector: tuple[Requirement, ...] | None = ()
    stop_policy: str = "None"
    strict_fifo: bool = False
    avoid_borrowing: bool = False
    preemption: Preemption = Preemption()
    reclaimable: bool = True
    per_user: Resources = field(default_factory=dict)
    # For a Volcano Queue: the flavors that its pods run on, and the room that other Volcano Queues leave it.
    volcano: bool = False
    hardware: tuple[str, ...] = ()
    guarantee: Resources = field(default_factory=dict)

    @property
    def spans_flavors(self) -> bool:
        """Whether one quota covers all of `hardware`, and what it does not list has no limit."""
        return self.volcano

    @property
    def serves_all_namespaces(self) -> bool:
        """Whether it needs no LocalQueue."""
        return self.volcano

    @property
    def by_deserved_share(self) -> bool:
        """Whether it reclaims as Volcano does, and its work may opt out of being a victim."""
        return self.volcano

    @property
    def flavors(self) -> set[str]:
        return {*self.hardware, *(name for group in self.groups for name in group.flavors)}

    def competes_with(self, other: "Queue") -> bool:
        """For quota, or for the nodes of a flavor."""
        return self.pool.root is other.pool.root or not self.flavors.isdisjoint(other.flavors)

    def owns(self, pair: Pair) -> bool:
        """Whether going past its nominal quota is borrowing. A Volcano Queue need say nothing of CPU or memory."""
        return not self.volcano or is_extended(pair[1]) or bool(self.pool.total.get(pair))

    def stopped_as(self, stop_policy: str) -> str:
        """A stop, in the words of the document that declared the queue."""
        return "closed" if self.volcano else f"stopped (stopPolicy {stop_policy})"


@dataclass(frozen=True, slots=True)
class LocalQueue:
    name: str
    queue: str
    stop_policy: str = "None"


@dataclass(frozen=True, eq=False)
class Policy:
    settings: Settings
    topologies: Mapping[str, tuple[str, ...]]
    flavors: Mapping[str, Flavor]
    queues: Mapping[str, Queue]
    # By namespace, then by name.
    local_queues: Mapping[str, Mapping[str, LocalQueue]]
    # The values of the WorkloadPriorityClasses.
    priorities: Mapping[str, int] = field(default_factory=dict)
    own_namespace: str = DEFAULT_NAMESPACE
    revision: str = ""
    warnings: tuple[str, ...] = ()
    cache: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def exempt_namespaces(self) -> frozenset[str]:
        return frozenset((self.own_namespace, *self.settings.exempt_namespaces))

    @cached_property
    def accelerator_pattern(self) -> re.Pattern[str]:
        """A pattern without backslashes, so that it means the same inside a CEL string."""
        globs = (each.replace(".", "[.]").replace("*", ".*") for each in self.settings.accelerators)
        return re.compile(f"^({'|'.join(globs)})$")

    @cached_property
    def guaranteed_queues(self) -> tuple[Queue, ...]:
        return tuple(each for each in self.queues.values() if each.guarantee)

    @cached_property
    def lends(self) -> bool:
        """Whether any queue could borrow."""
        return any(each.pool.parent for each in self.queues.values())

    @cached_property
    def reserves(self) -> bool:
        return any(each.behaviour.reserve_after_seconds is not None for each in self.queues.values())

    @cached_property
    def fair_to_users(self) -> Mapping[str, int]:
        """The half-life, by queue."""
        fairness = {name: each.behaviour.user_fairness for name, each in self.queues.items()}
        return {name: each.half_life_seconds for name, each in fairness.items() if each}

    @cached_property
    def limits_device_counts(self) -> bool:
        return any(each.device_counts for each in self.flavors.values())

    def is_accelerator(self, resource: str) -> bool:
        return "/" in resource and self.accelerator_pattern.match(resource) is not None

    def mode(self, namespace: str) -> Mode:
        return self.settings.namespaces.get(namespace, self.settings).mode

    def enforces(self, namespace: str) -> bool:
        return namespace not in self.exempt_namespaces and self.mode(namespace) == "Enforce"

    def trusts_stamp(self, namespace: str, queue: str) -> bool:
        """Where we do not enforce, anyone can store a stamp, and it must not spend another team's quota."""
        if self.enforces(namespace):
            return True
        own = any(each.queue == queue for each in self.local_queues.get(namespace, {}).values())
        return namespace not in self.exempt_namespaces and (
            own or (queue in self.queues and self.queues[queue].serves_all_namespaces)
        )

    def behaviour(self, queue: str) -> Behaviour:
        return self.queues[queue].behaviour if queue in self.queues else self.settings.defaults

    def local_queue(self, namespace: str, name: QueueName) -> LocalQueue | None:
        """The named LocalQueue; without a name, the namespace's `default`, or else its only one.

        A Volcano Queue serves every namespace, and Volcano's fields may name a ClusterQueue.
        """
        choices = self.local_queues.get(namespace, {})
        if not name and len(choices) == 1:
            return next(iter(choices.values()))
        plain = name.name or "default"
        as_volcano = LocalQueue(plain, plain) if plain in self.queues and self.queues[plain].volcano else None
        if not name.direct:
            return choices.get(plain) or as_volcano
        leading_there = (each for each in choices.values() if each.queue == plain)
        return as_volcano or next(leading_there, None) or choices.get(plain)

    def queue_for(self, namespace: str, name: QueueName, namespace_labels: Mapping[str, str]) -> LocalQueue | None:
        """As `local_queue`, but work that names none first tries the Volcano queue of its Namespace."""
        annotated = "" if name else namespace_labels.get(keys.VOLCANO_QUEUE)
        found = self.local_queue(namespace, QueueName(annotated, direct=True)) if annotated else None
        return found or self.local_queue(namespace, name)


def cached_by_policy(function: Callable[[Policy, *_Arguments], _Result]) -> Callable[[Policy, *_Arguments], _Result]:
    """Keeps the results on the policy. As a key of an lru_cache, it would outlive its reload."""

    @wraps(function)
    def cached(policy: Policy, /, *arguments: *_Arguments) -> _Result:
        result: _Result | None = policy.cache.get(key := (function, arguments))
        if result is None:
            if len(policy.cache) >= _MAX_CACHED:
                policy.cache.clear()
            result = policy.cache[key] = function(policy, *arguments)
        return result

    return cached
