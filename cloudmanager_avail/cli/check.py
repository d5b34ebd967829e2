import argparse
import dataclasses

from cloudmanager_avail import operations
from cloudmanager_avail.cli.base import Fields, Lines, ShowOne, fields

_STATUS = {"alive": 0, "lost": 3, "unknown": 4}


class Check(ShowOne):
    """Check one host now, and change nothing.

    Exits with 0 for alive, 3 for lost and 4 for unknown.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("host", metavar="HOST", help="Nova's name of it")

    def take_action(self, parsed_args: argparse.Namespace) -> Fields:
        host, verdict = operations.hosts.check(self.site, parsed_args.host)
        self.status = _STATUS[verdict.kind]
        return fields(
            host=host,
            verdict=str(verdict.kind),
            reason=str(verdict.reason),
            detail=verdict.detail,
            running=verdict.running,
            expected=verdict.expected,
            storage=verdict.storage,
            attempts=verdict.attempts,
            evidence=Lines(
                map(dataclasses.asdict, verdict.evidence),
                "{after:.1f} s {storage}: {result}, {detail}",
            ),
            witnesses=Lines(
                (each.as_record() for each in verdict.witnesses),
                "{witness}: {saw}, {detail}",
            ),
        )
