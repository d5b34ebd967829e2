"""[availability_api]"""

from dataclasses import dataclass
from pathlib import Path

from oslo_config import cfg

from cloudmanager_avail.conf import group, types
from cloudmanager_avail.conf.types import Option
from cloudmanager_avail.errors import ConfigError

GROUP = "availability_api"
OPTS = [
    Option("address", types.Name(), default="127.0.0.1").means(
        "The address on which cloudmanager-avail-api listens. Requests carry "
        "tokens, so any other than loopback wants TLS, here or in a proxy."
    ),
    Option("port", types.Count(1, 65535), default=9470).means(
        "The port on which cloudmanager-avail-api listens."
    ),
    Option("tls_certificate", types.AbsolutePath()).means(
        "A PEM file with the certificate and its chain. With it, "
        "cloudmanager-avail-api speaks only HTTPS."
    ),
    Option("tls_private_key", types.AbsolutePath()).means(
        "A PEM file with the key of tls_certificate."
    ),
]
REMOVED = {
    "operators_project_id": "write this line in policy.yaml, with the same "
    'id: "availability:operators": "project_id:ID"',
}


@dataclass(frozen=True)
class ApiSettings:
    address: str
    port: int
    tls_certificate: Path | None
    tls_private_key: Path | None


def read(conf: cfg.ConfigOpts) -> ApiSettings:
    settings = ApiSettings(**group.read(conf, GROUP, OPTS, REMOVED))
    if bool(settings.tls_certificate) != bool(settings.tls_private_key):
        raise ConfigError(
            f"[{GROUP}] tls_certificate, tls_private_key: set both or neither"
        )
    return settings
