"""[incident_notifications]"""

from oslo_config import cfg

from cloudmanager_avail.conf import group, types

GROUP = "incident_notifications"
#: oslo.messaging's own section.
BUS_GROUP = "oslo_messaging_notifications"
OPTS = [
    cfg.Opt(
        "enabled",
        types.Flag(),
        default=False,
        help="Tell other systems of incidents and of their servers, through "
        f"the transport_url and the topics of [{BUS_GROUP}]. Give all "
        "controllers the same value: the one that led last decides whether a "
        "notification is made.",
    ),
]


def is_enabled(conf: cfg.ConfigOpts) -> bool:
    return bool(group.read(conf, GROUP, OPTS)["enabled"])
