"""The dashboard of 5,000 nodes and 50,000 pods, in a real browser."""

import json
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import fleet
from benchmarks.figures import Figure
from tests.support.browser import firefox
from tests.support.commands import save
from tests.support.dashboard import dashboard

_NODES = 5000
# The first paint may come before the map has been read, so this waits for a frame after the whole page.
_PAINTED = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"


def first_paint() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="gpuwarden-bench-") as name:
        folder = Path(name)
        objects = [*fleet.nodes(_NODES), *map(fleet.resident, range(_NODES * fleet.PODS_PER_NODE))]
        (folder / "cluster.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        flags = (f"--policy={save(folder / 'policy/p.yaml', fleet.POLICY).parent}", f"--cluster={folder}/cluster.json")
        started, samples = time.monotonic(), []
        with dashboard(folder, *flags, seconds=300) as served:
            reading = time.monotonic() - started
            with firefox(folder) as page:
                for _ in range(5):
                    page.get("about:blank")
                    page.get(served.url)
                    samples.append(page.execute_async_script(_PAINTED) / 1000)
    detail = f"the slowest of 5 took {max(samples):.2f} s; the command first read the cluster for {reading:.0f} s"
    yield Figure("The dashboard's whole page, 5,000 nodes", statistics.median(samples), " s", at_most=2, detail=detail)
