"""Files that a command writes beside its output."""

from collections.abc import Iterable
from pathlib import Path

from webhook.cli.display import note
from webhook.files.errors import unusable


def check_writable(path: Path | None, flag: str, inputs: Iterable[str | Path]) -> None:
    """Call it before the work, which may be long."""
    if path is None:
        return
    if path.is_file() and path.resolve() in (Path(each).resolve() for each in inputs):
        raise unusable(path, f"is one of the files being read; give {flag} another name")
    if path.is_dir():
        raise unusable(path, "cannot be written: it is a folder")
    if not path.parent.is_dir():
        raise unusable(path, "cannot be written: its folder does not exist")


def write_text(path: Path, text: str) -> None:
    try:
        path.write_text(text, "utf-8", errors="replace")
    except OSError as error:
        raise unusable(path, f"cannot be written: {error.strerror}") from None
    note(f"Wrote {path}.")
