"""[instance_tasks]"""

from oslo_config import cfg

from cloudmanager_avail.conf import check, group, types
from cloudmanager_avail.conf.types import Option
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.settings import InstanceSettings

GROUP = "instance_tasks"
OPTS = [
    Option("restart_crashed", types.Flag(), default=False).means(
        "Restart a server whose VM has crashed on a host that is up. It needs "
        "the agent. The records are then read at least every 4 s."
    ),
]
REMOVED = {
    "restart_limit": "delete it: a server is given up after 3 restarts",
    "restart_window": "delete it: the count ends after 600 s with no crash",
}


def read(conf: cfg.ConfigOpts) -> InstanceSettings:
    settings = InstanceSettings(**group.read(conf, GROUP, OPTS, REMOVED))
    if settings.restart_crashed and not check.read(conf).reads_records:
        raise ConfigError(f"[{GROUP}] restart_crashed: {check.NEEDS_RECORDS}")
    return settings
