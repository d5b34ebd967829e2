"""Whether Masakari's configuration really runs the task."""

from collections.abc import Iterator, Sequence

import masakari.conf
from masakari.engine.drivers.taskflow import base
from oslo_config import cfg

from cloudmanager_avail.check.runner import load_driver
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import check
from cloudmanager_avail.conf.load import load_foreign
from cloudmanager_avail.errors import Error
from cloudmanager_avail.masakari import task
from cloudmanager_avail.model.verdict import RECORD
from cloudmanager_avail.operations.doctor.finding import Finding, error, ok
from cloudmanager_avail.storage import deadline, sections
from cloudmanager_avail.storage.record import Unreadable

NAME = "storage_availability_check"
_GROUP = "taskflow_driver_recovery_flows"
_FLOWS = ("host_auto_failure_recovery_tasks", "host_rh_failure_recovery_tasks")


def examine(argv: Sequence[str]) -> Iterator[Finding]:
    conf = masakari.conf.CONF
    try:
        conf(list(argv), project="masakari", prog="masakari-engine")
        flows = {option: conf[_GROUP][option] for option in _FLOWS}
        ours = load_foreign(task.config_arguments(conf))
        load_driver(ours)
    except (Error, cfg.Error, ValueError) as problem:
        # A parse error quotes its line, which may hold a password.
        text = one_line(str(problem).partition(": '")[0])
        yield error("config", text, "Correct the configuration.")
        return
    for option, flow in flows.items():
        yield _of_flow(option, flow.get("pre", []))
    settings = check.read(ours)
    if settings.driver == "storage" and RECORD in settings.witnesses:
        yield from _of_storages(ours)


def _of_flow(option: str, names: list[str]) -> Finding:
    """Build the tasks as Masakari does, which drops any that it cannot."""
    tasks = base.get_recovery_flow(
        names, context=None, novaclient=None, update_host_method=None
    )
    if isinstance(next(tasks, None), task.StorageAvailabilityCheck):
        return ok("flow", f"{option} begins with the check")
    return error(
        "flow",
        f"{option} does not begin with the check",
        f"Put '{NAME}' first in its pre list, in [{_GROUP}].",
    )


def _of_storages(conf: cfg.ConfigOpts) -> Iterator[Finding]:
    storages = sections.for_controller(conf)
    if not storages:
        text = "there is no storage, so every host recovery will be stopped"
        yield error("no_storage", text, "Add a [storage:NAME] section.")
    for each in storages:
        driver = each.open()
        try:
            deadline.within(driver, driver.check_marker)
        except Unreadable as problem:
            text = f"storage {each.name} cannot be read: {problem}"
            yield error("storage_unreadable", text, driver.how_to_read)
        else:
            text = f"storage {each.name} can be read"
            yield ok("storage", text)
