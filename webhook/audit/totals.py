"""One pass over a log, for the report and for the hours by person."""

from collections.abc import Iterable, Iterator

from webhook.audit.borrowing import Borrowing
from webhook.audit.charge_events import ChargeEvent, events_of, updates_in
from webhook.audit.query import Query
from webhook.audit.reading import Entry, Intake
from webhook.audit.sorting import SortedCharges
from webhook.audit.summary import Summary
from webhook.audit.usage import Usage


def add_up(
    entries: Iterable[Entry], intake: Intake, query: Query, borrowing: Borrowing, summary: Summary | None = None
) -> Usage:
    def events() -> Iterator[ChargeEvent]:
        for entry in entries:
            borrowing.fill_in(entry.record)
            for each in (*updates_in(entry.record), entry):
                found = events_of(each)
                intake.unreadable += found is None
                yield from found or ()
                if summary and query.matches_fields(each.record):
                    summary.add(each)

    with SortedCharges() as ordered:
        ordered.extend(events())
        if summary:
            summary.run_on_to(intake.last)
        return Usage(ordered, query, intake.last)
