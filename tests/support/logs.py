"""Audit logs made by the webhook's own code, on a clock that the test sets."""

import json
from datetime import UTC, datetime

from tests.support.builders import state_of
from webhook.audit.records import RequestInfo, decision_context, logged_decision, logged_release
from webhook.engine.decide import History
from webhook.model.decision import Verdict
from webhook.mutation.admit import Candidate, admit_workload, read_workload
from webhook.state.assumed import AssumedWorkload
from webhook.workloads.kinds import adapter_for

START = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
HOUR = 3600


class Run:
    def __init__(self, policy, objects):
        self.state, self.now, self.records = state_of(policy, objects), START, []
        self.state.releases.on_release = lambda each: self._log(
            logged_release(each, self.state.policy, self.state.usage)
        )
        self.waiting = {}

    def submit(self, manifest, user="ada", *, dry_run=False):
        return self._decide(manifest, RequestInfo(user, "CREATE", dry_run), History())

    def end(self, name):
        self.state.forget(name)
        self.waiting.pop(name, None)

    def start_waiters(self):
        for manifest in list(self.waiting.values()):
            self._decide(manifest, RequestInfo("gpuwarden", "UPDATE"), History(in_line=True))

    def save(self, path):
        path.write_text("".join(json.dumps(each) + "\n" for each in self.records))
        return path

    def _decide(self, manifest, request_info, history):
        name, namespace = manifest["metadata"]["name"], manifest["metadata"].get("namespace", "default")
        manifest = {**manifest, "metadata": {**manifest["metadata"], "uid": f"uid-{name}"}}
        state, adapter = self.state, adapter_for(manifest)
        workload = read_workload(adapter, manifest, namespace, state)
        mutation = admit_workload(Candidate(adapter, manifest, workload), state, name, len(self.records), history)
        verdict = mutation.decision.verdict
        if history.in_line and verdict != Verdict.ADMIT:
            return verdict
        request_info.context.update(decision_context(workload, mutation.decision, state))
        record = logged_decision(workload, mutation.decision, state.policy, request_info)
        self._log({**record, "enforced": record["mode"] == "Enforce", "uid": workload.uid * (verdict != Verdict.DENY)})
        if mutation.stamp and not request_info.dry_run:
            self.end(name)
            state.assume(AssumedWorkload(workload.identity, workload.uid, mutation.stamp, 0, committed=True))
            if verdict == Verdict.WAIT:
                self.waiting[name] = manifest
        return verdict

    def _log(self, record):
        self.now += 0.001
        record["time"] = datetime.fromtimestamp(self.now, UTC).isoformat(timespec="microseconds")[:-6] + "Z"
        if record.get("replay"):
            record["replay"]["decidedAt"] = record["time"]
        self.records.append(record)
