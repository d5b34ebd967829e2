"""cloudmanager-avail-masakari-verify"""

import argparse
import importlib.util
import logging
import sys
import warnings

from cloudmanager_avail.operations.doctor import finding


def main() -> int:
    parser = argparse.ArgumentParser(
        "cloudmanager-avail-masakari-verify",
        description="Check that Masakari's host recovery begins with the "
        "storage check. Give it the files that masakari-engine is given. "
        "Exits with 3 if something is wrong.",
        allow_abbrev=False,
    )
    for flag in ("--config-file", "--config-dir"):
        parser.add_argument(flag, metavar="PATH", action="append")
    parser.parse_args()
    if not importlib.util.find_spec("masakari"):
        sys.exit(f"{parser.prog}: Masakari is not installed for this Python")
    # What Masakari and stevedore would say, the findings say better.
    logging.disable()
    warnings.simplefilter("ignore")
    from cloudmanager_avail.masakari.verify import examine

    findings = list(examine(sys.argv[1:]))
    print(*finding.as_text(findings), sep="\n")
    return finding.exit_status(findings)
