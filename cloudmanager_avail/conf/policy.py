"""The settings that the controller decides by."""

from dataclasses import dataclass

from oslo_config import cfg

from cloudmanager_avail.conf import check, host_tasks, journal, tracker


@dataclass(frozen=True)
class Policy:
    check: check.CheckSettings
    tracker: tracker.TrackerSettings
    tasks: host_tasks.TaskSettings
    journal: journal.JournalSettings


def read(conf: cfg.ConfigOpts) -> Policy:
    return Policy(
        check.read(conf),
        tracker.read(conf),
        host_tasks.read(conf),
        journal.read(conf),
    )
