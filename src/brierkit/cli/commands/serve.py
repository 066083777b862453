"""`brierkit serve`."""

import os
import socket
import sys
import threading
import webbrowser

import click

from brierkit.cli.flags import Command
from brierkit.cli.streams import write
from brierkit.errors import UsageError, quote


@click.command("serve", cls=Command, example="--port 8000", context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, help="0 takes any free port.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="Another name to answer to.")
@click.option(
    "--max-upload", type=click.IntRange(1), default=200, metavar="MB", help="The largest request."
)
@click.option(
    "--open/--no-open", "show", default=None, help="Open a browser. Default: from a terminal."
)
def command(
    host: str, port: int, allow_host: tuple[str, ...], max_upload: int, show: bool | None
) -> None:
    """Start a local page: a calculator, reports from dropped files, and a JSON API."""
    import uvicorn

    from brierkit.web.app import create_app
    from brierkit.web.calls import MEGABYTE
    from brierkit.web.guards import LOOPBACK

    listener = _listen(host, port)
    os.environ["PYTHONSAFEPATH"] = "1"  # workers import nothing from the current folder
    app = create_app([host, *allow_host], max_upload * MEGABYTE)
    address = f"http://{_name_in_url(host)}:{listener.getsockname()[1]}/"
    write(f"brierkit is at {address} (Ctrl+C stops it)")
    if host not in LOOPBACK:
        click.echo("Anyone who can reach this machine can use it: there is no password.", err=True)
    if show is None:
        show = sys.stdout.isatty()
    if show:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    config = uvicorn.Config(app, log_level="warning", access_log=False, ws="none")
    with listener:
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Open the server's socket, or raise with advice if the address cannot be had."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UsageError(
            f"Cannot listen on {quote(host)}, port {port}: {error.strerror}. "
            "Choose another --port (0 takes any free one) or --host."
        ) from None
    # Without this, each small reply on a kept connection waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _name_in_url(host: str) -> str:
    """Write the listening address as a browser on this machine needs it."""
    from brierkit.web.guards import EVERY_ADDRESS

    if host in EVERY_ADDRESS:
        return "localhost"
    return f"[{host}]" if ":" in host else host
