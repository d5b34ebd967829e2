"""A Ceph cluster of one monitor, one manager, one OSD and perhaps an MDS."""

from __future__ import annotations

import dataclasses
import json
import platform
import shutil
import subprocess
import uuid
from pathlib import Path
from typing import Any

from tools.lab.daemons import LOOPBACK, Command, Daemons, check_port_free
from tools.lab.report import Failure
from tools.miniceph import release

DEFAULT_PORT = 26300
PORTS = 40
FILE_SYSTEM = "cephfs"
_STATE = "miniceph.json"
_CONF = """\
[global]
fsid = {fsid}
mon host = v2:{address}:{port}
keyring = {directory}/$name.keyring
run dir = {directory}
crash dir = {directory}/crash
admin socket =
log file =
log to stderr = false
err to stderr = true
auth allow insecure global id reclaim = false
mon allow pool size one = true
mon warn on pool no redundancy = false
osd pool default size = 1
osd pool default pg autoscale mode = off
osd crush chooseleaf type = 0
[mon]
mon data = {directory}/mon
mon cluster log file = {directory}/log/cluster.log
mon data avail crit = 1
mon data avail warn = 1
paxos propose interval = 0.05
mgr initial modules =
[mgr]
mgr data = {directory}/mgr
{listen}
[mds]
mds data = {directory}/mds
{listen}
[osd]
osd data = {directory}/osd
# Without one it does not answer `ceph tell`.
admin socket = {directory}/osd.asok
# Debian 13's default is a relative path, with which RBD cannot work.
osd class dir = /usr/lib/{machine}-linux-gnu/rados-classes
bluestore block size = 4G
cluster addr = {address}
{listen}
"""
_LISTEN = """\
public addr = {address}
ms bind msgr1 = false
ms bind port min = {first}
ms bind port max = {last}"""


@dataclasses.dataclass(frozen=True)
class Cluster:
    """It has cephx on, and its data outlives a kill of its daemons."""

    directory: Path
    port: int = DEFAULT_PORT
    #: Other than loopback only inside a network namespace of the lab's own.
    address: str = LOOPBACK
    namespace: str | None = None

    @classmethod
    def load(cls, directory: Path) -> Cluster:
        if not (directory / _STATE).exists():
            raise Failure(f"there is no Ceph in {directory}")
        return cls(directory, **json.loads((directory / _STATE).read_text()))

    @property
    def conf(self) -> Path:
        return self.directory / "ceph.conf"

    @property
    def daemons(self) -> Daemons:
        """They are named mon, mgr, osd and mds."""
        return Daemons(self.directory, CEPH_CONF=str(self.conf))

    @property
    def _usr(self) -> Path:
        """A link to its programs, if they are another release's."""
        return self.directory / "usr"

    def keyring(self, name: str) -> Path:
        return self.directory / f"{name}.keyring"

    def up(self, *pools: str, cephfs: bool = False) -> None:
        self._claim()
        try:
            self._create_monitor()
            self._create("mgr.a", mon="allow profile mgr", osd="allow *")
            self._create_osd()
            for pool in pools:
                self.add_pool(pool)
            if cephfs:
                self._create_file_system()
        except BaseException:
            self.down()
            raise

    def down(self) -> None:
        """Stop the daemons and drop their data. The logs stay."""
        self.daemons.stop(self.daemons.recorded())
        for name in ("mon", "osd"):
            shutil.rmtree(self.directory / name, ignore_errors=True)

    def start(self, daemon: str) -> None:
        """Start a daemon, at first or after `daemons.kill`."""
        name = "0" if daemon == "osd" else "a"
        command = self._inside(f"ceph-{daemon}", "-f", "-i", name)
        self.daemons.spawn(daemon, command)

    def call(self, *command: str | Path) -> str:
        """Run one of Ceph's programs as the administrator."""
        done = subprocess.run(
            self._inside(*command),
            env=self.daemons.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=120,
        )
        if done.returncode:
            words = " ".join(map(str, command))
            raise Failure(f"{words}: {done.stderr.strip()}")
        return done.stdout

    def ceph(self, *arguments: str) -> Any:
        answer = self.call("ceph", "--format=json", *arguments)
        return json.loads(answer.strip() or "null")

    def add_pool(self, pool: str, application: str = "rbd") -> None:
        self.ceph("osd", "pool", "create", pool, "4")
        self.ceph("osd", "pool", "application", "enable", pool, application)

    def add_key(self, name: str, **capabilities: str) -> Path:
        """Make a key such as `client.nova`, where `conf` finds it."""
        pairs = [word for pair in capabilities.items() for word in pair]
        path = self.keyring(name)
        path.write_text(
            self.call("ceph", "auth", "get-or-create", name, *pairs)
        )
        return path

    def _inside(self, *command: str | Path) -> Command:
        if self._usr.is_symlink():
            command = (*release.enter(self._usr), *command)
        if self.namespace:
            command = ("ip", "netns", "exec", self.namespace, *command)
        return command

    def _claim(self) -> None:
        directory, daemons = self.directory, self.daemons
        if any(map(daemons.running, daemons.recorded())):
            raise Failure(f"a Ceph is already running in {directory}")
        if (directory / _STATE).exists():
            shutil.rmtree(directory)
        elif directory.exists() and any(directory.iterdir()):
            raise Failure(f"{directory} is not empty")
        if not self.namespace:
            if self.address != LOOPBACK:
                raise Failure("an address needs a network namespace")
            check_port_free(self.port, "another port")
        usr = release.usr()
        for name in ("log", "pid", "mgr", "mds", "osd"):
            (directory / name).mkdir(parents=True)
        if usr:
            self._usr.symlink_to(usr)
        state = dataclasses.asdict(self)
        del state["directory"]
        (directory / _STATE).write_text(json.dumps(state))

    def _create_monitor(self) -> None:
        fsid, address, port = str(uuid.uuid4()), self.address, self.port
        listen = _LISTEN.format(
            address=address, first=port + 1, last=port + PORTS - 1
        )
        fields = dataclasses.asdict(self) | {"machine": platform.machine()}
        self.conf.write_text(_CONF.format(fsid=fsid, listen=listen, **fields))
        admin, own = self.keyring("client.admin"), self.keyring("mon.a")
        everything = [
            word
            for daemon in ("mon", "mgr", "osd", "mds")
            for word in ("--cap", daemon, "allow *")
        ]
        create = ("ceph-authtool", "--gen-key", "--create-keyring")
        self.call(*create, admin, "--name=client.admin", *everything)
        self.call(*create, own, "--name=mon.", "--import-keyring", admin)
        monmap = self.directory / "monmap"
        member = ("--addv", "a", f"[v2:{address}:{port}]")
        self.call("monmaptool", "--create", *member, "--fsid", fsid, monmap)
        self.call("ceph-mon", "--mkfs", "-i", "a", "--monmap", monmap)
        self.start("mon")

    def _create(self, name: str, **capabilities: str) -> None:
        self.add_key(name, **capabilities)
        self.start(name.partition(".")[0])

    def _create_osd(self) -> None:
        identity = str(uuid.uuid4())
        self.ceph("osd", "new", identity)
        self.add_key(
            "osd.0",
            mon="allow profile osd",
            mgr="allow profile osd",
            osd="allow *",
        )
        self.call("ceph-osd", "-i", "0", "--mkfs", "--osd-uuid", identity)
        self.start("osd")
        self.wait_for_osd()

    def wait_for_osd(self) -> None:
        self.daemons.wait_for(
            "the OSD to be up",
            lambda: self.ceph("osd", "stat")["num_up_osds"],
            "mon",
            "osd",
        )

    def _create_file_system(self) -> None:
        pools = f"{FILE_SYSTEM}-metadata", f"{FILE_SYSTEM}-data"
        for pool in pools:
            self.add_pool(pool, "cephfs")
        self.ceph("fs", "new", FILE_SYSTEM, *pools)
        self._create(
            "mds.a",
            mon="allow profile mds",
            mgr="allow profile mds",
            osd="allow rwx",
            mds="allow *",
        )
        self.daemons.wait_for(
            "the MDS to be active",
            lambda: "up:active" in self.call("ceph", "mds", "stat"),
            "mds",
        )
