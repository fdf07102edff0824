"""The pods of each gang that has no job object."""

from collections.abc import Collection

from webhook.model.workload import GANG_RESOURCE, Identity
from webhook.state.records import PodRecord
from webhook.workloads.members import Member


def gang_of(namespace: str, member: Member) -> Identity:
    return Identity(GANG_RESOURCE, namespace, member.gang)


class Members:
    def __init__(self) -> None:
        # The gangs that have changed since the scheduler last looked.
        self.unsettled: set[Identity] = set()
        self._pods: dict[Identity, dict[Identity, PodRecord]] = {}
        self._stored: set[Identity] = set()
        # By namespace and the name of what they are made from.
        self._by_source: dict[tuple[str, str], set[Identity]] = {}
        self._source_of: dict[Identity, str] = {}

    def of(self, gang: Identity) -> Collection[PodRecord]:
        return self._pods.get(gang, {}).values()

    def made_from(self, namespace: str, name: str) -> Collection[Identity]:
        """The gangs of the LeaderWorkerSet, StatefulSet or group of this name."""
        return self._by_source.get((namespace, name), ())

    def file_pod(self, pod: PodRecord, *, present: bool) -> None:
        assert pod.member
        gang = gang_of(pod.identity.namespace, pod.member)
        if present:
            self._pods.setdefault(gang, {})[pod.identity] = pod
        elif not (self._pods.get(gang, {}).pop(pod.identity, None)):
            return
        elif not self._pods[gang]:
            del self._pods[gang]
        self._note(gang, pod.member.of)

    def file_gang(self, gang: Identity, source: str, *, present: bool) -> None:
        (self._stored.add if present else self._stored.discard)(gang)
        self._note(gang, source)

    def unsettle_all(self) -> None:
        self.unsettled.update(self._source_of)

    def _note(self, gang: Identity, source: str) -> None:
        if gang in self._pods or gang in self._stored:
            self.unsettled.add(gang)
            source = self._source_of.setdefault(gang, source)
            self._by_source.setdefault((gang.namespace, source), set()).add(gang)
        elif gang in self._source_of:
            self.unsettled.discard(gang)
            alike = self._by_source[key := (gang.namespace, self._source_of.pop(gang))]
            alike.remove(gang)
            if not alike:
                del self._by_source[key]
