"""The HTTP server of a command that has `--port`."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from typing import Any

from tagreplay_cli.settings import Settings
from tagreplay_consumers.terminal import Terminal


def serve(
    settings: Settings,
    stack: ExitStack,
    terminal: Terminal,
    collectors: Iterable[Any],
    ready: Callable[[], bool] = lambda: True,
) -> None:
    """Serve on `--port`, if it is given, until the stack unwinds."""
    if settings.port is None:
        return
    from aiohttp import web
    from prometheus_client import CollectorRegistry

    from tagreplay_consumers.web.server import Server, status_routes

    registry = CollectorRegistry()
    for collector in collectors:
        registry.register(collector)
    app = web.Application()
    app.add_routes(status_routes(registry, ready))
    server = stack.enter_context(closing(Server(app, settings.host, settings.port)))
    terminal.note(f"Metrics: {server.url}/metrics")
