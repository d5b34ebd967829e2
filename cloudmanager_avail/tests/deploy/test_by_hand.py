"""From the packages to a recovered guest, by doing what `setup` prints."""

import re
import shlex
import time

import pytest

from cloudmanager_avail.tests.deploy.site import NOVAS_TIMERS, Site
from cloudmanager_avail.tests.helpers import examples_in
from cloudmanager_avail.tests.labs.guest_site import running_lab
from cloudmanager_avail.tests.redfish_device import PASSWORD

PAGE = "install/first-setup-ceph.rst"
ETC = "/etc/cloudmanager-avail"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    # As Debian has it in effect, with polkit.
    path = tmp_path_factory.mktemp("libvirt") / "libvirtd.conf"
    path.write_text('auth_unix_ro = "none"\n')
    hosts = "--rbd=2", "--shared=0", "--local=0", f"--libvirtd-conf={path}"
    with running_lab(*hosts, *NOVAS_TIMERS) as made:
        yield made


def typed(beginning):
    """Return the page's commands that begin so."""
    blocks = "".join(examples_in(PAGE, "console"))
    return re.findall(rf"^# ({re.escape(beginning)}.*)", blocks, re.M)


def install(site, with_agent):
    on_compute, on_controller = typed("apt install")
    site.control.run(f"cd dist; {on_controller} -yq --no-install-recommends")
    for each in site.machines:
        each.write("/etc/ceph/ceph.conf", site.lab.ceph.conf.read_text())
    for each in site.computes if with_agent else ():
        each.run(f"cd dist; {on_compute} -yq --no-install-recommends")
        accounts = (each.run(f"cat /etc/{x}") for x in ("passwd", "group"))
        site.lab.hosts[each.name].share_accounts(*accounts)


def give_files(site):
    """These are what the site has already."""
    lab = site.lab
    nova_conf = lab.hosts["rbd-1"].config.read_text()
    usual = nova_conf.replace(str(lab.ceph.conf), "/etc/ceph/ceph.conf")
    site.control.write("nova.conf", usual, "600")
    table = "Host,BMC address,User name,Password\n" + "".join(
        f"{host},{bmc.section['address']},admin,{PASSWORD}\n"
        for host, bmc in site.bmcs.items()
    )
    site.control.write("bmcs.csv", table, "600")
    site.control.write(f"{ETC}/bmc-ca.pem", site.ca_file.read_text())


class Operator:
    def __init__(self, site, directory):
        self._site, self._directory = site, directory
        self.ours, self.printed = [], ""

    def type(self, line):
        self.ours += [line] * line.startswith("cloudmanager-avail ")
        self.printed += (printed := self._site.control.run(line))
        return printed

    def follow(self, printed):
        site = self._site
        for line in re.findall(r"^  (ceph .*)", printed, re.M):
            there = line.replace("-o ", f"-o {self._directory}/")
            site.lab.ceph.call(*shlex.split(there))
        for where, step in re.findall(r"^  On (.*?): (.*)", printed, re.M):
            if step.endswith(" doctor"):
                return
            if where == "this machine":
                self._bring(step, site.control)
                self.type(step)
            for each in site.computes if where == "each compute host" else ():
                self._bring(step, each)
                each.run(step)

    def _bring(self, step, machine):
        """Carry over the file that a step installs."""
        if step.startswith("install "):
            name = step.split()[-2]
            text = self._site.control.run(f"cat {ETC}/{name} 2>&1 || true")
            if (keyring := self._directory / name).exists():
                text = keyring.read_text()
            machine.write(name, text, "600")

    def edit(self, old, new):
        self.type(f"grep -q '^{old}' {ETC}/cloudmanager-avail.conf")
        self.type(f"sed -i 's/^{old}/{new}/' {ETC}/cloudmanager-avail.conf")


@pytest.mark.parametrize("with_agent", [True, False], ids=["agent", "none"])
def test_three_commands_lead_to_a_recovered_guest(
    lab, tmp_path, stack, record_property, with_agent
):
    site = Site(lab, tmp_path, stack)
    install(site, with_agent)
    give_files(site)

    began, operator = time.monotonic(), Operator(site, tmp_path)
    [setup] = typed("cloudmanager-avail setup")
    printed = operator.type(setup if with_agent else f"{setup} --no-agent")
    print(printed)
    assert "disks are in the Ceph pools vms, volumes" in printed
    operator.edit("#ca_file", "ca_file")
    operator.edit("max_down_hosts = 0", "max_down_hosts = 1")
    operator.follow(printed)
    assert "\n0 errors, 0 warnings" in operator.type(
        "cloudmanager-avail doctor"
    )
    green = time.monotonic() - began
    assert len(operator.ours) == (3 if with_agent else 2)
    for secret in (lab.cloud.password, PASSWORD):
        assert secret not in operator.printed
    modes = site.control.run(f"cd {ETC}; stat -c '%a %G' *.conf *.table")
    assert set(modes.splitlines()) == {"640 cloudmanager-avail"}

    site.wait_protected()
    recovered = site.lose_first_host()
    record_property(
        f"by hand, with{'' if with_agent else 'out'} agents",
        f"{green:.0f} s to a green doctor, {recovered:.0f} s from a death to "
        "the guest's first write",
    )
