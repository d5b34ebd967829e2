"""Looking at incidents, and giving orders on them."""

import argparse
import itertools
from collections.abc import Iterator
from typing import Any, ClassVar

from cloudmanager_avail.cli import base
from cloudmanager_avail.cli.base import Lister, ShowOne, argument
from cloudmanager_avail.common.text_io import wrapped
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.incident import DOUBTS, State
from cloudmanager_avail.model.move import Outcome, Verified

_WHICH = "its number, or a host's name for that host's latest"
_SERVERS_NAMED = 5
_COMMANDS = {"restore": "host restore"}
_WHEN: dict[str, Any] = {"metavar": "TIME", "type": base.moment(-1)}


class List(Lister):
    """List the open incidents, the newest first."""

    operation, empty = service.ListIncidents, "No such incidents."
    names = (
        "id",
        "host",
        "state",
        "opened_at",
        "detail",
        "cause",
        "reason",
        "segment",
        "server_id",
    )
    arguments = (
        argument(
            "--all", "the closed too", dest="closed", action="store_true"
        ),
        argument("--host", "only this host's"),
        argument("--segment", "only this segment's"),
        argument("--state", "only those in it", choices=list(map(str, State))),
        argument(
            "--limit", "the newest N", metavar="N", type=base.at_least_one
        ),
    )


class Show(ShowOne):
    """Show what happened in an incident, and why."""

    operation = service.ShowIncident
    arguments = (argument("name", _WHICH, metavar="INCIDENT"),)
    lines: ClassVar = {
        "timeline": "{at} {text}",
        "servers": "{name}: {outcome}, {detail}",
        "outages": "{server}: {down_seconds} s",
    }

    def review(self, found: records.History) -> None:
        self.prose = list(_as_text(found))


def _as_text(incident: records.History) -> Iterator[str]:
    """Tell it for a tired person, with what went wrong first."""
    yield "Incident {id} of {host}: {state}".format(**incident)
    yield from _failures(incident["servers"])
    yield from wrapped("  ", incident["detail"])
    if due := incident["due_at"]:
        yield f"  It goes on by itself at {due}."
    if orders := incident["orders"]:
        named = (f"`{_COMMANDS.get(x, f'incident {x}')}`" for x in orders)
        yield from wrapped("  ", f"It takes {', '.join(named)}.")
    told_day = None
    for event, again in records.worth_telling(incident["timeline"]):
        day, time = event["at"].removesuffix("Z").split("T")
        if day != told_day:
            told_day = day
            yield from ("", f"{day}, in UTC")
        more = f" ({len(again) + 1} times, until {again[-1]})" if again else ""
        yield from wrapped(f"  {time}  ", event["text"] + more)
        yield from _evidence(event["data"] or {})
    moves = {each["id"] for each in incident["servers"]}
    if down := [x for x in incident["outages"] if x["server_id"] not in moves]:
        yield from ("", "Servers that were down, and not moved")
    for each in down:
        end = f"until {each['up_at']}" if each["up_at"] else "and still is"
        yield from wrapped("  ", f"{each['server']}: {each['down_at']} {end}")
    if incident["servers"]:
        yield from ("", "Servers (out: since the host was seen down)")
    for server in incident["servers"]:
        out = server["out_seconds"]
        yield from wrapped(
            f"  {server['outcome']:8}  ",
            "{name}: {detail}".format(**server)
            + ("" if out is None else f"; out {out:.0f} s"),
        )


def _failures(servers: list[records.TimedMove]) -> Iterator[str]:
    """Say each error once, also of a server that waits for another try."""
    alike: dict[str, list[str]] = {}
    for each in servers:
        again = each["outcome"] == Outcome.QUEUED and each["tries"]
        idle = each["verified"] == Verified.NO
        if again or idle or each["outcome"] == Outcome.FAILED:
            alike.setdefault(each["detail"], []).append(each["name"])
    for detail, names in alike.items():
        named = ", ".join(names[:_SERVERS_NAMED])
        if more := len(names[_SERVERS_NAMED:]):
            named += f" and {more} more"
        yield from wrapped("  ", f"{named}: {detail}")


def _evidence(data: records.Record) -> Iterator[str]:
    line = "{storage}: {result}, {detail}".format_map
    # The reads of several storages take turns.
    reads = sorted(data.get("evidence", ()), key=lambda x: x["storage"])
    for text, alike in itertools.groupby(reads, line):
        first, *more = (each["after"] for each in alike)
        again = (
            f" ({len(more) + 1} reads, to {more[-1]:+.1f} s)" if more else ""
        )
        yield from wrapped(f"{'':12}{first:+7.1f} s  ", text + again)
    witnesses = data.get("witnesses", ())
    # A lone witness has said all that it saw in the verdict.
    for seen in witnesses if len(witnesses) > 1 else ():
        yield from wrapped(
            f"{'':12}{seen['witness']}: ", "{saw}, {detail}".format(**seen)
        )


class Report(Lister):
    """List each project's servers, where they went, and their time down.

    Times count from the host's last sign of life. A TIME is in UTC, or is a
    span before now, such as 12h.
    """

    operation, names = service.ListOutages, records.Outage.__annotations__
    empty = "No server was down."
    arguments = (
        argument(
            "incident",
            f"{_WHICH}; by default all",
            metavar="INCIDENT",
            nargs="*",
        ),
        argument("--since", "only outages that ended after it", **_WHEN),
        argument("--until", "only outages that began before it", **_WHEN),
        argument("--project", "only this one's", metavar="ID"),
    )

    def ask(self, parsed_args: argparse.Namespace) -> list[records.Outage]:
        found: records.Outages = super().ask(parsed_args)
        for number in found["left_out"]:
            self.app.LOG.warning(
                "Incident %d is left out: its host was lost, but no server is "
                "known to have been down",
                number,
            )
        return sorted(
            found["outages"],
            key=lambda x: (x["project"] or "", x["server"], x["incident"]),
        )


class _Order(base.Order):
    #: What to say after it.
    done: str
    names = ("id", "host", "state", "changed")
    arguments = (argument("incidents", _WHICH, metavar="INCIDENT", nargs="+"),)

    def told(self, row: records.Incident) -> str:
        return f"Incident {row['id']} of {row['host']}: {self.done}."

    def review(self, found: list[records.IncidentChange]) -> None:
        super().review(found)
        if any(not (x["leader"] or x["closed_at"]) for x in found):
            self.app.LOG.warning(records.UNLED)


class Approve(_Order):
    operation, done = service.Approve, "approved"


class ConfirmOff(_Order):
    operation, done = service.ConfirmOff, "taken as powered off"

    def told(self, row: records.Incident) -> str:
        text = super().told(row)
        others = set(row["obstacles"]) - {*DOUBTS, "device"}
        if others and not row["approved_by"]:
            return f"{text[:-1]}; it is held until you also approve it."
        return text


class Retry(_Order):
    operation, done = service.Retry, "to be retried"


class Close(_Order):
    operation, done = service.Close, "closed"
