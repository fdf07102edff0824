"""The `zlib:` form of a long annotation. docs/formats.md describes it."""

import base64
import zlib

_PREFIX = "zlib:"


def pack(data: bytes, readable_bytes: int, level: int = zlib.Z_DEFAULT_COMPRESSION) -> str:
    """Returns the text as it is up to `readable_bytes`, and compressed past that."""
    if len(data) <= readable_bytes:
        return data.decode()
    return _PREFIX + base64.b64encode(zlib.compress(data, level)).decode()


def unpack(text: str, largest_bytes: int) -> bytes:
    """Returns what was packed, inflating no more than `largest_bytes`. Raises ValueError."""
    data = text.encode()
    if not text.startswith(_PREFIX):
        return data
    try:
        return zlib.decompressobj().decompress(base64.b64decode(data[len(_PREFIX) :]), largest_bytes)
    except zlib.error as error:
        raise ValueError(str(error)) from None
