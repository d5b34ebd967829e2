"""[signing]"""

from dataclasses import dataclass
from pathlib import Path

from oslo_config import cfg

from cloudmanager_avail.conf import group, types
from cloudmanager_avail.model.hosts import HostSet

GROUP = "signing"
AGENT_OPTS = [
    cfg.Opt(
        "key_file",
        types.AbsolutePath(),
        help="For the agent: this host's key, as `key derive` wrote it. With "
        "it, the agent signs its records.",
    ),
]
CONTROLLER_OPTS = [
    cfg.Opt(
        "master_key_file",
        types.AbsolutePath(),
        help="For the controller and the command line: the master key, as "
        "`key create` wrote it. The file must be the same on all controllers, "
        "and on no compute host. Alone it changes no verdict, but lets "
        "`doctor` say whose signatures are valid.",
    ),
    cfg.Opt(
        "required_hosts",
        types.Hosts(),
        default="",
        help="The hosts whose records count only with a valid signature. A "
        "host that is named here and does not sign is not heard, so run "
        "`doctor` on the changed file before restarting the controllers. The "
        "records of a host that is not named can be forged.",
    ),
    cfg.Opt(
        "clock_tolerance",
        types.Seconds(1),
        default=30,
        help="For required_hosts: how far a host's clock may lie from this "
        "machine's. Too low, and a host whose clock is a little wrong is not "
        "heard. Too high, and replayed records keep a dead host alive for as "
        "long.",
    ),
]
OPTS = [*AGENT_OPTS, *CONTROLLER_OPTS]


@dataclass(frozen=True)
class SigningSettings:
    key_file: Path | None
    master_key_file: Path | None
    required_hosts: HostSet
    clock_tolerance: float


def read(conf: cfg.ConfigOpts) -> SigningSettings:
    return SigningSettings(**group.read(conf, GROUP, OPTS))
