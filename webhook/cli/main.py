"""The command's entry point. Subcommands load on use, since `check` should not wait for a server's imports."""

import importlib
import os
import sys

import click

from webhook.files.errors import InputError
from webhook.model.raw import Malformed
from webhook.model.text import printable

UNUSABLE_INPUT = 2
# Each is a module of this package that defines a click command of the same name.
COMMANDS = (
    "check",
    "why",
    "doctor",
    "queues",
    "topology",
    "dashboard",
    "snapshot",
    "policy",
    "audit",
    "simulate",
    "serve",
    "certs",
    "registration",
)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"webhook.cli.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except InputError as error:
            for finding in error.findings:
                click.echo(f"error: {finding}", err=True)
            ctx.exit(UNUSABLE_INPUT)
        except Malformed as error:
            # A field of a saved object that only an explanation reads, long after its file was closed.
            click.echo(f"error: in the cluster's objects: {printable(str(error))}", err=True)
            ctx.exit(UNUSABLE_INPUT)
        except BrokenPipeError:
            # The reader, such as head, has what it wanted.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="gpuwarden")
def main() -> None:
    """Quota, topology and placement for GPU Pods and Jobs, decided at `kubectl create`.

    Exit status: 0 fine, 1 a refusal or a finding, 2 unusable input.
    """


def kubectl_plugin() -> None:
    """As kubectl itself does, and unlike `gpuwarden`, this falls back on ~/.kube/config."""
    usual = os.path.expanduser("~/.kube/config")
    if not os.environ.get("KUBECONFIG") and os.path.isfile(usual):
        os.environ["KUBECONFIG"] = usual
    main(prog_name="kubectl gpuwarden")
