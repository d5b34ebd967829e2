"""Whether the cloud, and each host, is protected."""

import argparse
from collections.abc import Iterator
from typing import Any, ClassVar

from cloudmanager_avail.cli.base import Lister, ShowOne, argument
from cloudmanager_avail.common.text import counted
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model import records, service
from cloudmanager_avail.operations.doctor import finding

_HOST = argument("name", "Nova's name of it", metavar="HOST")
_UNPROTECTED = "{host}: {why}"


class Status(ShowOne):
    """Show whether the cloud is protected, and what waits for a decision.

    It reads only the journal. Exits with 3 if the cloud is not protected.
    """

    operation = service.ShowStatus
    lines = dict.fromkeys(("waiting", "others"), "{id} of {host}: {detail}")
    lines["unprotected"] = _UNPROTECTED

    def review(self, found: records.Status) -> None:
        self.status = 0 if found["protected"] else 3
        self.prose = list(_as_text(found))


def _as_text(found: records.Status) -> Iterator[str]:
    if down := found["servers_down"]:
        yield f"{counted(down, 'server')} {'is' if down == 1 else 'are'} DOWN."
    yield f"The cloud is {'' if found['protected'] else 'NOT '}protected."
    yield from (f"  {each}" for each in found["problems"])
    yield from (f"  {_UNPROTECTED.format(**x)}" for x in found["unprotected"])
    yield f"In maintenance: {counted(found['maintenance_hosts'], 'host')}"
    if hosts := found["out_of_service"]:
        yield f"Out of service until `host restore`: {', '.join(hosts)}"
    waiting, others = found["waiting_incidents"], found["other_incidents"]
    yield f"Waiting for a decision: {counted(waiting, 'incident')}"
    yield from map(_as_line, found["waiting"])
    yield f"Also open: {counted(others, 'incident')}"
    yield from map(_as_line, found["others"])


def _as_line(incident: records.Incident) -> str:
    state = f"{incident['state']}: "
    detail = incident["detail"].removeprefix(state)
    return f"  {incident['id']} of {incident['host']}, {state}{detail}"


class Doctor(Lister):
    """Try all that a recovery needs, and change nothing.

    Exits with 3 if a host is unprotected.
    """

    operation, names = service.ListFindings, records.Finding.__annotations__

    def ask(self, parsed_args: argparse.Namespace) -> Any:
        try:
            return super().ask(parsed_args)
        except ConfigError as error:
            remedy = "Correct the configuration, and run `doctor` again."
            return [finding.error("config", str(error), remedy)]

    def review(self, found: list[records.Finding]) -> None:
        self.status = finding.exit_status(found)
        self.prose = finding.as_text(found)


class ListHosts(Lister):
    """List the hosts, and whether each is protected, as the leader sees it.

    It reads only the journal; `host show` and `doctor` probe.
    """

    operation = service.ListHosts
    arguments = (argument("--segment", "only this segment's"),)
    empty = "No controller has listed any such host."

    def take_action(self, parsed_args: argparse.Namespace) -> Any:
        # For people, why_not has them in words.
        nested = parsed_args.formatter in ("json", "yaml")
        every = records.Host.__annotations__
        self.names = [x for x in every if nested or x != "conditions"]
        return super().take_action(parsed_args)


def _as_sentences(found: records.Condition) -> str:
    state = f"{found['name']}: {found['status']}"
    if found["source"] != "shown" and found["status"] != "unknown":
        state += f" (source: {found['source']})"
    return ". ".join(filter(None, (state, found["detail"], found["remedy"])))


class ShowHost(ShowOne):
    operation, arguments = service.ShowHost, (_HOST,)
    lines: ClassVar = {
        **dict.fromkeys(("storages", "witnesses", "power"), "{name}: {state}"),
        "conditions": _as_sentences,
        "proofs": "{method}: {outlook}",
        "servers": "{name}: {fate}",
    }


class Check(ShowOne):
    """Check one host now, and change nothing.

    Exits with 0 for alive, 3 for lost and 4 for unknown.
    """

    operation, arguments = service.CheckHost, (_HOST,)
    lines: ClassVar = {
        "evidence": "{after:.1f} s {storage}: {result}, {detail}",
        "witnesses": "{witness}: {saw}, {detail}",
    }

    def review(self, found: records.Check) -> None:
        self.status = {"alive": 0, "lost": 3, "unknown": 4}[found["verdict"]]
