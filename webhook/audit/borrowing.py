"""What a queue borrowed, for the records of a release that logged use and quota only as sums over its flavors."""

from webhook.audit.context import queue_usage, read_charge
from webhook.model.decision import Charge
from webhook.model.quantities import excess, total
from webhook.model.raw import Json, Malformed, Raw
from webhook.model.text import counted
from webhook.policy.compiled import Policy


class Borrowing:
    """A decision has the use of each flavor, and a release ends a charge that was logged. The quotas are not there."""

    def __init__(self, policy: Policy | None) -> None:
        self._policy = policy
        # By queue, and by the UID of what runs.
        self._usage: dict[str, Charge] = {}
        self._charges: dict[str, Charge] = {}
        self._unknown = 0

    def fill_in(self, record: Json) -> None:
        """Adds `borrowed` to its `queueUsage`, where the policy bears out the logged sums. Give it records in order."""
        logged = record.get("queueUsage") or {}
        lacking = {name: each for name, each in logged.items() if isinstance(each, dict) and "borrowed" not in each}
        if not lacking or record.get("dryRun"):
            return
        queue = record.get("queue") or ""
        found = queue_usage(self._policy, queue, self._usage_after(record, queue), {}) if self._policy else {}
        for name, each in lacking.items():
            if name in found and all(found[name][key] == each.get(key) for key in ("used", "quota")):
                each.update(found[name])
        self._unknown += any(each.get("used") and "borrowed" not in each for each in lacking.values())

    def remarks(self) -> list[str]:
        if not self._unknown:
            return []
        advice = "they do not match this policy" if self._policy else "give --policy, as it was then, to count that"
        return [
            f"an older release wrote {counted(self._unknown, 'record')} with no quota by flavor, so borrowing of one "
            f"flavor is hidden where another was idle; {advice}"
        ]

    def _usage_after(self, record: Json, queue: str) -> Charge:
        usage, uid = self._usage.get(queue, {}), record.get("uid") or ""
        if record["event"] == "release":
            usage = excess(usage, self._charges.pop(uid, {}))
        elif record.get("replay"):
            try:
                before, credit, charge = (
                    read_charge(Raw(record["replay"]).at(key)) for key in ("usage", "credit", "charge")
                )
            except Malformed:
                return usage
            usage = total((before, excess(charge, credit)))
            if charge:
                self._charges[uid] = charge
        self._usage[queue] = usage
        return usage
