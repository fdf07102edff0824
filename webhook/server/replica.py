"""One running replica: its parts, wired together, and their threads."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from webhook.admission.admitter import Admitter
from webhook.admission.assumptions import Assumptions
from webhook.audit.log import AuditLog
from webhook.audit.recorder import Recorder
from webhook.audit.updates import UsageUpdates
from webhook.controller.expiry import expire_assumed
from webhook.controller.loop import Controller, repeat
from webhook.controller.policy_in_force import Publisher
from webhook.controller.registration import REGISTRATION_SECONDS, sync_registration
from webhook.kube.api import Api
from webhook.kube.events import Events
from webhook.kube.informers import Informers
from webhook.kube.leader_election import LEASE_SECONDS, LeaderElector
from webhook.kube.lease import Lease
from webhook.model.raw import Json
from webhook.server.forwarding import Dispatcher
from webhook.server.gauges import ClusterGauges
from webhook.server.health import ReplicaGauges
from webhook.server.metrics import Metrics
from webhook.server.options import Options
from webhook.server.release_log import ReleaseLog
from webhook.server.reloading import PolicyReloader
from webhook.server.usage_log import UsageLog
from webhook.state.clock import Clock
from webhook.state.cluster import ClusterState
from webhook.state.leadership import Offline
from webhook.state.shared import SharedState
from webhook.tls.contexts import Certificates
from webhook.tls.keeper import Keeper

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_USAGE_SECONDS = 0.25
_WORKLOADS_PER_POLL = 1000


class Replica:
    """Make it after the fork: it owns threads, and the Lease is held by a process."""

    def __init__(self, options: Options, state: ClusterState, certificates: Certificates) -> None:
        self.options, self.certificates = options, certificates
        self.shared = SharedState(state)
        self.metrics = Metrics(self.shared)
        self.audit_log = AuditLog(options.audit_log, options.audit_rotation)
        self._usage_updates = UsageUpdates()
        self.reloader = PolicyReloader(options.policy_dir, self.shared)
        self.draining = False
        self.informers: Informers | None = None
        self.leadership: LeaderElector | None = None
        self.keeper: Keeper | None = None
        # The phases whose webhook configuration this replica last saw as the leader.
        self.registered: set[str] | None = None
        self.api = Api(options.connection) if options.connection else None
        if self.api and options.keeping:
            self.keeper = Keeper(self.api, options.keeping, certificates.replace)
        if self.api:
            self.informers = Informers(self.api, self.shared)
            lease = Lease(self.api, options.namespace, options.name, LEASE_SECONDS)
            self.leadership = LeaderElector(self.api, lease, self.shared, self.informers, options.advertise)
        clock = Clock()
        self._recorder = recorder = Recorder(self.shared, clock, self._audit)
        self.assumptions = Assumptions(self.shared, self.leadership or Offline(self.shared), clock)
        self.dispatcher = Dispatcher(
            Admitter(self.assumptions, recorder, options.answer), self.leadership, certificates
        )
        self._stop = threading.Event()
        # The revision that the registration was last compared with, and when to compare again.
        self._registration_seen = (state.policy.revision, 0.0)
        self._usage_log = UsageLog(self.assumptions, self._usage_updates, self._audit)
        self._release_log = ReleaseLog(recorder, self.leadership)
        state.accounts.on_release = self._release_log.note
        self.metrics.registry.register(ClusterGauges(self.shared))
        self.metrics.registry.register(ReplicaGauges(self))

    def start(self) -> None:
        self._every(_POLL_SECONDS, "policy", self.reloader.poll)
        self._every(_POLL_SECONDS, "certificates", self.certificates.refresh)
        self._every(_POLL_SECONDS, "expiry", partial(expire_assumed, self.assumptions))
        if self.api and self.informers and self.leadership:
            events = Events(self.api)
            controller = Controller(self.api, self.assumptions, events, self._recorder)
            self._thread("informers", self.informers.run)
            self._every(_POLL_SECONDS, "caches", self.informers.review)
            self._thread("lease", self.leadership.run)
            self._every(_POLL_SECONDS, "releases", self._release_log.catch_up)
            self._every(_POLL_SECONDS, "running", self._keep_up)
            self._every(_USAGE_SECONDS, "usage", self._usage_log.tick)
            self._thread("events", events.run)
            self._thread("scheduler", controller.run)
            self._every(_POLL_SECONDS, "forecast", controller.forecaster.tick)
            self._every(_POLL_SECONDS, "registration", self._keep_registration_current)
            publisher = Publisher(self.api, self.options.namespace, self.options.name, self.leadership)
            self._every(_POLL_SECONDS, "publishing", lambda: publisher.tick(self.reloader.in_force))
        if self.keeper and self.options.keeping:
            seconds = min(REGISTRATION_SECONDS, self.options.keeping.terms.poll_seconds)
            self._every(seconds, "keeper", self.keeper.tick)

    def unreadiness(self) -> str:
        """Why it should get no traffic; empty when it is ready. A standby is ready too."""
        if self.draining:
            return "shutting down"
        return self.informers.fault() if self.informers and not self.informers.full else ""

    def drain(self) -> None:
        """Hands over, and goes on answering while the Service stops sending to us."""
        self.draining = True
        if self.leadership:
            self.leadership.retire()
            self._stop.wait(self.options.drain_seconds)

    def close(self) -> None:
        if self.leadership:
            self.leadership.retire()
        self._stop.set()
        self._usage_log.flush(closing=True)
        self.audit_log.close()

    def _keep_registration_current(self) -> None:
        assert self.api
        self.assumptions.leadership.term()
        policy, now = self.shared.policy, time.monotonic()
        if policy.revision != self._registration_seen[0] or now >= self._registration_seen[1]:
            self._registration_seen = (policy.revision, now + REGISTRATION_SECONDS)
            self.registered = sync_registration(self.api, policy, self.options.name)

    def _keep_up(self) -> None:
        """A standby runs no cycles, and must not have to catch up all at once when it takes over."""
        with self.shared.locked() as state:
            state.running(_WORKLOADS_PER_POLL)
            state.advance()

    def _audit(self, record: Json) -> None:
        self.metrics.count(record)
        if record["verdict"] == "admit" and record["operation"] == "UPDATE":
            # So that a waiter's start is not logged without the change that made room for it.
            self._usage_log.look()
        self.audit_log.write(self._usage_updates.attach(record))

    def _thread(self, name: str, run: Callable[[threading.Event], None]) -> None:
        threading.Thread(target=run, args=(self._stop,), name=name, daemon=True).start()

    def _every(self, seconds: float, name: str, task: Callable[[], object]) -> None:
        self._thread(name, lambda stop: repeat(stop, seconds, task))
