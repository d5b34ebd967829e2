"""/metrics and /health, on prometheus_client's server."""

import contextlib
import logging
import socket
import time
from collections.abc import Callable, Iterable
from functools import partial
from wsgiref.types import StartResponse, WSGIEnvironment

import prometheus_client as prometheus

from cloudmanager_avail.conf.metrics import MetricsSettings

LOG = logging.getLogger(__name__)
# Each takes a thread and a file descriptor, which recovery needs too.
_CONNECTIONS = 16


def serve(
    settings: MetricsSettings,
    metrics: prometheus.CollectorRegistry,
    healthy: Callable[[], bool],
) -> None:
    """Serve on threads of its own, which answer even if the loop is stuck."""
    scrape = prometheus.make_wsgi_app(metrics)

    def app(request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        if request["PATH_INFO"] == "/metrics":
            return list(scrape(request, start))
        if request["PATH_INFO"] != "/health":
            status, text = "404 Not Found", b"ask for /metrics or /health\n"
        elif healthy():
            status, text = "200 OK", b"ok\n"
        else:
            status, text = "503 Service Unavailable", b"the loop is stuck\n"
        start(status, [("Content-Type", "text/plain")])
        return [text]

    try:
        server, _ = prometheus.start_http_server(
            settings.port, settings.address, metrics
        )
    except OSError as error:
        # Recovery matters more than its metrics.
        LOG.error("[metrics] address and port cannot be used: %s", error)
        return
    server.set_app(app)
    server.socket.listen(socket.SOMAXCONN)
    server.verify_request = partial(_admit, [])  # type: ignore[method-assign]


def _admit(
    clients: list[socket.socket], new: socket.socket, _: object
) -> bool:
    """The server sets no limit, so drop the oldest client when it is full."""
    clients[:] = [each for each in clients if each.fileno() >= 0]
    if len(clients) >= _CONNECTIONS:
        with contextlib.suppress(OSError):
            clients[0].shutdown(socket.SHUT_RDWR)
        while clients[0].fileno() >= 0:
            time.sleep(0.001)
    clients.append(new)
    return True
