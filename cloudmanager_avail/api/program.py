"""The API on a server of its own."""

import logging
from typing import Any

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter
from oslo_config import cfg

from cloudmanager_avail.api.app import build
from cloudmanager_avail.api.failures import MAX_BODY
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import api
from cloudmanager_avail.errors import ConfigError

LOG = logging.getLogger(__name__)
_THREADS = 32


class _Server(wsgi.Server):
    def error_log(
        self, msg: Any = "", level: Any = logging.INFO, traceback: Any = False
    ) -> None:
        LOG.log(level, "%s", msg, exc_info=traceback)


class ApiProgram:
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        settings = api.read(conf)
        self._place = f"{settings.address}, port {settings.port}"
        self._server = server = _Server(
            (settings.address, settings.port),
            build(conf),
            numthreads=_THREADS,
            request_queue_size=128,
        )
        # A query may list as many names as a body.
        server.max_request_header_size = MAX_BODY
        try:
            if settings.tls_certificate:
                server.ssl_adapter = BuiltinSSLAdapter(
                    str(settings.tls_certificate),
                    str(settings.tls_private_key),
                )
            server.prepare()
        except OSError as error:
            raise ConfigError(
                f"[{api.GROUP}]: cannot serve on {self._place}: "
                + one_line(error)
            ) from None

    def run(self) -> None:
        LOG.info("Serving the API on %s", self._place)
        self._server.serve()

    def stop(self) -> None:
        self._server.stop()

    def reload(self, conf: cfg.ConfigOpts) -> None:
        raise ConfigError("the API takes a new one only when it is restarted")

    def healthy(self) -> bool:
        return bool(self._server.ready)
