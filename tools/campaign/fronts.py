"""What an operator is shown of a modelled world, and where that disagrees.

The commands and the API are the real ones, and read a copy of the journal.
"""

import contextlib
import io
import json
import logging
import sqlite3
import tempfile
from collections.abc import Callable, Coroutine, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cloudmanager_avail.cli.app import App
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.controller.metrics import Metrics
from cloudmanager_avail.controller.status import StatusWatch
from cloudmanager_avail.simulator.world import Process, World
from tools.lab import keystone

Json = dict[str, Any]
#: By name and host, if it has one.
Samples = dict[tuple[str, str], float]
_PREFIX = "cloudmanager_avail_"
# Each of these is also a field of `status`.
_FIGURES = ("protected", "servers_down", "unprotected_hosts")
_COMPARED = (*_FIGURES, "leader", "host_unprotected")


@dataclass(frozen=True)
class Shown:
    status: Json
    exit_status: int
    hosts: list[Json]
    #: Those of each controller that runs.
    metrics: list[Samples]
    #: The API's status and hosts, if it is asked.
    api: tuple[Json, list[Json]] | None


class _Commands(App):
    def configure_logging(self) -> None:
        """The world has the log."""


class Fronts:
    def __init__(self, stack: contextlib.ExitStack, with_api: bool) -> None:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._copy = sqlite3.connect(folder / "journal.sqlite")
        stack.callback(self._copy.close)
        config = folder / "a.conf"
        config.write_text(f"[DEFAULT]\nstate_path = {folder}\n")
        self._option = f"--config-file={config}"
        self._commands = _Commands()
        self._metrics: dict[Process, Metrics] = {}
        self._get = self._start_api(stack, config) if with_api else None

    def attach(self, world: World) -> None:
        """Give each controller that is yet to start its status and metrics."""

        def beside(process: Process) -> Coroutine[Any, Any, None]:
            status = StatusWatch(
                process.controller, process.nova, process.cluster
            )
            if process.site is world.site:
                self._metrics[process] = Metrics(process.controller, status)
            return status.run()

        self._metrics.clear()
        world.beside = beside

    def scrape(self) -> list[Samples]:
        return [
            {
                (name, each.labels.get("host", "")): each.value
                for family in metrics.registry.collect()
                if (name := family.name.removeprefix(_PREFIX)) in _COMPARED
                for each in family.samples
            }
            for process, metrics in self._metrics.items()
            if not process.task.cancelling()
        ]

    def look(self, world: World) -> Shown:
        self._copy_journal(world)
        exit_status, status = self._run("status")
        _, hosts = self._run("host", "list")
        api = None
        if self._get:
            api = self._get("status"), self._get("hosts")
        return Shown(status, exit_status, hosts, self.scrape(), api)

    def _copy_journal(self, world: World) -> None:
        """The copy's lease is as old by the real clock as it is there."""
        world.sqlite.backup(self._copy)
        age = min(world.loop.time() - world.site.renewed_at, 86400)
        with self._copy:
            self._copy.execute(
                "UPDATE lease SET renewed_at = datetime('now', ?)",
                [f"-{age:.0f} seconds"],
            )

    def _run(self, *words: str) -> tuple[int, Any]:
        self._commands.stdout = printed = io.StringIO()
        argv = ["--debug", self._option, *words, "-f", "json"]
        exit_status = self._commands.run(argv)
        assert exit_status in (0, 3), f"{words} has failed"
        return exit_status, json.loads(printed.getvalue())

    def _start_api(
        self, stack: contextlib.ExitStack, config: Path
    ) -> Callable[[str], Any]:
        # These come with the extra `api`, which nothing else here needs.
        from werkzeug.test import Client

        from cloudmanager_avail.api.app import build

        options = stack.enter_context(keystone.serving())
        with config.open("a") as file:
            print("[keystone_authtoken]", file=file)
            file.writelines(f"{k} = {v}\n" for k, v in options.items())
        # Its line for each request would stir the world's timeline.
        log = logging.getLogger("cloudmanager_avail.api")
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.WARNING)
        client = Client(build(load([self._option], use_env=False)))
        token = {"X-Auth-Token": "admin"}
        return lambda name: json.loads(
            client.get(f"/v1/{name}", headers=token).text
        )[name]


def disagreements(shown: Shown) -> list[str]:
    """Return what should be so and is not, in words that stay the same."""
    return [claim for claim, holds in _claims(shown) if not holds]


def _claims(shown: Shown) -> Iterator[tuple[str, bool]]:
    status, hosts = shown.status, shown.hosts
    protected = status["protected"]
    unprotected = {
        each["host"]
        for each in hosts
        if not each["protected"]
        if all(x["cause"] != "exempt" for x in each["conditions"])
    }
    named = {each["host"] for each in status["unprotected"]}
    yield "`status` exits as it says", protected == (shown.exit_status == 0)
    yield "only problems unprotect", protected != bool(status["problems"])
    amiss = unprotected or status["servers_down"]
    yield "nothing is amiss in a protected cloud", not (protected and amiss)
    yield "`status` names only unprotected hosts", named <= unprotected
    for each in hosts:
        all_true = all(x["status"] == "true" for x in each["conditions"])
        yield "protected sums up the conditions", each["protected"] == all_true
        yield "only why_not unprotects", all_true != bool(each["why_not"])

    leaders = [each for each in shown.metrics if each.get(("leader", ""))]
    if status["hosts"] is None:
        claimed = protected or any(each["protected"] for each in hosts)
        yield "nothing is protected while `status` knows nothing", not claimed
    else:
        counts = status["hosts"], status["unprotected_hosts"]
        listed = len(hosts), len(unprotected)
        yield "`status` counts the hosts of `host list`", counts == listed
        for samples in leaders:
            for name in _FIGURES:
                same = samples[name, ""] == status[name]
                yield f"the metric {name} is as in `status`", same
            own = {h for name, h in samples if name == "host_unprotected"}
            yield "the metrics name the hosts that `status` does", own == named
    leads = bool(status["leader"])
    yield "the metrics have a leader if `status` has", len(leaders) == leads
    for samples in shown.metrics:
        claimed = bool(samples.get(("protected", "")))
        yield "no metric alone says protected", protected or not claimed

    if shown.api:
        yield "the API's status is the command's", shown.api[0] == status
        same = _ageless(shown.api[1]) == _ageless(hosts)
        yield "the API's hosts are the command's", same


def _ageless(hosts: list[Json]) -> list[Json]:
    """A record's age moves on between two questions."""
    return [each | {"record_age": None} for each in hosts]
