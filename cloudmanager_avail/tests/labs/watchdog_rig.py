"""A guest with a watchdog, whose systemd runs the packaged units.

Its storages are Ceph, over its network, and a folder that it shares with this
machine. The controller, the model of Nova and a second host's agent run here.
"""

import contextlib
import json
import shlex
import socket
import threading
import time
from pathlib import Path

from cloudmanager_avail.simulator.nova.api import Api
from cloudmanager_avail.simulator.nova.cloud import Cloud
from cloudmanager_avail.storage.record import Unreadable
from cloudmanager_avail.tests.helpers import (
    CHECK,
    CHECKOUT,
    Daemon,
    cli,
    cli_json,
    command,
    read_record,
    wait_until,
    write_config,
)
from tools.lab import namespaces
from tools.minihost import product
from tools.minihost.host import SHARED
from tools.minihost.site import Site

PATIENCE = 420
AGENT = "cloudmanager-avail-agent"
# systemd gets a process tree of its own, and no units but ours.
_BOOT = f"""
cp {CHECKOUT}/packaging/common/*.rules /etc/udev/rules.d
systemd-sysusers {CHECKOUT}/packaging/common/cloudmanager-avail.sysusers
/lib/systemd/systemd-udevd --daemon
modprobe i6300esb
udevadm settle
mkdir -p /var/lib/{AGENT} /etc/cloudmanager-avail
mount --bind {SHARED}/state /var/lib/{AGENT}
cp {SHARED}/cloudmanager-avail.conf /etc/cloudmanager-avail
install {SHARED}/{AGENT} /usr/bin
chmod o+x /root
cp -r {SHARED}/units /run/units
container=lab SYSTEMD_UNIT_PATH=/run/units setsid unshare --pid --fork \
    --mount-proc /lib/systemd/systemd --unit=lab.target >/dev/null 2>&1 &
echo $! >/run/systemd.pid
"""
_OWN_UNITS = {
    "sysinit.target": "[Unit]\nDescription=-",
    "basic.target": "[Unit]\nDescription=-",
    "lab.target": f"[Unit]\nWants={AGENT}.service nova-compute.service",
    "nova-compute.service": f"[Service]\nExecStart=/bin/touch {SHARED}/nova",
    # The checkout and its Python may lie anywhere, and there is no journal.
    "cloudmanager-avail-.service.d/lab.conf": "[Service]\nProtectHome=no\n"
    f"PrivateTmp=no\nStandardOutput=append:{SHARED}/agent.log\n"
    "StandardError=inherit",
}


class _SiteWithoutAgents(Site):
    def start_agent(self, name):
        """systemd does."""


class Rig:
    def __init__(self, directory, stack, *layers):
        self._directory, self._stack = directory, stack
        monitor = directory / "monitor"
        qemu = ["-device", "i6300esb", "-qmp", f"unix:{monitor},server,nowait"]
        self.site = site = _SiteWithoutAgents(
            directory / "site", ["rados"], ["c1"], [], {"c1": qemu}
        )
        site.up()
        stack.callback(site.down)
        self.host = site.host("c1")
        stack.callback(lambda: print(self.log))
        #: When QEMU's watchdog fired.
        self.resets = []
        self._listen(monitor)
        beside_ceph = Path("/run/netns", site.ceph.cluster.namespace)
        stack.enter_context(namespaces.inside(beside_ceph))
        self._folder = self.host.shared / "folder/avail"
        self._common = [
            {
                CHECK: {"enabled": True, "delay": 1, "patrol_interval": 1},
                "agent": {"connection_uri": "test:///default"},
                "metrics": {"enabled": False},
                "storage:rados": site.ceph.storage_section(),
                "storage:folder": {
                    "compute_path": self._folder,
                    "controller_path": self._folder,
                },
            },
            *layers,
        ]
        self._start_neighbour()
        self._prepare_guest()
        self.mend()
        self.boot()

    @property
    def log(self):
        path = self.host.log("agent")
        return path.read_text() if path.exists() else ""

    @property
    def nova_has_started(self):
        return (self.host.shared / "nova").exists()

    def boot(self):
        """Go on from a kernel that has just started."""
        booted = self.host.shared / "booted"
        wait_until(booted.exists, PATIENCE)
        booted.unlink()
        (self.host.shared / "nova").unlink(missing_ok=True)
        before = self.log.count("Writing the record")
        self.host.run(_BOOT)
        self.wait(lambda: self.log.count("Writing the record") > before)

    def systemctl(self, words):
        first = "$(cat /proc/$p/task/$p/children)"
        return self.host.run(
            f"p=$(cat /run/systemd.pid)\nnsenter -p -m -t {first} "
            f"systemctl {words}"
        )

    def cut_folder(self):
        (self.host.shared / "mount").unlink()

    def cut_ceph(self):
        self.site.network.cut("c1")

    def mend(self):
        self.site.network.mend("c1")
        if not (link := self.host.shared / "mount").is_symlink():
            link.symlink_to("folder")

    def record(self):
        def whole():
            with contextlib.suppress(Unreadable):
                return read_record(self._folder, "c1")

        return self.wait(whole)

    def wait_armed(self):
        """Return when a record that is written from now on says so."""
        old = self.record()
        self.wait(lambda: (new := self.record()) != old and new.watchdog)

    def wait(self, condition):
        return wait_until(condition, PATIENCE, lambda: self.log)

    def controller(self, name, stack):
        """Return a new one that has seen c1 armed, and its Nova."""
        cloud = Cloud(time.monotonic, 1, 5, 1)
        cloud.add_host("c1")
        cloud.add_host("c2")
        cloud.add_server("c1", boots_from_volume=True)
        stack.callback((api := Api(cloud)).close)
        config = write_config(
            self._directory / f"{name}.conf",
            *self._common,
            {
                "DEFAULT": {"state_path": self._directory / name},
                CHECK: {"max_down_hosts": 1},
                "node_tracker": {"loop_time": 1},
                "fencing": {"methods": "watchdog"},
                "nova": {"auth_type": "none", "endpoint": api.url},
            },
        )
        argv = [*command("controller"), f"--config-file={config}"]
        log = self._directory / f"{name}.log"
        daemon = stack.enter_context(Daemon(argv, log))
        daemon.wait_for_log("Leading")
        [proof] = cli_json(config, "host", "show", "c1")["proofs"]
        assert not proof["problem"]
        return daemon, api

    def _start_neighbour(self):
        own = {"DEFAULT": {"host": "c2"}}
        path = write_config(self._directory / "c2.conf", *self._common, own)
        self._folder.parent.mkdir()
        cli(path, "storage", "init", "folder")
        argv = [*command("agent"), f"--config-file={path}"]
        self._stack.enter_context(Daemon(argv, self._directory / "c2.log"))

    def _prepare_guest(self):
        shared = self.host.shared
        own = {
            "DEFAULT": {"host": "c1"},
            "agent": {"watchdog": "/dev/watchdog"},
            "storage:folder": {"compute_path": SHARED / "mount/avail"},
        }
        write_config(shared / "cloudmanager-avail.conf", *self._common, own)
        code = command("agent")[-1]
        words = shlex.join(product.python("-c", code))
        (shared / AGENT).write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        (shared / "state").mkdir()
        (self._folder / "hosts").chmod(0o777)
        packaged = (CHECKOUT / "packaging/systemd").iterdir()
        units = {each.name: each.read_text() for each in packaged}
        for name, text in (units | _OWN_UNITS).items():
            (path := shared / "units" / name).parent.mkdir(exist_ok=True)
            path.write_text(text + "\n")

    def _listen(self, monitor):
        qmp = self._stack.enter_context(socket.socket(socket.AF_UNIX))
        qmp.connect(str(monitor))
        qmp.sendall(b'{"execute": "qmp_capabilities"}')

        def listen():
            with qmp.makefile() as lines:
                for line in lines:
                    if json.loads(line).get("event") == "WATCHDOG":
                        self.resets.append(time.monotonic())

        threading.Thread(target=listen, daemon=True).start()
