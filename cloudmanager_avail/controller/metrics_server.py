"""/metrics and /health over HTTP."""

import contextlib
import logging
import socket
import threading
from collections.abc import Callable
from http.server import ThreadingHTTPServer
from typing import Any

from prometheus_client import CollectorRegistry, MetricsHandler

from cloudmanager_avail.common.background import start_thread
from cloudmanager_avail.conf.metrics import MetricsSettings

LOG = logging.getLogger(__name__)
# Each takes a thread and a file descriptor, which recovery needs too.
_CONNECTIONS = 16


class _Server(ThreadingHTTPServer):
    """When it is full, it drops the client that has been silent longest."""

    request_queue_size = 128

    def __init__(
        self, settings: MetricsSettings, handler: type[MetricsHandler]
    ) -> None:
        if ":" in settings.address:
            self.address_family = socket.AF_INET6
        self._slots = threading.Semaphore(_CONNECTIONS)
        self._lock = threading.Lock()
        self._silent: list[socket.socket] = []
        super().__init__((settings.address, settings.port), handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        if not self._slots.acquire(blocking=False):
            with self._lock, contextlib.suppress(OSError):
                if self._silent:
                    self._silent.pop(0).shutdown(socket.SHUT_RDWR)
            self._slots.acquire()
        with self._lock:
            self._silent.append(request)
        super().process_request(request, client_address)

    def keep(self, request: socket.socket) -> None:
        """Do not drop this one to make room."""
        with self._lock, contextlib.suppress(ValueError):
            self._silent.remove(request)

    def shutdown_request(self, request: Any) -> None:
        self.keep(request)
        try:
            super().shutdown_request(request)
        finally:
            self._slots.release()

    def handle_error(self, request: object, client_address: object) -> None:
        LOG.debug("A request for metrics failed", exc_info=True)


def serve(
    settings: MetricsSettings,
    metrics: CollectorRegistry,
    healthy: Callable[[], bool],
) -> None:
    """Serve on threads of its own, which answer even if the loop is stuck."""

    class Handler(MetricsHandler):
        registry = metrics
        timeout = 10

        def do_GET(self) -> None:
            server.keep(self.request)
            path = self.path.partition("?")[0]
            if path == "/metrics":
                super().do_GET()
            elif path != "/health":
                self.send_error(404)
            else:
                good = healthy()
                self.send_response(200 if good else 503)
                self.send_header("Content-Type", "text/plain")
                self.end_headers()
                self.wfile.write(b"ok\n" if good else b"the loop is stuck\n")

    try:
        server = _Server(settings, Handler)
    except OSError as error:
        # Recovery matters more than its metrics.
        LOG.error("[metrics] address and port cannot be used: %s", error)
    else:
        start_thread(server.serve_forever)
