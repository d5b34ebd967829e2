"""cloudmanager-avail-agent"""

import sys

from cloudmanager_avail.agent.build import build
from cloudmanager_avail.cmd import service

NAME = "cloudmanager-avail-agent"


def main() -> int:
    argv = sys.argv[1:]
    if "doctor" in argv:
        from cloudmanager_avail.operations.doctor import agent

        place = argv.index("doctor")
        return agent.main(NAME, argv[:place], argv[place + 1 :])
    return service.main(
        NAME,
        build,
        "Writes this host's VM states to shared storage. With the word "
        "`doctor` after the options, checks this host's set-up instead.",
    )
