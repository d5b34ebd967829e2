"""Running a program as an oslo.service."""

import importlib.util
import logging
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, Protocol

from oslo_config import cfg
from oslo_log import log as oslo_log
from oslo_service import backend

from cloudmanager_avail import log
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.errors import Error
from cloudmanager_avail.text import printable
from cloudmanager_avail.version import version

LOG = logging.getLogger(__name__)
_STOP_WITHIN = 10


class Program(Protocol):
    def run(self) -> None:
        """Block until `stop` is called."""

    def stop(self) -> None: ...


def main(name: str, build: Callable[[cfg.ConfigOpts], Program]) -> int:
    conf = cfg.ConfigOpts()
    oslo_log.register_options(conf)
    try:
        load(sys.argv[1:], name, conf, version())
        log.setup(conf)
        program = build(conf)
    except Error as error:
        print(f"{name}: {printable(str(error))}", file=sys.stderr)
        return 1
    return _launch(program)


def _launch(program: Program) -> int:
    # oslo.service 4.1 has only eventlet. Nothing is monkey-patched for it: the
    # program runs on native threads, where a hung file stalls only its own.
    threads = any(
        importlib.util.find_spec(f"oslo_service.backend.{module}")
        for module in ("_threading", "threading")
    )
    sleep = time.sleep
    if threads:
        backend.init_backend(backend.BackendType.THREADING)
    else:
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
                sleep(0.5)
            if not stopping.is_set():
                sys.exit(1)

        def reset(self) -> None:
            """SIGHUP changes nothing."""

    # The launcher's own configuration is empty, so it cannot fail to reload.
    launcher_conf = cfg.ConfigOpts()
    launcher_conf([], default_config_files=[], default_config_dirs=[])
    logging.getLogger("oslo_service").setLevel(logging.ERROR)
    options: dict[str, Any] = {"no_fork": True} if threads else {}
    worker.start()
    launcher = service.launch(
        launcher_conf, Service(), restart_method="mutate", **options
    )
    return int(launcher.wait() or 0)
