"""[segment:NAME]"""

import re

from oslo_config import cfg

from cloudmanager_avail.conf import group, types
from cloudmanager_avail.conf.types import Option
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.settings import Segment

FAMILY = "segment"
_CHOOSERS = ("availability_zones", "aggregates", "hosts")
OPTS = [
    Option("availability_zones", types.Labels()).means(
        "The hosts of these zones belong to the segment, unless one whose "
        "name comes earlier has them."
    ),
    Option("aggregates", types.Labels()).means(
        "So do the hosts of Nova's aggregates with these names."
    ),
    Option("hosts", types.Hosts()).means("And so do these hosts."),
    Option("max_down_hosts", types.Count()).means(
        "How many of its hosts may be lost or undecided for a recovery to "
        "start by itself. The cloud's value still caps the total."
    ),
    Option("instance_rate", types.Percent()).means(
        "For its hosts, in place of the cloud's value."
    ),
    Option("allow_evacuate_host", types.Flag()).means(
        "False keeps its hosts in observe mode. True does not override the "
        "cloud's False."
    ),
    Option("shared_disk_hosts", types.GroupsOfHosts()).means(
        "For its hosts, in place of the cloud's groups. These groups hold "
        "none but its own hosts, so * means the whole segment."
    ),
    Option("reserve_hosts", types.Hosts()).means(
        "Reserves that are woken only for its hosts' servers. The cloud's "
        "reserves serve it too."
    ),
    Option("recover_impaired", types.Flag()).means(
        "For its hosts, in place of the cloud's value."
    ),
]


def read(conf: cfg.ConfigOpts) -> tuple[Segment, ...]:
    """Return them in the order in which they take their hosts."""
    found = []
    for name in group.sections(conf, FAMILY):
        section = f"{FAMILY}:{name}"
        if not re.fullmatch(r"[\w.-]{1,64}", name):
            raise ConfigError(
                f"[{section}]: a name has up to 64 letters, digits, dots and "
                "dashes"
            )
        values = group.read(conf, section, OPTS)
        if not any(values[each] for each in _CHOOSERS):
            raise ConfigError(
                f"[{section}] needs availability_zones, aggregates or hosts"
            )
        found.append(Segment(name, **values))
    return tuple(found)
