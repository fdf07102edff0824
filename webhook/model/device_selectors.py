"""DRA's CEL selectors, with Kubernetes' functions for quantities and versions."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from webhook.model.devices import IDENTIFIERS, Layout, Quantity, Shape, Value, Version
from webhook.model.quantities import thousandths

if TYPE_CHECKING:
    from cel_expr_python import cel

_NAMES_A_DEVICE = re.compile(rf"\b({'|'.join(IDENTIFIERS)})\b")
_TEXT = re.compile(r"""["']([-a-z0-9.]+)["']""")
_SEMVER = re.compile(r"(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(?:-([-0-9A-Za-z.]+))?(?:\+[-0-9A-Za-z.]+)?")
# The library has no types for these two. Each is held as bytes, which are equal when the values are.
_QUANTITY, _VERSION = b"q", b"v"


class Selection(NamedTuple):
    """Bit masks of one layout's devices."""

    matching: int
    # Those among them for which a selector could not be worked out.
    unsure: int


@lru_cache(maxsize=65536)
def select(selectors: tuple[str, ...], layout: Layout) -> Selection:
    answers = [_passes(selectors, each) for each in layout.shapes]
    return Selection(mask_of(each is not False for each in answers), mask_of(each is None for each in answers))


def mask_of(flags: Iterable[bool]) -> int:
    return sum(1 << at for at, flag in enumerate(flags) if flag)


def _passes(selectors: tuple[str, ...], shape: Shape) -> bool | None:
    """In order, since a class's selectors guard those of a request."""
    sure = True
    for each in selectors:
        if (answer := evaluate(each, shape)) is False:
            return False
        sure = sure and bool(answer)
    return sure or None


@lru_cache(maxsize=2**17)
def evaluate(expression: str, shape: Shape) -> bool | None:
    """None for an error, and for an expression that is about single devices."""
    if (compiled := _compiled(expression)) is None:
        return None
    device: dict[str, Any] = {"driver": shape.driver, "allowMultipleAllocations": shape.shareable}
    for field, values in (("attributes", shape.attributes), ("capacity", shape.capacity)):
        # Kubernetes gives an empty map for any domain.
        device[field] = {domain: {} for domain in _TEXT.findall(expression)}
        for key, value in values.items():
            domain, _, name = key.partition("/")
            device[field].setdefault(domain, {})[name] = _for_cel(value)
    answer = compiled.eval(data={"device": device}).value()
    return answer if isinstance(answer, bool) else None


@lru_cache(maxsize=1024)
def _compiled(expression: str) -> "cel.Expression | None":
    try:
        return None if _NAMES_A_DEVICE.search(expression) else _environment().compile(expression)
    except RuntimeError:
        return None


def _for_cel(value: Value) -> object:
    if isinstance(value, Quantity):
        return _tagged(value.thousandths)
    return _version(value.text) if isinstance(value, Version) else value


def _tagged(amount: int) -> bytes:
    return _QUANTITY + str(amount).encode()


def _version(text: str) -> bytes:
    return _VERSION + text.partition("+")[0].encode(errors="replace")


def _amount(value: bytes | int) -> int:
    return value * 1000 if isinstance(value, int) else int(value.removeprefix(_QUANTITY))


def _order(value: bytes) -> tuple[Any, ...]:
    if value.startswith(_QUANTITY):
        return (_amount(value),)
    if not (found := _SEMVER.fullmatch(value[1:].decode())):
        raise ValueError("not a version")
    before = [(0, int(each), "") if each.isdigit() else (1, 0, each) for each in (found[4] or "").split(".")]
    return int(found[1]), int(found[2]), int(found[3]), not found[4], before


def _compare(one: bytes, other: bytes) -> int:
    if one[:1] != other[:1]:
        raise ValueError("a quantity and a version cannot be compared")
    return (_order(one) > _order(other)) - (_order(one) < _order(other))


def _semver(text: str) -> bytes:
    _order(version := _version(text))
    return version


def _is_quantity(text: str) -> bool:
    try:
        thousandths(text)
    except ValueError:
        return False
    return True


@cache
def _environment() -> "cel.Env":
    # Imported here, since it takes 18 MiB that a cluster without DRA need not pay for.
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings

    kind = cel.Type
    functions: dict[str, tuple[cel.Type, Callable[..., object]]] = {
        "quantity": (kind.BYTES, lambda text: _tagged(thousandths(text))),
        "isQuantity": (kind.BOOL, _is_quantity),
        "semver": (kind.BYTES, _semver),
        "isSemver": (kind.BOOL, lambda text: bool(_SEMVER.fullmatch(text))),
    }
    # With the number of arguments.
    methods: dict[str, tuple[cel.Type, int, Callable[..., object]]] = {
        "compareTo": (kind.INT, 1, _compare),
        "isGreaterThan": (kind.BOOL, 1, lambda one, other: _compare(one, other) > 0),
        "isLessThan": (kind.BOOL, 1, lambda one, other: _compare(one, other) < 0),
        "add": (kind.BYTES, 1, lambda one, other: _tagged(_amount(one) + _amount(other))),
        "sub": (kind.BYTES, 1, lambda one, other: _tagged(_amount(one) - _amount(other))),
        "sign": (kind.INT, 0, lambda one: _compare(one, _tagged(0))),
        "isInteger": (kind.BOOL, 0, lambda one: _amount(one) % 1000 == 0),
        "asInteger": (kind.INT, 0, lambda one: _amount(one) // 1000),
        "asApproximateFloat": (kind.DOUBLE, 0, lambda one: _amount(one) / 1000),
        "major": (kind.INT, 0, lambda one: _order(one)[0]),
        "minor": (kind.INT, 0, lambda one: _order(one)[1]),
        "patch": (kind.INT, 0, lambda one: _order(one)[2]),
    }
    overloads = {name: [cel.Overload(name, gives, [kind.STRING], impl=run)] for name, (gives, run) in functions.items()}
    for name, (gives, arguments, run) in methods.items():
        forms = [[kind.BYTES] * (1 + arguments), *[[kind.BYTES, kind.INT]] * (name in ("add", "sub"))]
        overloads[name] = [cel.Overload(f"{name}{at}", gives, each, True, run) for at, each in enumerate(forms)]
    return cel.NewEnv(
        variables={"device": kind.Map(kind.STRING, kind.DYN)},
        functions=[cel.FunctionDecl(name, each) for name, each in overloads.items()],
        extensions=[
            ext_bindings.ExtBindings(),
            ext_lists.ExtLists(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
        ],
    )
