"""Stamps and journals as version 1 wrote them. These texts never change: a new release must still read them."""

import json
from dataclasses import replace

import pytest

from tests.support.builders import GPU, HOST, RACK
from webhook.kube import journal
from webhook.model import stamp as stamps
from webhook.model.decision import Assignment
from webhook.model.stamp import Stamp, State
from webhook.model.workload import Identity
from webhook.state.assumed import COMMITTED_SECONDS, TENTATIVE_SECONDS, AssumedPod, AssumedWorkload

PLAN = Assignment(
    "main", 3, {GPU: 4, "cpu": 500, "pods": 1}, ("h100",), {"n2": 2, "n3": 1}, (HOST,), domain={RACK: "r1"}
)
ADMITTED = Stamp("c1", State.ADMITTED, "team", (PLAN,))
ADMITTED_TEXT = (
    '{"v":1,"claim":"c1","state":"admitted","queue":"team","podSets":[{"name":"main","count":3,'
    '"requests":{"nvidia.com/gpu":"4","cpu":"500m"},"flavors":["h100"],"nodes":{"n2":2,"n3":1},'
    '"pin":["kubernetes.io/hostname"],"domain":{"example.com/rack":"r1"}}]}'
)
JOURNAL_TEXT = (
    '{"v":1,"address":"10.0.0.7:8443","versions":{"pods":41},"claims":['
    '{"object":"jobs.batch/default/train","uid":"u1","stamp":"{\\"v\\":1,\\"claim\\":\\"c1\\",\\"state\\":\\"admitted\\"}"},'
    '{"object":"pods/default/","uid":"","stamp":"{\\"v\\":1,\\"claim\\":\\"c2\\",\\"state\\":\\"admitted\\"}",'
    '"childRequests":{"nvidia.com/gpu":"2"},"hold":true}]}'
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (ADMITTED_TEXT, ADMITTED),
        (
            '{"v":1,"claim":"c2","state":"waiting","queue":"team","priority":7,"since":9,"replans":1,"notBefore":11,'
            '"avoid":["n1"],"added":{"main":{"spec":{"schedulerName":"volcano"}}}}',
            Stamp(
                "c2",
                State.WAITING,
                "team",
                added={"main": {"spec": {"schedulerName": "volcano"}}},
                priority=7,
                since=9,
                replans=1,
                not_before=11,
                avoid=("n1",),
            ),
        ),
        (
            '{"v":1,"claim":"c3","state":"admitted","root":"u1","slot":"n9","fromALaterRelease":1}',
            Stamp("c3", State.ADMITTED, root="u1", slot="n9"),
        ),
        ("zlib:eJyrVipTsjLUUUrOSczMVbJSSjZR0lEqLkksSQVyikuLC1LzUlJTlGoB7zEMgw==", Stamp("c4", State.SUSPENDED)),
    ],
)
def test_stamps_of_version_1(text, expected):
    assert stamps.decode(text) == expected


@pytest.mark.parametrize(
    "text", ["", "[]", '{"v":2,"state":"admitted"}', '{"v":1,"state":"odd"}', "zlib:AAAA", "zlib:!"]
)
def test_anything_else_is_no_stamp(text):
    assert stamps.decode(text) is None


def test_a_plan_of_five_thousand_nodes_fits_an_annotation():
    nodes = {f"ip-10-{n // 250}-{n % 250}-{n * 7 % 251}.eu-west-1.compute.internal": 1 for n in range(5000)}
    large = replace(ADMITTED, assignments=(replace(PLAN, count=5000, nodes=nodes),))
    assert len(large.encode()) < 64 * 1024
    assert stamps.decode(large.encode()) == large


def test_a_journal_of_version_1():
    read = journal.decode(JOURNAL_TEXT, now=100)
    assert (read.address, read.versions) == ("10.0.0.7:8443", {"pods": 41})
    job, child = Identity("jobs.batch", "default", "train"), Identity("pods", "default", "")
    assert read.assumed == (
        AssumedWorkload(job, "u1", Stamp("c1", State.ADMITTED), 100 + COMMITTED_SECONDS, committed=True),
        AssumedPod(child, "", Stamp("c2", State.ADMITTED), 100 + TENTATIVE_SECONDS, requests={GPU: 2}),
    )


def test_a_journal_is_written_as_version_1_wrote_it():
    resized = JOURNAL_TEXT.replace('}"},', '}","resize":true},')
    assert resized != JOURNAL_TEXT
    for text in (JOURNAL_TEXT, resized, '{"v":1,"address":"","versions":{},"claims":[]}'):
        assert journal.Encoder().encode(journal.decode(text, now=0)) == text


def test_a_journal_may_have_fields_of_a_later_release():
    later = JOURNAL_TEXT.replace('"uid"', '"new":[{}],"uid"').replace('"address"', '"new":1,"address"')
    assert journal.decode(later, now=0) == journal.decode(JOURNAL_TEXT, now=0)


def test_the_lease_holds_thousands_of_claims():
    def claim(number):
        stamp = replace(ADMITTED, id=f"{number * 0x9E3779B97F4A7C15F39C % 16**20:020x}")
        uid = f"{number**7 * 0x2545F4914F6CDD1D2545F4914F6CDD1D % 16**32:032x}"
        return AssumedWorkload(
            Identity("pods", "default", f"p-{number}"), uid, stamp, COMMITTED_SECONDS, committed=True
        )

    written = journal.Journal("", {}, tuple(map(claim, range(3000))))
    text = journal.Encoder().encode(written)
    assert len(text) < journal.MAX_BYTES
    assert journal.decode(text, now=0) == written


@pytest.mark.parametrize("text", ["{", "zlib:AAAA", '{"v":2}', '{"v":1,"claims":[{"object":"x","stamp":"y"}]}'])
def test_a_damaged_journal_is_an_error_and_not_an_empty_one(text):
    with pytest.raises(ValueError, match=r"."):
        journal.decode(text, now=0)


def test_the_stored_names_of_nominations_and_time_limits():
    victim = {
        "resource": "jobs.batch",
        "namespace": "a",
        "name": "b",
        "uid": "c",
        "queue": "d",
        "reason": "InClusterQueue",
    }
    pod_set = {"name": "main", "count": 1, "requests": {"nvidia.com/gpu": "8"}, "flavors": ["gpu"], "nodes": {"n1": 1}}
    nomination = {
        "kind": "Preemptor",
        "podSets": [pod_set],
        "victims": [victim],
        "withinQuota": True,
        "startBy": 1,
        "at": 2,
    }
    stored = {
        "v": 1,
        "claim": "id",
        "state": "waiting",
        "queue": "team",
        "submitter": "ann",
        "nomination": nomination,
        "limitSeconds": 3,
        "ranSeconds": 4,
        "evictedAt": 5,
        "evictedBecause": "x",
        "timeouts": 6,
        "preemptions": 7,
        "fullCount": 8,
    }
    assert json.loads(stamps.decode(json.dumps(stored)).encode()) == stored
