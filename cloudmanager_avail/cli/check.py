import argparse

from cloudmanager_avail.cli.base import Fields, Lines, ShowOne, fields

_STATUS = {"alive": 0, "lost": 3, "unknown": 4}


class Check(ShowOne):
    """Check one host now, and change nothing.

    Exits with 0 for alive, 3 for lost and 4 for unknown.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("host", metavar="HOST", help="Nova's name of it")

    def take_action(self, parsed_args: argparse.Namespace) -> Fields:
        found = self.client.check(parsed_args.host)
        self.status = _STATUS[found["verdict"]]
        for name, line in (
            ("evidence", "{after:.1f} s {storage}: {result}, {detail}"),
            ("witnesses", "{witness}: {saw}, {detail}"),
        ):
            found[name] = Lines(found[name], line)
        return fields(**found)
