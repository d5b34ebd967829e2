"""Acting on hosts, and setting them or the whole cloud aside."""

from typing import Any

from cloudmanager_avail.cli import base, drain
from cloudmanager_avail.cli.base import argument
from cloudmanager_avail.model import records, service

_CLEARED = argument(
    "--requests-cleared",
    "vouch that the requests that waited for the host on the message bus "
    "have been purged",
    action="store_true",
)


class _OnMachines(base.Lister):
    def review(self, found: Any) -> None:
        for each in found:
            if each["error"]:
                self.app.LOG.error("%s", each["error"])
                self.status = 1


class Power(_OnMachines):
    operation, names = service.Power, records.PowerChange.__annotations__
    arguments = (
        base.HOSTS,
        argument("action", choices=["on", "off", "status"]),
        _CLEARED,
    )


class Restore(_OnMachines):
    operation = service.Restore
    names = (
        "host",
        "changed",
        "in_service",
        "started",
        "not_running",
        "error",
    )
    arguments = (
        base.HOSTS,
        _CLEARED,
        argument(
            "--wait",
            "how long to wait for its nova-compute to report; by default 30, "
            "or 600 if it has been switched on",
            metavar="SECONDS",
            type=int,
        ),
        argument(
            "--refill",
            "then live-migrate back the servers that its recovery or drain "
            "has moved away; exits with 3 if one of them stays",
            action="store_true",
        ),
        argument(
            "--rebooted",
            "for a host on Ceph's blocklist: vouch that it has booted anew, "
            "so that none of its old VMs is left",
            action="store_true",
        ),
    )

    def review(self, found: list[records.Restoration]) -> None:
        super().review(found)
        told = [note for each in found for note in each["notes"]]
        for each in (x for x in found if x["refilling"]):
            refill = drain.follow(self, each["host"])
            told += drain.as_text(refill)
            self.status = self.status or 3 * (refill["result"] != "done")
        self.prose = told or ["No host was restored."]


class Recover(base.Order):
    operation, arguments = service.Recover, (base.HOSTS,)
    names = ("id", "host", "state", "changed")
    sentences = (
        "{host} will be powered off and evacuated: see `incident show {id}`.",
        "{host} has been ordered or fenced already: see `incident show {id}`.",
    )


class SetMaintenance(base.Order):
    operation = service.SetMaintenance
    sentences = (
        "{host} is now in maintenance.",
        "{host} is already in maintenance.",
    )
    arguments = (
        base.HOSTS,
        argument("--reason", "for `maintenance list`"),
        argument(
            "--until",
            "when it ends by itself, provided that the host is up: a time in "
            "UTC, or a span such as 4h",
            metavar="TIME",
            type=base.moment(1),
        ),
    )


class UnsetMaintenance(base.Order):
    operation, arguments = service.UnsetMaintenance, (base.HOSTS,)
    sentences = (
        "{host} is no longer in maintenance.",
        "{host} is not in maintenance.",
    )


class ListMaintenance(base.Lister):
    operation, empty = service.ListMaintenance, "No host is in maintenance."
    names = records.Maintenance.__annotations__


class Pause(base.Order):
    operation, names = service.Pause, records.SegmentChange.__annotations__
    sentences = ("{what} is now paused.", "{what} is already paused.")
    arguments = (
        argument(
            "--segment",
            "only in these",
            dest="segments",
            metavar="NAME",
            **base.SEVERAL,
        ),
    )

    def told(self, row: records.SegmentChange) -> str:
        what = f"Segment {row['segment']}" if row["segment"] else "Recovery"
        return super().told({**row, "what": what})


class Resume(Pause):
    operation = service.Resume
    sentences = ("{what} is no longer paused.", "{what} is not paused.")
