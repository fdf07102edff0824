"""Quota usage and node usage, kept as running sums.

Every pod that is not finished or gated is charged directly. An *account*, one for each name that has a
running job object or claims, adds whatever those reserve beyond their pods. So a root costs
max(reserved, pods), and claims on one name cost their largest.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from webhook.engine.quota import charge_for
from webhook.engine.slots import Slots
from webhook.model.decision import Assignment, Charge, QuotaKey
from webhook.model.quantities import accumulate, excess, peak, scaled, total
from webhook.model.stamp import Stamp, State
from webhook.model.workload import Identity
from webhook.policy.compiled import Policy
from webhook.state.assumed import AssumedWorkload
from webhook.state.node_index import NodeIndex
from webhook.state.pod_usage import NO_CHARGE, PodUsage
from webhook.state.records import JobRecord
from webhook.state.slots import SlotBook


@dataclass(slots=True)
class ChildUsage:
    """A root's children, added up. It outlives the root, so that orphans stay counted."""

    covered: dict[QuotaKey, int] = field(default_factory=dict)
    # By pod set; `filled` then by planned node.
    pods: dict[str, int] = field(default_factory=dict)
    terminating: dict[str, int] = field(default_factory=dict)
    filled: dict[str, dict[str, int]] = field(default_factory=dict)
    # Terminating pods, by pod set and then by slot and node.
    leaving: dict[str, dict[tuple[str, str], int]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Reservation:
    uid: str
    stamp: Stamp
    counts: Mapping[str, int]
    # Whether children may be given its slots.
    firm: bool


@dataclass(slots=True)
class _Account:
    job: JobRecord | None = None
    assumed: dict[str, AssumedWorkload] = field(default_factory=dict)
    # Derived from the two above.
    reserved: Charge = field(default_factory=dict)
    current: _Reservation | None = None
    # Whose children it counts.
    uid: str = ""
    top_up: Charge = field(default_factory=dict)
    books: dict[str, SlotBook] = field(default_factory=dict)


_NO_CHILDREN = ChildUsage()


class Accounts:
    def __init__(self, policy: Policy, nodes: NodeIndex) -> None:
        self.policy = policy
        self.usage: dict[QuotaKey, int] = {}
        self.child_usage: dict[str, ChildUsage] = {}
        self.pod_usages: dict[Identity, PodUsage] = {}
        self._nodes = nodes
        self._accounts: dict[Identity, _Account] = {}
        self._by_uid: dict[str, Identity] = {}

    def put_pod_usages(self, changes: Mapping[Identity, PodUsage | None]) -> None:
        """Applied together, so that a pod takes over from its claim without the slot falling vacant."""
        touched: dict[str, set[str]] = {}
        for key, new in changes.items():
            old = self.pod_usages.pop(key, None)
            if new:
                self.pod_usages[key] = new
            for pod_usage, sign in ((new, 1), (old, -1)) if new != old else ():
                if pod_usage:
                    self._count(pod_usage, sign)
                    if pod_usage.root:
                        touched.setdefault(pod_usage.root, set()).add(pod_usage.slot)
            if key in self._accounts:
                self._settle(key, None)
        for root, slots in touched.items():
            if root in self._by_uid:
                self._settle(self._by_uid[root], slots)

    def put_job(self, identity: Identity, job: JobRecord | None) -> None:
        """Only a stamped job object in a governed namespace belongs here."""
        if job or identity in self._accounts:
            self._accounts.setdefault(identity, _Account()).job = job
            self._reserve(identity)

    def assume(self, assumed: AssumedWorkload) -> None:
        identity = _account_name(assumed)
        self._accounts.setdefault(identity, _Account()).assumed[assumed.id] = assumed
        self._reserve(identity)

    def forget(self, assumed: AssumedWorkload) -> None:
        identity = _account_name(assumed)
        del self._accounts[identity].assumed[assumed.id]
        self._reserve(identity)

    def assumed_for(self, identity: Identity) -> list[AssumedWorkload]:
        account = self._accounts.get(identity)
        return list(account.assumed.values()) if account else []

    def credit(self, identity: Identity) -> Charge:
        account = self._accounts.get(identity, _Account())
        return peak((account.reserved, self._pods_charge(identity, account)))

    def reserves(self, uid: str) -> bool:
        return uid in self._by_uid and bool(self._accounts[self._by_uid[uid]].reserved)

    def slots(self, uid: str, pod_set: str) -> Slots | None:
        """None unless that root is admitted and running."""
        account = self._accounts.get(self._by_uid[uid]) if uid in self._by_uid else None
        if not account or not account.current or pod_set not in account.books:
            return None
        current, book, children = account.current, account.books[pod_set], self.child_usage.get(uid, _NO_CHILDREN)
        firm = current if current.firm else _job_reservation(account.job)
        if firm is None:
            return None
        spare = firm.counts.get(pod_set, 0) - children.pods.get(pod_set, 0)
        return Slots(
            current.stamp.queue,
            book.assignment,
            book.by_rank,
            book.held,
            spare,
            children.terminating.get(pod_set, 0),
            # With several pod sets, an extra pod would use up what is reserved for the others.
            leaving=children.leaving.get(pod_set, {}) if len(account.books) == 1 else {},
            filled=children.filled.get(pod_set, {}),
        )

    def kept_assignments(self, uid: str) -> dict[str, Assignment]:
        """A running root's plan by pod set, less the slots that it has given up."""
        account = self._accounts[self._by_uid[uid]] if uid in self._by_uid else _Account()
        kept_assignments = {}
        for name, book in account.books.items():
            filled = self.child_usage.get(uid, _NO_CHILDREN).filled.get(name, {})
            nodes = {
                node: kept
                for node, pods in book.assignment.nodes.items()
                if (kept := min(pods, filled.get(node, 0) + book.held.get(node, 0)))
            }
            if book.assignment.count and (nodes or not book.assignment.nodes):
                kept_assignments[name] = replace(book.assignment, nodes=nodes)
        return kept_assignments

    def committed_root(self, uid: str) -> AssumedWorkload | None:
        """The committed claim of a job object that the watch has not shown yet."""
        all_assumed = self.assumed_for(self._by_uid[uid]) if uid in self._by_uid else []
        return next((each for each in all_assumed if each.uid == uid and each.committed), None)

    @contextmanager
    def lifted(self, identity: Identity) -> Iterator[None]:
        """While a name is decided again, its earlier claims keep their quota but give up their nodes."""
        account = self._accounts.get(identity)
        if not account or not account.assumed:
            yield
            return
        self._follow(identity, account, _job_reservation(account.job))
        try:
            yield
        finally:
            self._reserve(identity)

    def _count(self, pod_usage: PodUsage, sign: int) -> None:
        if pod_usage.node:
            self._nodes.use(pod_usage.on_node(sign))
        if pod_usage.charge:
            accumulate(self.usage, pod_usage.charge, sign)
        if not pod_usage.root:
            return
        children = self.child_usage.get(pod_usage.root) or self.child_usage.setdefault(pod_usage.root, ChildUsage())
        accumulate(children.covered, pod_usage.covered or NO_CHARGE, sign)
        accumulate(children.pods, {pod_usage.pod_set: sign})
        accumulate(children.terminating, {pod_usage.pod_set: sign * pod_usage.terminating})
        accumulate(children.filled.setdefault(pod_usage.pod_set, {}), {pod_usage.slot: sign})
        if pod_usage.terminating:
            accumulate(children.leaving.setdefault(pod_usage.pod_set, {}), {(pod_usage.slot, pod_usage.node): sign})
        if not children.pods:
            del self.child_usage[pod_usage.root]

    def _reserve(self, identity: Identity) -> None:
        """Work out again what an account reserves, after its job object or its claims changed."""
        account = self._accounts[identity]
        reservations = list(
            filter(None, (_job_reservation(account.job), *map(_assumed_reservation, account.assumed.values())))
        )
        account.reserved = peak(map(self._charge, reservations))
        # Nodes follow the newest plan, unless it is for a create that the existing object will defeat.
        own = [each for each in reservations if not account.job or each.uid == account.job.uid]
        self._follow(identity, account, own[-1] if own else None)
        if not account.job and not account.assumed:
            del self._accounts[identity]

    def _follow(self, identity: Identity, account: _Account, reservation: _Reservation | None) -> None:
        owner = account.job or reservation
        uid = owner.uid if owner else ""
        wanted = {each.name: each for each in reservation.stamp.assignments} if reservation else {}
        for name, book in list(account.books.items()):
            if uid != account.uid or wanted.get(name) != book.assignment:
                account.books.pop(name).release()
        for name in wanted.keys() - account.books.keys():
            account.books[name] = SlotBook(wanted[name], self._nodes)
        for plugin in self._nodes.plugins:
            plugin.plan_changed(identity, wanted.values())
        self._by_uid.pop(account.uid, None)
        if uid:
            self._by_uid[uid] = identity
        account.current, account.uid = reservation, uid
        self._settle(identity, ())

    def _settle(self, identity: Identity, touched: Iterable[str] | None) -> None:
        """Bring an account's top-up and held slots in line with its pods."""
        account = self._accounts[identity]
        top_up = excess(account.reserved, self._pods_charge(identity, account))
        accumulate(self.usage, account.top_up, -1)
        accumulate(self.usage, top_up)
        account.top_up = top_up
        if account.current is None:
            return
        children = self.child_usage.get(account.uid, _NO_CHILDREN)
        for name, book in account.books.items():
            staying = children.pods.get(name, 0) - children.terminating.get(name, 0) + (identity in self.pod_usages)
            book.settle(children.filled.get(name, {}), account.current.counts.get(name, 0) - staying, touched)

    def _pods_charge(self, identity: Identity, account: _Account) -> Charge:
        if pod := self.pod_usages.get(identity):
            return pod.charge or NO_CHARGE
        return self.child_usage.get(account.uid, _NO_CHILDREN).covered

    def _charge(self, reservation: _Reservation) -> Charge:
        stamp = reservation.stamp
        return total(
            scaled(
                charge_for(self.policy, stamp.queue, each.flavors, each.requests), reservation.counts.get(each.name, 0)
            )
            for each in stamp.assignments
        )


def _account_name(assumed: AssumedWorkload) -> Identity:
    """A create whose name is not generated yet shares an account with nothing."""
    return assumed.identity if assumed.identity.name else assumed.identity._replace(name=f"/{assumed.id}")


def _job_reservation(job: JobRecord | None) -> _Reservation | None:
    if not (job and job.stamp and job.running):
        return None
    counts = {each.name: min(each.count, job.counts.get(each.name, 0)) for each in job.stamp.assignments}
    return _Reservation(job.uid, job.stamp, counts, firm=True)


def _assumed_reservation(assumed: AssumedWorkload) -> _Reservation | None:
    if assumed.stamp.state != State.ADMITTED:
        return None
    counts = {each.name: each.count for each in assumed.stamp.assignments}
    return _Reservation(assumed.uid, assumed.stamp, counts, firm=assumed.committed)
