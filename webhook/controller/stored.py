"""Stored objects as subjects of a new decision."""

from dataclasses import replace

from webhook.model.decision import Decision, Reason, Verdict
from webhook.model.raw import Json, Raw
from webhook.model.stamp import stamp_of
from webhook.mutation.admit import Candidate, Mutation, read_workload
from webhook.mutation.patches import set_at
from webhook.mutation.stamping import STAMP_PATH, with_waiting
from webhook.state.cluster import ClusterState
from webhook.workloads.adapter import Adapter


def stored_candidate(adapter: Adapter, source: Json, state: ClusterState) -> Candidate:
    """Read as if it were running, since that is what is being decided."""
    raw = Raw(source)
    workload = read_workload(adapter, source, raw.at("metadata").text("namespace"), state)
    return Candidate(
        adapter, source, replace(workload, suspended=False), stamp_of(source), adapter.templates_frozen(raw)
    )


def let_go(candidate: Candidate) -> Mutation:
    """For a waiter whose namespace is no longer enforced."""
    obj = set_at(with_waiting(candidate.adapter, candidate.obj, False), STAMP_PATH, None)
    return Mutation(candidate, Decision(Verdict.SKIP, Reason.EXEMPT), obj)
