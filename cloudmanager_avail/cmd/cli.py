"""cloudmanager-avail"""

import sys

from cloudmanager_avail.cli.app import App


def main() -> int:
    # A server's name may not fit the terminal's encoding.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    return App().run(sys.argv[1:] or ["--help"])
