"""The [power:NAME] sections, and which of them reach a host."""

import contextlib
import hashlib
import json
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from pathlib import Path

from oslo_config import cfg

from cloudmanager_avail.common import drivers
from cloudmanager_avail.common.text_io import read_lines
from cloudmanager_avail.conf import group, power
from cloudmanager_avail.errors import ConfigError, PowerError
from cloudmanager_avail.model.hosts import HostSet
from cloudmanager_avail.power import outlets
from cloudmanager_avail.power.base import PowerDriver, Target
from cloudmanager_avail.power.outlets import expand
from cloudmanager_avail.power.redaction import hide, password_in, without_login
from cloudmanager_avail.power.resolver import Resolver

Table = dict[str, tuple[str, str | None]]


class Device:
    """One section: a device, or a family of them."""

    def __init__(
        self, conf: cfg.ConfigOpts, name: str, driver: type[PowerDriver] | None
    ) -> None:
        self.name = name
        section = f"{power.FAMILY}:{name}"
        self._driver: type[PowerDriver] = driver or drivers.load(
            drivers.POWER,
            group.value(conf, section, power.DRIVER),
            f"[{section}] driver",
        )
        values = group.read(conf, section, [*power.OPTS, *self._driver.OPTS])
        self._values = values
        self._options = {o.dest: values[o.dest] for o in self._driver.OPTS}
        self.hosts: HostSet = values["hosts"]
        self.timeout: float = values["timeout"]
        self.check_interval: float = values["check_interval"]
        try:
            self._refuse_contradictions()
            self._driver.validate(values)
            self._validate_outlet(values["address"], None)
            path = values["address_file"]
            self._table = (
                _read_table(path, self._validate_outlet) if path else None
            )
            path = values["password_file"]
            self._password = (
                _read_password(path) if path else values["password"]
            )
        except ValueError as error:
            raise ConfigError(f"[{section}] {error}") from None

    @property
    def fingerprint(self) -> str:
        """A digest of the settings and the address table, without secrets."""
        values = self._values
        settings = {o.dest: values[o.dest] for o in power.OPTS if not o.secret}
        settings |= self._driver.public_options(values)
        settings["hosts"] = {p.lower() for p in values["hosts"].patterns}
        settings["address_file"] = self._table and {
            host: [without_login(each or "") for each in entry]
            for host, entry in self._table.items()
        }
        for name in ("address", "plug"):
            settings[name] = without_login(values[name] or "")
        text = json.dumps(settings, sort_keys=True, default=_plain)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def cautions(self) -> list[tuple[str, str]]:
        return [
            (f"[{power.FAMILY}:{self.name}] {text}", remedy)
            for text, remedy in self._driver.cautions_about(self._values)
        ]

    def reaches(self, host: str) -> bool:
        listed = self._table is None or host.lower() in self._table
        return listed and host in self._values["hosts"]

    def driver(self, host: str) -> PowerDriver:
        return self._driver(self._target(host))

    def hide_secrets(self, text: str, host: str) -> str:
        """Mask the host's passwords in what a driver said."""
        target = self._target(host)
        secrets = [target.password, *password_in(target.address or "")]
        for option in self._driver.OPTS:
            value = self._options[option.dest]
            if option.secret and isinstance(value, str):
                secrets.append(value)
        return hide(text, secrets)

    def _target(self, host: str) -> Target:
        address, plug = self._values["address"], self._values["plug"]
        if self._table is not None:
            address, listed_plug = self._table[host.lower()]
            plug = listed_plug or plug
        return Target(
            host,
            address and expand(address, host),
            plug and expand(plug, host),
            self._values["username"],
            self._password,
            self._options,
        )

    def _validate_outlet(self, address: str | None, plug: str | None) -> None:
        plug = plug or self._values["plug"]
        self._driver.validate_outlet(self._values, address or "", plug or "")

    def _refuse_contradictions(self) -> None:
        values = self._values
        if not values["hosts"]:
            raise ValueError("hosts: must not be empty")
        for name in ("address", "password"):
            if values[name] and values[f"{name}_file"]:
                raise ValueError(f"{name}: set it or {name}_file, not both")
        for name in ("address", "plug"):
            if re.search(r"[{}]", expand(values[name] or "", "name")):
                raise ValueError(
                    f"{name}: only {{host}} and {{short_host}} are filled in"
                )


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
        self._outlets: dict[outlets.Use, Hashable] = {}

    def __iter__(self) -> Iterator[Device]:
        return iter(self._devices)

    def of(self, host: str) -> list[Device]:
        """Return the host's devices, in the order in which to try them."""
        return [device for device in self._devices if device.reaches(host)]

    def fingerprints(self) -> dict[str, str]:
        return {device.name: device.fingerprint for device in self._devices}

    def cautions(self) -> list[tuple[str, str]]:
        """Return each risk that the sections run, with its remedy."""
        return [each for device in self._devices for each in device.cautions()]

    def sharing(
        self, hosts: Iterable[str], patience: float = 1
    ) -> dict[outlets.Use, str]:
        """Return, by device and host, another host on the same outlet.

        It blocks for `patience` seconds to look names up, in the order of
        `hosts`. Later answers count from the next call on.
        """
        found = self._outlets_of(hosts)
        return outlets.shared(found, self._addresses(found, patience))

    def look_up(self, hosts: Iterable[str], patience: float = 0) -> None:
        """Look up the devices' names, so that `sharing` knows them all."""
        self._addresses(self._outlets_of(hosts), patience)

    def _outlets_of(self, hosts: Iterable[str]) -> dict[outlets.Use, Hashable]:
        found = {}
        for host in hosts:
            for device in self.of(host):
                use = device.name, host
                with contextlib.suppress(PowerError):
                    if use not in self._outlets:
                        self._outlets[use] = device.driver(host).outlet()
                    found[use] = self._outlets[use]
        return found

    def _addresses(
        self, found: dict[outlets.Use, Hashable], patience: float
    ) -> dict[str, list[str]]:
        if self._resolver is None:
            return {}
        names = [
            each.device
            for each in found.values()
            if isinstance(each, outlets.Outlet)
            and outlets.is_name(each.device)
        ]
        return self._resolver.addresses(names, patience)


def _plain(value: object) -> object:
    """A set's order differs from one process to the next."""
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return str(value)


def _lines(option: str, path: Path) -> list[str]:
    try:
        return [line.strip() for line in read_lines(path)]
    except OSError as error:
        raise ValueError(f"{option}: {path}: {error.strerror}") from None
    except ConfigError as error:
        raise ValueError(f"{option}: {error}") from None


def _read_password(path: Path) -> str:
    lines = list(filter(None, _lines("password_file", path)))
    if len(lines) != 1:
        raise ValueError(f"password_file: {path} must hold exactly one line")
    return lines[0]


def _read_table(
    path: Path, validate: Callable[[str, str | None], None]
) -> Table:
    table: Table = {}
    for number, line in enumerate(_lines("address_file", path), 1):
        words = re.sub(r"(^|\s)#.*", "", line).split()
        place = f"address_file: {path}, line {number}"
        if len(words) in (2, 3):
            entry = words[1], words[2] if len(words) == 3 else None
            try:
                validate(*entry)
            except ValueError as error:
                raise ValueError(f"{place}: {error}") from None
            if table.setdefault(words[0].lower(), entry) != entry:
                host = without_login(words[0])
                raise ValueError(f"{place}: {host} has two addresses")
        elif words:
            raise ValueError(f"{place}: expected HOST ADDRESS [PLUG]")
    return table
