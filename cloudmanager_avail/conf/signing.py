"""[signing]"""

from dataclasses import dataclass
from pathlib import Path

from oslo_config import cfg

from cloudmanager_avail.conf import group, types
from cloudmanager_avail.conf.types import Option
from cloudmanager_avail.model.hosts import HostSet

GROUP = "signing"
AGENT_OPTS = [
    Option("key_file", types.AbsolutePath()).means(
        "For the agent: this host's key, as `key derive` wrote it. With it, "
        "the agent signs its records."
    ),
]
CONTROLLER_OPTS = [
    Option("master_key_file", types.AbsolutePath()).means(
        "For the controller and the command line: the master key, as `key "
        "create` wrote it. The file must be the same on all controllers, and "
        "on no compute host. Alone it changes no verdict, but lets `doctor` "
        "say whose signatures are valid."
    ),
    Option("required_hosts", types.Hosts(), default="").means(
        "The hosts whose records count only with a valid signature. A host "
        "that is named here and does not sign is not heard, so run `doctor` "
        "on the changed file before restarting the controllers. The records "
        "of a host that is not named can be forged."
    ),
]
OPTS = [*AGENT_OPTS, *CONTROLLER_OPTS]
REMOVED = {"clock_tolerance": "remove it, and keep the clocks within 30 s"}


@dataclass(frozen=True)
class SigningSettings:
    key_file: Path | None
    master_key_file: Path | None
    required_hosts: HostSet


def read(conf: cfg.ConfigOpts) -> SigningSettings:
    return SigningSettings(**group.read(conf, GROUP, OPTS, REMOVED))
