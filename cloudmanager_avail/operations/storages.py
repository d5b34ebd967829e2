"""Preparing the storages, and seeing whether they are mounted here."""

from cloudmanager_avail.common.background import EXECUTOR
from cloudmanager_avail.common.text import suggestion
from cloudmanager_avail.conf import check, storage
from cloudmanager_avail.conf.parser import section_name
from cloudmanager_avail.errors import Error
from cloudmanager_avail.operations.site import Site
from cloudmanager_avail.storage import deadline, files
from cloudmanager_avail.storage.record import Unreadable


def initialise(site: Site, typed: str) -> tuple[storage.Storage, bool]:
    """Return the storage, and whether it had to be created."""
    name = section_name(f"{storage.FAMILY}:{typed}").partition(":")[2]
    known = {each.name: each for each in storage.for_controller(site.conf)}
    if name not in known:
        raise Error(f"there is no [storage:{name}]{suggestion(name, known)}")
    try:
        return known[name], deadline.within(
            check.read(site.conf).read_timeout,
            lambda root: files.initialise(root, name),
            known[name].path,
        )
    except Unreadable as error:
        raise Error(f"cannot create storage {name}: {error}") from None


def states(site: Site) -> list[list[object]]:
    """Return each one's name, path, hosts, status, records and detail."""
    timeout = check.read(site.conf).read_timeout

    def state(each: storage.Storage) -> list[object]:
        known = [each.name, str(each.path), str(each.hosts)]
        try:
            hosts = deadline.within(timeout, files.recorded_hosts, each.path)
        except Unreadable as error:
            return [*known, str(error.problem), None, str(error)]
        return [*known, "ok", len(hosts), ""]

    return list(EXECUTOR.map(state, storage.for_controller(site.conf)))
