"""Finding and running a policy's test cases. Each starts from its own copy of the cluster."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from webhook.admission.preview import Preview
from webhook.authoring.cases import KIND, Case, Expectation, PolicyTest, Step, Suite
from webhook.diagnosis import snapshots
from webhook.files.documents import (
    MAX_MANIFEST_BYTES,
    MAX_SNAPSHOT_BYTES,
    Document,
    files_under,
    parse_documents,
    read_bytes,
    read_documents,
)
from webhook.files.errors import InputError, unusable
from webhook.model import raw
from webhook.model.quantities import parse_amount, total
from webhook.model.raw import Json, Malformed, quoted
from webhook.plugins.registry import PLUGINS
from webhook.policy.compiled import Policy
from webhook.policy.loading import TESTS_FOLDER
from webhook.policy.parsing import findings_of
from webhook.policy.settings import API_VERSION
from webhook.state.clock import Clock
from webhook.state.cluster import ClusterState
from webhook.state.loading import fill


def run_tests(folder: Path, policy: Policy) -> list[Json]:
    suites = [
        each for file in files_under(folder) if TESTS_FOLDER in file.relative_to(folder).parts for each in _suites(file)
    ]
    if not suites:
        raise unusable(folder, f"has no {KIND} in a folder named {TESTS_FOLDER}; docs/policy-review.md shows one")
    runner = _Runner(policy)
    return [runner.run(document, suite, index) for document, suite in suites for index in range(len(suite.cases))]


def _suites(file: Path) -> Iterator[tuple[Document, Suite]]:
    """The folder's test suites.

    Other files there are clusters and manifests. One that looks like a test must not be passed over as such.
    """
    content = read_bytes(file, MAX_SNAPSHOT_BYTES)
    if len(content) > MAX_MANIFEST_BYTES:
        return
    for document in parse_documents(str(file), content, literal=True):
        data, spec = document.data, document.data.get("spec")
        if data.get("kind") != KIND and not any(isinstance(each, dict) and "cases" in each for each in (data, spec)):
            continue
        wanted = {"apiVersion": API_VERSION, "kind": KIND}
        if wrong := [key for key, value in wanted.items() if data.get(key) != value]:
            raise InputError(
                document.finding((key,), f"expected {wanted[key]}, found {quoted(data.get(key))}") for key in wrong
            )
        try:
            yield document, PolicyTest.model_validate(data).spec
        except ValidationError as error:
            raise InputError(findings_of(error, PolicyTest, document)) from None


class _Runner:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._read = cache(lambda path: list(snapshots.readable(read_documents([str(path)], MAX_SNAPSHOT_BYTES))))

    def run(self, source: Document, suite: Suite, index: int) -> Json:
        case, at, state = (
            suite.cases[index],
            ("spec", "cases", index),
            ClusterState(self._policy, PLUGINS, Clock().wall),
        )
        fill(state, [*self._cluster(source, ("spec",), suite), *self._cluster(source, at, case)])
        preview, failures = Preview(state), []
        for number, step in enumerate(case.steps):
            here = (*at, "steps", number)
            preview.namespace, preview.user = step.namespace or case.namespace, step.user
            for record in self._decide(source, here, step, preview, number):
                if differences := _differences(step.expect, record):
                    line = source.finding((*here, "expect"), "").line
                    failures.append(
                        {"step": number + 1, "line": line, "differences": differences, "message": record["message"]}
                    )
        line = source.finding(at, "").line
        return {"file": source.file, "line": line, "case": case.name, "passed": not failures, "failures": failures}

    def _cluster(self, source: Document, at: raw.Path, holder: Suite | Case) -> Iterator[Document]:
        for index, name in enumerate(holder.cluster):
            yield from self._file(source, (*at, "cluster", index), name)
        for index, obj in enumerate(holder.objects):
            yield _inline(source, (*at, "objects", index), obj)

    def _file(self, source: Document, at: raw.Path, name: str) -> list[Document]:
        path = Path(source.file).parent / name
        if not path.exists():
            raise InputError([source.finding(at, f"there is no {path}; paths start from the test's own folder")])
        return self._read(path)

    def _decide(self, source: Document, at: raw.Path, step: Step, preview: Preview, number: int) -> list[Json]:
        if step.file is not None:
            documents = self._file(source, (*at, "file"), step.file)
        elif step.job:
            documents = [_inline(source, (*at, "job"), step.job.manifest(f"step-{number + 1}"))]
        else:
            documents = [_inline(source, (*at, "manifest"), step.manifest or {})]
        records = []
        for document in documents:
            try:
                preview.foresee(document.data)
                records.append(preview.check(document.data))
            except Malformed as error:
                raise InputError([document.finding((), str(error))]) from None
        if not any(records):
            raise InputError([source.finding(at, "submits nothing that makes pods; check its apiVersion and kind")])
        return [each for each in records if each]


def _inline(source: Document, at: raw.Path, obj: Json) -> Document:
    return Document(source.file, obj, source.lines, (*source.prefix, *at))


def _differences(expect: Expectation, record: Json) -> list[str]:
    flavors = dict.fromkeys(each["flavor"] for each in record["podSets"] if each["flavor"])
    found = {
        **{key: record[key] for key in ("verdict", "reason", "queue")},
        "flavor": ", ".join(flavors) or None,
        "nodes": total(each["nodes"] for each in record["podSets"]),
    }
    differences = [
        f"expected {key} {wanted}, got {value or 'none'}"
        for key, value in found.items()
        if (wanted := getattr(expect, key)) is not None and wanted != value
    ]
    for name, wanted in (expect.charge or {}).items():
        if parse_amount(name, wanted) != parse_amount(name, charged := record["charge"].get(name, "0")):
            differences.append(f"expected a charge of {wanted} {name}, got {charged}")
    victims = {each["name"]: f"{each['namespace']}/{each['name']}" for each in record["victims"]}
    evicted = sorted(f"{each['namespace']}/{each['name']}" for each in record["victims"])
    if expect.victims is not None and sorted(victims.get(each, each) for each in expect.victims) != evicted:
        differences.append(
            f"expected victims {', '.join(expect.victims) or 'none'}, got {', '.join(evicted) or 'none'}"
        )
    if expect.message_contains and expect.message_contains not in record["message"]:
        differences.append(f"expected the message to contain {quoted(expect.message_contains)}")
    return differences
