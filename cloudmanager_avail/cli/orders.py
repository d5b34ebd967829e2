"""An operator's orders on incidents. The leading controller acts on them."""

import argparse
from collections.abc import Iterable

from cloudmanager_avail.cli.base import Command
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.incident import Incident, State


class _Order(Command):
    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            "names",
            metavar="INCIDENT",
            nargs="+",
            help="its number, or a host's name for that host's latest",
        )

    def report(self, incidents: Iterable[Incident], done: str) -> None:
        for each in incidents:
            self.say(f"Incident {each.id} of {each.host}: {done}.")


class Approve(_Order):
    """Let held incidents be recovered, if their hosts are still lost."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        from cloudmanager_avail.conf import policy
        from cloudmanager_avail.operations.leader import find_leader

        in_file = running = policy.read(self.site.conf)
        if leader := find_leader(self.site.journal):
            running = policy.with_texts(in_file, leader.settings)
        if not running.tasks.allow_evacuate_host:
            raise Error(
                "[host_tasks] allow_evacuate_host is False, so the controller "
                "acts on no approval"
                + (
                    "; the file says True, so send it SIGHUP"
                    if in_file.tasks.allow_evacuate_host
                    else ""
                )
            )
        self.report(self.site.journal.approve(parsed_args.names), "approved")


class ConfirmOff(_Order):
    """Vouch that hosts are powered off, when no device can say so.

    If one still runs, its servers will run twice and destroy their disks.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        for each in self.site.journal.confirm_off(parsed_args.names):
            held = each.state is State.HELD and not each.approved_by
            more = "; it is held until you also approve it" if held else ""
            self.report([each], f"taken as powered off{more}")


class Retry(_Order):
    """Try again: the power-off, or the servers that were not moved."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        self.report(
            self.site.journal.retry(parsed_args.names), "to be retried"
        )


class Close(_Order):
    """Give incidents up. Each host is left alone until it has been up."""

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        self.report(self.site.journal.close(parsed_args.names), "closed")
