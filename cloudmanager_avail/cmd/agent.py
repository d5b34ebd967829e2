"""cloudmanager-avail-agent"""

from cloudmanager_avail import service
from cloudmanager_avail.agent.build import build


def main() -> int:
    return service.main("cloudmanager-avail-agent", build)
