"""Acting on one host."""

import argparse

from cloudmanager_avail import operations
from cloudmanager_avail.cli.base import Command, Fields, ShowOne, fields


def _add_requests_cleared(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--requests-cleared",
        action="store_true",
        help="vouch that the requests that waited for the host on the message "
        "bus have been purged",
    )


class Power(ShowOne):
    """Switch a host on or off (hard), or read its power state.

    The down that follows starts no check and no recovery.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("host", metavar="HOST")
        parser.add_argument("action", choices=["on", "off", "status"])
        _add_requests_cleared(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> Fields:
        on = {"on": True, "off": False}.get(parsed_args.action)
        host, cleared = parsed_args.host, parsed_args.requests_cleared
        return fields(**operations.hosts.power(self.site, host, on, cleared))


class Restore(Command):
    """Return a repaired host to service.

    It undoes what the recovery changed in Nova and in Ceph, and lists the
    servers that are still not running. Power the host on first.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("host", metavar="HOST")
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
        _add_requests_cleared(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        cleared = parsed_args.requests_cleared
        service, servers = operations.hosts.restore(
            self.site,
            parsed_args.host,
            parsed_args.wait,
            cleared,
            parsed_args.rebooted,
        )
        host = service.host
        if service.enabled and not service.forced_down:
            self.say(f"{host} is back in service.")
        else:
            state = "forced down" if service.forced_down else "disabled"
            self.say(f"{host} is restored, but an operator has it {state}.")
        for server in servers:
            if server.vm_state == "active" and not server.shut_down:
                self.say(
                    f"Perhaps not running: {server.name} ({server.id}) was on "
                    f"{host} when it lost power. Nova may show its old state "
                    "for some minutes; a hard reboot starts it."
                )
                continue
            state = (
                "shut down" if server.vm_state == "active" else server.vm_state
            )
            self.say(
                f"Not running: {server.name} ({server.id}), {state} on "
                f"{server.host}"
            )
