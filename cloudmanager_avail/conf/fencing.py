"""[fencing]"""

from oslo_config import cfg

from cloudmanager_avail.common.text import suggestion
from cloudmanager_avail.conf import agent, check, group, types
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.lease import least_gate
from cloudmanager_avail.model.proof import METHODS, ProofKind
from cloudmanager_avail.model.settings import FencingSettings

GROUP = "fencing"
OPTS = [
    cfg.Opt(
        "methods",
        types.Names(),
        default="power",
        help="The ways to prove that a lost host's VMs cannot write, in the "
        "order in which they are tried: power (see [power:NAME]), blocklist "
        "(see [ceph]) and watchdog (see [agent] watchdog). Nothing is "
        "evacuated without a proof, so the list cannot be empty.",
    ),
    cfg.Opt(
        "watchdog_margin",
        types.Seconds(5, 3600),
        default=10,
        help="Added to the time after which a host's watchdog must have reset "
        "it, for slow clocks and late devices. Too low, and a VM can run "
        "twice. Too high delays a recovery by watchdog by as much.",
    ),
    cfg.Opt(
        "kdump_wait",
        types.Seconds(0),
        default=0,
        help="How long a host that announces a kernel dump, with "
        "fence_kdump_send, may keep its power; 0 does not listen. Too low, "
        "and the dump is cut short. Too high, and a dump that hangs keeps "
        "the servers down, unless the blocklist covers them.",
    ),
    cfg.Opt(
        "kdump_listen",
        types.Name(),
        default="0.0.0.0",
        help="The address on which to listen for those announcements.",
    ),
    cfg.Opt(
        "kdump_port",
        types.Count(1, 65535),
        default=7410,
        help="The UDP port on which to listen for them.",
    ),
    cfg.Opt(
        "kdump_address",
        types.Name(),
        default="{host}",
        help="The name or address from which a host announces its dump, "
        "written like the address of a [power:NAME] section.",
    ),
]


def read(conf: cfg.ConfigOpts) -> FencingSettings:
    values = group.read(conf, GROUP, OPTS)
    names = tuple(dict.fromkeys(name.lower() for name in values["methods"]))
    if not names:
        raise ConfigError(f"[{GROUP}] methods: must not be empty")
    for name in names:
        if name not in METHODS:
            raise ConfigError(
                f"[{GROUP}] methods: there is no method {name}"
                + (suggestion(name, METHODS) or f"; use {', '.join(METHODS)}")
            )
    if ProofKind.WATCHDOG in names and not check.read(conf).reads_records:
        raise ConfigError(f"[{GROUP}] methods: watchdog {check.NEEDS_RECORDS}")
    values["methods"] = names
    return FencingSettings(**values)


def require_long_gate(conf: cfg.ConfigOpts, nova_timeout: float) -> None:
    """Where the agents share this file; otherwise their records tell."""
    settings = read(conf)
    if ProofKind.WATCHDOG not in settings.methods:
        return
    agents = agent.read(conf)
    least = least_gate(nova_timeout, settings.watchdog_margin)
    if agents.watchdog and agents.boot_gate < least:
        raise ConfigError(
            f"[{agent.GROUP}] boot_gate must be at least {least:g}, to "
            f"outlast a proof, [nova] timeout and [{GROUP}] watchdog_margin"
        )
