"""The moment when a root stops costing anything."""

from typing import NamedTuple

from webhook.model.decision import Charge
from webhook.model.workload import Identity, Owner


class Release(NamedTuple):
    identity: Identity
    uid: str
    queue: str
    # The most that it was charged.
    charge: Charge
    top_owner: Owner | None = None
    submitter: str = ""
