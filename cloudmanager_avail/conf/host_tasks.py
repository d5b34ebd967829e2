"""[host_tasks]"""

from dataclasses import dataclass

from oslo_config import cfg

from cloudmanager_avail.conf import group, types
from cloudmanager_avail.hosts import HostSet

GROUP = "host_tasks"
OPTS = [
    cfg.Opt(
        "allow_evacuate_host",
        types.Flag(),
        default=True,
        help="When False the controller checks hosts and journals what it "
        "would do, and touches nothing, not even on approval.",
    ),
    cfg.Opt(
        "deny_evacuate",
        types.Hosts(),
        default="",
        help="Hosts that are never recovered without an operator's approval.",
    ),
    cfg.Opt(
        "shared_disk_hosts",
        types.Hosts(),
        default="",
        help="Hosts whose servers keep their own disks on shared storage "
        "(Ceph, NFS). On a host that is missing here, only servers that boot "
        "from a volume or have opted in are evacuated. On a host that is "
        "listed wrongly, evacuation rebuilds servers from their images and "
        "destroys their data.",
    ),
    cfg.Opt(
        "reserve_hosts",
        types.Hosts(),
        default="",
        help="Hosts that wait disabled in Nova, powered off or not. When an "
        "evacuation finds no room, one is powered on and enabled, and is an "
        "ordinary host from then on.",
    ),
    cfg.Opt(
        "reserve_timeout",
        types.Seconds(),
        default=900,
        help="How long a reserve may take from power-on to up in Nova. Too "
        "low, and a slow one is passed over. Too high, and a broken one "
        "keeps servers waiting that long for the next.",
    ),
    cfg.Opt(
        "power_off_delay",
        types.Seconds(0, 3600),
        default=0,
        help="A wait before a lost host is powered off, in which it can write "
        "a kernel crash dump. Too low cuts the dump short. All of it adds to "
        "the time that the servers are out.",
    ),
    cfg.Opt(
        "evacuation_retries",
        types.Count(0, 100),
        default=2,
        help="Further tries for a server whose evacuation failed. Too low, "
        "and a passing fault, such as the dead host's NFS locks, leaves it "
        "down. Too high, and a hopeless one is reported late.",
    ),
    cfg.Opt(
        "evacuation_retry_delay",
        types.Seconds(most=3600),
        default=30,
        help="The wait before a server's first retry; it doubles for each "
        "further one. Too low, and the retries are spent before the dead "
        "host's locks expire (up to 90 s on NFS). Too high prolongs the "
        "outage of that server.",
    ),
    cfg.Opt(
        "evacuation_timeout",
        types.Seconds(),
        default=600,
        help="How long one evacuation may run before it is reported as stuck. "
        "Too low reports slow ones that would have ended. Too high, and a "
        "stuck one holds its place in evacuation_concurrency that long.",
    ),
    cfg.Opt(
        "evacuation_concurrency",
        types.Count(1, 1000),
        default=8,
        help="Evacuations that run at once in the whole cloud. Too low "
        "prolongs the outage of the last servers. Too high floods the "
        "destinations and the storage with starting servers.",
    ),
]


@dataclass(frozen=True)
class TaskSettings:
    allow_evacuate_host: bool
    deny_evacuate: HostSet
    shared_disk_hosts: HostSet
    reserve_hosts: HostSet
    reserve_timeout: float
    power_off_delay: float
    evacuation_retries: int
    evacuation_retry_delay: float
    evacuation_timeout: float
    evacuation_concurrency: int


def read(conf: cfg.ConfigOpts) -> TaskSettings:
    return TaskSettings(**group.read(conf, GROUP, OPTS))
