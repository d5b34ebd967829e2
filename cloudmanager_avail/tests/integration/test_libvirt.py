"""A real libvirtd with QEMU guests, as an unprivileged session."""

import contextlib
import os
import pwd
import signal
import tempfile
from pathlib import Path

import libvirt

from cloudmanager_avail.storage import files
from cloudmanager_avail.tests.helpers import (
    CHECK,
    Daemon,
    cli_json,
    command,
    read_record,
    wait_until,
    write_config,
)

GUEST = """<domain type='qemu'><name>{}</name><memory unit='MiB'>32</memory>
<os><type arch='x86_64'>hvm</type></os></domain>"""


class Libvirtd:
    def __init__(self, stack):
        self.stack, self.user = stack, pwd.getpwnam("nobody")
        self.home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = self.home / ".config/libvirt"
        settings.mkdir(parents=True)
        (settings / "qemu.conf").write_text(
            'stdio_handler = "file"\nmax_core = 0\n'
        )
        for path in (self.home, *self.home.rglob("*")):
            os.chown(path, self.user.pw_uid, self.user.pw_gid)
        self.uri = (
            f"qemu+unix:///session?socket={self.home}/libvirt/libvirt-sock"
        )
        stack.callback(self.kill_guests)

    def start(self):
        ids = [f"--reuid={self.user.pw_uid}", f"--regid={self.user.pw_gid}"]
        env = [
            "env",
            "-i",
            f"HOME={self.home}",
            f"XDG_RUNTIME_DIR={self.home}",
        ]
        argv = [
            "setpriv",
            *ids,
            "--clear-groups",
            *env,
            "PATH=/usr/bin",
            "/usr/sbin/libvirtd",
        ]
        self.daemon = self.stack.enter_context(Daemon(argv, self.home / "log"))

        def connect():
            with contextlib.suppress(libvirt.libvirtError):
                return libvirt.open(self.uri)

        return wait_until(connect, describe=lambda: self.daemon.log)

    def kill_guests(self, name="guest-*"):
        for path in self.home.glob(f"libvirt/qemu/run/{name}.pid"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(path.read_text()), signal.SIGKILL)


def test_the_share_follows_real_guests(tmp_path, stack):
    libvirtd = Libvirtd(stack)
    connection = libvirtd.start()
    guests = [
        connection.defineXML(GUEST.format(f"guest-{n}")) for n in range(4)
    ]
    for guest in guests:
        guest.create()
    root = tmp_path / "nfs1"
    files.initialise(root, "nfs1")
    config = write_config(
        tmp_path / "a.conf",
        {
            "DEFAULT": {"host": "c1"},
            CHECK: {"delay": 1},
            "agent": {"interval": 0.5, "connection_uri": libvirtd.uri},
            "storage:nfs1": {"compute_path": root, "controller_path": root},
        },
    )
    argv = [*command("agent"), f"--config-file={config}"]
    agent = stack.enter_context(Daemon(argv, tmp_path / "agent.log"))
    wait_until((root / "hosts/c1.json").exists)

    def check(status, *states):
        def recorded():
            return sorted(read_record(root, "c1").domains.values())

        wait_until(lambda: recorded() == sorted(states), describe=recorded)
        found = cli_json(config, "check", "c1", status=status)
        return found["reason"], found["running"], found["expected"]

    assert check(0, *["running"] * 4) == ("running", 4, 4)
    guests[0].destroy()
    guests[1].suspend()
    rest = ("stopped", "paused", "running")
    assert check(0, *rest, "running") == ("running", 2, 2)

    libvirtd.daemon.process.send_signal(signal.SIGSTOP)
    assert check(4)[0] == "hypervisor_silent"
    libvirtd.daemon.kill()
    libvirtd.start()
    assert check(0, *rest, "running") == ("running", 2, 2)
    assert agent.log.count("hypervisor fails") == agent.log.count(
        "works again"
    )

    libvirtd.kill_guests("guest-2")
    assert check(3, *rest, "crashed") == ("below_rate", 1, 2)
