"""python -m webhook.sandbox.demo: a tour of gpuwarden on a real control plane. Run it in the checkout."""

import contextlib
import shlex
import signal
import sys
import tempfile
from pathlib import Path

import click

from webhook.files.documents import read_documents
from webhook.files.errors import InputError
from webhook.model.raw import Json
from webhook.plugins.numa.index import RESOURCE_TOPOLOGIES
from webhook.plugins.registry import WATCHED, watched_kind
from webhook.sandbox.binaries import SandboxError
from webhook.sandbox.control_plane import ControlPlane
from webhook.sandbox.custom_resources import define
from webhook.sandbox.kubelet import Kubelet, add_nodes
from webhook.sandbox.processes import LOOPBACK, Process, free_port, wait_until
from webhook.sandbox.replicas import GPUWARDEN, LocalReplica, register

_COLUMNS = (
    "POD:.metadata.name,NODE:.spec.nodeName,SCHEDULER:.spec.schedulerName,"
    "SELECTOR:.spec.nodeSelector,TOLERATES:.spec.tolerations[*].key"
)


class Tour:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane = plane

    def say(self, text: str) -> None:
        click.echo("\n" + click.style(f"# {text}", bold=True))

    def kubectl(self, command: str, *, refused: bool = False, shown: str = "") -> None:
        click.echo(click.style(f"$ kubectl {shown or command}", fg="cyan"))
        result = self._plane.kubectl(*shlex.split(command))
        click.echo(result.stderr + result.stdout, nl=False)
        if bool(result.returncode) != refused:
            raise SandboxError(f"expected that command to {'be refused' if refused else 'succeed'}")

    def show_pods(self, namespace: str, selector: str, count: int, *, bound: bool = True) -> None:
        def arrived() -> bool:
            pods: list[Json] = self._plane.api.get(f"/api/v1/namespaces/{namespace}/pods", {"labelSelector": selector})[
                "items"
            ]
            return sum(bool(pod["spec"].get("nodeName")) or not bound for pod in pods) == count

        wait_until(arrived, f"{count} pods with {selector}")
        command = f"get pods -n {namespace} -l {selector} -o custom-columns="
        self.kubectl(command + _COLUMNS, shown=command + "...")

    def show_events(self, name: str, reason: str) -> None:
        selector = f"involvedObject.name={name},reason={reason}"
        path = "/api/v1/namespaces/default/events"
        wait_until(lambda: self._plane.api.get(path, {"fieldSelector": selector})["items"], f"the Event {reason}")
        self.kubectl(f"get events --field-selector {selector} -o custom-columns=MESSAGE:.message")

    def add_hardware(self, file: str, fitting: str) -> None:
        """Returns once gpuwarden has seen all of it, which a dry run of the job `fitting` shows."""
        objects = [each.data for each in read_documents([file])]
        # Nodes come last, so that none looks empty or is without its zones for a moment.
        for each in (each for each in objects if each["kind"] != "Node"):
            watched = watched_kind(each)
            assert watched
            self._plane.api.request("POST", watched.path(each["metadata"].get("namespace", "")), each)
        add_nodes(self._plane.api, (each for each in objects if each["kind"] == "Node"))

        def fits() -> bool:
            result = self._plane.kubectl("create", "--dry-run=server", "-f", fitting)
            return not (result.returncode or result.stderr)

        wait_until(fits, f"gpuwarden to see {file}")


def _tour(tour: Tour) -> None:
    tour.say("A job that needs 12 GPUs on one host can never run. It is told what would work.")
    tour.kubectl("create -f examples/one-host-job.yaml", refused=True)
    tour.say("The same job, in one rack, is admitted whole, and each pod is pinned to its planned host.")
    tour.kubectl("create -f examples/rack-job.yaml")
    tour.show_pods("default", "job-name=train", 3)
    tour.say("A job that its queue cannot afford now is refused, with the numbers.")
    tour.kubectl("create -f examples/over-quota-job.yaml", refused=True)
    tour.say("A job that finds no room waits, and hears which node is short of a GPU.")
    tour.kubectl("create -f examples/waiting-job.yaml")
    tour.say("When the GPU comes back, the job starts by itself.")
    tour.kubectl("""patch node a100-2 --subresource=status -p '{"status":{"allocatable":{"nvidia.com/gpu":"4"}}}'""")
    tour.show_pods("default", "job-name=finetune", 2)
    tour.say(
        "The speech team's queue sets a scheduler, for bare pods and Jobs alike. None runs here, so they stay unbound."
    )
    tour.kubectl("create -f examples/speech-pod.yaml -f examples/speech-job.yaml")
    tour.show_pods("speech", "gpuwarden.io/pod-set", 3, bound=False)
    tour.say(
        "Two more racks, whose nodes report their NUMA zones. Free GPUs: 3+1 and 1+3 in rack4, 4+1 and 4+4 in rack5."
    )
    tour.add_hardware("examples/numa/cluster.yaml", "examples/numa/job.yaml")
    command = "get noderesourcetopologies -o custom-columns="
    tour.kubectl(
        command + "'NODE:.metadata.name,FREE GPUS BY ZONE:.zones[*].resources[0].available'", shown=command + "..."
    )
    tour.say("A gang that wants one rack, and each pod's 4 GPUs in one zone, passes over the tighter rack4.")
    tour.kubectl("create -f examples/numa/job.yaml")
    tour.show_pods("default", "job-name=aligned", 2)
    tour.say("That gang runs on 8 H100s that research has borrowed. Now the speech team needs its own quota back.")
    tour.kubectl("create -f examples/reclaim-job.yaml")
    tour.show_pods("speech", "job-name=deadline", 3, bound=False)
    tour.say("The borrower is suspended, keeps its place in line, and is told why.")
    tour.show_events("aligned", "Preempted")


@click.command(help="Start a control plane with simulated GPU nodes on loopback, and try gpuwarden with kubectl.")
@click.option("--keep", is_flag=True, help="Keep it running afterwards, for your own kubectl, until Ctrl-C.")
def demo(keep: bool) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gpuwarden-demo-")))
            plane, replica = _set_up(folder, stack)
            _tour(Tour(plane))
            if keep:
                _keep_running(plane, replica, _start_dashboard(plane, folder, stack))
    except (SandboxError, InputError) as error:
        sys.exit(f"error: {error}")
    click.echo(
        "\nDone; everything is stopped and removed." + ("" if keep else " `make demo KEEP=1` leaves it running.")
    )


def _set_up(folder: Path, stack: contextlib.ExitStack) -> tuple[ControlPlane, LocalReplica]:
    objects = [each.data for each in read_documents(["examples/cluster"])]
    plane = ControlPlane(folder)
    click.echo("Starting etcd, kube-apiserver, the controller manager and the scheduler on 127.0.0.1")
    stack.enter_context(plane)
    stack.enter_context(Kubelet(plane.api))
    nodes = [each for each in objects if each["kind"] == "Node"]
    add_nodes(plane.api, nodes)
    define(plane.api, WATCHED[RESOURCE_TOPOLOGIES])
    for namespace in (each for each in objects if each["kind"] == "Namespace"):
        plane.api.request("POST", "/api/v1/namespaces", namespace)
    click.echo(f"Starting gpuwarden with policies/ and {len(nodes)} simulated GPU nodes from examples/cluster/")
    replica = LocalReplica(folder, Path("policies").resolve(), [f"--kubeconfig={plane.kubeconfig}"])
    stack.callback(replica.kill)
    replica.wait_ready()
    register(plane, replica)
    return plane, replica


def _start_dashboard(plane: ControlPlane, folder: Path, stack: contextlib.ExitStack) -> str:
    listen = f"{LOOPBACK}:{free_port()}"
    command = [*GPUWARDEN, "dashboard", f"--kubeconfig={plane.kubeconfig}", f"--listen={listen}"]
    dashboard = Process(command, folder / "dashboard.log")
    stack.callback(dashboard.kill)

    def is_up() -> bool:
        dashboard.require_running()
        return listen in dashboard.log.read_text()

    wait_until(is_up, "the dashboard")
    return f"http://{listen}/"


def _keep_running(plane: ControlPlane, replica: LocalReplica, dashboard: str) -> None:
    click.echo(f"\nThe dashboard is at {dashboard}")
    click.echo("\nIn another terminal:")
    programs = ":".join(str(Path(each).parent) for each in (plane.programs["kubectl"], sys.executable))
    settings = {"KUBECONFIG": plane.kubeconfig, "GPUWARDEN_POLICY": Path("policies").resolve(), "PATH": programs}
    click.echo(f"  export {' '.join(f'{name}={shlex.quote(str(value))}' for name, value in settings.items())}:$PATH")
    click.echo(f"Edits to policies/ take effect at once. The audit log is {replica.audit_log}.")
    click.echo("Ctrl-C stops everything, and removes that log.")
    with contextlib.suppress(KeyboardInterrupt):
        signal.pause()


if __name__ == "__main__":
    demo()
