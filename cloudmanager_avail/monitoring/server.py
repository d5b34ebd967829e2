"""/metrics and /health over HTTP."""

import logging
import socket
from collections.abc import Callable
from http.server import ThreadingHTTPServer

from prometheus_client import CollectorRegistry, MetricsHandler

from cloudmanager_avail.background import start_thread
from cloudmanager_avail.conf.metrics import MetricsSettings

LOG = logging.getLogger(__name__)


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

    class Server(ThreadingHTTPServer):
        address_family = (
            socket.AF_INET6 if ":" in settings.address else socket.AF_INET
        )

        def handle_error(
            self, request: object, client_address: object
        ) -> None:
            LOG.debug("A request for metrics failed", exc_info=True)

    try:
        server = Server((settings.address, settings.port), Handler)
    except OSError as error:
        # Recovery matters more than its metrics.
        LOG.error("[metrics] address and port cannot be used: %s", error)
    else:
        start_thread(server.serve_forever)
