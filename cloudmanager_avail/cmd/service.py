"""Running a program as an oslo.service."""

import contextlib
import importlib.util
import logging
import os
import re
import socket
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Protocol

from oslo_config import cfg
from oslo_log import log as oslo_log
from oslo_service import backend

from cloudmanager_avail.common import log
from cloudmanager_avail.common.text import printable
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.errors import Error
from cloudmanager_avail.version import version

LOG = logging.getLogger(__name__)
_STOP_WITHIN = 10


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
        conf = cfg.ConfigOpts()
        oslo_log.register_options(conf)
        argv = sys.argv[1:]
        return load(
            argv, name, conf, version=version(), description=description
        )

    def reload() -> None:
        try:
            program.reload(read())
        except Error as error:
            LOG.error("Keeping the old configuration: %s", error)

    # First, since a library that imports oslo.service settles the choice.
    threads = _choose_threads()
    try:
        conf = read()
        log.setup(conf)
        program = build(conf)
    except Error as error:
        print(f"{name}: {printable(str(error))}", file=sys.stderr)
        return 1
    return _launch(program, reload, threads)


def _watchdog() -> Callable[[], None]:
    """Return how to feed it; oslo.service only says READY, once."""
    address = re.sub("^@", "\0", os.environ.get("NOTIFY_SOCKET", ""))

    def feed() -> None:
        if address:
            with (
                socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd,
                contextlib.suppress(OSError),
            ):
                systemd.sendto(b"WATCHDOG=1", socket.MSG_DONTWAIT, address)

    return feed


def _choose_threads() -> bool:
    """Return whether oslo.service has that backend."""
    # oslo.service 4.1 has only eventlet. Nothing is monkey-patched for it: the
    # program runs on native threads, where a hung file stalls only its own.
    threads = any(
        importlib.util.find_spec(f"oslo_service.backend.{module}")
        for module in ("_threading", "threading")
    )
    if threads:
        backend.init_backend(backend.BackendType.THREADING)
    return threads


def _launch(
    program: Program, reload: Callable[[], None], threads: bool
) -> int:
    logging.getLogger("oslo_service").setLevel(logging.ERROR)
    feed_watchdog = _watchdog()
    sleep = time.sleep
    if not threads:
        from eventlet import sleep  # type: ignore[no-redef]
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
                if program.healthy():
                    feed_watchdog()
                sleep(0.5)
            if not stopping.is_set():
                sys.exit(1)

        def reset(self) -> None:
            reload()

    # The launcher's own configuration is empty, so it cannot fail to reload.
    launcher_conf = cfg.ConfigOpts()
    launcher_conf([], default_config_files=[], default_config_dirs=[])
    options: dict[str, Any] = {"no_fork": True} if threads else {}
    worker.start()
    launcher = service.launch(
        launcher_conf, Service(), restart_method="mutate", **options
    )
    return int(launcher.wait() or 0)
