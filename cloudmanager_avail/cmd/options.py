"""Every option, for oslo-config-generator and the reference."""

from keystoneauth1 import loading
from oslo_config import cfg

from cloudmanager_avail.conf import (
    agent,
    api,
    ceph,
    check,
    default,
    fencing,
    host_tasks,
    instance_tasks,
    journal,
    metrics,
    notifications,
    nova,
    power,
    probe,
    segment,
    signing,
    storage,
    tracker,
)
from cloudmanager_avail.power import fence_agent, ipmi, redfish


def list_opts() -> list[tuple[str, list[cfg.Opt]]]:
    drivers = (fence_agent.FenceAgent, ipmi.Ipmi, redfish.Redfish)
    password = loading.get_auth_plugin_conf_options("password")
    return [
        ("DEFAULT", default.OPTS),
        (agent.GROUP, agent.OPTS),
        (check.GROUP, check.OPTS),
        (tracker.GROUP, tracker.OPTS),
        (host_tasks.GROUP, host_tasks.OPTS),
        (f"{segment.FAMILY}:name", segment.OPTS),
        (instance_tasks.GROUP, instance_tasks.OPTS),
        (fencing.GROUP, fencing.OPTS),
        (journal.GROUP, journal.OPTS),
        (metrics.GROUP, metrics.OPTS),
        (api.GROUP, api.OPTS),
        (notifications.GROUP, notifications.OPTS),
        (
            f"{storage.FAMILY}:name",
            [*storage.OPTS, *storage.FILE_OPTS, *storage.RADOS_OPTS],
        ),
        (signing.GROUP, signing.OPTS),
        (ceph.GROUP, ceph.OPTS),
        (f"{probe.FAMILY}:name", probe.OPTS),
        (
            f"{power.FAMILY}:name",
            [*power.OPTS, *(opt for each in drivers for opt in each.OPTS)],
        ),
        (nova.GROUP, [*nova.common_opts(), *password]),
    ]
