"""[host_tasks]"""

from oslo_config import cfg

from cloudmanager_avail.conf import group, types
from cloudmanager_avail.model.settings import TaskSettings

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
        types.GroupsOfHosts(),
        default="",
        help="Hosts that keep their servers' own disks on one shared storage "
        "(Ceph, NFS). With several such storages, put | between their "
        "groups of hosts. A server with a disk of its own is evacuated only "
        "within its host's group. From a host that is in no group, only "
        "servers that have nothing but volumes, or have opted in, are "
        "evacuated. If a host is listed wrongly, evacuation can rebuild "
        "servers from their images and destroy their data.",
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
        "evacuation_delay",
        types.Seconds(0, 3600),
        default=0,
        help="A wait between the confirmed power-off and the first "
        "evacuation, in which the storage can drop the dead host's locks. "
        "Too low, and the first try of each server fails on such a storage. "
        "All of it adds to the time that the servers are out.",
    ),
    cfg.Opt(
        "disk_lock_time",
        types.Seconds(0, 3600),
        default=120,
        help="The longest time for which the storage keeps a dead host's "
        "locks (90 s on NFS). A server's last retry waits until this long "
        "after the power-off. Too low, and all its tries can meet the lock. "
        "Too high, and a hopeless server is reported late.",
    ),
    cfg.Opt(
        "evacuation_retries",
        types.Count(0, 100),
        default=2,
        help="Further tries for a server whose evacuation failed. Too low, "
        "and a passing fault leaves it down. Too high, and a hopeless one is "
        "reported late.",
    ),
    cfg.Opt(
        "evacuation_retry_delay",
        types.Seconds(most=3600),
        default=30,
        help="The wait before a server's first retry; it doubles for each "
        "further one. Too low, and the retries are spent before a "
        "passing fault has ended. Too high prolongs the outage of that "
        "server.",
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


def read(conf: cfg.ConfigOpts) -> TaskSettings:
    return TaskSettings(**group.read(conf, GROUP, OPTS))
