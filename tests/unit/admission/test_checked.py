"""A job's pod that is committed at /mutate."""

import re

import jsonpatch
import pytest

from tests.support.builders import GPU, job, node, pod, policy
from tests.support.leader import JOB_CONTROLLER, Leader
from tests.support.simulation import offline_admitter
from webhook.admission.checked import as_checked
from webhook.admission.review import Request
from webhook.kube import journal
from webhook.model import keys
from webhook.mutation.patches import merged


@pytest.fixture
def leader():
    leader = Leader(policy(8), [node("n1")])
    leader.submit(job("j", 2, 2))
    return leader


def child(leader, **spec):
    stored = leader.objects["j"]
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": stored["metadata"]["uid"], "controller": True}
    metadata = {"generateName": "j-", "namespace": "default", "ownerReferences": [owner]}
    return merged(stored["spec"]["template"], {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def mutated(leader, obj, user=JOB_CONTROLLER, uid="1"):
    request = {"uid": uid, "operation": "CREATE", "namespace": "default", "userInfo": {"username": user}, "object": obj}
    response = offline_admitter(leader.assumptions.shared).respond("mutate", Request.model_validate(request))
    return jsonpatch.apply_patch(obj, response.patch)


@pytest.mark.parametrize(
    ("spec", "user", "is_checked"),
    [
        ({}, JOB_CONTROLLER, True),
        ({}, "researcher", False),
        ({"initContainers": [{"name": "more", "resources": {"limits": {GPU: "4"}}}]}, JOB_CONTROLLER, False),
        ({"initContainers": [{"name": f"x|c main l {GPU} 8"}]}, JOB_CONTROLLER, False),
        ({"initContainers": [{"name": "first"}, {"name": "side", "restartPolicy": "Always"}]}, JOB_CONTROLLER, False),
        ({"schedulingGates": [{"name": "example.com/gate"}]}, JOB_CONTROLLER, False),
    ],
)
def test_only_a_trusted_controllers_pod_within_its_slot_is_committed_and_marked(leader, spec, user, is_checked):
    made = mutated(leader, child(leader, **spec), user)
    assert (keys.CHECKED in made["metadata"]["annotations"]) == is_checked
    assert any(each.committed for each in leader.state.assumed.values()) == is_checked


def test_being_invoked_again_takes_no_second_slot_and_a_users_copy_frees_none(leader):
    made = mutated(leader, mutated(leader, child(leader)), uid="2")
    (first,) = leader.state.assumed
    assert keys.CHECKED not in mutated(leader, made, "researcher", uid="3")["metadata"]["annotations"]
    assert leader.state.assumed[first].committed


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_successor_knows_whether_a_pod_of_the_journal_is_stored(leader, is_stored):
    made = mutated(leader, child(leader))
    text = journal.Encoder().encode(journal.Journal(assumed=tuple(leader.state.assumed.values())))
    stored = [merged(made, {"metadata": {"uid": "u"}})] * is_stored
    successor = Leader(policy(8), [node("n1"), leader.objects["j"], *stored])
    assert len(successor.state.inherit(journal.decode(text, 0).assumed)) == (not is_stored)


def test_a_stamp_that_was_copied_into_a_template_does_not_pass_for_its_pod(leader):
    first = mutated(leader, child(leader))
    assert re.fullmatch("j-[a-z0-9]{5}", first["metadata"]["name"])
    copy = merged(child(leader), {"metadata": {"annotations": first["metadata"]["annotations"]}})
    made = [mutated(leader, copy, uid=str(each)) for each in range(2, 5)]
    assert ["schedulingGates" in each["spec"] for each in made] == [False, True, True]


def test_a_pod_in_flight_adds_nothing_to_what_its_submitter_has(leader):
    mutated(leader, child(leader))
    assert leader.state.users.used_in("team")["researcher"][GPU] == 4


def test_a_mark_on_a_pod_that_was_decided_already_is_removed(leader):
    marked = as_checked(mutated(leader, pod("bare"), "researcher"), "bare")
    assert keys.CHECKED in marked["metadata"]["annotations"]
    assert keys.CHECKED not in mutated(leader, marked, "researcher", uid="2")["metadata"]["annotations"]
