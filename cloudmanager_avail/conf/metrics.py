"""[metrics]"""

from dataclasses import dataclass

from oslo_config import cfg

from cloudmanager_avail.conf import group, types
from cloudmanager_avail.conf.types import Option

GROUP = "metrics"
OPTS = [
    Option("enabled", types.Flag(), default=True).means(
        "Serve the controller's /metrics and /health over HTTP."
    ),
    Option("address", types.Name(), default="127.0.0.1").means(
        "The address to listen on. There is no authentication, and the "
        "metrics name hosts that are unprotected."
    ),
    Option("port", types.Count(1, 65535), default=9469).means(
        "The port to listen on. If it is taken, the controller logs an error "
        "and works without."
    ),
]
REMOVED = {
    "capacity_interval": "remove it, since the leader always forecasts",
    "stuck_after": "remove it: it is four times [journal] lease_time",
}


@dataclass(frozen=True)
class MetricsSettings:
    enabled: bool
    address: str
    port: int


def read(conf: cfg.ConfigOpts) -> MetricsSettings:
    return MetricsSettings(**group.read(conf, GROUP, OPTS, REMOVED))
