"""Acting on hosts."""

import argparse

from cloudmanager_avail.cli import base
from cloudmanager_avail.cli.base import Fields, Lines, Lister, ShowOne, Table
from cloudmanager_avail.model.records import Record


class _OnHosts(base.Command):
    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("hosts", metavar="HOST", nargs="+")
        parser.add_argument(
            "--requests-cleared",
            action="store_true",
            help="vouch that the requests that waited for the host on the "
            "message bus have been purged",
        )

    def tell_failures(self, rows: list[Record]) -> None:
        for each in rows:
            if each["error"]:
                self.app.LOG.error("%s", each["error"])
                self.status = 1


class Power(_OnHosts, ShowOne):
    """Switch hosts on or off (hard), or read their power state.

    The down that follows starts no check and no recovery.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("action", choices=["on", "off", "status"])

    def take_action(self, parsed_args: argparse.Namespace) -> Fields:
        rows = self.client.power(
            parsed_args.hosts, parsed_args.action, parsed_args.requests_cleared
        )
        self.tell_failures(rows)
        if len(parsed_args.hosts) == 1:
            del rows[0]["error"]
            return base.fields(**rows[0])
        return base.fields(
            changed=any(each["changed"] for each in rows),
            hosts=Lines(rows, "{host}: {power}"),
        )


class Restore(_OnHosts, Lister):
    """Return repaired hosts to service.

    It undoes what the recovery changed in Nova and in Ceph, and lists the
    servers that are still not running. Power the hosts on first.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--wait",
            metavar="SECONDS",
            type=int,
            default=30,
            help="how long to wait for its nova-compute to report (30)",
        )
        parser.add_argument(
            "--rebooted",
            action="store_true",
            help="for a host on Ceph's blocklist: vouch that it has booted "
            "anew, so that none of its old VMs is left",
        )

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        rows = self.client.restore(
            parsed_args.hosts,
            parsed_args.wait,
            parsed_args.requests_cleared,
            parsed_args.rebooted,
        )
        self.tell_failures(rows)
        told = [note for each in rows for note in each["notes"]]
        self.prose = told or ["No host was restored."]
        return base.table("host changed in_service not_running error", rows)
