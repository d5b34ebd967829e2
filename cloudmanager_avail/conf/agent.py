"""[agent]"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from oslo_config import cfg

from cloudmanager_avail.conf import default, group, types
from cloudmanager_avail.conf.types import Option
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.lease import BOOT_GATE, Arming
from cloudmanager_avail.model.settings import MAX_INTERVAL

GROUP = "agent"
# So that one failed write resets no host.
_WRITES_TO_SPARE = 3
STATE_DIR = Option(
    "state_dir",
    types.AbsolutePath(),
    default="/var/lib/cloudmanager-avail-agent",
).means(
    "For the watchdog: a directory on a local disk, where the agent notes "
    "what must outlive a crash or a reset."
)
OPTS = [
    Option("interval", types.Seconds(most=MAX_INTERVAL), default=2).means(
        "The time between two writes of this host's record. Too low loads the "
        "storage with synced writes. Too high delays recovery: a record is "
        "stale only after three intervals."
    ),
    Option("hypervisor", types.Name(), default="libvirt").means(
        "The hypervisor driver: a name in the entry point namespace "
        "cloudmanager.hypervisor."
    ),
    Option("connection_uri", types.Name(), default="qemu:///system").means(
        "Where libvirt is. The agent connects read-only. It must be the "
        "libvirt that Nova uses, or this host's servers look stopped."
    ),
    Option("watchdog", types.AbsolutePath()).means(
        "A watchdog device, such as /dev/watchdog, for [fencing] methods = "
        "watchdog. With it, this host RESETS ITSELF when it can write to none "
        "of its storages, even while Nova shows it up."
    ),
    Option("lease", types.Seconds(most=3600), default=60).means(
        "How long an armed host outlives its last write. Too low, and a short "
        "outage of all its storages resets it. Too high delays a recovery by "
        "watchdog by as much."
    ),
    Option("watchdog_timeout", types.Count(10, 1800), default=30).means(
        "The seconds to ask of the device between its last feed and the "
        "reset. Too low, and a killed agent is not back in time. Too high "
        "delays a recovery by watchdog by five times as much."
    ),
    Option("allow_one_storage", types.Flag(), default=False).means(
        "Arm with a single storage, whose outage resets all its hosts."
    ),
    STATE_DIR,
]
REMOVED = {
    "boot_gate": f"delete it: the gate holds for {BOOT_GATE} s, which is "
    "enough with the default [nova] timeout",
    "allow_software_watchdog": "delete it: softdog cannot reset a hung "
    "kernel, so use the machine's own watchdog, or another fencing method",
}


@dataclass(frozen=True)
class AgentSettings:
    host: str
    interval: float
    hypervisor: str
    connection_uri: str
    watchdog: Path | None
    lease: float
    watchdog_timeout: int
    allow_one_storage: bool
    state_dir: Path


def read(conf: cfg.ConfigOpts) -> AgentSettings:
    host = group.value(conf, "DEFAULT", default.HOST)
    settings = AgentSettings(host, **group.read(conf, GROUP, OPTS, REMOVED))
    conflict = timer_conflict(settings, settings.watchdog_timeout)
    if settings.watchdog and conflict:
        raise ConfigError(conflict)
    return settings


def timer_conflict(settings: AgentSettings, timeout: float) -> str:
    spare = _WRITES_TO_SPARE * settings.interval
    if timeout < spare:
        return (
            f"[{GROUP}] watchdog_timeout must be at least {spare:g}, which is "
            f"{_WRITES_TO_SPARE} times [{GROUP}] interval"
        )
    if settings.lease < timeout + spare:
        return (
            f"[{GROUP}] lease must be at least {timeout + spare:g}, which is "
            f"[{GROUP}] watchdog_timeout and {_WRITES_TO_SPARE} times interval"
        )
    return ""


def arming(settings: AgentSettings, storages: Sequence[str]) -> Arming | None:
    """Return the promise to make, with the time-out to ask for."""
    if not settings.watchdog:
        return None
    if len(storages) < 2 and not settings.allow_one_storage:
        raise ConfigError(
            f"[{GROUP}] watchdog: {settings.host} has one storage, whose "
            "outage would reset it; add a [storage:NAME] on another network, "
            "or set allow_one_storage"
        )
    return Arming(
        settings.lease,
        settings.watchdog_timeout,
        BOOT_GATE,
        tuple(storages),
    )
