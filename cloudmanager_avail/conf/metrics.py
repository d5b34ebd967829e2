"""[metrics]"""

from dataclasses import dataclass

from oslo_config import cfg

from cloudmanager_avail.conf import group, types

GROUP = "metrics"
OPTS = [
    cfg.Opt(
        "capacity_interval",
        types.Seconds(0),
        default=3600,
        help="The time between two forecasts of capacity; 0 makes none. Each "
        "lists every server, one host at a time. Too low loads Nova. Too "
        "high, and a cloud that has filled up is noticed late.",
    ),
    cfg.Opt(
        "enabled",
        types.Flag(),
        default=True,
        help="Serve the controller's /metrics and /health over HTTP.",
    ),
    cfg.Opt(
        "address",
        types.Name(),
        default="127.0.0.1",
        help="The address to listen on. There is no authentication, and the "
        "metrics name hosts that are unprotected.",
    ),
    cfg.Opt(
        "port",
        types.Count(1, 65535),
        default=9469,
        help="The port to listen on. If it is taken, the controller logs an "
        "error and works without.",
    ),
    cfg.Opt(
        "stuck_after",
        types.Seconds(1),
        default=60,
        help="/health fails, and systemd's watchdog is no longer fed, once "
        "the controller's loop has not ended a pass for this long. Too low, "
        "and a slow database gets the controller restarted. Too high, and a "
        "stuck one protects nothing for that long.",
    ),
]


@dataclass(frozen=True)
class MetricsSettings:
    enabled: bool
    address: str
    port: int
    stuck_after: float
    capacity_interval: float


def read(conf: cfg.ConfigOpts) -> MetricsSettings:
    return MetricsSettings(**group.read(conf, GROUP, OPTS))
