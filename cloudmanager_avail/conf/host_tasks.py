"""[host_tasks]"""

from oslo_config import cfg

from cloudmanager_avail.conf import group, types
from cloudmanager_avail.conf.types import Option
from cloudmanager_avail.model.settings import TaskSettings

GROUP = "host_tasks"
OPTS = [
    Option("allow_evacuate_host", types.Flag(), default=True).means(
        "When False the controller checks hosts and journals what it would "
        "do, and touches nothing, not even on approval."
    ),
    Option("deny_evacuate", types.Hosts(), default="").means(
        "Hosts that are never recovered without an operator's approval."
    ),
    Option("skip_servers", types.Labels(), default="").means(
        "Servers that are never evacuated or restarted, as when another "
        "service replaces them: names, which may have * and ?, and the ids of "
        "whole projects. Octavia's amphorae are skipped without being listed."
    ),
    Option("shared_disk_hosts", types.GroupsOfHosts(), default="").means(
        "Hosts that keep their servers' own disks on one shared storage, with "
        "| between the groups of several storages. It counts only for hosts "
        "whose disks no agent or witness shows, and `doctor` names those. If "
        "such a host is listed wrongly, evacuation can rebuild servers from "
        "their images and destroy their data."
    ),
    Option("reserve_hosts", types.Hosts(), default="").means(
        "Hosts that wait disabled in Nova, powered off or not. When an "
        "evacuation finds no room, one is powered on and enabled, and is an "
        "ordinary host from then on."
    ),
    Option("disk_lock_time", types.Seconds(0, 3600), default=120).means(
        "The longest time for which the storage keeps a dead host's locks (90 "
        "s on NFS). A server's last retry waits until this long after the "
        "power-off. Too low, and all its tries can meet the lock. Too high, "
        "and a hopeless server is reported late."
    ),
    Option("evacuation_retries", types.Count(0, 100), default=2).means(
        "Further tries for a server whose evacuation failed. Too low, and a "
        "passing fault leaves it down. Too high, and a hopeless one is "
        "reported late."
    ),
    Option(
        "evacuation_retry_delay", types.Seconds(most=3600), default=30
    ).means(
        "The wait before a server's first retry; it doubles for each further "
        "one. Too low, and the retries are spent before a passing fault has "
        "ended. Too high prolongs the outage of that server."
    ),
    Option("evacuation_concurrency", types.Count(1, 1000), default=8).means(
        "Evacuations that run at once in the whole cloud. Too low prolongs "
        "the outage of the last servers. Too high floods the destinations and "
        "the storage with starting servers."
    ),
    Option("verify_timeout", types.Seconds(0, 3600), default=300).means(
        "The time in which an evacuated server must be seen to run, to write "
        "to its disk and to have its ports. Too low, and a slow boot is "
        "reported as a failure. Too high, and a real one is reported late. "
        "With 0, nothing is verified."
    ),
    Option("recover_impaired", types.Flag(), default=False).means(
        "Fence and recover a host that is up in Nova, when a witness shows "
        "that its VMs have lost their disks while other hosts' have theirs. "
        "When False, its incident waits for an operator."
    ),
    Option("impaired_after", types.Seconds(30), default=120).means(
        "How long an impaired host's incident waits before that. Too low, and "
        "VMs that would have gone on after a short fault lose their memory. "
        "Too high prolongs their outage."
    ),
]
REMOVED = {
    "power_off_delay": "write [fencing] kdump_wait, to wait for a dump",
    "evacuation_delay": "write disk_lock_time, for which a last retry waits",
    "evacuation_timeout": "delete it: one counts as stuck after 600 s",
    "reserve_timeout": "delete it: a reserve has 900 s to come up",
}


def read(conf: cfg.ConfigOpts) -> TaskSettings:
    return TaskSettings(**group.read(conf, GROUP, OPTS, REMOVED))
