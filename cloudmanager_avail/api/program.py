"""The API on a server of its own."""

import contextlib
import logging
import socket
import sys
import threading
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication

from cheroot import errors, wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter
from oslo_config import cfg

from cloudmanager_avail.api.app import build
from cloudmanager_avail.api.failures import MAX_BODY
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import api
from cloudmanager_avail.errors import ConfigError

LOG = logging.getLogger(__name__)
# Half of the files that a process may usually have open.
_MOST_WAITING = 512


class _Tls(BuiltinSSLAdapter):
    def wrap(self, sock: Any) -> Any:
        """Leave the handshake to the connection's own thread."""
        try:
            wrapped = self.context.wrap_socket(
                sock, server_side=True, do_handshake_on_connect=False
            )
        except OSError as error:
            raise errors.FatalSSLAlert(*error.args) from None
        return wrapped, {"wsgi.url_scheme": "https", "HTTPS": "on"}


class _Server(wsgi.Server):
    """Gives each connection a thread: slow clients would use up any pool."""

    def __init__(self, address: tuple[str, int], app: WSGIApplication) -> None:
        super().__init__(
            address, self._answer, numthreads=1, request_queue_size=1024
        )
        self._app = app
        self._lock = threading.Lock()
        #: The threads that wait for their client, the longest first.
        self._waiting: dict[threading.Thread, socket.socket] = {}

    def process_conn(self, conn: Any) -> None:
        thread = threading.Thread(target=self._talk, args=[conn], daemon=True)
        with self._lock:
            self._waiting[thread] = conn.socket
            while len(self._waiting) > _MOST_WAITING:
                oldest = self._waiting.pop(next(iter(self._waiting)))
                with contextlib.suppress(OSError):
                    # Beneath TLS, whose state belongs to that thread.
                    socket.socket.shutdown(oldest, socket.SHUT_RDWR)
        thread.start()

    def error_log(
        self, msg: Any = "", level: Any = logging.INFO, traceback: Any = False
    ) -> None:
        # A client that goes away, or speaks no TLS, is no fault of ours.
        if not isinstance(sys.exception(), OSError) or level >= logging.ERROR:
            LOG.log(level, "%s", msg, exc_info=traceback)

    def _talk(self, conn: Any) -> None:
        keep = False
        with contextlib.suppress(OSError):
            try:
                if self.ssl_adapter:
                    conn.socket.do_handshake()
                keep = conn.communicate()
            finally:
                with self._lock:
                    self._waiting.pop(threading.current_thread(), None)
                self.put_conn(conn) if keep else conn.close()

    def _answer(
        self, environ: dict[str, Any], start_response: StartResponse
    ) -> Iterable[bytes]:
        with self._lock:
            own = self._waiting.pop(threading.current_thread(), None)
        answer = self._app(environ, start_response)
        with self._lock:
            if own:
                self._waiting[threading.current_thread()] = own
        return answer


class ApiProgram:
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        settings = api.read(conf)
        self._place = f"{settings.address}, port {settings.port}"
        self._server = server = _Server(
            (settings.address, settings.port), build(conf)
        )
        # A query may list as many names as a body.
        server.max_request_header_size = MAX_BODY
        try:
            if settings.tls_certificate:
                server.ssl_adapter = _Tls(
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
