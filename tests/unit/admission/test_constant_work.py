"""One admission runs the same Python lines however many pods the cluster has."""

import base64
import json
import sys
import uuid

import jsonpatch
import pytest

from tests.support.builders import RACK, check, job, node, pod, policy, state_of
from tests.support.simulation import JOB_CONTROLLER, offline_admitter
from webhook.admission.review import Request, render_review
from webhook.model import keys
from webhook.model.raw import Raw
from webhook.plugins.registry import watched_kind
from webhook.state.shared import SharedState


def lines_run(action):
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += event == "line"
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(earlier)
    return count


class Cluster:
    def __init__(self):
        nodes = [node(f"n{n}", 64, rack=f"r{n // 10}") for n in range(50)]
        self.shared = SharedState(state_of(policy(10**6), nodes))
        self.admitter = offline_admitter(self.shared)

    def create(self, obj, user="researcher"):
        """Both webhook calls, and the watch event that follows."""
        obj = jsonpatch.apply_patch(obj, self._review("mutate", obj, user))
        obj["metadata"]["uid"] = str(uuid.uuid4())
        self._review("validate", obj, user)
        watched = watched_kind(obj)
        self.shared.apply(watched.resource, [(watched.key(Raw(obj)), watched.read(Raw(obj)))], 0)
        return obj

    def _review(self, phase, obj, user):
        request = Request(uid=str(uuid.uuid4()), operation="CREATE", userInfo={"username": user}, object=obj)
        answer = self.admitter.respond(phase, request)
        assert answer.allowed and not answer.warnings, answer
        return json.loads(base64.b64decode(json.loads(render_review("", answer))["response"].get("patch", "W10=")))

    def create_child(self, owner, rank):
        child = pod(f"child-{rank}", owner={key: owner["metadata"][key] for key in ("name", "uid")})
        template = owner["spec"]["template"]
        annotations = {"batch.kubernetes.io/job-completion-index": str(rank)}
        child["metadata"] |= {"labels": template["metadata"]["labels"], "annotations": annotations}
        self.create({**child, "spec": template["spec"]}, JOB_CONTROLLER)


@pytest.mark.parametrize("make", [pod, lambda name: job(name, 2, 4, required=RACK)], ids=["pod", "job"])
def test_a_root_costs_the_same_among_twenty_pods_or_five_hundred(make):
    def work_among(count):
        cluster = Cluster()
        for number in range(count):
            cluster.create(pod(f"resident-{number}"))
        cluster.create(make("warm-up"))
        return lines_run(lambda: cluster.create(make("counted")))

    few = work_among(20)
    assert few > 500
    assert work_among(500) <= 1.1 * few


def test_a_child_costs_the_same_in_a_gang_of_twenty_or_five_hundred():
    def work_in(size):
        cluster = Cluster()
        owner = cluster.create(job("gang", size))
        for rank in range(size // 2):
            cluster.create_child(owner, rank)
        return lines_run(lambda: cluster.create_child(owner, size // 2))

    assert work_in(500) <= 1.1 * work_in(20)


@pytest.mark.parametrize(("operator", "reason"), [("In", "Admitted"), ("NotIn", "Invalid")])
def test_a_list_of_hosts_may_have_any_number_of_terms_and_other_affinities_may_not(operator, reason):
    terms = [{"matchFields": [{"key": "metadata.name", "operator": operator, "values": [f"n{n}"]}]} for n in range(200)]
    manifest = pod(affinity={"nodeAffinity": {keys.REQUIRED_AFFINITY: {"nodeSelectorTerms": terms}}})
    assert check(policy(), [node("n199")], manifest)["reason"] == reason
