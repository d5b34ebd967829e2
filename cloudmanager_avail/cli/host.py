"""Acting on hosts."""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

from cloudmanager_avail import operations
from cloudmanager_avail.cli import base
from cloudmanager_avail.cli.base import Fields, Lines, Lister, ShowOne, Table
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.cloud import Server, Service

Row = dict[str, Any]


class _OnHosts(base.Command):
    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("hosts", metavar="HOST", nargs="+")
        parser.add_argument(
            "--requests-cleared",
            action="store_true",
            help="vouch that the requests that waited for the host on the "
            "message bus have been purged",
        )

    def for_each(
        self, typed: list[str], act: Callable[[str], Row]
    ) -> list[Row]:
        """One host's failure does not keep the others from their turn."""
        hosts, rows = dict.fromkeys(map(self.site.host, typed)), []
        for host in hosts:
            try:
                rows.append(act(host) | {"error": None})
            except Error as error:
                if len(hosts) == 1:
                    raise
                self.app.LOG.error("%s", error)
                self.status = 1
                rows.append(
                    {"host": host, "changed": False, "error": str(error)}
                )
        return rows


class Power(_OnHosts, ShowOne):
    """Switch hosts on or off (hard), or read their power state.

    The down that follows starts no check and no recovery.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("action", choices=["on", "off", "status"])

    def take_action(self, parsed_args: argparse.Namespace) -> Fields:
        on = {"on": True, "off": False}.get(parsed_args.action)
        cleared = parsed_args.requests_cleared
        rows = self.for_each(
            parsed_args.hosts,
            lambda host: operations.hosts.power(self.site, host, on, cleared),
        )
        if len(parsed_args.hosts) == 1:
            del rows[0]["error"]
            return base.fields(**rows[0])
        rows = [{"power": "unknown", "device": None} | each for each in rows]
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
        told: list[str] = []

        def restore(host: str) -> Row:
            changed, service, servers = operations.hosts.restore(
                self.site,
                host,
                parsed_args.wait,
                parsed_args.requests_cleared,
                parsed_args.rebooted,
            )
            told.extend(_restored(service, servers))
            return {
                "host": host,
                "changed": changed,
                "in_service": service.enabled and not service.forced_down,
                "not_running": [each.id for each in servers],
            }

        rows = self.for_each(parsed_args.hosts, restore)
        self.prose = told or ["No host was restored."]
        failed = {"in_service": False, "not_running": []}
        names = "host changed in_service not_running error"
        return base.table(names, (failed | each for each in rows))


def _restored(service: Service, servers: list[Server]) -> Iterator[str]:
    host = service.host
    if service.enabled and not service.forced_down:
        yield f"{host} is back in service."
    else:
        state = "forced down" if service.forced_down else "disabled"
        yield f"{host} is restored, but an operator has it {state}."
    for server in servers:
        named = f"{server.name} ({server.id})"
        if server.vm_state == "active" and not server.shut_down:
            yield (
                f"Perhaps not running: {named} was on {host} when it lost "
                "power. Nova may show its old state for some minutes; a hard "
                "reboot starts it."
            )
        else:
            active = server.vm_state == "active"
            state = "shut down" if active else server.vm_state
            yield f"Not running: {named}, {state} on {server.host}"
