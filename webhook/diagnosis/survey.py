"""One look at a cluster: the engine's state, and the objects that explanations need beyond it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from webhook.diagnosis import snapshots
from webhook.files.documents import Document
from webhook.files.errors import InputError
from webhook.kube import recent_use
from webhook.model.instant import MICROSECONDS
from webhook.model.raw import Json, Malformed, Raw
from webhook.model.workload import POD_RESOURCE, Identity
from webhook.plugins.registry import PLUGINS
from webhook.policy.compiled import Policy
from webhook.simulation.forecast import estimate_starts, present_of
from webhook.state.clock import Clock
from webhook.state.cluster import ClusterState
from webhook.state.loading import fill
from webhook.state.stale import set_stale
from webhook.workloads.adapter import Adapter
from webhook.workloads.kinds import BUILT_IN, kind_of

_MAX_JUDGED_BY_THE_LEADER = 1000


@dataclass
class Survey:
    state: ClusterState
    # When it was taken; for plain kubectl output, when it was read.
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    dated: bool = False
    # Every pod and job object. Of a pod that runs or has ended, only its metadata and phase.
    workloads: dict[Identity, Json] = field(default_factory=dict)
    # Doctor's kinds, and Events. A kind that was not looked for has no entry.
    others: dict[str, list[Json]] = field(default_factory=dict)
    # The one namespace whose names the asker may learn; empty for all.
    confined_to: str = ""
    # The state is the leader's own, so nothing may be tried out on it.
    is_shared: bool = False
    forecast: Mapping[Identity, int] | None = None

    @property
    def policy(self) -> Policy:
        return self.state.policy

    @property
    def has_policy(self) -> bool:
        """Without one no queue is known, so no decision can be made again."""
        return bool(self.policy.revision)

    @property
    def judges_nodes(self) -> bool:
        """A look at each of very many nodes would hold the leader's lock too long."""
        return not self.is_shared or self.state.nodes.count <= _MAX_JUDGED_BY_THE_LEADER

    def adapter(self, identity: Identity) -> Adapter:
        return self.state.kinds.by_resource[identity.resource]

    def estimates(self, only: Identity | None = None) -> Mapping[Identity, int]:
        """When waiters may start, in Unix microseconds."""
        if self.forecast is not None:
            return self.forecast
        present = present_of(self.state)
        return estimate_starts(present, only) if present else {}

    def created(self, identity: Identity) -> datetime | None:
        return moment(Raw(self.workloads.get(identity)).at("metadata").text("creationTimestamp"))

    def age(self, identity: Identity) -> float | None:
        if created := self.created(identity):
            return (self.now - created).total_seconds()
        record = self.state.record(identity) if self.is_shared else None
        return self.now.timestamp() - at / MICROSECONDS if record and (at := record.seniority.queued_at) else None


def take_survey(policy: Policy, documents: Iterable[Document]) -> Survey:
    """Reads the documents into a state. The documents must have been through `snapshots.readable`."""
    survey = Survey(ClusterState(policy, PLUGINS, Clock().wall))
    survey.state.wall = lambda: round(survey.now.timestamp() * MICROSECONDS)

    def noted() -> Iterator[Document]:
        for document in documents:
            yield document
            try:
                _keep(survey, document.data)
            except Malformed as error:
                raise InputError([document.finding((), str(error))]) from None

    fill(survey.state, noted())
    leases = (Raw(each).at("metadata", "annotations") for each in survey.others.get(snapshots.LEASE, ()))
    recent_use.restore(next((str(each.data.get(recent_use.ANNOTATION)) for each in leases), ""), survey.state)
    return survey


def moment(text: str) -> datetime | None:
    try:
        found = datetime.fromisoformat(text)
    except ValueError:
        return None
    return found if found.tzinfo else found.replace(tzinfo=UTC)


def reference_to(identity: Identity) -> str:
    """As `why` and kubectl take it."""
    adapter = BUILT_IN.by_resource.get(identity.resource)
    return (
        f"{(adapter and adapter.short_name) or kind_of(identity).lower()}/{identity.shown_name} -n {identity.namespace}"
    )


def _keep(survey: Survey, obj: Json) -> None:
    raw = Raw(obj)
    if snapshots.is_header(obj):
        if taken_at := moment(raw.at("spec").text("takenAt")):
            survey.now, survey.dated = taken_at, True
        for kind in raw.at("spec").texts("listed"):
            survey.others.setdefault(kind, [])
        for resource, cause in raw.at("spec").text_map("unreadable").items():
            set_stale(survey.state, resource, cause)
    elif snapshots.is_extra(obj) or (obj.get("apiVersion"), obj.get("kind")) == ("v1", "Event"):
        survey.others.setdefault(obj["kind"], []).append(obj)
    elif (watched := survey.state.watched_kind(obj)) and watched.resource in survey.state.kinds.by_resource:
        phase = raw.at("status").text("phase", "Pending")
        if phase != "Pending" and watched.resource == POD_RESOURCE:
            created = raw.at("metadata").text("creationTimestamp")
            obj = {"metadata": {"creationTimestamp": created}, "status": {"phase": phase}}
        survey.workloads[Identity(watched.resource, *watched.key(raw))] = obj
