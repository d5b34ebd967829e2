"""cloudmanager-avail-controller"""

import sys

from cloudmanager_avail.cmd import service
from cloudmanager_avail.controller.program import ControllerProgram


def main() -> int:
    # After each system call a thread waits this long for a busy one. With
    # thousands of hosts down, the usual 5 ms starves readers and journal.
    sys.setswitchinterval(0.0002)
    return service.main(
        "cloudmanager-avail-controller",
        ControllerProgram,
        "Watches Nova, checks down hosts, fences and evacuates.",
    )
