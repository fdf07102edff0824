"""Typed reading of raw JSON, with errors that name the field."""

import re
from typing import Any

Json = dict[str, Any]
Path = tuple[str | int, ...]

_WHOLE_NUMBER = re.compile(r"[+-]?[0-9]{1,18}")


class Malformed(ValueError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{dotted(path)}: {cause}" if path else cause)


def dotted(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")


def quoted(value: object) -> str:
    """A user's value, short and with control characters escaped."""
    shown = repr(value)
    return shown if len(shown) <= 80 else shown[:77] + "..."


def _described(value: object) -> str:
    if isinstance(value, dict):
        return "a mapping"
    return "a list" if isinstance(value, list) else quoted(value)


class Raw:
    """A mapping inside an object. An absent or null field reads as empty."""

    __slots__ = ("data", "path")

    def __init__(self, data: object, path: Path = ()) -> None:
        if not isinstance(data, dict):
            if data is not None:
                raise Malformed(path, f"expected a mapping, found {_described(data)}")
            data = {}
        self.data: Json = data
        self.path = path

    def __bool__(self) -> bool:
        return bool(self.data)

    def error(self, key: str, cause: str) -> Malformed:
        return Malformed((*self.path, key), cause)

    def at(self, *keys: str) -> "Raw":
        found: Any = self.data
        for key in keys:
            if found is None:
                break
            if not isinstance(found, dict):
                # Step by step, for the path of the field that is wrong.
                return self.at(*keys[:-1]).at(keys[-1])
            found = found.get(key)
        return Raw(found, self.path + keys)

    def each(self, key: str) -> list["Raw"]:
        if self.data.get(key) is None:
            return []
        return [Raw(item, (*self.path, key, index)) for index, item in enumerate(self._list(key))]

    def text(self, key: str, default: str = "") -> str:
        value = self.data.get(key)
        return default if value is None else value if type(value) is str else self._as_text(key, value)

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(self._as_text(key, item) for item in self._list(key))

    def text_map(self, key: str) -> dict[str, str]:
        inner = self.at(key)
        return {name: inner.text(name) for name in inner.data}

    def integer(self, key: str) -> int | None:
        value = self.data.get(key)
        # JSON has no largest integer, but ours must fit a float.
        if value is None or (type(value) is int and value.bit_length() < 1024):
            return value
        if isinstance(value, float) and value.is_integer():
            return int(value)
        if isinstance(value, str) and _WHOLE_NUMBER.fullmatch(value.strip()):
            return int(value)
        raise self.error(key, f"expected a whole number, found {_described(value)}")

    def flag(self, key: str) -> bool:
        value = self.text(key, "false").lower()
        if value not in ("true", "false"):
            raise self.error(key, f"expected true or false, found {quoted(value)}")
        return value == "true"

    def _list(self, key: str) -> list[Any]:
        value = self.data.get(key)
        if value is None:
            return []
        if not isinstance(value, list):
            raise self.error(key, f"expected a list, found {_described(value)}")
        return value

    def _as_text(self, key: str, value: object) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, bool):
            return "true" if value else "false"
        if isinstance(value, int | float):
            return str(value)
        raise self.error(key, f"expected text, found {_described(value)}")
