"""Noticing the moment when a root stops costing anything."""

from collections.abc import Callable
from typing import NamedTuple

from webhook.model.decision import Charge
from webhook.model.workload import Identity
from webhook.state.accounts import Accounts


class Release(NamedTuple):
    identity: Identity
    uid: str
    queue: str
    # The most that it was charged.
    charge: Charge


class Releases:
    def __init__(self, accounts: Accounts, on_release: Callable[[Release], None]) -> None:
        self.on_release = on_release
        # Every root that costs something now, by UID.
        self.charged: dict[str, Release] = {}
        self._accounts = accounts

    def note(self, identity: Identity, uid: str, queue: str) -> None:
        """Call when a root may have begun to cost something, or to cost more."""
        pod = self._accounts.pod_usages.get(identity)
        charge = pod.charge if pod and pod.charge else self._accounts.credit(identity)
        known = self.charged.get(uid)
        if charge and not (pod and pod.root) and (not known or sum(charge.values()) > sum(known.charge.values())):
            self.charged[uid] = Release(identity, uid, queue, charge)

    def review(self, uid: str, *, replaced: bool = False) -> None:
        """Call when it may have stopped. `replaced` says that its name now belongs to another pod."""
        known, accounts = self.charged.get(uid), self._accounts
        if known is None or uid in accounts.child_usage or accounts.reserves(uid):
            return
        if replaced or known.identity not in accounts.pod_usages:
            self.on_release(self.charged.pop(uid))
