"""The metrics that describe one replica, worked out at each scrape."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import TYPE_CHECKING

from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from webhook.admission.registration import KINDS
from webhook.server.gauges import gauge

if TYPE_CHECKING:
    from webhook.server.replica import Replica


class ReplicaGauges(Collector):
    def __init__(self, replica: "Replica") -> None:
        self._replica = replica
        self._version = version("gpuwarden")

    def collect(self) -> Iterator[Metric]:
        replica = self._replica
        policy, is_leader = replica.shared.policy, replica.leadership is None or replica.leadership.is_leader
        yield gauge("build_info", "The release that is running.", ["version"], {(self._version,): 1})
        yield _flag("ready", "Whether /readyz passes.", not replica.unreadiness())
        yield _flag("lease_holder", "Whether this replica is the one that decides.", is_leader)
        registered = replica.registered if is_leader else None
        yield gauge(
            "registered",
            "Whether the webhook configuration exists. Only the leader reports it.",
            ["phase"],
            {} if registered is None else {(phase,): phase in registered for phase in KINDS},
        )
        yield gauge(
            "cache_age_seconds",
            "Time since the watch last proved to be alive.",
            ["resource"],
            {(each.watched.resource,): each.age for each in (replica.informers.all if replica.informers else ())},
        )
        yield gauge(
            "policy_info", "The policy in force.", ["revision", "mode"], {(policy.revision, policy.settings.mode): 1}
        )
        yield _flag("policy_failing", "Whether the policy folder has errors now.", replica.reloader.error)
        yield CounterMetricFamily(
            "gpuwarden_policy_reload_failures", "Policy edits that were refused.", replica.reloader.failures
        )
        yield CounterMetricFamily(
            "gpuwarden_audit_records_lost", "Records that did not reach the audit log.", replica.audit_log.lost
        )
        yield from self._certificates()

    def _certificates(self) -> Iterator[Metric]:
        certificates, keeper = self._replica.certificates, self._replica.keeper
        serving, authorities = certificates.current.certificate, certificates.current.authorities
        issuers = [each for each in authorities if each.subject == serving.issuer] or authorities
        yield gauge(
            "certificate_expiry_timestamp_seconds",
            "When the serving certificate, and the CA that signed it, expire.",
            ["certificate"],
            {
                ("serving",): serving.not_valid_after_utc.timestamp(),
                ("ca",): max(each.not_valid_after_utc for each in issuers).timestamp(),
            },
        )
        failing = certificates.error or (keeper and keeper.error)
        yield _flag("certificate_failing", "Whether new certificates cannot be loaded or renewed now.", failing)


def _flag(name: str, text: str, value: object) -> Metric:
    return gauge(name, text, [], {(): bool(value)})
