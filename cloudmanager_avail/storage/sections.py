"""The [storage:NAME] sections, each with its driver."""

from dataclasses import dataclass

from oslo_config import cfg

from cloudmanager_avail.common import drivers
from cloudmanager_avail.conf import check, group, storage
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.model.hosts import HostSet
from cloudmanager_avail.storage.base import Section, StorageDriver


@dataclass(frozen=True)
class Storage:
    hosts: HostSet
    section: Section
    driver_class: type[StorageDriver]

    @property
    def name(self) -> str:
        return self.section.name

    def open(self) -> StorageDriver:
        return self.driver_class(self.section)


def for_agent(conf: cfg.ConfigOpts, host: str) -> list[Storage]:
    return _read(conf, host)


def for_controller(conf: cfg.ConfigOpts) -> list[Storage]:
    return _read(conf, None)


def _read(conf: cfg.ConfigOpts, host: str | None) -> list[Storage]:
    timeout = group.value(conf, check.GROUP, check.READ_TIMEOUT)
    storages = []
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
            storages.append(Storage(values["hosts"], section, driver))
    return storages
