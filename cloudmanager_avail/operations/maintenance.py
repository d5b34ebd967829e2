"""Hosts that an operator has set aside."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.operations.site import Site

_KIND = FlagKind.MAINTENANCE


def begin(
    site: Site,
    typed: Sequence[str],
    reason: str | None,
    until: datetime | None,
) -> list[tuple[str, bool]]:
    """Return each host, and whether that changed anything for it."""
    if until and until <= utc_now():
        raise Error(f"until: {until:%Y-%m-%d %H:%M} in UTC has passed")
    reason = reason and one_line(reason, 255)
    hosts = [site.host(each) for each in typed]
    return [
        (h, site.journal.begin_maintenance(h, reason, until)) for h in hosts
    ]


def end(site: Site, typed: Sequence[str]) -> list[tuple[str, bool]]:
    # A host in maintenance may have left Nova since.
    known = site.journal.flags().hosts(_KIND)
    hosts = [x if x.lower() in known else site.host(x) for x in typed]
    return [(h, site.journal.set_flag(_KIND, h, False)) for h in hosts]


def find(site: Site) -> list[dict[str, Any]]:
    flags = site.journal.flags()
    overdue = set(flags.overdue(utc_now()))
    return [
        {
            "host": host,
            "by": flags.by(_KIND, host),
            "reason": note.reason,
            "since": note.since,
            "until": note.until,
            "overdue": host in overdue,
        }
        for host, note in sorted(flags.notes.items())
    ]
