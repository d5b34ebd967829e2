"""Preparing the storages, and the keys that sign the records on them."""

import re
from collections.abc import Iterator
from pathlib import Path

from oslo_config import cfg

from cloudmanager_avail.check.storage import watch
from cloudmanager_avail.common.background import EXECUTOR
from cloudmanager_avail.common.text import counted, one_line, suggestion
from cloudmanager_avail.conf import signing
from cloudmanager_avail.conf.parser import section_name
from cloudmanager_avail.conf.storage import FAMILY
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.storage import deadline, key_files, sections
from cloudmanager_avail.storage.base import StorageDriver, Unreadable
from cloudmanager_avail.storage.keys import Key, new_master

_HOSTS_NAMED = 8


def initialise(conf: cfg.ConfigOpts, typed: str) -> tuple[StorageDriver, bool]:
    """Return the storage, and whether it had to be created."""
    name = section_name(f"{FAMILY}:{typed}").partition(":")[2]
    known = {each.name: each for each in sections.for_controller(conf)}
    if name not in known:
        raise Error(f"there is no [storage:{name}]{suggestion(name, known)}")
    driver = known[name].open_without_keys()
    try:
        return driver, deadline.within(driver, driver.initialise)
    except Unreadable as error:
        raise Error(f"cannot create storage {name}: {error}") from None


def states(conf: cfg.ConfigOpts) -> list[list[object]]:
    """Return each one's name, place, hosts, status, records and detail."""
    return list(EXECUTOR.map(_state, sections.for_controller(conf)))


def _state(each: sections.Storage) -> list[object]:
    driver = each.open_without_keys()
    known = [each.name, driver.location, str(each.hosts)]
    try:
        hosts = deadline.within(driver, driver.hosts)
        complaints = deadline.within(driver, driver.complaints)
    except Unreadable as error:
        return [*known, str(error.problem), None, str(error)]
    return [*known, "ok", len(hosts), complaints]


class Keys:
    def __init__(self, conf: cfg.ConfigOpts) -> None:
        if not (path := signing.read(conf).master_key_file):
            raise ConfigError(
                f"[{signing.GROUP}] master_key_file: must be set"
            )
        self.path, self._conf = path, conf

    def create(self) -> str:
        """Return the new key's id."""
        key = new_master()
        key_files.save(self.path, [key], replace=False)
        return key.id

    def host_file_text(self, host: str) -> str:
        """The text is secret."""
        return key_files.as_text(self._derived(host))

    def write_host_file(self, host: str, path: Path, replace: bool) -> None:
        keys = self._derived(host)
        replace = replace and path.is_file()
        if replace and not all(key.host for key in key_files.parse(path)):
            raise Error(f"{path} holds a master key, and is left as it is")
        key_files.save(path, keys, replace)

    def rotate(self) -> str:
        """Put a new master key before the present one, and return its id."""
        masters, key = self.masters(), new_master()
        if len(masters) > 1:
            raise Error(
                f"the rotation to key {masters[0].id} is under way: end it "
                "with `key retire` first"
            )
        key_files.save(self.path, [key, *masters], replace=True)
        return key.id

    def retire(self, force: bool) -> list[str]:
        """Keep only the newest master key; return the others' ids."""
        newest, *older = self.masters()
        if not older:
            raise Error(f"key {newest.id} is the only one: `key rotate` first")
        if not force and (hosts := sorted(set(self._lacking(newest)))):
            named = ", ".join(hosts[:_HOSTS_NAMED])
            raise Error(
                f"key {newest.id} has not signed the records of "
                f"{counted(len(hosts), 'host')}, such as {one_line(named)}: "
                "give each a new file from `key derive`, or use --force if "
                "they are gone or switched off"
            )
        key_files.save(self.path, [newest], replace=True)
        return [key.id for key in older]

    def masters(self) -> list[Key]:
        """The newest is first."""
        return key_files.load(self.path, None)

    def _derived(self, host: str) -> list[Key]:
        # Nova is not asked: a new host gets its key before it is in Nova.
        if not re.fullmatch(r"[\w.-]{1,255}", host):
            raise Error(f"{one_line(host, 40)!r} is not a host name")
        return [master.derive(host) for master in self.masters()]

    def _lacking(self, newest: Key) -> Iterator[str]:
        """Yield the hosts that sign, or must, but not with the newest key."""
        for storage in sections.for_controller(self._conf):
            driver = storage.open_without_keys()
            try:
                recorded = deadline.within(driver, driver.hosts)
            except Unreadable as error:
                raise Error(
                    "cannot tell which keys are in use on storage "
                    f"{storage.name}, so only --force retires one: {error}"
                ) from None
            hosts = [x for x in recorded if x and x in storage.hosts]
            for host, heard in watch(self._conf, storage, hosts).items():
                key = heard.signature and heard.signature.key
                if (key or host in storage.must_sign) and key != newest.id:
                    yield host
