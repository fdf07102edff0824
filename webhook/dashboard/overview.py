"""All that the page shows of one survey."""

import threading
from collections import Counter

from webhook.dashboard.node_map import FREE, KEPT, SICK, Mark, hosts_in, node_map, queue_marks
from webhook.dashboard.workloads import Row, workload_rows
from webhook.diagnosis.doctor import examine
from webhook.diagnosis.queues import queue_records
from webhook.diagnosis.survey import Survey
from webhook.diagnosis.why import Events, explain
from webhook.model.raw import Json, Malformed


class Overview:
    def __init__(self, survey: Survey, events: Events, warnings: list[str]) -> None:
        self.survey, self.warnings, self._events = survey, warnings, events
        self.faults = examine(survey, {})
        self.marks = queue_marks(survey.state)
        self.trees = node_map(survey.state)
        self.rows = {each.key: each for each in workload_rows(survey)}
        # Last, since it adds the creates in flight to the state.
        self.queues = queue_records(survey)
        hosts = {(host["name"], tree["resource"]): host for tree in self.trees for host in hosts_in(tree)}
        counts = Counter[Mark]()
        for host in hosts.values():
            counts.update(host["counts"])
        self.hosts = len({name for name, _ in hosts})
        self.totals = {
            "GPUs in use": counts.total() - counts[FREE] - counts[KEPT] - counts[SICK],
            "Free": counts[FREE],
            "Kept for waiters": counts[KEPT],
            "Sick or unusable": counts[SICK],
        }
        self._answers: dict[str, Json | None] = {}
        # An explanation tries things out on the state.
        self._explaining = threading.Lock()

    def why(self, row: Row) -> Json | None:
        """None if its object cannot be read."""
        with self._explaining:
            if row.key not in self._answers:
                try:
                    self._answers[row.key] = explain(self.survey, row.identity, self._events).to_json()
                except Malformed:
                    self._answers[row.key] = None
            return self._answers[row.key]
