"""Traces as people save them, and bad ones."""

import pytest

from tests.support.builders import node, policy
from tests.support.commands import run, saved
from webhook.simulation import trace

HEADER = "name,queue,submit,duration,pods,gpus\n"
CLEAN = HEADER + "a,team,0,100,1,8\nb,team,10,50,1,4\n"


@pytest.fixture
def play(tmp_path):
    def play(content, status=0):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        flags = saved(tmp_path, policy(defaults={"overQuota": "Wait"}), [node("n1")])
        return run("simulate", *flags, "--trace", tmp_path / "t.csv", "-o", "json", status=status)

    return play


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(";100;", ";100,00;"),
        "\n,,,\n" + CLEAN.replace("\n", ",,\n,,,,,\n\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",100,", ',"100.0",'),
        CLEAN.replace(HEADER, HEADER.title()),
        HEADER + "b,team,10,50,1,4\n\ufeff" + HEADER + "a,team,0,100,1,8",
        "gpus,pods,duration,submit,queue,name,limit\n8,1,100,0,team,a\n4,1,50,10,team,b,\n",
    ],
)
def test_it_reads_as_the_clean_one(play, content):
    assert play(content).stdout == play(CLEAN).stdout


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "t.csv: is empty"),
        (HEADER, "t.csv: has a header and no jobs"),
        (CLEAN.replace("gpus", "gpu"), "t.csv:1: the header lacks gpus; it has 'name'"),
        (CLEAN.replace("gpus", "gpus,pods"), "t.csv:1: the header has pods twice"),
        (CLEAN + "\nc,team,1.5,1,1,1", "t.csv:5: submit: expected a whole number of seconds, found '1.5'"),
        (CLEAN + "c,team,1.000,1,1,1", "write it without a thousands separator"),
        (CLEAN + "c,team,1.23E+05,1,1,1", "format the column as whole numbers"),
        (HEADER.replace("\n", ",resource\n") + "a,team,0,1,1,1,gpu", "t.csv:2: resource: expected a name such as"),
        (CLEAN + "c,team,1,000,1,1,1", "t.csv:4: has 7 cells, and the header has 6"),
        (CLEAN + "c,team,0,-1,1,1", "t.csv:4: duration: must be from 0 to"),
        (CLEAN + "c,team,0,1,0,1", "t.csv:4: pods: must be from 1 to"),
        (CLEAN + "c,team,0,1", "t.csv:4: pods: is empty"),
        (CLEAN + "a,team,0,1,1,1", "t.csv:4: name: 'a' is on line 2 too"),
        (CLEAN + '"c,team,0,1,1,1\nd', "t.csv:4: is not valid CSV"),
        (HEADER.replace("\n", ",topology\n") + "a,team,0,1,1,1,best:rack", "t.csv:2: topology: expected LABEL"),
        (CLEAN.encode() + b"\xe9,team,0,1,1,1", "t.csv:4: is not UTF-8 text"),
    ],
)
def test_a_bad_row_is_named_with_its_line_and_cause(play, content, said):
    result = play(content, status=2)
    assert said in result.stderr and not result.stdout


@pytest.mark.parametrize("bad", ["x,team,soon,1,1,1\n", "x,team,1,1,1,1,1\n"])
def test_it_stops_after_twenty_bad_rows(play, bad):
    lines = play(HEADER + bad * 1000, status=2).stderr.splitlines()
    assert len(lines) == 21 and "not read from here on" in lines[-1]


def test_a_file_past_the_limit_is_refused(play, monkeypatch):
    monkeypatch.setattr(trace, "MAX_TRACE_BYTES", 10)
    assert "is larger than the limit" in play(CLEAN, status=2).stderr


def test_a_misspelt_column_is_pointed_out(play):
    assert "'prority' (did you mean priority?)" in play(CLEAN.replace("gpus", "gpus,prority")).stderr
