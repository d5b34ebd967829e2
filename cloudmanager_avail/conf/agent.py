"""[agent]"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from oslo_config import cfg

from cloudmanager_avail.conf import default, group, types
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.lease import PROOF_KEEPS, Arming
from cloudmanager_avail.model.settings import MAX_INTERVAL

GROUP = "agent"
# So that one failed write resets no host.
_WRITES_TO_SPARE = 3
STATE_DIR = cfg.Opt(
    "state_dir",
    types.AbsolutePath(),
    default="/var/lib/cloudmanager-avail-agent",
    help="For the watchdog: a directory on a local disk, where the agent "
    "notes what must outlive a crash or a reset.",
)
OPTS = [
    cfg.Opt(
        "interval",
        types.Seconds(most=MAX_INTERVAL),
        default=2,
        help="The time between two writes of this host's record. Too low "
        "loads the storage with synced writes. Too high delays recovery: a "
        "record is stale only after three intervals.",
    ),
    cfg.Opt(
        "hypervisor",
        types.Name(),
        default="libvirt",
        help="The hypervisor driver: a name in the entry point namespace "
        "cloudmanager.hypervisor.",
    ),
    cfg.Opt(
        "connection_uri",
        types.Name(),
        default="qemu:///system",
        help="Where libvirt is. The agent connects read-only. It must be the "
        "libvirt that Nova uses, or this host's servers look stopped.",
    ),
    cfg.Opt(
        "watchdog",
        types.AbsolutePath(),
        help="A watchdog device, such as /dev/watchdog, for [fencing] methods "
        "= watchdog. With it, this host RESETS ITSELF when it can write to "
        "none of its storages, even while Nova shows it up.",
    ),
    cfg.Opt(
        "lease",
        types.Seconds(most=3600),
        default=60,
        help="How long an armed host outlives its last write. Too low, and a "
        "short outage of all its storages resets it. Too high delays a "
        "recovery by watchdog by as much.",
    ),
    cfg.Opt(
        "watchdog_timeout",
        types.Count(10, 1800),
        default=30,
        help="The seconds to ask of the device between its last feed and the "
        "reset. Too low, and a killed agent is not back in time. Too high "
        "delays a recovery by watchdog by twice as much.",
    ),
    cfg.Opt(
        "boot_gate",
        types.Seconds(PROOF_KEEPS, 7200),
        default=90,
        help="With a watchdog: how long the agent must be heard after a boot "
        f"before VMs may start. Below {PROOF_KEEPS} + [nova] timeout + "
        "[fencing] watchdog_margin, the controller takes no proof from it. "
        "Too high delays each boot.",
    ),
    cfg.Opt(
        "allow_one_storage",
        types.Flag(),
        default=False,
        help="Arm with a single storage, whose outage resets all its hosts.",
    ),
    cfg.Opt(
        "allow_software_watchdog",
        types.Flag(),
        default=False,
        help="Arm with softdog, which cannot reset a hung kernel. If that "
        "kernel wakes after the evacuation, its VMs run twice.",
    ),
    STATE_DIR,
]


@dataclass(frozen=True)
class AgentSettings:
    host: str
    interval: float
    hypervisor: str
    connection_uri: str
    watchdog: Path | None
    lease: float
    watchdog_timeout: int
    boot_gate: float
    allow_one_storage: bool
    allow_software_watchdog: bool
    state_dir: Path


def read(conf: cfg.ConfigOpts) -> AgentSettings:
    host = group.value(conf, "DEFAULT", default.HOST)
    settings = AgentSettings(host, **group.read(conf, GROUP, OPTS))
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
        settings.boot_gate,
        tuple(storages),
    )
