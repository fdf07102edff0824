"""Files, folders and standard input, read as a stream of Kubernetes-style documents."""

import itertools
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path as FilePath
from typing import Any

from webhook.files.errors import Finding, InputError, unusable
from webhook.files.kinds import typo_in_type
from webhook.files.tally import Tally, TooManyValues
from webhook.files.yaml_reader import MAX_DEPTH, TOO_DEEP, parse_yaml, pasting_advice
from webhook.model.json_text import deeper_than
from webhook.model.raw import Json, Path, dotted, quoted

MIB = 2**20
MAX_MANIFEST_BYTES = 16 * MIB
MAX_SNAPSHOT_BYTES = 1024 * MIB
STDIN = "-"

_SUFFIXES = (".yaml", ".yml", ".json")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_SPACE = re.compile(r"\s*")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# Files joined with cat keep a mark at the start of each part.
_LINE_START_BOM = re.compile("^\ufeff+", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Document:
    file: str
    data: Json
    lines: Mapping[Path, int] = field(default_factory=dict)
    # Where it sits inside a List.
    prefix: Path = ()

    def finding(self, path: Path, cause: str) -> Finding:
        """Points at the field, or at the nearest thing around it that has a line."""
        whole = (*self.prefix, *path)
        around = (whole[:length] for length in range(len(whole), -1, -1))
        line = next((self.lines[each] for each in around if each in self.lines), 0)
        return Finding(self.file, line, dotted(path), cause)


def read_documents(sources: Iterable[str], limit: int = MAX_MANIFEST_BYTES) -> Iterator[Document]:
    """Yields the documents of files, folders and standard input.

    Raises InputError; for misspelt kinds only at the end, so that all of them are named.
    """
    findings = []
    for document in _read(sources, limit):
        if typo := typo_in_type(document.data):
            findings.append(document.finding(*typo))
        else:
            yield document
    if findings:
        raise InputError(findings)


def _read(sources: Iterable[str], limit: int) -> Iterator[Document]:
    for source in sources:
        if source == STDIN:
            yield from parse_documents("standard input", _within(sys.stdin.buffer.read, "standard input", limit))
            continue
        files = files_under(FilePath(source))
        if not files:
            raise unusable(source, "holds no .yaml, .yml or .json file")
        for file in files:
            yield from parse_documents(str(file), read_bytes(file, limit))


def files_under(path: FilePath, skip: tuple[str, ...] = ()) -> list[FilePath]:
    """The file itself, or a folder's documents in name order, leaving out hidden names and `skip` folders."""
    if not path.is_dir():
        return [path]

    def fail(error: OSError) -> None:
        raise unusable(error.filename, f"cannot be read: {error.strerror}")

    found, visited = [], set()
    for folder, folders, names in os.walk(path, onerror=fail, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in skip)
        wanted = (name for name in names if name.lower().endswith(_SUFFIXES) and not name.startswith("."))
        found += [FilePath(folder, name) for name in wanted]
    return sorted(found)


def read_bytes(file: FilePath, limit: int) -> bytes:
    try:
        if file.stat().st_size > limit:
            raise _too_large(file, limit)
        with file.open("rb") as stream:
            return _within(stream.read, file, limit)
    except OSError as error:
        raise unusable(file, f"cannot be read: {error.strerror}") from None


def read_text(source: str, limit: int) -> str:
    """The text of a file, or of standard input."""
    if source == STDIN:
        return _decode("standard input", _within(sys.stdin.buffer.read, "standard input", limit))
    return _decode(source, read_bytes(FilePath(source), limit))


def parse_documents(file: str, content: bytes, *, literal: bool = False) -> Iterator[Document]:
    text = _decode(file, content)
    for value, lines in _parse(file, text, literal):
        yield from _unwrap(Document(file, {}, lines), value, {})


def _within(read: Any, file: object, limit: int) -> bytes:
    content: bytes = read(limit + 1)
    if len(content) > limit:
        raise _too_large(file, limit)
    return content


def _too_large(file: object, limit: int) -> InputError:
    return unusable(file, f"is larger than the limit of {limit // MIB} MiB")


def _decode(file: str, content: bytes) -> str:
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise unusable(file, f"is not {error.encoding.upper()} text; save it as UTF-8", line) from None
    return _LINE_START_BOM.sub("", text).rstrip("\x1a")


def _parse(file: str, text: str, literal: bool) -> Iterable[tuple[Any, dict[Path, int]]]:
    as_yaml = parse_yaml(file, text, literal=literal)
    if not _JSON_START.match(text):
        return as_yaml
    # It may be YAML's flow style, or a stream that only JSON reads. `literal` needs YAML's lines; the rest, speed.
    for documents in [as_yaml] if literal else [_parse_json(file, text), as_yaml]:
        try:
            return list(documents)
        except TooManyValues:
            raise
        except InputError:
            continue
    return list(_parse_json(file, text))


def _parse_json(file: str, text: str) -> Iterator[tuple[Any, dict[Path, int]]]:
    def unique(pairs: list[tuple[str, Any]]) -> Json:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            names = sorted(name for name, _ in pairs)
            repeated = next(name for name, after in itertools.pairwise(names) if name == after)
            raise unusable(file, f"the key {quoted(repeated)} appears twice", line)
        # The decoder has no hook for text or lists, so those are counted by the mapping that holds them.
        tally.add(1 + sum(_unhooked(each) for each in mapping.values() if type(each) is list) + len(pairs), line)
        tally.end_of(mapping)
        return mapping

    def integer(digits: str) -> int | str:
        tally.add(1, line)
        return int(digits) if len(digits) <= 18 else digits

    def fraction(digits: str) -> float | str:
        tally.add(1, line)
        return number if math.isfinite(number := float(digits)) else digits

    tally = Tally(file)
    decoder = json.JSONDecoder(object_pairs_hook=unique, parse_constant=str, parse_int=integer, parse_float=fraction)
    position, line = 0, 1
    while (start := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            value, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise unusable(file, f"not valid JSON: {error.msg}", error.lineno) from None
        except RecursionError:
            raise unusable(file, TOO_DEEP, line) from None
        tally.add(_unhooked(value) if type(value) is list else 1, line)
        if deeper_than(value, MAX_DEPTH):
            raise unusable(file, TOO_DEEP, line)
        if _ESCAPED_SURROGATE.search(text, start, position) and not _is_unicode(value):
            raise unusable(file, "a \\u escape holds half of a character", line)
        yield value, {(): line}
        line += text.count("\n", start, position)


def _unhooked(items: list[Any]) -> int:
    """Counts what is not a mapping in a list, and in the lists inside it."""
    count = 0
    while items:
        count += len(items) - list(map(type, items)).count(dict)
        items = [inner for each in items if type(each) is list for inner in each]
    return count


def _is_unicode(value: object) -> bool:
    try:
        json.dumps(value, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        return False
    return True


def _unwrap(at: Document, value: object, implied: Json) -> Iterator[Document]:
    def inside(*steps: str | int) -> Document:
        return Document(at.file, {}, at.lines, (*at.prefix, *steps))

    if value is None:
        return
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unwrap(inside(index), item, implied)
        return
    if not isinstance(value, dict):
        raise InputError(
            [at.finding((), f"expected a Kubernetes object, found {quoted(value)}{pasting_advice(str(value))}")]
        )
    kind = value.get("kind")
    if isinstance(kind, str) and kind.endswith("List") and "items" in value:
        # The items of a typed list, such as a NodeList, do not repeat their kind.
        item_kind = {"apiVersion": value.get("apiVersion"), "kind": kind[:-4]} if kind != "List" else {}
        yield from _unwrap(inside("items"), value["items"], item_kind)
    else:
        yield Document(at.file, implied | value, at.lines, at.prefix)
