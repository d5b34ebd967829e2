"""An operator's orders on incidents. The leading controller acts on them."""

import argparse

from cloudmanager_avail import operations
from cloudmanager_avail.cli.base import Lister, Table
from cloudmanager_avail.model.incident import Incident, State


class _Order(Lister):
    #: The function in `operations.incidents`, and what to say after it.
    order: str
    done: str

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        text = "its number, or a host's name for that host's latest"
        parser.add_argument("names", metavar="INCIDENT", nargs="+", help=text)

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        give = getattr(operations.incidents, self.order)
        done = give(self.site, parsed_args.names)
        self.prose = [
            f"Incident {each.id} of {each.host}: {self.told(each)}."
            for each, _ in done
        ]
        return ["id", "host", "state", "changed"], [
            [each.id, each.host, str(each.state), new] for each, new in done
        ]

    def told(self, incident: Incident) -> str:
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

    order, done = "confirm_off", "taken as powered off"

    def told(self, incident: Incident) -> str:
        if incident.state is State.HELD and not incident.approved_by:
            return f"{self.done}; it is held until you also approve it"
        return self.done


class Retry(_Order):
    """Try again: the power-off, or the servers that were not moved."""

    order, done = "retry", "to be retried"


class Close(_Order):
    """Give incidents up. Each host is left alone until it has been up."""

    order, done = "close", "closed"
