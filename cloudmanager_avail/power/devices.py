"""The [power:NAME] sections, and which of them reach a host."""

import contextlib
import hashlib
import json
import time
from collections.abc import Collection, Hashable, Iterator, Sequence
from pathlib import Path

from oslo_config import cfg

from cloudmanager_avail.common import addresses, drivers, host_table, redaction
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.common.text_io import naming, read_named
from cloudmanager_avail.conf import group, power
from cloudmanager_avail.errors import ConfigError, Error, PowerError
from cloudmanager_avail.model.hosts import HostSet
from cloudmanager_avail.power import outlets, program
from cloudmanager_avail.power.base import PowerDriver, Target
from cloudmanager_avail.power.outlets import expand
from cloudmanager_avail.power.resolver import Resolver

#: An address and a plug.
Entry = tuple[str, str | None]
Shared = dict[outlets.Use, str]
COLUMNS = "HOST ADDRESS( PLUG)?( USER PASSWORD)?"


class Device:
    """One section: a device, or a family of them."""

    def __init__(
        self, conf: cfg.ConfigOpts, name: str, driver: type[PowerDriver] | None
    ) -> None:
        self.name = name
        section = f"{power.FAMILY}:{name}"
        self._driver = driver or _load_driver(conf, section)
        opts = [*power.OPTS, *self._driver.OPTS]
        values = group.read(conf, section, opts, power.HINTS | power.REMOVED)
        self._values = values
        self._options = {o.dest: values[o.dest] for o in self._driver.OPTS}
        self._password: str | None = values["password"]
        self._table: dict[str, Entry] | None = None
        #: By host, the user and the password of its own line.
        self._logins: dict[str, tuple[str, ...]] = {}
        self.only_remembers = self._driver.ONLY_REMEMBERS
        self.hosts: HostSet = values["hosts"]
        self.timeout: float = values["timeout"]
        #: By host, its line in the address file.
        self.lines: dict[str, int] = {}
        self._secrets: list[str] = []
        self._outlets: dict[str, Hashable] = {}
        self._keys: dict[Entry, str] = {}
        try:
            self._read()
            own = values | {"password": self._password}
            self._shared = self._driver.share(conf, own)
        except Exception as error:
            raise ConfigError(f"[{section}] {self.told(error)}") from None

    @property
    def fingerprint(self) -> str:
        """A digest of the settings and the address table, without secrets."""
        values = self._values
        settings = {o.dest: values[o.dest] for o in power.OPTS if not o.secret}
        settings |= self._public_options
        settings["hosts"] = {p.lower() for p in self.hosts.patterns}
        settings["address_file"] = self._table and {
            host: [redaction.without_login(each or "") for each in entry]
            for host, entry in self._table.items()
        }
        for name in ("address", "plug"):
            settings[name] = redaction.without_login(values[name] or "")
        return _digest(settings)

    def key(self, host: str) -> str:
        """Name the host's outlet, for as long as it is configured alike."""
        if (entry := self._where(host)) not in self._keys:
            where = [redaction.without_login(each or "") for each in entry]
            digest = _digest([where, self._public_options])
            self._keys[entry] = f"{self.name[:200]} {digest}"
        return self._keys[entry]

    def reaches(self, host: str) -> bool:
        listed = self._table is None or host.lower() in self._table
        return listed and host in self.hosts

    def driver(self, host: str) -> PowerDriver:
        try:
            address, plug = (x and expand(x, host) for x in self._where(host))
            outlets.refuse_ambiguous(address or "")
            more = *self._login(host), self._options, self._shared
            return self._driver(Target(host, address, plug, *more))
        except Exception as error:
            raise PowerError(self.told(error, host)) from None

    def outlet(self, host: str) -> Hashable:
        """A driver's unforeseen error stops the comparison of all hosts."""
        if host not in self._outlets:
            try:
                self._outlets[host] = self.driver(host).outlet()
            except PowerError as error:
                raise PowerError(self.told(error, host)) from None
            except Exception as error:
                raise Error(self.told(error, host)) from None
        return self._outlets[host]

    def told(self, error: Exception, host: str = "") -> str:
        """Return what a driver raised, with each secret masked."""
        secrets = self._password, self._login(host)[1], *self._secrets
        said = redaction.hide(str(error), secrets)
        if isinstance(error, Error | ValueError):
            return said
        return f"the driver failed: {one_line(said)}"

    def _login(self, host: str) -> tuple[str | None, str | None]:
        user, password = self._logins.get(host.lower()) or ("", "")
        return user or self._values["username"], password or self._password

    def _where(self, host: str) -> Entry:
        if self._table is not None:
            return self._table[host.lower()]
        return self._values["address"], self._values["plug"]

    def _read(self) -> None:
        values, driver = self._values, self._driver
        if not self.hosts:
            raise ValueError("hosts: must not be empty")
        for name in ("address", "password"):
            if values[name] and values[f"{name}_file"]:
                raise ValueError(f"{name}: set it or {name}_file, not both")
        self._public_options = driver.public_options(values)
        for name in self._options.keys() - self._public_options.keys():
            self._secrets += redaction.texts_in(values[name])
        self._secrets += redaction.password_in(values["address"] or "")
        driver.validate(values)
        if values["password_file"]:
            with naming("password_file"):
                self._password = _read_password(values["password_file"])
        if values["address_file"]:
            with naming("address_file"):
                self._table = self._read_table(values["address_file"])
        else:
            self._validate_outlet(values["address"] or "", values["plug"])
        #: Each risk that the section runs, with its remedy.
        self.cautions = [
            (f"[{power.FAMILY}:{self.name}] {text}", remedy)
            for text, remedy in driver.cautions_about(values)
        ]

    def _validate_outlet(self, address: str, plug: str | None) -> None:
        with naming("plug"):
            addresses.example(plug or "")
        outlets.refuse_ambiguous(address)
        self._driver.validate_outlet(self._values, address, plug or "")

    def _read_table(self, path: Path) -> dict[str, Entry]:
        rows = host_table.read(path, COLUMNS, self._entry)
        table: dict[str, Entry] = {}
        for line, host, entry, login in rows:
            first = self.lines.setdefault(host, line)
            same = table.setdefault(host, entry) == entry
            if not same or self._logins.setdefault(host, login) != login:
                raise ValueError(
                    f"{path}, line {line}: its host has another "
                    f"{'login' if same else 'address'} in line {first}"
                )
        return table

    def _entry(self, cells: Sequence[str]) -> Entry:
        if len(cells) > 2 or set(cells[0]) & set(" ,;"):
            raise ValueError(
                "expected HOST ADDRESS [PLUG], with one kind of separator; a "
                "user and a password need a header that names the columns"
            )
        self._secrets += redaction.password_in(cells[0])
        entry = cells[0], cells[1] if cells[1:] else self._values["plug"]
        self._validate_outlet(*entry)
        return entry


class Devices:
    def __init__(
        self, conf: cfg.ConfigOpts, driver: type[PowerDriver] | None = None
    ) -> None:
        """`driver` replaces every section's own, for the simulator.

        Its addresses are made up, so no name is then looked up.
        """
        names = group.sections(conf, power.FAMILY)
        self._devices = [Device(conf, name, driver) for name in names]
        self._resolver = None if driver else Resolver()
        #: When which hosts were last compared, and the result.
        self._last: tuple[float, set[str], Shared] = 0, set(), {}

    def __iter__(self) -> Iterator[Device]:
        return iter(self._devices)

    def of(self, host: str) -> list[Device]:
        """Return the host's devices, in the order in which to try them."""
        return [device for device in self._devices if device.reaches(host)]

    def fingerprints(self) -> dict[str, str]:
        return {device.name: device.fingerprint for device in self._devices}

    def cautions(self) -> list[tuple[str, str]]:
        """Return each risk that the sections run, with its remedy."""
        return [each for device in self._devices for each in device.cautions]

    def sharing(
        self, hosts: Collection[str], patience: float = 1, max_age: float = 0
    ) -> Shared:
        """Return, by device and host, another host on the same outlet.

        It blocks for `patience` seconds to look names up, in the order of
        `hosts`. Later answers count once the last result is `max_age` old.
        """
        at, compared, shared = self._last
        if time.monotonic() - at >= max_age or compared != set(hosts):
            shared = self._compare(hosts, patience)
            self._last = time.monotonic(), set(hosts), shared
        return shared

    def _compare(self, hosts: Collection[str], patience: float) -> Shared:
        found = {}
        for host in hosts:
            for device in self.of(host):
                # Such a device is not used for this host either.
                with contextlib.suppress(PowerError):
                    found[device.name, host] = device.outlet(host)
        if self._resolver is None:
            return outlets.shared(found, {})
        names = [
            each.device
            for each in found.values()
            if isinstance(each, outlets.Outlet)
            and outlets.is_name(each.device)
        ]
        return outlets.shared(found, self._resolver.addresses(names, patience))


def _digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _plain(value: object) -> object:
    """A set's order differs from one process to the next."""
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return str(value)


def _load_driver(conf: cfg.ConfigOpts, section: str) -> type[PowerDriver]:
    name = group.value(conf, section, power.DRIVER)
    option = f"[{section}] driver"
    if (usual := name.lower().replace("-", "_")) in power.OWN_DRIVERS:
        name = usual
    try:
        driver: type[PowerDriver] = drivers.load(drivers.POWER, name, option)
    except ConfigError:
        if not (usual.startswith("fence_") and program.find(usual)):
            raise
        raise ConfigError(
            f"{option}: write driver = fence_agent, and agent = {usual}"
        ) from None
    return driver


def _read_password(path: Path) -> str:
    lines = list(filter(None, map(str.strip, read_named(path))))
    if len(lines) != 1:
        raise ValueError(f"{path} must hold exactly one line")
    return lines[0]
