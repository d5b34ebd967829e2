"""Segments, spare capacity and reserves."""

import argparse
from typing import Any

from cloudmanager_avail.cli import base
from cloudmanager_avail.cli.base import SEVERAL, argument
from cloudmanager_avail.decision.forecast import NOT_MODELLED
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.capacity import Outlook


class ListSegments(base.Lister):
    operation = service.ListSegments
    empty = "There is no [segment:NAME] section."
    names = (
        "name",
        "hosts",
        "down",
        "max_down_hosts",
        "instance_rate",
        "allow_evacuate_host",
        "paused_by",
    )


class ShowSegment(base.ShowOne):
    operation = service.ShowSegment
    arguments = (argument("name", metavar="NAME"),)


class Capacity(base.Lister):
    """Forecast which servers would find no room if hosts failed now.

    It gives a line for each host and segment or, for the loss that you name,
    for each server. Exits with 3 if a host's or that loss would leave a server
    with no room.
    """

    operation: Any = service.ListCapacity
    names = records.Capacity.__annotations__
    arguments = (
        argument("--lose", "these fail together", dest="host", **SEVERAL),
        argument("--lose-segment", "and these", dest="segment", **SEVERAL),
    )

    def ask(self, parsed_args: argparse.Namespace) -> Any:
        if parsed_args.host or parsed_args.segment:
            self.operation = service.ForecastLoss
            self.names = records.ServerOutlook.__annotations__
        return super().ask(parsed_args)

    def review(self, found: list[records.Record]) -> None:
        outlooks = (x["outlook"] for x in found if x.get("kind") != "segment")
        self.status = 3 if Outlook.NO_ROOM in outlooks else 0
        self.app.LOG.warning("This forecast does not model %s.", NOT_MODELLED)


class ListReserves(base.Lister):
    operation, names = service.ListReserves, records.Reserve.__annotations__
    empty = "There is no reserve."


class AddReserves(base.Order):
    operation, arguments = service.AddReserves, (base.HOSTS,)
    sentences = ("{host} is now a reserve.", "{host} is already a reserve.")


class RemoveReserves(base.Order):
    operation, arguments = service.RemoveReserves, (base.HOSTS,)
    sentences = ("{host} is no longer a reserve.", "{host} is not a reserve.")
