"""`audit list` and `audit report`, over logs as people come by them."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import subprocess

import pytest

from tests.support.builders import GPU, job, node, policy, queue, settings
from tests.support.commands import run, run_json
from tests.support.logs import HOUR, START, Run
from webhook.audit import lines
from webhook.audit.query import parse_moment


@pytest.fixture(scope="module")
def day():
    """Queue team holds 8 GPUs for 2 hours and 4 for 3. Queue line holds 4 for all 5, and changes hands after 1."""
    documents = policy(queues=[*queue("team", 8), *queue("line", 4, namespace="lab")])
    log = Run([*documents[:-1], settings(queues={"line": {"overQuota": "Wait"}})], [node("n1"), node("n2")])
    log.submit(job("a", gpus=4))
    log.submit(job("b", gpus=4), "bo")
    log.submit(job("c", gpus=4), "bo")
    log.submit(job("d", gpus=16), "bo")
    log.submit(job("try", gpus=1), dry_run=True)
    for name in ("first", "second", "never"):
        log.submit(job(name, gpus=4, namespace="lab"), "陈")
    log.now = START + HOUR
    log.end("first")
    log.start_waiters()
    log.now = START + 2 * HOUR
    log.end("a")
    log.now = START + 5 * HOUR
    log.end("b")
    return log


@pytest.fixture
def file(day, tmp_path):
    return day.save(tmp_path / "audit.jsonl")


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines()).encode()


def docker(line):
    return "\n".join(json.dumps({"log": part, "stream": "stdout"}) for part in (line[:99], line[99:] + "\n"))


def indented(text):
    return [json.dumps(json.loads(line), indent=2) for line in text.splitlines()]


SAVED_AS = {
    "bom and crlf": lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzipped utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "utf-32": lambda text: text.encode("utf-32"),
    "no last newline": lambda text: text.rstrip().encode(),
    "blank lines": each_line(lambda line: f"\n  {line}  "),
    "hole of a truncation": lambda text: b"\0" * 5000 + text.encode(),
    "gzip without the suffix": lambda text: gzip.compress(text.encode()),
    "joined gzips": lambda text: b"".join(gzip.compress(line.encode()) for line in text.splitlines(True)),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "kubectl prefixes": each_line(lambda line: f"[pod/gpuwarden-1/main] 2026-03-02T00:00:00.1Z {line}"),
    "containerd": each_line(lambda line: f"2026-03-02T00:00:00Z stdout P {line[:99]}\n2026 stdout F {line[99:]}"),
    "docker": each_line(docker),
    "jq": lambda text: "\n".join(indented(text)).encode(),
    "jq --slurp": lambda text: json.dumps([json.loads(line) for line in text.splitlines()], indent=2).encode(),
    "one array": lambda text: f"[{','.join(text.splitlines())}]".encode(),
    "lost newlines": lambda text: text.replace("\n", "").encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_log_reads_the_same_however_it_was_saved(day, file, form):
    file.write_bytes(SAVED_AS[form](file.read_text()))
    result = run("audit", "list", file, "-o", "json")
    assert (json.loads(result.stdout), result.stderr) == (day.records, "")


def test_its_own_json_reads_back_from_standard_input(day, file):
    assert run_json("audit", "list", stdin=run("audit", "list", file, "-o", "json").stdout) == day.records


def test_foreign_and_torn_lines_are_skipped_and_counted(day, file, monkeypatch):
    monkeypatch.setattr(lines, "LONGEST_LINE", 10_000)
    first, second, *rest = file.read_text().splitlines()
    wrong = [{**day.records[0], key: 7} for key in ("time", "user", "charge")]
    foreign = ["INFO ready {x}", '{"level": "info"}', "42", "{", "[" * 5000, "x" * 35_000, *map(json.dumps, wrong)]
    text = "\n".join([first, *foreign, first[:200] + second, *rest, first[:50]])
    result = run("audit", "list", "-", "-o", "json", stdin=text.encode() + b"\xff")
    assert json.loads(result.stdout) == day.records
    assert result.stderr == "note: skipped 11 lines with no whole audit record, the first at standard input:2\n"


def test_a_cut_gzip_gives_what_it_has_and_says_so(day, file):
    file.write_bytes(gzip.compress(file.read_bytes() * 40, 0)[:-50_000])
    result = run("audit", "list", file, "--name=a", "-o", "json")
    assert json.loads(result.stdout)[0] == day.records[0]
    assert "audit.jsonl is cut short or damaged after line" in result.stderr


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_an_archive_is_read_by_content_in_this_process_and_counted_as_stored(day, file, compress, monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    text, misnamed, counts = file.read_text(), file.with_suffix(".zst"), []
    misnamed.write_bytes(compress(text.encode()))
    assert "".join(lines.read_lines(str(misnamed), counts.append)) == text
    assert sum(counts) == misnamed.stat().st_size
    assert run_json("audit", "list", stdin=misnamed.read_bytes()) == day.records


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_an_archive_that_lacks_only_its_end_loses_no_record(day, file, compress):
    result = run("audit", "list", "-o", "json", stdin=compress(file.read_bytes())[:-4])
    assert json.loads(result.stdout) == day.records
    assert f"cut short or damaged after line {len(day.records)} " in result.stderr


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_an_archive_of_garbage_is_named_as_damaged(compress):
    result = run("audit", "list", stdin=compress(b"")[:10] + b"\xff" * 99, status=2)
    assert "standard input is cut short or damaged after line 0" in result.stderr


def test_numbers_are_printed_as_they_were_logged(day):
    for number in ("1e+16", "-1.5e+300", "0.00001", "1e-7", str(2**64 - 1)):
        line = json.dumps(day.records[0], separators=(",", ":"))[:-1] + f',"n":{number}}}'
        assert run("audit", "list", "-o", "json", stdin=line).stdout == f"[\n{line}\n]\n"


def test_replicas_and_rotations_merge_by_time_and_copies_count_once(day, file, tmp_path):
    rows, folder = file.read_bytes().splitlines(True), tmp_path / "logs"
    folder.mkdir()
    (folder / "a.jsonl").write_bytes(b"".join(rows[6::2]))
    (folder / "a.jsonl.1").write_bytes(b"".join(rows[:6:2]))
    (folder / "a.jsonl.1.gz").write_bytes(gzip.compress(b"".join(rows[:6:2])))
    (folder / "b.jsonl").write_bytes(b"".join(rows[1::2]))
    result = run("audit", "list", folder, folder / "b.jsonl", "-o", "json")
    assert (json.loads(result.stdout), result.stderr) == (day.records, "note: skipped 3 repeated records\n")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read: No such file"),
        (b"apiVersion: v1\nkind: Pod\n", "holds no audit record: skipped 2 lines"),
        (b'{"schemaVersion": 2}\n', "upgrade gpuwarden"),
        (b"\x28\xb5\x2f\xfd....", "compressed with zstd"),
    ],
)
@pytest.mark.parametrize("command", ["list", "report"])
def test_what_is_no_log_is_named_as_such(tmp_path, command, content, cause):
    if content:
        (tmp_path / "x").write_bytes(content)
    result = run("audit", command, tmp_path / "x", "-o", "json", status=2)
    assert cause in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("--verdict deny", "c d try"),
        ("--verdict WAIT --verdict deny --user 陈", "second never"),
        ("--reason impossible", "d"),
        ("--queue line --reason Released", "first"),
        ("-n lab --name *e*", "second never second"),
        ("--since 2026-03-02T00:30 --until 2026-03-02T05:00+02:00", "first second a"),
        ("--user bo --last 2", "c d"),
        ("--user nobody", ""),
    ],
)
def test_filters(file, flags, names):
    assert [each["name"] for each in run_json("audit", "list", file, *flags.split())] == names.split()


def test_spans_count_back_from_now_and_an_ambiguous_date_is_refused(file):
    assert parse_moment("1h30m", 10_000) == 4600
    assert "neither a span" in run("audit", "list", file, "--since=01/02/2026", status=2).stderr
    assert "earlier than" in run("audit", "list", file, "--since=1h", "--until=2h", status=2).stderr


def test_the_table_has_one_line_for_each_record(file):
    header, *rows = run("audit", "list", file, "--verdict=deny", "-o", "wide").stdout.splitlines()
    assert " ".join(rows[0].split()).startswith(f"2026-03-02 00:00:00 deny OverQuota team Job default/c bo 4 {GPU} Job")
    assert [row[header.index("VERDICT") : header.index("REASON")].strip() for row in rows] == [
        "deny",
        "deny",
        "deny (dry run)",
    ]


@pytest.mark.parametrize("name", ['=HYPERLINK("x","y")', "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1", "\uff1d1"])
def test_a_formula_stays_text_in_csv(day, name):
    text = run("audit", "list", "-o", "csv", stdin=json.dumps({**day.records[0], "name": name, "user": name})).stdout
    (row,) = csv.DictReader(io.StringIO(text))
    assert row["name"][0] == row["user"][0] == "'"
    assert name.strip() in row["name"]
    assert row["charge"] == f"{GPU}=4"


@pytest.mark.parametrize("flags", ["list", "list -o wide", "list -o csv", "list -o json", "report", "report -o json"])
def test_no_record_can_act_on_a_terminal(day, flags):
    evil = "x\x1b]0;title\x07\x9b2J\u202e\n[red]"
    record = {**day.records[2], **dict.fromkeys(("name", "user", "queue", "reason", "message"), evil)}
    text = run("audit", *flags.split(), stdin=json.dumps(record), color=True, env={"NO_COLOR": "1"}).stdout
    assert text.replace("\n", "").isprintable()
    assert "[red]" in text
    assert "\n[red]" not in text


def test_the_report_adds_up_whatever_the_order(day):
    shuffled = random.Random(1).sample(day.records, len(day.records))
    (report,) = run_json("audit", "report", stdin="\n".join(map(json.dumps, shuffled)))
    assert (report["verdicts"], report["dryRuns"]) == ({"admit": 4, "wait": 2, "deny": 2, "skip": 0}, 1)
    assert report["refusalsByUser"] == [{"user": "bo", "refusals": 2, "reasons": {"OverQuota": 1, "Impossible": 1}}]
    line, team = report["queues"]
    hour = dict.fromkeys(("medianSeconds", "p95Seconds", "longestSeconds"), HOUR)
    assert line["waits"] == {"started": 1, "notStarted": 1, **hour}
    assert line["accelerators"][0]["hours"] == 20
    hours = {"hours": 28, "borrowedHours": 0, "quotaHours": 40}
    assert team["accelerators"] == [{"resource": GPU, **hours, "peak": 8, "quota": 8}]


def test_work_from_before_the_window_counts_and_borrowing_is_told_apart(tmp_path):
    queues = [*queue("team", 4, cohortName="all"), *queue("idle", 4, namespace="lab", cohortName="all")]
    log = Run(policy(queues=queues), [node("n1")])
    for hour, name in enumerate("abc"):
        log.now = START + hour * HOUR
        log.submit(job(name, gpus=3))
    text = run("audit", "report", log.save(tmp_path / "log"), "--since=2026-03-02T00:30").stdout
    assert f"team {GPU} 7.5 2.0 125% 6 4" in " ".join(text.split())


def test_an_empty_log_is_no_error_and_the_page_never_replaces_a_log(file, tmp_path):
    assert run_json("audit", "list", stdin="") == []
    assert "Nothing to report" in run("audit", "report", "--html", tmp_path / "page.html", stdin="").stdout
    assert "one of the files being read" in run("audit", "report", file, "--html", file, status=2).stderr
