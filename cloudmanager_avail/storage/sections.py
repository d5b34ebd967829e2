"""The [storage:NAME] sections, each with its driver."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

from oslo_config import cfg

from cloudmanager_avail.common import drivers
from cloudmanager_avail.conf import check, group, signing, storage
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.hosts import HostSet
from cloudmanager_avail.storage.base import Section, StorageDriver
from cloudmanager_avail.storage.key_files import KeyFile
from cloudmanager_avail.storage.signed import Signing, Stamps, Verifying

Wrap = Callable[[StorageDriver], StorageDriver]


@dataclass(frozen=True)
class Storage:
    hosts: HostSet
    section: Section
    driver_class: type[StorageDriver]
    #: The hosts whose records count only with a valid signature.
    must_sign: HostSet = field(default_factory=HostSet)
    wrap: Wrap | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        return self.section.name

    def open(self) -> StorageDriver:
        """Return a driver that signs or verifies, if that is configured."""
        driver = self.open_without_keys()
        return self.wrap(driver) if self.wrap else driver

    def open_without_keys(self) -> StorageDriver:
        """For work that reads and writes no record."""
        return self.driver_class(self.section)


def for_agent(conf: cfg.ConfigOpts, host: str) -> list[Storage]:
    return _read(conf, host)


def for_controller(conf: cfg.ConfigOpts) -> list[Storage]:
    return _read(conf, None)


def _read(conf: cfg.ConfigOpts, host: str | None) -> list[Storage]:
    timeout = group.value(conf, check.GROUP, check.READ_TIMEOUT)
    settings = signing.read(conf)
    storages, wrap = [], _wrap(settings, host)
    for name in group.sections(conf, storage.FAMILY):
        header = f"{storage.FAMILY}:{name}"
        kind = group.value(conf, header, storage.DRIVER).lower()
        if kind == "file" and "pool" in group.written(conf, header):
            raise ConfigError(f"[{header}] pool: a pool needs driver = rados")
        driver: type[StorageDriver] = drivers.load(
            drivers.STORAGE,
            kind,
            f"[{header}] driver",
        )
        values = group.read(conf, header, [*storage.OPTS, *driver.OPTS])
        if not values["hosts"]:
            raise ConfigError(f"[{header}] hosts: must not be empty")
        if host is None or host in values["hosts"]:
            options = {opt.dest: values[opt.dest] for opt in driver.OPTS}
            section = Section(name, options, host is not None, timeout)
            try:
                driver.validate(section)
            except ValueError as error:
                raise ConfigError(f"[{header}] {error}") from None
            hosts, must_sign = values["hosts"], settings.required_hosts
            storages.append(Storage(hosts, section, driver, must_sign, wrap))
    return storages


def _wrap(settings: signing.SigningSettings, host: str | None) -> Wrap | None:
    path = settings.key_file if host else settings.master_key_file
    if path is None:
        if settings.required_hosts and not host:
            raise ConfigError(
                f"[{signing.GROUP}] required_hosts: needs master_key_file"
            )
        return None
    # Read when the first storage is opened, since many commands need no key.
    key_file = functools.cache(lambda: KeyFile(path, host))
    if host:
        stamps = Stamps()
        return lambda driver: Signing(driver, key_file(), stamps)
    return lambda driver: Verifying(driver, key_file(), settings)
