"""[storage:NAME]"""

from dataclasses import dataclass
from pathlib import Path

from oslo_config import cfg

from cloudmanager_avail.conf import group, types
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.hosts import HostSet

FAMILY = "storage"
OPTS = [
    cfg.Opt(
        "compute_path",
        types.AbsolutePath(),
        help="The storage's directory as the compute hosts mount it. The "
        "agent needs it.",
    ),
    cfg.Opt(
        "controller_path",
        types.AbsolutePath(),
        help="The same directory as the controllers mount it. The controller "
        "and the command line need it.",
    ),
    cfg.Opt(
        "hosts",
        types.Hosts(),
        default="*",
        help="The hosts that write to this storage. A host that no storage "
        "names has no second opinion, and is lost whenever Nova shows it "
        "down.",
    ),
]


@dataclass(frozen=True)
class Storage:
    """A storage, with its path on this machine."""

    name: str
    path: Path
    hosts: HostSet


def for_agent(conf: cfg.ConfigOpts, host: str) -> list[Storage]:
    return _read(conf, "compute_path", host)


def for_controller(conf: cfg.ConfigOpts) -> list[Storage]:
    return _read(conf, "controller_path")


def _read(
    conf: cfg.ConfigOpts, option: str, host: str | None = None
) -> list[Storage]:
    storages = []
    for name in group.sections(conf, FAMILY):
        section = f"{FAMILY}:{name}"
        values = group.read(conf, section, OPTS)
        if not values["hosts"]:
            raise ConfigError(f"[{section}] hosts: must not be empty")
        if host is None or host in values["hosts"]:
            if values[option] is None:
                raise ConfigError(f"[{section}] {option}: must be set")
            storages.append(Storage(name, values[option], values["hosts"]))
    return storages
