"""Words about gangs that have no job object."""

from webhook.model.raw import quoted


def incomplete(group: str, present: int, size: int) -> str:
    return f"waits for the rest of its group {quoted(group)}: {present} of {size} pods exist"
