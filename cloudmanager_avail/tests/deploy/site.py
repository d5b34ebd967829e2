"""Machines with nothing of ours on them, around the lab of real computes."""

import json
import ssl
import time

from cloudmanager_avail.tests.helpers import wait_until
from cloudmanager_avail.tests.integration.bmc import make_certificate
from cloudmanager_avail.tests.labs.guest_disks import Disks
from cloudmanager_avail.tests.labs.guest_site import PATIENCE, Guest, reset
from cloudmanager_avail.tests.redfish_device import RedfishDevice
from tools.minisite import build
from tools.minisite.machine import Machine

NOVAS_TIMERS = "--report-interval=10", "--service-down-time=60"
OUR_KEYS = {f"client.avail-{x}" for x in ("agent", "controller", "witness")}


class Bmc(RedfishDevice):
    """Its power-off really kills the host."""

    def __init__(self, stack, tls, host):
        super().__init__(stack, tls)
        self._host = host

    def _reset(self, command):
        assert command == "ForceOff"
        self._host.power_off()
        return super()._reset(command)


class Site:
    """A machine and a guest for each compute host, and a controller."""

    def __init__(self, lab, directory, stack, **binds):
        reset(lab)
        self.lab, self._binds = lab, binds
        self.forget_ours()
        self.ca_file, key = make_certificate(directory)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.ca_file, key)
        self.bmcs = {n: Bmc(stack, tls, h) for n, h in lab.hosts.items()}
        ids = [lab.boot(f"on-{name}", name) for name in lab.hosts]
        self.control = Machine("control-1", lab.daemons)
        self.computes = [Machine(name, lab.daemons) for name in lab.hosts]
        for each in self.machines:
            stack.callback(each.remove)
            self.boot(each)
            stack.callback(self._print_journal, each)
        lab.wait_active(*ids)
        disks = Disks(lab, stack)
        self.guests = [Guest(lab, disks, each) for each in ids]

    @property
    def machines(self):
        return [self.control, *self.computes]

    def boot(self, machine):
        binds = {"/root/dist": build.PACKAGES, **self._binds}
        if host := self.lab.hosts.get(machine.name):
            binds["/run/libvirt"] = host.sockets
        machine.boot(binds)

    def _print_journal(self, machine):
        if self.lab.daemons.running(f"{machine.name}.machine"):
            print(machine.run("journalctl -n 60 -u 'cloudmanager*' || :"))

    def ceph_keys(self):
        listed = self.lab.ceph.ceph("auth", "ls")["auth_dump"]
        return OUR_KEYS & {each["entity"] for each in listed}

    def forget_ours(self):
        """The lab comes with the manual's pool and keys."""
        ceph = self.lab.ceph
        for name in self.ceph_keys():
            ceph.call("ceph", "auth", "rm", name)
        ceph.ceph("config", "set", "mon", "mon_allow_pool_delete", "true")
        really = "--yes-i-really-really-mean-it"
        ceph.call("ceph", "osd", "pool", "rm", "avail", "avail", really)

    def ask(self, words):
        text = self.control.run(f"cloudmanager-avail {words} -f json || true")
        return json.loads(text)

    def wait_protected(self):
        wait_until(lambda: self.ask("status")["protected"], PATIENCE)

    def lose_first_host(self):
        """Return the seconds until its guest has written elsewhere."""
        guest, other = self.guests
        died = time.monotonic()
        guest.first_host.kill()
        wait_until(lambda: guest.boots_seen() > 1, PATIENCE)
        seconds = time.monotonic() - died
        wait_until(lambda: self.ask("incident show 1")["state"] == "recovered")
        assert [len(each.commands) for each in self.bmcs.values()] == [1, 0]
        guest.wait_writing()
        assert guest.faults() == other.faults() == {}
        assert list(self.lab.qemus(guest.id)) == [other.first_host.name]
        assert other.boots_seen() == 1
        return seconds
