"""Taking a host off Ceph's blocklist."""

from collections.abc import Iterable, Sequence

from cloudmanager_avail.db.operator import OperatorJournal
from cloudmanager_avail.decision import reboot
from cloudmanager_avail.errors import Error
from cloudmanager_avail.fencing.cluster import Cluster
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.storage.record import Record


def lift(
    journal: OperatorJournal,
    cluster: Cluster,
    incidents: Sequence[Incident],
    records: Iterable[Record],
    vouched: bool,
) -> None:
    """`incidents` are one host's, the latest first; `records` advance now."""
    latest = incidents[0]
    if reboot.was_stopped(latest):
        why = "it has been off or reset since"
    elif vouched:
        why = "vouched that it has rebooted"
    elif doubt := _doubt(journal, incidents, records):
        raise Error(
            f"{latest.host} stays on Ceph's blocklist, since its old VMs may "
            f"still run: {doubt}. Reboot it; if you know that none of them "
            "is left, give --rebooted"
        )
    else:
        why = "its record shows a new boot"
    cluster.unblock({a for each in incidents for a in each.addresses})
    journal.note_unblocked(latest.host, why)


def _doubt(
    journal: OperatorJournal,
    incidents: Sequence[Incident],
    records: Iterable[Record],
) -> str:
    record = next(iter(records), None)
    if record is None or record.contested:
        return "no record shows that it has rebooted"
    moves = (m for each in incidents for m in journal.history(str(each.id))[2])
    sent = {move.server_id for move in moves if move.tries}
    domains = record.domains if record.hypervisor_ok else None
    return reboot.doubt(incidents[0], record.boot, domains, sent)
