"""The whole lab: storage servers, compute hosts and controllers."""

from __future__ import annotations

import dataclasses
import json
import os
import shutil
import zlib
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tools.lab.daemons import Daemons
from tools.lab.report import Failure
from tools.miniceph.cluster import Cluster
from tools.minihost import ceph, network, product
from tools.minihost.host import INITRAMFS, PATIENCE, Host
from tools.minihost.kernel import Kernel
from tools.minihost.nfs import NfsServer
from tools.minihost.shell import call

STORAGES = ("nfs3", "nfs4", "cephfs", "rados")
#: The servers' ports on the switch.
NFS, CEPH = "nfs", "ceph"
_NFS_VERSIONS = {"nfs3": "3", "nfs4": "4.2"}
_STATE = "minihost.json"


def side_by_side(*jobs: Callable[[], object]) -> None:
    """Wait for them all, and raise the first failure."""
    with ThreadPoolExecutor(len(jobs) or 1) as pool:
        for started in [pool.submit(job) for job in jobs]:
            started.result()


@dataclasses.dataclass(frozen=True)
class Site:
    """Each guest mounts every storage, and each compute runs the agent."""

    directory: Path
    storages: Sequence[str] = STORAGES
    computes: Sequence[str] = ("c1", "c2")
    controllers: Sequence[str] = ("ctl1",)
    #: Further arguments for QEMU, by guest.
    qemu: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)

    @classmethod
    def load(cls, directory: Path) -> Site:
        if not (directory / _STATE).exists():
            raise Failure(f"there is no lab in {directory}")
        return cls(directory, **json.loads((directory / _STATE).read_text()))

    @property
    def daemons(self) -> Daemons:
        return Daemons(self.directory)

    @property
    def network(self) -> network.Network:
        unique = zlib.crc32(bytes(self.directory.resolve()))
        return network.Network(f"minihost-{unique:08x}")

    @property
    def clients(self) -> list[str]:
        return [*self.computes, *self.controllers]

    @property
    def servers(self) -> list[str]:
        needed = (NFS if s in _NFS_VERSIONS else CEPH for s in self.storages)
        return list(dict.fromkeys(needed))

    @property
    def nfs(self) -> NfsServer:
        return NfsServer(self.host(NFS))

    @property
    def ceph(self) -> ceph.CephServer:
        cluster = Cluster(
            self.directory / CEPH,
            address=network.address(self._number(CEPH)),
            namespace=self.network.namespace_of(CEPH),
        )
        return ceph.CephServer(cluster)

    def host(self, name: str) -> Host:
        if name not in (NFS, *self.clients):
            raise Failure(f"there is no guest {name}")
        more = list(self.qemu.get(name, ()))
        if name == NFS:
            more += NfsServer.qemu_arguments(self._disk)
        kernel = Kernel((self.directory / "kernel").readlink())
        number = self._number(name)
        return Host(name, number, self.daemons, self.network, kernel, more)

    def config(self, storage: str = "all") -> Path:
        """Return the product's configuration, for one storage or for all."""
        return self.directory / f"{storage}.conf"

    def path(self, storage: str) -> Path:
        """Return where a guest finds a storage of files."""
        return Path("/mnt", storage, f"avail-{storage}")

    def up(self) -> None:
        self._claim()
        try:
            self._prepare()
            servers = {NFS: self.nfs.start, CEPH: self.ceph.start}
            side_by_side(
                *(servers[name] for name in self.servers),
                *(self.host(name).power_on for name in self.clients),
            )
            side_by_side(*(partial(self._mount, x) for x in self.clients))
            self._initialise_storages()
            side_by_side(
                *(partial(self.start_agent, x) for x in self.computes)
            )
        except BaseException:
            self.down()
            raise

    def down(self) -> None:
        """Stop everything and drop the data. The logs stay."""
        self.daemons.stop(self.daemons.recorded())
        self.ceph.cluster.down()
        self.network.delete()
        self._disk.unlink(missing_ok=True)

    def power_on(self, name: str) -> None:
        """Bring a guest back to its work after a power cut."""
        if name == NFS:
            self.nfs.start()
            return
        self.host(name).power_on()
        self._mount(name)
        if name in self.computes:
            self.start_agent(name)

    def start_agent(self, name: str) -> None:
        host = self.host(name)
        log = host.log("agent")
        log.write_text("")
        host.spawn("agent", product.command("agent", self.config()))
        try:
            self.daemons.wait_for(
                f"the agent of {name}",
                lambda: "Writing the record" in log.read_text(),
                name,
                timeout=PATIENCE / 2,
            )
        except Failure as failure:
            raise Failure(str(failure), log) from None

    @property
    def _disk(self) -> Path:
        return self.directory / "nfs.disk"

    def _number(self, name: str) -> int:
        return [NFS, CEPH, *self.clients].index(name) + 1

    def _claim(self) -> None:
        directory, daemons = self.directory, self.daemons
        if os.geteuid():
            raise Failure("only root can make the lab's network namespaces")
        if len(self.clients) + 2 > network.MEMBERS:
            raise Failure(f"the switch has only {network.MEMBERS} ports")
        if any(map(daemons.running, daemons.recorded())):
            raise Failure(f"a lab is already running in {directory}")
        if (directory / _STATE).exists():
            self.down()
            shutil.rmtree(directory)
        elif directory.exists() and any(directory.iterdir()):
            raise Failure(f"{directory} is not empty")
        for folder in (daemons.logs, daemons.pids):
            folder.mkdir(parents=True)
        state = dataclasses.asdict(self)
        del state["directory"]
        (directory / _STATE).write_text(json.dumps(state))

    def _prepare(self) -> None:
        kernel = Kernel.fetch()
        (self.directory / "kernel").symlink_to(kernel.directory)
        kernel.write_initramfs(self.directory / INITRAMFS)
        product.compile_ahead()
        sections = {name: self._section(name) for name in self.storages}
        product.write_config(self.config(), sections)
        for name, section in sections.items():
            product.write_config(self.config(name), {name: section})
        self.network.create()
        if CEPH in self.servers:
            self.network.add_namespace(CEPH, self._number(CEPH))
        if NFS in self.servers:
            NfsServer.create_disk(self._disk)
            self.host(NFS).create()
        for name in self.clients:
            self.host(name).create()

    def _section(self, storage: str) -> dict[str, str]:
        if storage == "rados":
            return self.ceph.storage_section()
        path = str(self.path(storage))
        return {"compute_path": path, "controller_path": path}

    def _mount(self, name: str) -> None:
        host = self.host(name)
        for storage in self.storages:
            target = self.path(storage).parent
            if storage == "cephfs":
                mount = self.ceph.mount_command(target)
            elif version := _NFS_VERSIONS.get(storage):
                mount = self.nfs.mount_command(version, target)
            else:
                continue
            host.run(f"mkdir -p {target}\n{mount}")

    def _initialise_storages(self) -> None:
        host = self.host(self.computes[0])
        for name in self.storages:
            if name == "rados":
                init = ("storage", "init", name)
                command = product.command("cli", self.config(), *init)
                self.ceph.cluster.call(*command)
            else:
                host.run(f"cp -r {self._template(name)} {self.path(name)}")

    def _template(self, storage: str) -> Path:
        """Run `storage init` outside, as it takes a guest half a minute."""
        path = self.directory / "templates" / storage
        path.parent.mkdir(exist_ok=True)
        config = path.with_suffix(".conf")
        product.write_config(config, {storage: {"controller_path": str(path)}})
        call(*product.command("cli", config, "storage", "init", storage))
        return path
