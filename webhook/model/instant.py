"""Time as a value, for code that may not read a clock."""

from datetime import UTC, datetime
from typing import NamedTuple

MICROSECONDS = 10**6


class Instant(NamedTuple):
    # Unix microseconds, for what is stored and shown.
    wall: int
    # Seconds of a clock that never jumps, for deadlines inside this process.
    monotonic: float


def parse_timestamp(text: str) -> int:
    """A Kubernetes timestamp in Unix microseconds; 0 when it is absent or unreadable."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return 0
    return int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * MICROSECONDS)


def format_timestamp(wall: int) -> str:
    seconds, rest = divmod(wall, MICROSECONDS)
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{rest:06}Z"
