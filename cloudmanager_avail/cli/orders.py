"""An operator's orders on incidents. The leading controller acts on them."""

import argparse

from cloudmanager_avail.cli.base import Lister, Table, table
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.records import Record


class _Order(Lister):
    #: The order's name, and what to say after it.
    order: str
    done: str

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        text = "its number, or a host's name for that host's latest"
        parser.add_argument("names", metavar="INCIDENT", nargs="+", help=text)

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        done = self.client.order(self.order, parsed_args.names)
        self.prose = [
            f"Incident {each['id']} of {each['host']}: {self.told(each)}."
            for each in done
        ]
        return table("id host state changed", done)

    def told(self, incident: Record) -> str:
        return self.done


class Approve(_Order):
    """Let incidents be recovered that are held, or whose verdict is unknown.

    A host that is found alive meanwhile is still spared.
    """

    order, done = "approve", "approved"


class ConfirmOff(_Order):
    """Vouch that hosts are powered off, when no device can say so.

    If one still runs, its servers will run twice and destroy their disks.
    """

    order, done = "confirm-off", "taken as powered off"

    def told(self, incident: Record) -> str:
        if incident["state"] == State.HELD and not incident["approved_by"]:
            return f"{self.done}; it is held until you also approve it"
        return self.done


class Retry(_Order):
    """Try again: the power-off, or the servers that were not moved."""

    order, done = "retry", "to be retried"


class Close(_Order):
    """Give incidents up. Each host is left alone until it has been up."""

    order, done = "close", "closed"
