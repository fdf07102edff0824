"""When a waiter will start, in words."""

from webhook.model.instant import MICROSECONDS, format_timestamp
from webhook.model.spans import format_span


def describe_start(latest: int, estimate: int, now: int) -> list[str]:
    """The times are Unix microseconds, or 0 where they are not known."""

    def at(moment: int, digits: int) -> str:
        return f"{format_timestamp(moment)[:digits]}Z (in {format_span((moment - now) / MICROSECONDS)})"

    sentences = []
    if estimate and not 0 < latest <= estimate:
        sentences.append(f"Estimate: it may start at about {at(estimate, 16)}, if other work runs as long as usual.")
    if latest:
        sentences.append(
            f"By the time limits of the work in its way, it starts no later than {at(latest, 19)}, "
            "plus the time that pods take to stop, unless newer work gets in first."
        )
    return sentences
