"""The address that a command listens on."""

import socket

import click


def address(_: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if value is None:
        return None
    host, _colon, port = value.rpartition(":")
    if not (host and port.isascii() and port.isdigit() and 0 < int(port) < 65536):
        raise click.BadParameter("expected HOST:PORT, such as 127.0.0.1:8443", param=parameter)
    # Kubernetes gives a pod's IPv6 address without brackets.
    return f"[{host}]:{port}" if ":" in host and not host.startswith("[") else value


def listen_on(listen: str) -> socket.socket:
    host, _, port = listen.rpartition(":")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), int(port)), family=family)
    except OSError as error:
        raise click.BadParameter(f"cannot listen on {listen}: {error.strerror}", param_hint="--listen") from None
