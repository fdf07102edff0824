"""Files as people save them."""

import json

import pytest
import yaml

from tests.support.builders import job, node
from webhook.files.documents import MIB, parse_documents, read_documents
from webhook.files.errors import InputError

OBJECTS = [node("né"), job()]
YAML = yaml.safe_dump_all(OBJECTS, allow_unicode=True)


def parse(content):
    return [each.data for each in parse_documents("f", content if isinstance(content, bytes) else content.encode())]


SAVED = {
    "byte-order mark": "\ufeff" + YAML,
    "CRLF": YAML.replace("\n", "\r\n"),
    "PowerShell": YAML.encode("utf-16"),
    "UTF-32": YAML.encode("utf-32"),
    "joined with cat": "\ufeff" + YAML.replace("---", "\ufeff---"),
    "empty documents": f"---\n# nothing\n---\n{YAML}---\n...\n",
    "List": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": OBJECTS}),
    "flow style": yaml.safe_dump(OBJECTS, default_flow_style=True),
    "JSON array with tabs": json.dumps(OBJECTS, indent="\t"),
    "JSON stream": "\n".join(map(json.dumps, OBJECTS)),
    "JSON between ---": "\n---\n".join(map(json.dumps, OBJECTS)),
}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_read_the_same(form):
    assert parse(SAVED[form]) == OBJECTS


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms_are_read_as_policy_too(form):
    content = SAVED[form] if isinstance(SAVED[form], bytes) else SAVED[form].encode()
    read = parse_documents("f", content, literal=True)
    assert [each.data["metadata"]["name"] for each in read] == [each["metadata"]["name"] for each in OBJECTS]


def test_a_field_of_a_json_policy_has_its_line():
    [document] = parse_documents("f", b'{"a": 1,\n "b": 2}', literal=True)
    assert document.finding(("b",), "").line == 2


def test_items_of_a_typed_list_get_its_kind():
    assert parse("{apiVersion: v1, kind: NodeList, items: [{a: 1}]}") == [{"apiVersion": "v1", "kind": "Node", "a": 1}]


@pytest.mark.parametrize("text", ["2026-01-02", "1:30", "9" * 30, ".inf", ".nan", "1.0e+999"])
def test_what_json_cannot_hold_stays_text(text):
    assert parse(f"a: {text}") == [{"a": text}]


def test_json_numbers_out_of_range_stay_text_and_escaped_pairs_are_read():
    assert parse('{"a": 1e999, "b": NaN, "c": "\\ud83d\\ude00"}') == [{"a": "1e999", "b": "NaN", "c": "\U0001f600"}]


def test_aliases_are_copies_and_merges_yield_to_own_keys():
    [data] = parse("a: &x {k: 1, m: [2]}\nb: *x\nc: {k: 3, <<: *x}")
    data["a"]["m"].append(0)
    assert (data["b"], data["c"]) == ({"k": 1, "m": [2]}, {"k": 3, "m": [2]})


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
UNUSABLE = {
    "f:2: the key 'a' appears twice; is a --- missing?": "a: 1\na: 2",
    "f:1: the key 'a' appears twice": '{"a": 1, "a": 2}',
    "indent with spaces, not tabs": "a:\n\tb: 1",
    "remove the Markdown fence": "```yaml\na: 1\n```",
    "replace the no-break space": "a:\xa01\nb: 2",
    "neither YAML nor JSON has // comments": '// exported\n{"a": 1}',
    "f:1: a key must be plain text; is this an unrendered template?": "a: {{ .Values.a }}",
    "f:2: not valid JSON": '{"a":\n',
    "half of a character": '{"a": "\\ud800"}',
    "f:2: is not UTF-8 text": "a: 1\nb: é".encode("latin-1"),
    "f:3: is not UTF-8 text": b"\xef\xbb\xbfa: 1\n\n\xe9: 2",
    "not valid YAML: unacceptable character": "a: \0",
    "expected a Kubernetes object, found 'No resources found'": "No resources found",
    "no finished anchor": "a: &x [*x]",
    "aliases expand to more than": ALIASES,
    "f:1: nested more than 100 levels deep": "a: " + "[" * 101 + "]" * 101,
    "nest": "a: " + "[" * 1_000_000,
    "f:2: nested more than 100 levels deep": "\n" + '{"a":' * 100_000 + "1" + "}" * 100_000,
}


@pytest.mark.parametrize("words", UNUSABLE)
def test_unusable_text(words):
    with pytest.raises(InputError) as raised:
        parse(UNUSABLE[words])
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("version", "kind", "words"),
    [
        ("v1", "NODE", "kind: unknown kind 'NODE' (did you mean Node?)"),
        ("batch/v1", "Jbo", "kind: unknown kind 'Jbo'"),
        ("kubeflow.org/v1", "TFJob.", "kind: unknown kind 'TFJob.'"),
        ("v1", "Job", "apiVersion: a Job has batch/v1, not 'v1'"),
        ("v1.", "Node", "apiVersion: a Node has v1, not 'v1.'"),
    ],
)
def test_a_slip_in_the_type_is_not_passed_over(tmp_path, version, kind, words):
    others = [("v1", "Service"), ("serving.knative.dev/v1", "Service"), ("example.com/v1", "Widget")]
    file = tmp_path / "f.yaml"
    file.write_text(yaml.safe_dump_all({"apiVersion": a, "kind": b} for a, b in [*others, (version, kind)]))
    with pytest.raises(InputError) as raised:
        list(read_documents([str(file)]))
    assert str(raised.value).startswith(f"{file}:10: {words}")


def test_a_folder_is_read_in_name_order_without_hidden_or_foreign_files(tmp_path):
    for name in ("b.YAML", "a/z.json", "c.yml", ".git/x.yaml", ".swap.yaml", "README.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps({"name": name}))
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert [each.data["name"] for each in read_documents([str(tmp_path)])] == ["a/z.json", "b.YAML", "c.yml"]


@pytest.mark.parametrize(
    ("name", "words"), [("big", "larger than the limit of 16 MiB"), ("none", "No such file"), (".", "holds no .yaml")]
)
def test_unusable_paths(tmp_path, name, words):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(16 * MIB + 1)
    with pytest.raises(InputError, match=words):
        list(read_documents([str(tmp_path / name)]))
