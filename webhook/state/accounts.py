"""Quota usage and node usage, kept as running sums.

Every pod that is not finished or gated is charged directly. The reservation of a name adds whatever its job object
and its assumed workloads reserve beyond their pods. So a root costs max(reserved, pods), and workloads that are
assumed under one name cost their largest.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from webhook.engine.plugin import NodeUse
from webhook.engine.slots import Slots
from webhook.model.decision import Assignment, Charge, QuotaKey
from webhook.model.pod_rules import NOBODY
from webhook.model.quantities import accumulate, excess, peak
from webhook.model.workload import Identity
from webhook.state.assumed import AssumedWorkload
from webhook.state.node_index import NodeIndex
from webhook.state.pod_usage import NO_CHARGE, PodUsage
from webhook.state.reassignment import Reassigner
from webhook.state.records import JobRecord
from webhook.state.releases import Release
from webhook.state.reservations import Plan, Reservation
from webhook.state.slots import SlotBook
from webhook.state.workloads import NO_CHILDREN, ChildUsage, Workloads


class Accounts:
    def __init__(self, reassigner: Reassigner, nodes: NodeIndex) -> None:
        self.usage: dict[QuotaKey, int] = {}
        self.workloads = Workloads()
        self.on_release: Callable[[Release], None] = lambda release: None
        self._reassigner, self._nodes = reassigner, nodes
        self._pods: dict[Identity, PodUsage] = {}
        self._reservations: dict[Identity, Reservation] = {}

    def put_pod_usages(self, changes: Mapping[Identity, PodUsage | None]) -> None:
        """Applies them together, so that a stored pod takes over from its assumed one with no vacant slot between."""
        touched: dict[str, set[str]] = {}
        for key, new in changes.items():
            old = self._pods.pop(key, None)
            if new:
                self._pods[key] = new
            self.workloads.put_pod(key, old, new)
            if new != old:
                for pod, sign in ((new, 1), (old, -1)):
                    if pod:
                        self._count(pod, sign, touched)
            if key in self._reservations:
                self._settle(self._reservations[key], None)
        for root, slots in touched.items():
            if reservation := self._reservation_of(root):
                self._settle(reservation, slots)

    def put_job(self, identity: Identity, job: JobRecord | None) -> None:
        """Takes in a stamped job object of a governed namespace; None for any other, and for one that is gone."""
        if job or identity in self._reservations:
            reservation = self._reservations.setdefault(identity, Reservation(identity))
            reservation.job = job
            self._reserve(reservation)

    def assume(self, assumed: AssumedWorkload) -> None:
        identity = _reserving_name(assumed)
        reservation = self._reservations.setdefault(identity, Reservation(identity))
        reservation.assumed[assumed.id] = assumed
        self._reserve(reservation)

    def forget(self, assumed: AssumedWorkload) -> None:
        reservation = self._reservations[_reserving_name(assumed)]
        del reservation.assumed[assumed.id]
        self._reserve(reservation)

    def note_charge(self, identity: Identity, uid: str) -> None:
        """Remembers a root's largest charge for its release. Call when it may have begun to cost, or to cost more."""
        pod = self._pods.get(identity)
        charge = pod.charge if pod and pod.charge else self.credit(identity, uid)
        if charge and not (pod and pod.root):
            info = self.workloads.open(uid)
            known = info.release.charge if info.release else NO_CHARGE
            if sum(charge.values()) > sum(known.values()):
                info.release = Release(identity, uid, next(iter(charge)).queue, charge, None, info.seniority.submitter)
            if info.release and isinstance(job := info.record, JobRecord):
                info.release = info.release._replace(top_owner=job.top_owner)

    def release_if_free(self, uid: str) -> None:
        """Reports the release of a root that no longer costs anything. Call when it may have stopped."""
        info = self.workloads.get(uid)
        if info and info.release and info.costs_nothing:
            release, info.release = info.release, None
            self.workloads.refile(info)
            self.on_release(release)

    def pod_usage(self, identity: Identity) -> PodUsage | None:
        return self._pods.get(identity)

    def assumed_for(self, identity: Identity) -> list[AssumedWorkload]:
        reservation = self._reservations.get(identity)
        return list(reservation.assumed.values()) if reservation else []

    def credit(self, identity: Identity, uid: str) -> Charge:
        """What this name is charged already, and an admission of the object with this UID would replace."""
        if reservation := self._reservations.get(identity):
            if not reservation.job and reservation.uid != uid and self._children(reservation.uid).pods:
                # The pods of a deleted job run on beside its successor.
                return reservation.top_up
            return peak((reservation.reserved, self._pods_charge(reservation)))
        pod = self._pods.get(identity)
        return (pod and pod.charge) or NO_CHARGE

    def assumed_slots(self, identity: Identity) -> list[NodeUse]:
        """The nodes that are kept for this name only by a plan that is assumed, and that a new one would replace."""
        reservation = self._reservations.get(identity)
        return reservation.vacant_slots() if reservation and not reservation.stored_plan() else []

    def reserves(self, uid: str) -> bool:
        reservation = self._reservation_of(uid)
        return bool(reservation and reservation.reserved)

    def plan(self, uid: str) -> Plan | None:
        """A running root's plan, with the queue and flavors that it is charged to."""
        reservation = self._reservation_of(uid)
        return reservation.current if reservation else None

    def slots(self, uid: str, pod_set: str, rank: int | None = None, slot: str = "") -> Slots | None:
        """One pod set of a root, as its next child finds it; None unless that root is admitted and running.

        If its nodes are of several flavors, only those are offered that are like this slot, or this rank's.
        """
        reservation = self._reservation_of(uid)
        if not reservation or not reservation.current or pod_set not in reservation.books:
            return None
        current, book, children = reservation.current, reservation.books[pod_set], self._children(uid)
        firm = current if current.firm else reservation.stored_plan()
        if firm is None:
            return None
        assignment, vacant = book.assignment, book.vacant
        if split := current.split.get(pod_set):
            own = book.by_rank[rank] if rank is not None and 0 <= rank < len(book.by_rank) else slot
            flavors = split.get(own if own in vacant else next(iter(vacant), own), assignment.flavors)
            vacant = {name: pods for name, pods in vacant.items() if split.get(name, assignment.flavors) == flavors}
            assignment = replace(assignment, flavors=flavors)
        return Slots(
            current.stamp.queue,
            assignment,
            book.by_rank,
            vacant,
            spare=firm.counts.get(pod_set, 0) - children.pods.get(pod_set, 0),
            terminating=children.terminating.get(pod_set, 0),
            # With several pod sets, an extra pod would use up what is reserved for the others.
            leaving=children.leaving.get(pod_set, {}) if len(reservation.books) == 1 else {},
            filled=children.filled.get(pod_set, {}),
            neighbor=book.neighbor,
            root_runs=bool(children.pods),
        )

    def kept_assignments(self, uid: str) -> dict[str, Assignment]:
        """A running root's plan by pod set, less the slots that it has given up. Its requests are those in use."""
        reservation, assignments = self._reservation_of(uid), {}
        if reservation is None:
            return {}
        pods = info.pods.values() if (info := self.workloads.get(uid)) else ()
        for name, book in reservation.books.items():
            largest = peak(each.requests for each in pods if each.pod_set == name)
            in_use = {
                key: min(amount, largest[key]) for key, amount in book.assignment.requests.items() if key in largest
            }
            filled = self._children(uid).filled.get(name, {})
            nodes = {
                node: kept
                for node, planned in book.assignment.nodes.items()
                if (kept := min(planned, filled.get(node, 0) + book.vacant.get(node, 0)))
            }
            if book.assignment.count and (nodes or not book.assignment.nodes):
                assignments[name] = replace(book.assignment, nodes=nodes, requests=in_use)
        return assignments

    def committed_root(self, uid: str) -> AssumedWorkload | None:
        """A job object that is committed, and that the watch has not shown yet."""
        reservation = self._reservation_of(uid)
        assumed = reservation.assumed.values() if reservation else ()
        return next((each for each in assumed if each.uid == uid and each.committed), None)

    def _reservation_of(self, uid: str) -> Reservation | None:
        info = self.workloads.get(uid)
        return info.reservation if info else None

    def _children(self, uid: str) -> ChildUsage:
        info = self.workloads.get(uid)
        return info.children if info else NO_CHILDREN

    def _count(self, pod: PodUsage, sign: int, touched: dict[str, set[str]]) -> None:
        if pod.node:
            self._nodes.use(pod.on_node(sign))
        if pod.charge:
            accumulate(self.usage, pod.charge, sign)
        if pod.root:
            touched.setdefault(pod.root, set()).add(pod.slot)

    def _reserve(self, reservation: Reservation) -> None:
        """Works out again what a name reserves, after its job object or what is assumed for it has changed."""
        job, books = reservation.job, reservation.books
        plans = [self._reassigned(each, reservation) for each in reservation.plans()]
        reservation.reserved = peak(each.charge(self._reassigner.policy) for each in plans)
        # Nodes follow the newest plan, unless it is for a create that the existing object will defeat.
        current = next((each for each in reversed(plans) if not job or each.uid == job.uid), None)
        uid = owner.uid if (owner := job or current) else ""
        wanted = {each.name: each for each in current.stamp.assignments} if current else {}
        neighbors = current.neighbors if current else {}
        for name, book in list(books.items()):
            same = wanted.get(name) == book.assignment and neighbors.get(name, NOBODY) == book.neighbor
            if uid != reservation.uid or not same:
                books.pop(name).release()
        for name, assignment in wanted.items():
            if name not in books:
                books[name] = SlotBook(assignment, neighbors.get(name, NOBODY), self._nodes)
        for plugin in self._nodes.plugins:
            plugin.plan_changed(reservation.identity, wanted.values())
        reservation.current = current
        self.workloads.put_reservation(reservation, uid)
        self._settle(reservation, ())
        if not job and not reservation.assumed:
            del self._reservations[reservation.identity]

    def _reassigned(self, plan: Plan, reservation: Reservation) -> Plan:
        job = reservation.job
        # A plan that is assumed may come with a new name for its queue, which the stored object does not show yet.
        is_stored = job and job.stamp and (job.uid, job.stamp.local_queue) == (plan.uid, plan.stamp.local_queue)
        name = job.queue_name if job and is_stored and job.running else None
        queue = self._reassigner.queue(reservation.identity.namespace, plan.stamp, name)
        stamp, split = self._reassigner.plan(plan.stamp, queue, job if job and job.uid == plan.uid else None)
        return plan if stamp is plan.stamp and not split else replace(plan, stamp=stamp, split=split)

    def _settle(self, reservation: Reservation, touched: Iterable[str] | None) -> None:
        """Brings a reservation's vacant slots and top-up in line with its pods."""
        current, children = reservation.current, self._children(reservation.uid)
        if current:
            is_stored_pod = reservation.identity in self._pods
            for name, book in reservation.books.items():
                staying = children.pods.get(name, 0) - children.terminating.get(name, 0) + is_stored_pod
                book.settle(children.filled.get(name, {}), current.counts.get(name, 0) - staying, touched)
        if current and current.split:
            top_up = reservation.charge_of_missing(self._reassigner.policy, children.pods)
        else:
            top_up = excess(reservation.reserved, self._pods_charge(reservation))
        accumulate(self.usage, reservation.top_up, -1)
        accumulate(self.usage, top_up)
        reservation.top_up = top_up

    def _pods_charge(self, reservation: Reservation) -> Charge:
        if pod := self._pods.get(reservation.identity):
            return pod.charge or NO_CHARGE
        return self._children(reservation.uid).covered


def _reserving_name(assumed: AssumedWorkload) -> Identity:
    """Its own; but a create whose name is not generated yet shares a reservation with nothing."""
    return assumed.identity if assumed.identity.name else assumed.identity._replace(name=f"/{assumed.id}")
