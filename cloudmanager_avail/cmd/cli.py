"""cloudmanager-avail"""

import sys

from cloudmanager_avail.cli.app import App


def main() -> int:
    return App().run(sys.argv[1:] or ["--help"])
