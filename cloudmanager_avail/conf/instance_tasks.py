"""[instance_tasks]"""

from oslo_config import cfg

from cloudmanager_avail.conf import check, group, types
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.settings import InstanceSettings

GROUP = "instance_tasks"
OPTS = [
    cfg.Opt(
        "restart_crashed",
        types.Flag(),
        default=False,
        help="Restart a server whose VM has crashed on a host that is up. It "
        "needs the agent. The records are then read at least every 4 s.",
    ),
    cfg.Opt(
        "restart_limit",
        types.Count(1, 100),
        default=3,
        help="How often one server is restarted before it is given up. Too "
        "low, and a passing fault leaves it down. Too high, and a hopeless "
        "one is reported late.",
    ),
    cfg.Opt(
        "restart_window",
        types.Seconds(1),
        default=600,
        help="A server that has not crashed for this long starts a new "
        "count. Too low, and a slow crash loop goes on for ever. Too high, "
        "and crashes that have nothing to do with each other add up.",
    ),
]


def read(conf: cfg.ConfigOpts) -> InstanceSettings:
    settings = InstanceSettings(**group.read(conf, GROUP, OPTS))
    if settings.restart_crashed and not check.read(conf).reads_records:
        raise ConfigError(f"[{GROUP}] restart_crashed: {check.NEEDS_RECORDS}")
    return settings
