"""A compute host: a libvirtd with its QEMUs, a nova-compute, and a switch."""

from __future__ import annotations

import contextlib
import dataclasses
import fcntl
import os
import platform
import shutil
import signal
import uuid
from collections.abc import Iterator
from pathlib import Path

from tools.lab import namespaces
from tools.lab.daemons import Command, Daemons
from tools.lab.process import Process
from tools.minicloud.places import VENV
from tools.minicompute import ovn

#: Where a host keeps its servers' own disks. Its name begins with this.
KINDS = ("rbd", "shared", "local")
#: libvirtd would ask DNS about a host name with no dot.
DOMAIN = ".test"
DRIVERS = Path(
    f"/usr/lib/{platform.machine()}-linux-gnu/libvirt/connection-driver"
)
# In its own user namespace libvirtd is not root, so it runs as a session,
# which keeps all its files in its home and leaves cgroups and the firewall
# alone. That home is mounted on /run because socket paths must be short.
# The shell stays, as the first process, to reap QEMUs that have exited.
_LIBVIRTD = """
mount --bind "$1" /run && hostname "$2" || exit
export HOME=/run XDG_RUNTIME_DIR=/run XDG_CONFIG_HOME=/run/etc
export LIBVIRT_DRIVER_DIR=/run/drivers
unshare --map-user=nobody --map-group=nogroup /usr/sbin/libvirtd
exit
"""
# As in Kolla's container, it is root and has /etc/libvirt and /var to itself.
_ROOT_LIBVIRTD = """
mount --bind "$1" /run && hostname "$2" || exit
mount -t overlay -o lowerdir=/run/etc:/etc own /etc || exit
mount --bind /run/etc/libvirt /etc/libvirt || exit
for each in lib log cache; do mount -t tmpfs own /var/$each || exit; done
for each in passwd group; do
    cp /etc/$each /run && mount --bind /run/$each /etc/$each || exit
done
echo libvirt-qemu:x:64055:64055::/: >>/etc/passwd
echo libvirt-qemu:x:64055: >>/etc/group
mkdir -p /var/log/kolla/libvirt
LIBVIRT_DRIVER_DIR=/run/drivers /usr/sbin/libvirtd
exit
"""
# libvirt refuses 127.0.0.1 here, and would otherwise listen on every address.
_MIGRATION = 'migration_host = "127.0.0.2"\nmigration_address = "127.0.0.2"\n'
# So that root leaves this machine's cgroups, devices and files as they are.
_ROOT_QEMU = """user = "root"
group = "root"
security_driver = "none"
dynamic_ownership = 0
remember_owner = 0
cgroup_controllers = []
namespaces = []
"""
# To describe a host, os-brick's other connectors write to /etc and call ports
# that are not the lab's.
_NOVA_COMPUTE = """
from nova.cmd.compute import main
from os_brick.initiator import connector
rbd = "os_brick.initiator.connectors.rbd.RBDConnector"
connector.unix_connector_list[:] = [rbd]
main()
"""
_BIND = 'mount --bind "$0" "$1"; shift; exec "$@"'
_SECRET = """<secret ephemeral='no' private='no'><uuid>{}</uuid>
<usage type='ceph'><name>ceph</name></usage></secret>
"""


def _bound(source: Path, target: Path, command: Command) -> Command:
    return ["unshare", "--mount", "sh", "-ec", _BIND, source, target, *command]


@dataclasses.dataclass(frozen=True)
class Host:
    """Its nova-compute is recorded as NAME, other parts as NAME.PART."""

    name: str
    daemons: Daemons

    @property
    def kind(self) -> str:
        return self.name.partition("-")[0]

    @property
    def config(self) -> Path:
        return self.daemons.directory / "etc" / f"{self.name}.conf"

    @property
    def directory(self) -> Path:
        return self.daemons.directory / "data" / self.name

    @property
    def instances(self) -> Path:
        return self.directory / "instances"

    @property
    def local_path(self) -> Path:
        """Where each local host sees its own, as a live migration needs."""
        return self.daemons.directory / "data" / "instances"

    @property
    def uri(self) -> str:
        kind = "system" if self._as_root.exists() else "session"
        return f"qemu+unix:///{kind}?socket={self._socket}"

    @property
    def sockets(self) -> Path:
        """What its libvirtd has as /run/libvirt."""
        return self._home / "libvirt"

    @property
    def network(self) -> Path:
        """Its namespace, if it has an address of its own."""
        return self.directory / "network"

    @property
    def switch(self) -> ovn.Database:
        """Its Open vSwitch's database, if the lab has Neutron."""
        return ovn.Database(self.directory / "ovs/conf.db")

    @property
    def _boot_id(self) -> Path:
        return self.directory / "boot_id"

    @property
    def _home(self) -> Path:
        return self.directory / "run"

    @property
    def _socket(self) -> Path:
        return self.sockets / "libvirt-sock"

    @property
    def _as_root(self) -> Path:
        return self.directory / "libvirtd-is-root"

    @property
    def _power(self) -> Path:
        return self.directory / "powered"

    def create(self, libvirtd_conf: Path | None = None) -> None:
        """With that file, its libvirtd runs as root."""
        settings = self._home / "etc/libvirt"
        (settings / "secrets").mkdir(parents=True)
        daemon = f'host_uuid = "{uuid.uuid4()}"\n'
        qemu = 'stdio_handler = "file"\nmax_core = 0\n' + _MIGRATION
        if libvirtd_conf:
            self._as_root.touch()
            daemon, qemu = (
                daemon + libvirtd_conf.read_text(),
                qemu + _ROOT_QEMU,
            )
        (settings / "libvirtd.conf").write_text(daemon)
        (settings / "qemu.conf").write_text(qemu)
        (self._home / "drivers").mkdir()
        for driver in ("qemu", "secret", "nodedev"):
            name = f"libvirt_driver_{driver}.so"
            (self._home / "drivers" / name).symlink_to(DRIVERS / name)

    def share_accounts(self, passwd: str, group: str) -> None:
        """A root libvirtd refuses a client whom these files do not name."""
        (self._home / "passwd").write_text(passwd)
        (self._home / "group").write_text(group)

    def add_ceph_secret(self, identity: str, key: str) -> None:
        """libvirtd reads it when it starts."""
        path = self._home / "etc/libvirt/secrets" / identity
        path.with_suffix(".xml").write_text(_SECRET.format(identity))
        path.with_suffix(".base64").touch(mode=0o600)
        path.with_suffix(".base64").write_text(key)

    def is_on(self) -> bool:
        """A host that has crashed still has power."""
        return self._power.exists() or bool(self.processes())

    def give_power(self) -> None:
        """It is on and runs nothing, as if it were still in its firmware."""
        self._power.touch()

    def power_on(self) -> None:
        """Start libvirtd, Open vSwitch and nova-compute, unless they run."""
        with self._switching():
            self.give_power()
            if not self.daemons.running(f"{self.name}.libvirtd"):
                self.start_libvirtd()
            if self.switch.path.exists():
                self._start_open_vswitch()
            if not self.daemons.running(self.name):
                self.start_compute()

    def power_off(self) -> None:
        with self._switching():
            self.kill()
            self._power.unlink(missing_ok=True)

    @contextlib.contextmanager
    def _switching(self) -> Iterator[None]:
        """Or a boot would go on starting processes after a power-off."""
        with (self.directory / "switch").open("w") as switch:
            fcntl.flock(switch, fcntl.LOCK_EX)
            yield

    def start_libvirtd(self) -> None:
        # A boot empties /run. Old pids would be other processes' now.
        shutil.rmtree(self.sockets, ignore_errors=True)
        if self.switch.path.exists():
            namespaces.remove_taps(self.network)
        self._boot_id.write_text(f"{uuid.uuid4()}\n")
        unshare = ["unshare", "--mount-proc", "--pid", "--uts", "--fork"]
        text = _ROOT_LIBVIRTD if self._as_root.exists() else _LIBVIRTD
        script = ["sh", "-c", text, "sh", str(self._home)]
        self.spawn("libvirtd", [*unshare, *script, self.name + DOMAIN])
        name = f"{self.name}.libvirtd"
        self.daemons.wait_for("its socket", self._socket.exists, name)

    def _start_open_vswitch(self) -> None:
        for part, command in ovn.switch_parts(self.switch).items():
            if not self.daemons.running(f"{self.name}.{part}"):
                self.spawn(part, command, **self.switch.env)

    def start_compute(self) -> None:
        python, config = VENV / "bin/python", f"--config-file={self.config}"
        command = self._with_disks([python, "-c", _NOVA_COMPUTE, config])
        if self.switch.path.exists():
            # It makes the guests' taps, which must be beside the switch.
            command = [*namespaces.enter(self.network), *command]
        self.daemons.spawn(self.name, command)

    def kill_compute(self) -> None:
        self.daemons.kill(self.name)

    def spawn(self, part: str, command: Command, **env: str) -> None:
        """Start a process, such as an agent, that dies with the host."""
        boot_id = Path("/proc/sys/kernel/random/boot_id")
        command = self._with_disks(_bound(self._boot_id, boot_id, command))
        if self.network.exists():
            command = [*namespaces.enter(self.network), *command]
        self.daemons.spawn(f"{self.name}.{part}", command, **env)

    def _with_disks(self, command: Command) -> Command:
        if self.kind != "local":
            return command
        return _bound(self.instances, self.local_path, command)

    def processes(self) -> list[Process]:
        """The QEMUs are among them, as their pid namespace adopts them."""
        return [
            member
            for name in self.daemons.recorded()
            if name.partition(".")[0] == self.name
            and (process := self.daemons.running(name))
            for member in process.family()
        ]

    def send(self, number: signal.Signals) -> list[Process]:
        """Signal all its processes, and return them."""
        processes = self.processes()
        for process in filter(Process.alive, processes):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process.pid, number)
        return processes

    def kill(self) -> None:
        """Crash it, and wait until its processes are gone."""
        # Frozen first, no part can tell Nova that another has died.
        self.send(signal.SIGSTOP)
        killed = self.send(signal.SIGKILL)
        self.daemons.wait_for(
            f"{self.name} to die",
            lambda: not any(map(Process.alive, killed)),
            interval=0.02,
        )

    def qemu(self, server_id: str) -> Process | None:
        """Return the QEMU of a server, if it runs here."""
        for process in self.processes():
            with contextlib.suppress(OSError):
                line = Path(f"/proc/{process.pid}/cmdline").read_text()
                if f"\0-uuid\0{server_id}\0" in line:
                    return process
        return None

    def console(self, server_id: str) -> str:
        """Return what a server has printed, as this host's folder has it."""
        path = self.instances / server_id / "console.log"
        return path.read_text(errors="replace") if path.exists() else ""
