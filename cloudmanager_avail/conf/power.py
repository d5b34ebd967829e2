"""[power:NAME]"""

from oslo_config import cfg

from cloudmanager_avail.conf import types

FAMILY = "power"
DRIVER = cfg.Opt(
    "driver",
    types.Name(),
    default="fence_agent",
    help="fence_agent, redfish, ipmi, or another name in the entry point "
    "namespace cloudmanager.power.",
)
OPTS = [
    DRIVER,
    cfg.Opt(
        "hosts",
        types.Hosts(),
        default="*",
        help="The hosts that this section can switch. The sections that match "
        "a host are tried in the order of their names, until one confirms.",
    ),
    cfg.Opt(
        "address",
        types.Name(),
        help="The device's address. {host} stands for Nova's name of the "
        "host, and {short_host} for that name up to its first dot.",
    ),
    cfg.Opt(
        "address_file",
        types.AbsolutePath(),
        help="In place of address: a file with a line 'HOST ADDRESS' or "
        "'HOST ADDRESS PLUG' for each host. Names match whole.",
    ),
    cfg.Opt(
        "plug",
        types.Name(),
        help="Which machine, where one address serves several: a fence "
        "agent's plug, or the path of a Redfish system. Takes {host} and "
        "{short_host}. It is refused where it would be ignored, as by IPMI.",
    ),
    cfg.Opt("username", types.Name(), help="The device's user."),
    cfg.StrOpt(
        "password",
        secret=True,
        help="The user's password. Write $$ for a dollar sign.",
    ),
    cfg.Opt(
        "password_file",
        types.AbsolutePath(),
        help="In place of password: a file that holds it on one line. Spaces "
        "around it are ignored.",
    ),
    cfg.Opt(
        "timeout",
        types.Seconds(most=3600),
        default=60,
        help="How long the device may take to switch a host and read back "
        "the new state. Too low, and a slow device never confirms. Too high, "
        "and a dead one delays the next device by as much.",
    ),
    cfg.Opt(
        "check_interval",
        types.Seconds(0),
        default=900,
        help="How often the leading controller reads the device of each host "
        "that is up, to find one that says off for a running host. Too low "
        "loads the devices. Too high, or 0 for never, and such a device may "
        "still be believed when its host fails.",
    ),
]
