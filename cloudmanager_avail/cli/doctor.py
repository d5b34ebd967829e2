"""Whether the cloud, and each host, is protected."""

import argparse
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from cloudmanager_avail.cli.base import (
    Command,
    Fields,
    Lines,
    Lister,
    ShowOne,
    Table,
    fields,
)
from cloudmanager_avail.errors import ConfigError

if TYPE_CHECKING:
    from cloudmanager_avail.operations.doctor.facts import Facts

_FINDING = ["level", "check", "hosts", "text", "remedy"]
_SUMMARY = [
    "host",
    "nova",
    "state",
    "record_age",
    "vms",
    "protected",
    "why_not",
]


def _examine(
    command: Command, thorough: bool, only: str | None = None
) -> "Facts":
    from cloudmanager_avail.operations.doctor.facts import Examination

    terminal = command.app.stderr

    def show(text: str) -> None:
        if terminal.isatty():
            print(f"\r\x1b[K{text}", end="", file=terminal, flush=True)

    examination = Examination(
        command.site.conf, lambda done, all_: show(f"Checked {done} of {all_}")
    )
    show("Asking Nova")
    try:
        return examination.run(thorough, only)
    finally:
        show("")


def _require_nova(facts: "Facts") -> None:
    if "nova" in facts.failures:
        raise facts.failures["nova"]


class Doctor(Lister):
    """Try all that a recovery needs, and change nothing.

    Exits with 3 if a host is unprotected.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        from cloudmanager_avail.operations.doctor import diagnosis, finding

        try:
            found = diagnosis.diagnose(_examine(self, thorough=True))
        except ConfigError as error:
            remedy = "Correct the configuration, and run `doctor` again."
            found = [finding.error("config", str(error), remedy)]
        self.status = finding.exit_status(found)
        self.prose = finding.as_text(found)
        rows = finding.as_records(found)
        return _FINDING, [[row[name] for name in _FINDING] for row in rows]


class ListHosts(Lister):
    """List the hosts, and whether each is protected.

    It asks no power device; `host show` and `doctor` do.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> Table:
        from cloudmanager_avail.operations.doctor import diagnosis, hosts

        facts = _examine(self, thorough=False)
        _require_nova(facts)
        found, now = diagnosis.diagnose(facts), datetime.now(UTC)
        rows = (
            hosts.summary(facts, found, h, now) for h in sorted(facts.services)
        )
        return _SUMMARY, [[row[name] for name in _SUMMARY] for row in rows]


class ShowHost(ShowOne):
    """Show a host's records, its power, and what its servers would meet."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("host", metavar="HOST")

    def take_action(self, parsed_args: argparse.Namespace) -> Fields:
        from cloudmanager_avail.operations.doctor import diagnosis, hosts

        host = self.site.host(parsed_args.host, need_nova=True)
        facts = _examine(self, thorough=True, only=host)
        _require_nova(facts)
        found, incident = diagnosis.diagnose(facts), facts.incidents.get(host)
        power: list[dict[str, Any]] = [
            {"name": name, "state": state}
            for name, state in facts.power[host].items()
        ]
        return fields(
            **hosts.summary(facts, found, host, datetime.now(UTC)),
            incident=incident and incident.id,
            storages=Lines(hosts.storages(facts, host), "{name}: {state}"),
            power=Lines(power, "{name}: {state}"),
            servers=Lines(hosts.servers(facts, host), "{name}: {fate}"),
        )
