"""Running a program as an oslo.service."""

import contextlib
import importlib.metadata
import logging
import os
import re
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import Protocol

from oslo_config import cfg
from oslo_service import backend
from oslo_utils import versionutils

from cloudmanager_avail.common import log
from cloudmanager_avail.common.redaction import without_text
from cloudmanager_avail.common.text import printable
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.errors import Error
from cloudmanager_avail.version import version

LOG = logging.getLogger(__name__)
_FEED_EVERY, _STOP_WITHIN = 0.5, 10


class Program(Protocol):
    def run(self) -> None:
        """Block until `stop` is called."""

    def stop(self) -> None: ...

    def reload(self, conf: cfg.ConfigOpts) -> None:
        """Take what can change while running, or raise ConfigError."""

    def healthy(self) -> bool: ...


def main(
    name: str, build: Callable[[cfg.ConfigOpts], Program], description: str
) -> int:
    def read() -> cfg.ConfigOpts:
        about = {"version": version(), "description": description}
        return load(sys.argv[1:], name, log.with_options(), **about)

    # First, since a library that imports oslo.service settles the choice.
    if _has_threads():
        backend.init_backend(backend.BackendType.THREADING)
    try:
        conf = read()
        log.setup(conf)
        program = build(conf)
    except Error as error:
        print(f"{name}: {printable(str(error))}", file=sys.stderr)
        return 1
    return _serve(program, read)


def _has_threads() -> bool:
    """Before 4.5, only the eventlet backend of oslo.service handles signals.

    Nothing is monkey-patched for it: the program runs on native threads, where
    a hung file stalls only its own.
    """
    installed = importlib.metadata.version("oslo.service")
    return versionutils.is_compatible("4.5", installed, same_major=False)


def _serve(program: Program, read: Callable[[], cfg.ConfigOpts]) -> int:
    """The program has a thread, so that a hung call holds up no signal."""
    logging.getLogger("oslo_service").setLevel(logging.ERROR)
    # oslo.service says READY, and then removes this from the environment.
    systemd = re.sub("^@", "\0", os.environ.get("NOTIFY_SOCKET", ""))
    sleep, options = time.sleep, {"no_fork": True}
    if not _has_threads():
        sleep, options = importlib.import_module("eventlet").sleep, {}
    from oslo_service import service

    worker = threading.Thread(target=program.run, daemon=True)
    stopping = threading.Event()

    class Service(service.ServiceBase):  # type: ignore[misc]
        def start(self) -> None:
            """The worker already runs."""

        def stop(self, graceful: bool = True) -> None:
            stopping.set()
            program.stop()
            worker.join(_STOP_WITHIN)

        def wait(self) -> None:
            while worker.is_alive() and not stopping.is_set():
                if systemd and program.healthy():
                    _feed_watchdog(systemd)
                sleep(_FEED_EVERY)
            if not stopping.is_set():
                sys.exit(1)

        def reset(self) -> None:
            _reload(program, read)

    # The launcher's own configuration is empty, so it cannot fail to reload.
    conf = cfg.ConfigOpts()
    conf([], default_config_files=[], default_config_dirs=[])
    worker.start()
    launcher = service.launch(
        conf, Service(), restart_method="mutate", **options
    )
    return int(launcher.wait() or 0)


def _reload(program: Program, read: Callable[[], cfg.ConfigOpts]) -> None:
    try:
        program.reload(read())
        return
    except Error as error:
        why = str(error)
    except (Exception, SystemExit) as error:
        why = without_text(error)
    # Within a handler, oslo.log would add the exception's text.
    LOG.error("Keeping the old configuration: %s", why)


def _feed_watchdog(address: str) -> None:
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
        contextlib.suppress(OSError),
    ):
        systemd.sendto(b"WATCHDOG=1", socket.MSG_DONTWAIT, address)
