"""oslo.messaging's section, whose presence switches notifications on."""

from oslo_config import cfg

from cloudmanager_avail.conf import group

GROUP = "incident_notifications"
BUS_GROUP = "oslo_messaging_notifications"
REMOVED = {
    "enabled": f"delete it: notifications are sent if [{BUS_GROUP}] has a "
    "transport_url or topics, and not driver = noop"
}


def is_enabled(conf: cfg.ConfigOpts) -> bool:
    group.refuse_unknown(conf, GROUP, [], REMOVED)
    bus = group.written(conf, BUS_GROUP)
    wanted = "transport_url" in bus or "topics" in bus
    return wanted and bus.get("driver") != "noop"
