"""The leader's answers to someone who may see one namespace."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.support.builders import deployment, job, node, pod, policy, queue
from tests.support.leader import Leader
from tests.support.states import fingerprint
from tests.support.waiting import WAIT
from webhook.admission.questions import pod_asking, question_in
from webhook.cli.replies import reply
from webhook.diagnosis.answering import Answers
from webhook.diagnosis.privacy import without_others

RECLAIMS = {"preemption": {"reclaimWithinCohort": "Any"}}
QUEUES = [*queue("team", 16, cohortName="all", **RECLAIMS), *queue("guest", 0, cohortName="all", namespace="hidden")]


def ask(leader, question, namespace="default"):
    stored = SimpleNamespace(term=lambda: 0, fetch=lambda identity: leader.objects.get(identity.name))
    return reply(Answers(), replace(leader.assumptions, leadership=stored), namespace, question)


@pytest.fixture
def leader():
    leader = Leader(policy(queues=QUEUES, defaults=WAIT, preemption={"enabled": True}), [node("n1"), node("n2")])
    leader.submit(job("hidden-job", 2, 8, namespace="hidden"))
    assert leader.submit(job("mine", 1, 8)) == "wait"
    return leader


@pytest.mark.parametrize("question", ["why job/mine", "why job mine", "why job/mine -o json", "queues -o json"])
def test_victims_and_borrowers_of_other_namespaces_are_not_named(leader, question):
    said = ask(leader, question)
    assert "another namespace's Job" in said
    assert "hidden" not in said


def test_a_victim_does_not_learn_its_preemptors_name_from_the_answer(leader):
    leader.settle()
    said = ask(leader, "why job/hidden-job", "hidden")
    assert "evicted for another namespace's Job" in said
    assert "mine" not in said


def test_an_answer_changes_nothing(leader):
    ask(leader, "queues")
    before = fingerprint((leader.state.usage, leader.state.assumed, leader.state.requeue_generation))
    assert json.loads(ask(leader, "why job/mine -o json"))["answer"]["position"] == 1
    assert fingerprint((leader.state.usage, leader.state.assumed, leader.state.requeue_generation)) == before


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ("", "ask `why"),
        ("why", "ask `why"),
        ("why a b c", "ask `why"),
        ("why job/\x1b[2J", "not found"),
        ("why x/y", "unknown kind"),
    ],
)
def test_a_bad_question_gets_a_plain_answer(leader, question, said):
    assert said in ask(leader, question)
    assert "\x1b" not in ask(leader, question)


@pytest.mark.parametrize(
    ("obj", "operation", "dry_run", "question"),
    [
        (pod_asking("queues"), "CREATE", True, "queues"),
        (pod_asking("queues"), "CREATE", False, ""),
        (pod_asking("queues"), "UPDATE", True, ""),
        (deployment() | {"metadata": pod_asking("queues")["metadata"]}, "CREATE", True, ""),
        (pod(), "CREATE", True, ""),
    ],
)
def test_only_a_dry_run_of_a_new_pod_is_a_question(obj, operation, dry_run, question):
    assert question_in(SimpleNamespace(object=obj, operation=operation, dry_run=dry_run)) == question


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("for Pod a/b-, and JobSet a-2/c.d.", "for Pod a/b-, and another namespace's JobSet."),
        ("Require example/rack in place of 8 nvidia.com/gpu", "Require example/rack in place of 8 nvidia.com/gpu"),
    ],
)
def test_titles(text, shown):
    assert without_others({"key": [text, 1]}, "a") == {"key": [shown, 1]}
