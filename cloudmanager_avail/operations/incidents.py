"""The journal's incidents, and orders for the leading controller."""

from collections.abc import Sequence

from cloudmanager_avail.conf import policy
from cloudmanager_avail.db.operator import Ordered
from cloudmanager_avail.db.reader import History
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.model.incident import Incident, State
from cloudmanager_avail.operations.leader import find_leader
from cloudmanager_avail.operations.site import Site


def find(
    site: Site,
    closed_too: bool,
    host: str | None = None,
    segment: str | None = None,
    state: str | None = None,
    limit: int | None = None,
    before: int | None = None,
) -> list[Incident]:
    equal = {"segment": segment and segment.lower(), "state": state}
    given = {column: value for column, value in equal.items() if value}
    closed_too |= state == State.CLOSED
    return site.journal.incidents(closed_too, host, limit, before, **given)


def history(site: Site, name: str) -> History:
    return site.journal.history(name)


def approve(site: Site, names: Sequence[str]) -> Ordered:
    in_file = running = policy.read(site.conf)
    if leader := find_leader(site.journal):
        running = policy.with_texts(in_file, leader.settings)
    if not running.tasks.allow_evacuate_host:
        reload = in_file.tasks.allow_evacuate_host
        hint = "; the file says True, so send it SIGHUP" if reload else ""
        raise Error(
            "[host_tasks] allow_evacuate_host is False, so the controller "
            f"acts on no approval{hint}"
        )
    observing = {
        s.name for s in running.segments if s.allow_evacuate_host is False
    }
    for name in names if observing else ():
        if (segment := site.journal.history(name)[0].segment) in observing:
            raise Error(
                f"[segment:{segment}] allow_evacuate_host is False, so the "
                "controller acts on no approval there"
            )
    return site.journal.approve(names)


def confirm_off(site: Site, names: Sequence[str]) -> Ordered:
    return site.journal.confirm_off(names)


def retry(site: Site, names: Sequence[str]) -> Ordered:
    return site.journal.retry(names)


def close(site: Site, names: Sequence[str]) -> Ordered:
    return site.journal.close(names)


def pause(site: Site, wanted: bool) -> bool:
    """Return whether that changed anything."""
    return site.journal.set_flag(FlagKind.PAUSE, "", wanted)


def upgrade_journal(site: Site) -> str | None:
    """Return the version of its schema."""
    site.database.sync()
    return site.database.version()
