"""[agent]"""

from dataclasses import dataclass

from oslo_config import cfg

from cloudmanager_avail.conf import default, group, types
from cloudmanager_avail.model.settings import MAX_INTERVAL

GROUP = "agent"
OPTS = [
    cfg.Opt(
        "interval",
        types.Seconds(most=MAX_INTERVAL),
        default=2,
        help="The time between two writes of this host's record. Too low "
        "loads the storage with synced writes. Too high delays recovery: a "
        "record is stale only after three intervals.",
    ),
    cfg.Opt(
        "hypervisor",
        types.Name(),
        default="libvirt",
        help="The hypervisor driver: a name in the entry point namespace "
        "cloudmanager.hypervisor.",
    ),
    cfg.Opt(
        "connection_uri",
        types.Name(),
        default="qemu:///system",
        help="Where libvirt is. The agent connects read-only. It must be the "
        "libvirt that Nova uses, or this host's servers look stopped.",
    ),
]


@dataclass(frozen=True)
class AgentSettings:
    host: str
    interval: float
    hypervisor: str
    connection_uri: str


def read(conf: cfg.ConfigOpts) -> AgentSettings:
    host = group.value(conf, "DEFAULT", default.HOST)
    return AgentSettings(host, **group.read(conf, GROUP, OPTS))
