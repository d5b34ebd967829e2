"""cloudmanager-avail-controller"""

from cloudmanager_avail import service
from cloudmanager_avail.pipeline.program import ControllerProgram


def main() -> int:
    return service.main(
        "cloudmanager-avail-controller",
        ControllerProgram,
        "Watches Nova, checks down hosts, fences and evacuates.",
    )
