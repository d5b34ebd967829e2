"""[availability_api]"""

from dataclasses import dataclass
from pathlib import Path

from oslo_config import cfg

from cloudmanager_avail.conf import group, types
from cloudmanager_avail.errors import ConfigError

GROUP = "availability_api"
OPTS = [
    cfg.Opt(
        "operators_project_id",
        types.Name(),
        help="The id of a Keystone project. Everyone with the reader role in "
        "it may look at the whole cloud, as a reader with system scope may. "
        "Horizon logs its users in to a project, so an operations desk needs "
        "this there.",
    ),
    cfg.Opt(
        "address",
        types.Name(),
        default="127.0.0.1",
        help="The address on which cloudmanager-avail-api listens. Requests "
        "carry tokens, so any other than loopback wants TLS, here or in a "
        "proxy.",
    ),
    cfg.Opt(
        "port",
        types.Count(1, 65535),
        default=9470,
        help="The port on which cloudmanager-avail-api listens.",
    ),
    cfg.Opt(
        "tls_certificate",
        types.AbsolutePath(),
        help="A PEM file with the certificate and its chain. With it, "
        "cloudmanager-avail-api speaks only HTTPS.",
    ),
    cfg.Opt(
        "tls_private_key",
        types.AbsolutePath(),
        help="A PEM file with the key of tls_certificate.",
    ),
]


@dataclass(frozen=True)
class ApiSettings:
    operators_project_id: str | None
    address: str
    port: int
    tls_certificate: Path | None
    tls_private_key: Path | None


def read(conf: cfg.ConfigOpts) -> ApiSettings:
    settings = ApiSettings(**group.read(conf, GROUP, OPTS))
    if bool(settings.tls_certificate) != bool(settings.tls_private_key):
        raise ConfigError(
            f"[{GROUP}] tls_certificate, tls_private_key: set both or neither"
        )
    return settings
