"""The demo: three failures, each told as a timeline and checked at its end."""

import contextlib
import logging
import os
import re
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from cloudmanager_avail.model.incident import State
from cloudmanager_avail.simulator.demo_site import DemoSite

_HOSTS = {"compute-1": 3, "compute-2": 1, "compute-3": 1, "compute-4": 0}
_PATIENCE = 12
Say = Callable[[str], None]


class WrongEnd(Exception):
    pass


class Show(logging.Handler):
    """Prints the controller's log as it happens, between our own lines."""

    def __init__(self, site: DemoSite, say: Say) -> None:
        super().__init__(logging.INFO)
        self.site = site
        self._say = say
        self._began = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if ", incident " in text or record.levelno >= logging.WARNING:
            self.tell(re.sub(r", incident \d+| \([\w-]{36}\)", "", text))

    def tell(self, text: str) -> None:
        lead = f"{time.monotonic() - self._began:5.1f} s  "
        indent = " " * (len(lead) + 2)
        assert self.lock
        with self.lock:
            for line in textwrap.wrap(
                text, 79, initial_indent=lead, subsequent_indent=indent
            ):
                self._say(line)

    def wait_for(self, host: str, state: State, verdict: str) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not any(
            (each.state, each.verdict) == (state, verdict)
            for each in self.site.operator.incidents(host=host)
        ):
            if time.monotonic() > deadline:
                raise WrongEnd(f"{host} did not become {verdict} and {state}")
            time.sleep(0.1)

    def expect(self, holds: bool, claim: str) -> None:
        time.sleep(0.1)
        if not holds:
            raise WrongEnd(f"it is not true that {claim}")
        self.tell(f"OK: {claim}")

    def expect_untouched(self) -> None:
        # Long enough for a recovery to have begun, if one were to.
        time.sleep(2.5)
        touched = self.site.powered_off or self.site.cloud.changes
        self.expect(not touched, "no power call, and no change in Nova")

    def expect_recovered(self, host: str) -> None:
        self.wait_for(host, State.RECOVERED, "lost")
        cloud = self.site.cloud
        self.expect(
            self.site.powered_off == [host]
            and cloud.hosts[host].forced_down
            and all(
                server.vm_state == "active" and server.host != host
                for server in cloud.instances.values()
            ),
            f"{host} is off and forced down; its servers run elsewhere",
        )


def spared(show: Show) -> None:
    """Only nova-compute fails: the host is spared, until it really dies."""
    show.tell(">>> nova-compute is killed on compute-1; its VMs run on")
    show.site.kill_compute("compute-1")
    show.wait_for("compute-1", State.WATCHING, "alive")
    show.expect_untouched()
    show.tell(">>> the agent is killed too")
    show.site.kill_agent("compute-1")
    show.expect_recovered("compute-1")


def evacuated(show: Show) -> None:
    """A host dies: it is powered off, and its servers are evacuated."""
    show.tell(">>> compute-1 dies")
    show.site.kill_host("compute-1")
    show.expect_recovered("compute-1")


def held(show: Show) -> None:
    """More hosts die than max_down_hosts allows: nothing is touched."""
    show.tell(">>> compute-1 and compute-2 die")
    for host in ("compute-1", "compute-2"):
        show.site.kill_host(host)
    for host in ("compute-1", "compute-2"):
        show.wait_for(host, State.HELD, "lost")
    show.expect_untouched()


CASES = [spared, evacuated, held]


@contextlib.contextmanager
def _show(say: Say) -> Iterator[Show]:
    logger = logging.getLogger("cloudmanager_avail")
    level, propagate = logger.level, logger.propagate
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        show = Show(DemoSite(Path(root), _HOSTS), say)
        logger.setLevel(logging.INFO)
        logger.propagate = False
        logger.addHandler(show)
        try:
            with show.site.running():
                # The controller first gets to know the healthy cloud.
                time.sleep(1.5)
                yield show
        finally:
            logger.removeHandler(show)
            logger.setLevel(level)
            logger.propagate = propagate


def run(say: Say) -> bool:
    """Return whether every case ended as it should."""
    # The cloud is in this process, where no proxy could reach it.
    os.environ["no_proxy"] = "127.0.0.1"
    say("Real agents, files and controller; a built-in Nova; short timers.")
    wrong = 0
    for number, case in enumerate(CASES, 1):
        say("")
        say(f"{number}. {case.__doc__}")
        with _show(say) as show:
            try:
                case(show)
            except WrongEnd as error:
                show.tell(f"WRONG: {error}")
                wrong += 1
    say("")
    say(f"{len(CASES) - wrong} of {len(CASES)} cases ended as they should.")
    return not wrong
