"""What the release d87346b stored opens whole. Fields may be added, but none is lost or changed."""

import base64
import json
import re
import zlib
from pathlib import Path

import pytest
import yaml

from tests.support.commands import run, run_json
from webhook.kube import journal
from webhook.model import stamp
from webhook.tls.keyring import read_keyring

RELEASED = Path(__file__).parents[1] / "released/d87346b"


def documents(name):
    return list(yaml.safe_load_all((RELEASED / name).read_text()))


[EXPECTED] = documents("expected.yaml")


@pytest.fixture(autouse=True)
def among_the_files(monkeypatch):
    monkeypatch.chdir(RELEASED)


def known(now, then):
    """`now` without the fields that `then` lacks."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: known(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(known, now, then))
    return now


def unpack(text):
    """A stamp or a journal, as docs/formats.md describes them."""
    data = zlib.decompress(base64.b64decode(text.removeprefix("zlib:"))) if text.startswith("zlib:") else text
    return json.loads(
        data, object_hook=lambda each: (each | {"stamp": unpack(each["stamp"])}) if "stamp" in each else each
    )


@pytest.mark.parametrize("obj", documents("objects.yaml"), ids=lambda each: each["metadata"]["name"])
def test_a_stamp_loses_no_field(obj):
    text = obj["metadata"]["annotations"]["gpuwarden.io/stamp"]
    then, now = unpack(text), unpack(stamp.decode(text).encode())
    assert known(now, then) == then
    # The order of a plan's nodes is that of the ranks.
    assert [list(each["nodes"]) for each in now.get("podSets", [])] == [
        list(each["nodes"]) for each in then.get("podSets", [])
    ]


@pytest.mark.parametrize("lease", documents("leases.yaml"), ids=["plain", "compressed"])
def test_a_journal_loses_no_field(lease):
    text = lease["metadata"]["annotations"]["gpuwarden.io/journal"]
    then, now = unpack(text), unpack(journal.Encoder().encode(journal.decode(text, 0)))
    assert known(now, then) == then


def test_the_keyring_loses_no_key_or_certificate():
    [secret] = documents("keyring.yaml")
    then = {name: base64.b64decode(content) for name, content in secret["data"].items()}
    assert known(read_keyring(then).files(), then) == then


def test_the_snapshot_loses_no_object():
    _, *then = documents("snapshot.yaml")
    _, *now = run_json("snapshot", "--cluster=snapshot.yaml")
    assert known(now, then) == then


def test_the_audit_log_lists_every_record_whole():
    then = [json.loads(line) for line in Path("audit.jsonl").read_text().splitlines()]
    assert known(run_json("audit", "list", "audit.jsonl"), then) == then


def test_replay_passes_over_no_record_that_it_replayed_then():
    """Only the summary tells an unchanged verdict from one that was not replayed."""
    summary = run("audit", "replay", "audit.jsonl", "--policy=policy").stdout
    changed, replayed = map(int, re.findall(r"\d+", summary)[:2])
    assert changed == 0
    assert replayed >= 19


@pytest.mark.parametrize("command", EXPECTED)
def test_a_command_answers_as_it_did(command):
    then = EXPECTED[command]
    assert known(run_json(*command.split(), status=then["status"]), then["output"]) == then["output"]


def test_the_example_policy_passes_its_own_tests():
    run("policy", "test", "policies")
