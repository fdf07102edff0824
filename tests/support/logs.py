"""Audit logs made by the webhook's own code, on a clock that the test sets."""

import json
from datetime import UTC, datetime

from tests.support.builders import state_of
from webhook.audit.context import decision_context
from webhook.audit.records import RequestInfo, logged_decision, logged_release
from webhook.model.decision import Verdict
from webhook.model.instant import Instant
from webhook.model.raw import Raw
from webhook.mutation.admit import Candidate, admit_workload, mutation_for, stored_candidate
from webhook.plugins.registry import WATCHED
from webhook.scheduler.pending import decide_pending
from webhook.state.assumed import AssumedWorkload
from webhook.workloads.kinds import BUILT_IN

START = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
HOUR = 3600


class Run:
    def __init__(self, policy, objects):
        self.state, self.now, self.records = state_of(policy, objects), START, []
        self.state.accounts.on_release = lambda each: self._log(
            logged_release(each, self.state.policy, self.state.usage, self._now().wall)
        )
        self.waiting = {}

    def submit(self, manifest, user="ada", *, dry_run=False):
        name, namespace = manifest["metadata"]["name"], manifest["metadata"].get("namespace", "default")
        manifest = {**manifest, "metadata": {**manifest["metadata"], "uid": f"uid-{name}"}}
        adapter = BUILT_IN.adapter_for(manifest)
        candidate = Candidate(adapter, manifest, self.state.read(adapter, manifest, namespace))
        mutation = admit_workload(candidate, self.state, name, self._now().wall)
        self._take(mutation, RequestInfo(user, "CREATE", dry_run))
        return mutation.decision.verdict

    def end(self, name):
        self.state.forget(name)
        if identity := self.waiting.pop(name, None):
            self.state.put(identity.resource, identity[1:], None)

    def start_waiters(self):
        for name, identity in list(self.waiting.items()):
            pending = self.state.pending.get(identity)
            decision = decide_pending(pending, self.state, self._now(), explain=False)
            if decision.verdict == Verdict.ADMIT:
                candidate = stored_candidate(
                    BUILT_IN.by_resource[identity.resource], pending.record.source, pending.workload
                )
                mutation = mutation_for(candidate, decision, self.state, name, self._now().wall)
                self._take(mutation, RequestInfo("gpuwarden", "UPDATE"))

    def save(self, path):
        path.write_text("".join(json.dumps(each) + "\n" for each in self.records))
        return path

    def _take(self, mutation, info):
        state, workload, verdict = self.state, mutation.candidate.workload, mutation.decision.verdict
        info.context.update(decision_context(workload, mutation.decision, state, self._now().wall))
        record = logged_decision(workload, mutation.decision, state.policy, info, self._now().wall)
        self._log({**record, "enforced": record["mode"] == "Enforce", "uid": workload.uid * (verdict != Verdict.DENY)})
        if not mutation.stamp or info.dry_run:
            return
        self.end(workload.name)
        if verdict == Verdict.WAIT:
            self.waiting[workload.name] = workload.identity
            state.put(workload.resource, workload.identity[1:], WATCHED[workload.resource].read(Raw(mutation.obj)))
        else:
            state.assume(AssumedWorkload(workload.identity, workload.uid, mutation.stamp, 0, committed=True))

    def _now(self):
        return Instant(round((self.now + 0.001) * 10**6), self.now)

    def _log(self, record):
        self.now += 0.001
        self.records.append(record)
