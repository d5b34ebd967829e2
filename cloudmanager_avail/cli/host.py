"""Acting on one host."""

import argparse

from cloudmanager_avail.cli.base import Command, Fields, ShowOne, fields
from cloudmanager_avail.errors import PowerError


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
        import asyncio

        from cloudmanager_avail.power.devices import Devices
        from cloudmanager_avail.power.switch import Switch

        site, on = self.site, parsed_args.action == "on"
        devices = Devices(site.conf)
        host = site.host(parsed_args.host)
        known = [service.host for service in site.services_if_known or ()]
        switch = Switch(devices, host, known)
        try:
            if parsed_args.action == "status":
                device, off = asyncio.run(switch.read())
                on = not off
            else:
                journal = site.journal
                if parsed_args.requests_cleared:
                    journal.clear_requests(host)
                if on:
                    journal.require_no_requests(host)
                device = asyncio.run(
                    switch.turn(on, lambda: journal.announce_power(host, on))
                )
        except PowerError as error:
            raise PowerError(
                f"no device confirms for {host}: {error}"
            ) from None
        return fields(host=host, power="on" if on else "off", device=device)


class Restore(Command):
    """Return a repaired host to service.

    It undoes what the recovery changed in Nova, and lists the servers that
    are still not running. Power the host on first.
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
        _add_requests_cleared(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        from cloudmanager_avail.operations.restore import restore

        site = self.site
        host = site.host(parsed_args.host, need_nova=True)
        if parsed_args.requests_cleared:
            site.journal.clear_requests(host)
        servers = restore(site.journal, site.nova, host, parsed_args.wait)
        service = next(s for s in site.nova.services() if s.host == host)
        if service.enabled and not service.forced_down:
            self.say(f"{host} is back in service.")
        else:
            state = "forced down" if service.forced_down else "disabled"
            self.say(f"{host} is restored, but an operator has it {state}.")
        for server in servers:
            state = (
                "shut down" if server.vm_state == "active" else server.vm_state
            )
            self.say(
                f"Not running: {server.name} ({server.id}), {state} on "
                f"{server.host}"
            )
