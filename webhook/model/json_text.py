"""JSON that others wrote, read with one kind of error."""

import gc
from typing import Any

import msgspec

BadJson = msgspec.DecodeError

_UNTYPED = msgspec.json.Decoder()


def read_json(text: str | bytes | memoryview | msgspec.Raw, decoder: msgspec.json.Decoder[Any] = _UNTYPED) -> Any:
    """Returns the value. Raises only BadJson, which is a ValueError."""
    try:
        return decoder.decode(text)
    except RecursionError:
        raise BadJson("nested too deeply") from None
    except UnicodeError as error:
        raise BadJson(str(error)) from None


def deeper_than(value: object, limit: int) -> bool:
    """Returns whether anything in a JSON value lies inside more than `limit` lists and mappings."""
    level = [value]
    # The collector lists a whole level's children in C, which is quick enough for every review.
    while limit >= 0 and (level := gc.get_referents(*level)):
        limit -= 1
    return limit < 0
