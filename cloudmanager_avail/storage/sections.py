"""The [storage:NAME] sections, each with its driver."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import cast

from oslo_config import cfg

from cloudmanager_avail.common import drivers
from cloudmanager_avail.common.redaction import hide, texts_in
from cloudmanager_avail.conf import check, group, signing, storage
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.hearing import Signature
from cloudmanager_avail.model.hosts import HostSet
from cloudmanager_avail.storage.base import Section, StorageDriver
from cloudmanager_avail.storage.key_files import KeyFile
from cloudmanager_avail.storage.signature import Signing, Stamps, Verifying


@dataclass(frozen=True)
class Storage:
    hosts: HostSet
    section: Section
    driver_class: type[StorageDriver]
    #: The hosts whose records count only with a valid signature.
    must_sign: HostSet = field(default_factory=HostSet)
    key_file: Callable[[], KeyFile] | None = field(default=None, compare=False)
    stamps: Stamps = field(default_factory=Stamps, compare=False)
    #: By host in lower case, what the reads of its drivers have shown.
    signatures: dict[str, Signature] = field(
        default_factory=dict, compare=False
    )

    @property
    def name(self) -> str:
        return self.section.name

    def open(self) -> StorageDriver:
        """Return a driver that signs or verifies, if that is configured."""
        driver = self.open_without_keys()
        if self.key_file is None:
            return driver
        keys = self.key_file()
        if self.section.for_agent:
            return cast(StorageDriver, Signing(driver, keys, self.stamps))
        verifying = Verifying(driver, keys, self.must_sign, self.signatures)
        return cast(StorageDriver, verifying)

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
    must_sign = settings.required_hosts
    path = settings.key_file if host else settings.master_key_file
    if must_sign and not (host or path):
        raise ConfigError(
            f"[{signing.GROUP}] required_hosts: needs master_key_file"
        )
    # Read when the first storage is opened, since many commands need no key.
    keys = functools.cache(lambda: KeyFile(path, host)) if path else None
    storages, stamps = [], Stamps()
    for name in group.sections(conf, storage.FAMILY):
        header = f"{storage.FAMILY}:{name}"
        kind = group.value(conf, header, storage.DRIVER).lower()
        if kind == "file" and "pool" in group.written(conf, header):
            raise ConfigError(f"[{header}] pool: a pool needs driver = rados")
        driver: type[StorageDriver] = drivers.load(
            drivers.STORAGE, kind, f"[{header}] driver"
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
                secret = [options[o.dest] for o in driver.OPTS if o.secret]
                text = hide(str(error), texts_in(secret))
                raise ConfigError(f"[{header}] {text}") from None
            hosts = values["hosts"]
            storages.append(
                Storage(hosts, section, driver, must_sign, keys, stamps)
            )
    return storages
