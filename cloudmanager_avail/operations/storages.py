"""Preparing the storages, and seeing whether they can be read here."""

from cloudmanager_avail.common.background import EXECUTOR
from cloudmanager_avail.common.text import suggestion
from cloudmanager_avail.conf import storage
from cloudmanager_avail.conf.parser import section_name
from cloudmanager_avail.errors import Error
from cloudmanager_avail.operations.site import Site
from cloudmanager_avail.storage import deadline, sections
from cloudmanager_avail.storage.base import StorageDriver, Unreadable


def initialise(site: Site, typed: str) -> tuple[StorageDriver, bool]:
    """Return the storage, and whether it had to be created."""
    name = section_name(f"{storage.FAMILY}:{typed}").partition(":")[2]
    known = {each.name: each for each in sections.for_controller(site.conf)}
    if name not in known:
        raise Error(f"there is no [storage:{name}]{suggestion(name, known)}")
    driver = known[name].open_without_keys()
    try:
        return driver, deadline.within(driver, driver.initialise)
    except Unreadable as error:
        raise Error(f"cannot create storage {name}: {error}") from None


def states(site: Site) -> list[list[object]]:
    """Return each one's name, place, hosts, status, records and detail."""
    return list(EXECUTOR.map(_state, sections.for_controller(site.conf)))


def _state(each: sections.Storage) -> list[object]:
    driver = each.open_without_keys()
    known = [each.name, driver.location, str(each.hosts)]
    try:
        hosts = deadline.within(driver, driver.hosts)
        complaints = deadline.within(driver, driver.complaints)
    except Unreadable as error:
        return [*known, str(error.problem), None, str(error)]
    return [*known, "ok", len(hosts), complaints]
