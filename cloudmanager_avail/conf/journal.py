"""[journal], and oslo.db's [database]"""

from typing import Any

from oslo_config import cfg

from cloudmanager_avail.conf import default, group, types
from cloudmanager_avail.conf.types import Option
from cloudmanager_avail.model.settings import JournalSettings

GROUP = "journal"
OPTS = [
    Option("lease_time", types.Seconds(1, 3600), default=15).means(
        "How long the leading controller may be silent before another, or the "
        "same one restarted, takes over. A leader that cannot reach the "
        "database stops acting after half of it. Too low, and a slow database "
        "interrupts recoveries. Too high, and recovery pauses that long when "
        "the leader dies."
    ),
    Option("keep_days", types.Count(0, 36500), default=365).means(
        "Days for which a closed incident is kept; 0 keeps all. Too low loses "
        "the evidence of past decisions. Too high only takes space."
    ),
]


def read(conf: cfg.ConfigOpts) -> JournalSettings:
    return JournalSettings(**group.read(conf, GROUP, OPTS))


def read_database(conf: cfg.ConfigOpts) -> dict[str, Any]:
    """The connection is a URL, or the Path of the default journal."""
    # A compute host reads the other sections, and has no oslo.db.
    from oslo_db import options as db_options

    values = group.read(conf, "database", db_options.database_opts)
    if not values["connection"]:
        path = group.value(conf, "DEFAULT", default.STATE_PATH)
        values["connection"] = path / "journal.sqlite"
    return values
