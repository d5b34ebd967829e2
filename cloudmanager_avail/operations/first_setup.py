"""`setup`: a first configuration, from the files that a site already has."""

import contextlib
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from cloudmanager_avail.common.text import counted, one_line
from cloudmanager_avail.common.text_io import read_named
from cloudmanager_avail.compute.client import asking
from cloudmanager_avail.compute.lookups import CINDER, Lookups
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.conf import check, nova, writing
from cloudmanager_avail.conf.load import PROJECT
from cloudmanager_avail.conf.nova_conf import NovaConf
from cloudmanager_avail.errors import ConfigError, Error, NovaError, PowerError
from cloudmanager_avail.power import ironic
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.storage import record

POOL = "avail"
AGENT, CONTROLLER, WITNESS = "avail-agent", "avail-controller", "avail-witness"
OWN_FILE, AGENTS_FILE = f"{PROJECT}.conf", f"{PROJECT}-agent.conf"
# As Cinder's RBD driver writes it: cluster, ceph.conf, fsid, user and pool.
_LOCATION = re.compile(r"[^:]*:[^:]*:([0-9a-f-]{36}):[^:]*:(.+)")
_NAMED, _IRONIC_WITHIN = 5, 10
_STAND_IN = {"# Add the credentials of a user who has the admin role.": None}


@dataclass(frozen=True)
class Choices:
    nova_conf: Sequence[Path]
    output: Path
    ceph_conf: Path | None = None
    folder: Path | None = None
    agent: bool = True
    #: Its address, or an empty one for that of the catalog.
    ironic: str | None = None
    redfish: Path | None = None
    ipmi: Path | None = None


class Key(TypedDict):
    user: str
    mon: str
    osd: str


@dataclass
class Result:
    found: list[str] = field(default_factory=list)
    #: What the operator must settle.
    missing: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    #: To create in Ceph: a pool for the records, and keys.
    ceph_pool: str | None = None
    ceph_keys: list[Key] = field(default_factory=list)
    ceph_commands: list[str] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)


def run(choices: Choices) -> Result:
    """If it raises for a bad choice, it has written nothing."""
    if choices.folder and not choices.agent:
        raise Error("only agents write to --folder, so leave out --no-agent")
    output = choices.output
    for path in (output / OWN_FILE, *output.glob(f"{OWN_FILE}.d/*.conf")):
        _require_blank(path)
    draft = _Draft(choices)
    files = dict(draft.files())
    for path in files:
        _require_blank(path)
    for path, text in files.items():
        writing.add(path, text)
        draft.result.written.append(str(path))
    return draft.result


def _require_blank(path: Path) -> None:
    if not writing.is_blank(path):
        raise Error(
            f"{path} is in use, and is left as it is: move it away, or write "
            "elsewhere with --output"
        )


def ceph_keys(records: bool, disk_pools: Sequence[str]) -> list[Key]:
    """None of them can read or write a guest's data."""
    grants = {}
    if records:
        reads = f"allow r pool={POOL}, allow w pool={POOL} object_prefix"
        grants[AGENT] = f"{reads} {record.HOSTS}/"
        grants[CONTROLLER] = f"{reads} {record.MARKER}"
    if disk_pools:
        grants[WITNESS] = ", ".join(
            f"allow r pool={pool} object_prefix rbd_id., "
            f"allow r class-read pool={pool} object_prefix rbd_header."
            for pool in disk_pools
        )
    return [Key(user=x, mon="allow r", osd=osd) for x, osd in grants.items()]


def ceph_commands(pool: str | None, keys: Sequence[Key]) -> Iterator[str]:
    if pool:
        yield f"ceph osd pool create {pool} 8"
        yield f"ceph osd pool application enable {pool} {PROJECT}"
    for key in keys:
        name = f"client.{key['user']}"
        rights = shlex.join(["mon", key["mon"], "osd", key["osd"]])
        yield f"ceph auth get-or-create {name} -o {_keyring(key)} {rights}"


def _keyring(key: Key) -> str:
    return f"ceph.client.{key['user']}.keyring"


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if names[_NAMED:] else ""
    return one_line(", ".join(names[:_NAMED])) + more


class _Draft:
    """Asks Keystone, Nova, Cinder and Ironic, and changes nothing."""

    def __init__(self, choices: Choices) -> None:
        self.result, self._choices = Result(), choices
        self._found, self._missing = self.result.found, self.result.missing
        self._site = NovaConf(choices.nova_conf)
        self._found.append(f"read {', '.join(map(str, self._site.paths))}")
        #: Empty until Nova has answered.
        self._hosts: list[str] = []
        self._nova = self._login()
        self._ceph_conf = choices.ceph_conf or self._site.ceph_conf()
        self._tables: dict[Path, str] = {}
        #: The hosts for which a power device was found.
        self._switched: set[str] = set()

    def files(self) -> Iterator[tuple[Path, str]]:
        """The controller's is last, so that it marks a whole set."""
        bus, ceph = self._bus(), self._ceph()
        storages = self._storages(bool(ceph))
        witnesses = ["record"] * self._choices.agent + ["rbd"] * bool(ceph)
        own = {
            check.GROUP: {
                "enabled": True,
                "witnesses": ", ".join(witnesses),
                "# At 0 it only reports. Set 1 to switch recovery on.": None,
                "max_down_hosts": 0,
            },
            **storages[CONTROLLER],
            **({"ceph": ceph} if ceph else {}),
            **self._power(),
            nova.GROUP: (self._nova or _STAND_IN) | bus,
        }
        self.result.next_steps += self._next_steps(storages[AGENT])
        output = self._choices.output
        yield from self._tables.items()
        if storages[AGENT]:
            yield output / AGENTS_FILE, writing.as_text(storages[AGENT])
        yield output / OWN_FILE, writing.as_text(own)

    def _login(self) -> dict[str, Any]:
        """Return the first that is an administrator's, or else the first."""
        logins, refusals = dict(self._site.logins()), []
        absent = {
            login.pop(name): None
            for login in logins.values()
            for name in ("cafile", "certfile", "keyfile")
            if name in login and not Path(login[name]).exists()
        }
        self._missing += [
            f"{path} is not on this machine, so [nova] does without it"
            for path in absent
        ]
        for section, login in logins.items():
            try:
                self._hosts = self._hosts_seen_by(login)
            except (ConfigError, NovaError) as error:
                refusals.append(f"[{section}]: {error}")
                continue
            hosts = counted(len(self._hosts), "compute host")
            self._found.append(f"Nova takes the user of [{section}]: {hosts}")
            return login
        why = refusals[0] if refusals else "nova.conf has no credentials"
        self._missing.append(f"[nova] needs an administrator's login ({why})")
        return next(iter(logins.values()), {})

    def _hosts_seen_by(self, login: dict[str, str]) -> list[str]:
        cloud = Nova(nova.read(writing.loaded({nova.GROUP: login})))
        roles = cloud.roles()
        if roles is not None and "admin" not in map(str.lower, roles):
            raise NovaError("its user lacks the admin role")
        hosts = {each.host for each in cloud.services()}
        with contextlib.suppress(NovaError):
            hosts.difference_update(cloud.ironic_hosts())
        return sorted(hosts)

    def _bus(self) -> dict[str, Any]:
        option = {"bus_url": self._site.bus_url()}
        try:
            buses = nova.read_buses(writing.loaded({nova.GROUP: option}))
        except ConfigError:
            buses = []
        if not buses:
            self._missing.append(
                "[nova] bus_url: nova.conf has no transport_url for RabbitMQ "
                "with a user and a password"
            )
            return {}
        self._found.append(f"the bus is at {one_line(buses[0][0].host)}")
        self._missing += [
            f"[nova] bus_url names {path}, which is not on this machine"
            for path in (buses[0][0].tls or {}).values()
            if not Path(path).exists()
        ]
        return option

    def _ceph(self) -> dict[str, Any]:
        """Return [ceph], if any disks are there."""
        vms, volumes = self._site.vms_pool(), self._volume_pools()
        if not (pools := list(dict.fromkeys(filter(None, [vms, *volumes])))):
            return {}
        for pool in pools:
            # It becomes a part of a key's capabilities.
            if not re.fullmatch(r"[\w.-]+", pool):
                raise Error(f"{one_line(pool, 60)!r} is no plain pool's name")
        self._found.append(f"disks are in the Ceph pools {', '.join(pools)}")
        if not self._ceph_conf.exists():
            beside = self._site.paths[0].with_name(self._ceph_conf.name)
            source = beside if beside.exists() else "your cluster's ceph.conf"
            self._missing.append(f"copy {source} to {self._ceph_conf}")
        records = self._choices.agent and not self._choices.folder
        result = self.result
        result.ceph_pool = POOL if records else None
        result.ceph_keys = ceph_keys(records, pools)
        result.ceph_commands += ceph_commands(
            result.ceph_pool, result.ceph_keys
        )
        return {
            "ceph_conf": self._ceph_conf,
            "user": WITNESS,
            "vms_pool": vms,
            "volume_pools": ", ".join(volumes),
        }

    def _volume_pools(self) -> list[str]:
        """Cinder's file is on other machines, but its scheduler tells them."""
        try:
            if not self._hosts:
                raise NovaError("there is no login")
            settings = nova.read(writing.loaded({nova.GROUP: self._nova}))
            with asking("ask Cinder for its pools"):
                if (lookups := Lookups(settings)).lacks(CINDER):
                    return []
                url = "/scheduler-stats/get_pools?detail=true"
                places = [
                    str(each["capabilities"].get("location_info"))
                    for each in lookups.get(CINDER, url)["pools"]
                ]
        except NovaError as error:
            self._missing.append(
                "if Cinder keeps volumes in Ceph, add its pools to [ceph] "
                f"volume_pools and to the key of {WITNESS} ({error})"
            )
            return []
        text = ""
        with contextlib.suppress(ConfigError):
            text = "".join(read_named(self._ceph_conf)).lower()
        # The witness asks one cluster.
        return sorted(
            {
                found[2]
                for found in filter(None, map(_LOCATION.fullmatch, places))
                if found[1] in text or "fsid" not in text
            }
        )

    def _storages(self, has_ceph: bool) -> dict[str, dict[str, Any]]:
        """Return the sections of the agents, and those of the controller."""
        folder, sides = self._choices.folder, (AGENT, CONTROLLER)
        if folder:
            paths = {"compute_path": folder, "controller_path": folder}
            return {each: {"storage:shared": paths} for each in sides}
        if not has_ceph:
            doubts = "".join(f"; also, {each}" for each in self._missing)
            raise Error(
                "no disk was found in Ceph, so the agents need a shared "
                f"folder: give --folder{doubts}"
            )
        pool = {"driver": "rados", "ceph_conf": self._ceph_conf, "pool": POOL}
        return {
            each: {"storage:ceph": pool | {"user": each}}
            if self._choices.agent
            else {}
            for each in sides
        }

    def _power(self) -> dict[str, dict[str, Any]]:
        """Ironic comes first, since it would undo another's power-off."""
        choices, sections = self._choices, {}
        if choices.ironic is not None:
            sections["power:1-ironic"] = self._ironic(choices.ironic)
        for driver in ("redfish", "ipmi"):
            if table := getattr(choices, driver):
                sections[f"power:2-{driver}"] = self._table(driver, table)
        if not sections:
            self._missing.append(
                "no host has a power device: add a [power:NAME] section, as "
                "--redfish, --ipmi and --ironic do"
            )
        elif lacking := sorted(set(self._hosts) - self._switched):
            self._missing.append(f"no power device for {_some(lacking)}")
        return sections

    def _table(self, driver: str, table: Path) -> dict[str, Any]:
        section: dict[str, Any] = {"driver": driver, "address_file": table}
        [device] = Devices(writing.loaded({f"power:{driver}": section}))
        self._switched.update(filter(device.reaches, self._hosts))
        lines = counted(len(device.lines), "device")
        self._found.append(f"{table} lists {lines}")
        if not all(device.driver(x).target.password for x in device.lines):
            self._missing.append(
                f"[power:2-{driver}] needs username and password, since not "
                "every line of its table has them"
            )
        # The controller's user may not be able to reach the original.
        copy = section["address_file"] = (
            self._choices.output / f"{driver}.table"
        )
        self._tables[copy] = "\n".join(read_named(table))
        if driver == "redfish":
            section["# For devices whose certificates are not public:"] = None
            section[f"#ca_file = {self._choices.output}/bmc-ca.pem"] = None
        return section

    def _ironic(self, address: str) -> dict[str, Any]:
        section = {"driver": "ironic", "plug": "{short_host}"}
        if address:
            section |= {"address": address, **self._site.ironic_login()}
        sections = {"power:ironic": section, nova.GROUP: self._nova}
        [device] = Devices(writing.loaded(sections))
        api: ironic.Api = device.driver("any").target.shared
        try:
            nodes = set(api.names(_IRONIC_WITHIN))
        except PowerError as error:
            self._switched.update(self._hosts)
            self._missing.append(
                "[power:1-ironic] may need username and password, and its "
                f"plug must give each host's node ({error})"
            )
            return section
        whole = {x for x in self._hosts if x in nodes}
        short = {x for x in self._hosts if x.partition(".")[0] in nodes}
        if len(whole) > len(short):
            section["plug"] = "{host}"
        self._switched |= (named := max(short, whole, key=len))
        self._found.append(f"Ironic has {counted(len(named), 'host')}")
        if named and len(named) < len(self._hosts):
            section["hosts"] = ", ".join(sorted(named))
        return section

    def _next_steps(self, agents: writing.Sections) -> Iterator[str]:
        here, there = "On this machine:", "On each compute host:"
        install = f"install -m 640 -g {PROJECT}"
        beside = shlex.quote(f"{self._ceph_conf.parent}/")
        for key in self.result.ceph_keys:
            where = there if key["user"] == AGENT else here
            yield f"{where} {install} {_keyring(key)} {beside}"
        for section in agents:
            yield f"{here} {PROJECT} storage init {section.partition(':')[2]}"
            if folder := self._choices.folder:
                hosts = shlex.quote(str(folder / record.HOSTS))
                yield f"{here} install -d -m 2775 -g {PROJECT} {hosts}"
            yield f"{there} {install} {AGENTS_FILE} /etc/{PROJECT}/"
            yield f"{there} systemctl enable --now {PROJECT}-agent"
        yield f"{here} systemctl enable --now {PROJECT}-controller"
        yield f"{here} {PROJECT} doctor"
