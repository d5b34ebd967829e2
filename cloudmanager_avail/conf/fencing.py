"""[fencing]"""

from oslo_config import cfg

from cloudmanager_avail.common.text import suggestion
from cloudmanager_avail.conf import check, group, types
from cloudmanager_avail.conf.types import Option
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.lease import BOOT_GATE, least_gate
from cloudmanager_avail.model.proof import METHODS, WATCHDOG_MARGIN, ProofKind
from cloudmanager_avail.model.settings import FencingSettings

GROUP = "fencing"
OPTS = [
    Option("methods", types.Names(), default="power").means(
        "The ways to prove that a lost host's VMs cannot write, in the order "
        "in which they are tried: power (see [power:NAME]), blocklist (see "
        "[ceph]) and watchdog (see [agent] watchdog). Nothing is evacuated "
        "without a proof, so the list cannot be empty."
    ),
    Option("kdump_wait", types.Seconds(0), default=0).means(
        "How long a host that announces a kernel dump, with fence_kdump_send, "
        "may keep its power; 0 does not listen. Too low, and the dump is cut "
        "short. Too high, and a dump that hangs keeps the servers down, "
        "unless the blocklist covers them."
    ),
    Option("kdump_listen", types.Name(), default="0.0.0.0").means(
        "Where to listen for those announcements: ADDRESS, or ADDRESS:PORT if "
        "the UDP port is not 7410. With a port, an IPv6 address goes in "
        "brackets."
    ),
    Option("kdump_address", types.Name(), default="{host}").means(
        "The name or address from which a host announces its dump, written "
        "like the address of a [power:NAME] section."
    ),
]
REMOVED = {
    "kdump_port": "write kdump_listen = ADDRESS:PORT",
    "watchdog_margin": f"delete it: the margin is {WATCHDOG_MARGIN} s",
}


def read(conf: cfg.ConfigOpts) -> FencingSettings:
    values = group.read(conf, GROUP, OPTS, REMOVED)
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
    most = BOOT_GATE - least_gate(0, WATCHDOG_MARGIN)
    if ProofKind.WATCHDOG in read(conf).methods and nova_timeout > most:
        raise ConfigError(
            f"[nova] timeout must be at most {most:g} with watchdog in "
            f"[{GROUP}] methods, or a request could outlast the boot gate"
        )
