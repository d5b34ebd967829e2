"""Making, deriving and rotating the keys that sign records."""

import re
from collections.abc import Iterator
from pathlib import Path

from cloudmanager_avail.common.text import counted, one_line
from cloudmanager_avail.conf import signing
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.operations.doctor.sampling import watch
from cloudmanager_avail.operations.site import Site
from cloudmanager_avail.storage import deadline, key_files, sections
from cloudmanager_avail.storage.base import Unreadable
from cloudmanager_avail.storage.keys import Key, new_master
from cloudmanager_avail.storage.signed import Verifying

_HOSTS_NAMED = 8


def master_file(site: Site) -> Path:
    if path := signing.read(site.conf).master_key_file:
        return path
    raise ConfigError(f"[{signing.GROUP}] master_key_file: must be set")


def ids(site: Site) -> list[str]:
    """Return the master keys' ids, the newest first."""
    return [key.id for key in _masters(site)]


def create(site: Site) -> str:
    """Return the new key's id."""
    key = new_master()
    key_files.save(master_file(site), [key], replace=False)
    return key.id


def host_file_text(site: Site, host: str) -> str:
    """The text is secret."""
    return key_files.as_text(_derived(site, host))


def write_host_file(site: Site, host: str, path: Path, replace: bool) -> None:
    keys = _derived(site, host)
    if replace and path.is_file():
        if not all(key.host for key in key_files.parse(path)):
            raise Error(f"{path} holds a master key, and is left as it is")
    else:
        replace = False
    key_files.save(path, keys, replace)


def rotate(site: Site) -> str:
    """Put a new master key before the present one, and return its id."""
    masters, key = _masters(site), new_master()
    if len(masters) > 1:
        raise Error(
            f"the rotation to key {masters[0].id} is under way: end it with "
            "`key retire` first"
        )
    key_files.save(master_file(site), [key, *masters], replace=True)
    return key.id


def retire(site: Site, force: bool) -> list[str]:
    """Keep only the newest master key, and return the ids of the others."""
    newest, *older = _masters(site)
    if not older:
        raise Error(f"key {newest.id} is the only one: `key rotate` first")
    if not force and (hosts := sorted(set(_lacking(site, newest)))):
        named = ", ".join(hosts[:_HOSTS_NAMED])
        raise Error(
            f"key {newest.id} has not signed the records of "
            f"{counted(len(hosts), 'host')}, such as {one_line(named)}: give "
            "each a new file from `key derive`, or use --force if they are "
            "gone or switched off"
        )
    key_files.save(master_file(site), [newest], replace=True)
    return [key.id for key in older]


def _masters(site: Site) -> list[Key]:
    return key_files.load(master_file(site), None)


def _derived(site: Site, host: str) -> list[Key]:
    # Nova is not asked, since a new host gets its key before it is in Nova.
    if not re.fullmatch(r"[\w.-]{1,255}", host):
        raise Error(f"{one_line(host, 40)!r} is not a host name")
    return [master.derive(host) for master in _masters(site)]


def _lacking(site: Site, newest: Key) -> Iterator[str]:
    """Yield the hosts that sign, or must, but not with the newest key."""
    for storage in sections.for_controller(site.conf):
        driver = storage.open()
        assert isinstance(driver, Verifying)
        try:
            recorded = deadline.within(driver, driver.hosts)
        except Unreadable as error:
            raise Error(
                f"cannot tell which keys are in use on storage {storage.name}"
                f", so only --force retires one: {error}"
            ) from None
        hosts = [host for host in recorded if host and host in storage.hosts]
        for host in watch(driver, hosts, thorough=False):
            key = driver.standing(host).key
            signs = key or host in driver.settings.required_hosts
            if signs and key != newest.id:
                yield host
