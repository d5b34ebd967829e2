"""The playbooks, on hosts whose files Kolla-Ansible's own templates wrote.

This is not a whole Kolla deployment. Nova, Keystone and MariaDB are the lab's,
no ProxySQL runs, and the container engine is Podman.
"""

import json
import re
import shutil
import subprocess
import time
import urllib.request

import pytest
import yaml

from cloudmanager_avail.tests.deploy.site import NOVAS_TIMERS, OUR_KEYS, Site
from cloudmanager_avail.tests.helpers import Daemon, free_port, wait_until
from cloudmanager_avail.tests.labs.guest_site import running_lab
from cloudmanager_avail.tests.redfish_device import PASSWORD
from tools.minisite import build
from tools.minisite.ansible import KOLLA, Ansible

#: Each of these characters is special to one of the files that it passes.
AWKWARD = "a$b \"c'/@%41,#;"
NOVA_CELL = "nova-cell/templates"
KOLLAS_OWN = {
    "network_interface": "lo",
    "kolla_internal_vip_address": "127.0.0.2",
    "kolla_internal_fqdn": "127.0.0.1",
    "kolla_external_fqdn": "127.0.0.1",
    "kolla_container_engine": "podman",
    "nova_backend_ceph": True,
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    ansible = Ansible(tmp_path_factory.mktemp("libvirt") / "ansible")
    path = ansible.directory / "libvirtd.conf"
    template = f"{NOVA_CELL}/libvirtd.conf.j2"
    path.write_text(ansible.render(template, KOLLAS_OWN))
    hosts = "--rbd=2", "--shared=0", "--local=0", f"--libvirtd-conf={path}"
    with running_lab(*hosts, *NOVAS_TIMERS) as made:
        # Kolla's name for root, behind ProxySQL.
        sql(
            made,
            "GRANT ALL ON *.* TO root_shard_0@'%' IDENTIFIED BY "
            f"'{made.cloud.password}' WITH GRANT OPTION",
        )
        yield made


def sql(lab, statement):
    server = ["--host=127.0.0.1", f"--port={lab.cloud.port('mariadb')}"]
    return subprocess.check_output(
        ["mariadb", "--no-defaults", *server, "--user=openstack", "-N"],
        input=statement,
        env={"MYSQL_PWD": lab.cloud.password, "PATH": "/usr/bin"},
        text=True,
    )


class Registry:
    def __init__(self, directory, stack):
        self.address = f"127.0.0.1:{free_port()}"
        settings = {
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": f"{directory}/blobs"}},
            "http": {"addr": self.address},
        }
        (path := directory / "registry.yml").write_text(yaml.dump(settings))
        argv = ["docker-registry", "serve", path]
        daemon = stack.enter_context(Daemon(argv, directory / "registry.out"))
        daemon.wait_for_log("listening on")

    def publish(self, release):
        """Each release has the same tag, as `latest` does."""
        for service in build.SERVICES:
            made = self._buildah("from", f"localhost/{service}")
            self._buildah("config", f"--label=release={release}", made)
            name = f"docker://{self.address}/cloudmanager-avail-{service}"
            options = "--rm", "--tls-verify=false", "--format=docker"
            self._buildah("commit", *options, made, name)

    def _buildah(self, *words):
        return subprocess.check_output([*build.BUILDAH, *words], text=True)[
            :-1
        ]


class Deployer:
    """The machine on which an operator runs Ansible."""

    def __init__(self, site, directory, nova_dir):
        self.site, lab = site, site.lab
        self.ansible = Ansible(directory / "ansible", lab.directory)
        self.playbooks = self.ansible.install_collection()
        sql(lab, "DROP DATABASE IF EXISTS cloudmanager_avail")
        example = KOLLA.parent / "etc_examples/kolla/passwords.yml"
        names = yaml.safe_load(example.read_text())
        self.passwords = dict.fromkeys(names, lab.cloud.password) | {
            "cloudmanager_avail_keystone_password": f"{AWKWARD}1",
            "cloudmanager_avail_database_password": f"{AWKWARD}2",
        }
        self.kolla = KOLLAS_OWN | {
            "keystone_internal_port": lab.cloud.port("keystone"),
            "database_port": lab.cloud.port("mariadb"),
            "rabbitmq_port": lab.cloud.port("rabbitmq"),
            "nova_keystone_user": "service",
        }
        self.ours = {
            "cloudmanager_avail_ceph_host": "localhost",
            "cloudmanager_avail_ceph_command": f"ceph -c {lab.ceph.conf}",
            "cloudmanager_avail_bmc_ca_file": str(site.ca_file),
            "cloudmanager_avail_api_port": free_port(),
        }
        self.hosts = [
            f"{host} redfish_address={bmc.section['address']} "
            f"redfish_username=admin redfish_password={PASSWORD}"
            for host, bmc in site.bmcs.items()
        ]
        given = self.kolla | self.passwords | {"service_name": "nova-compute"}
        nova_conf = self.ansible.render(f"{NOVA_CELL}/nova.conf.j2", given)
        self._nova_dir = nova_dir
        ceph_dir = nova_dir.replace("/etc/nova", "/etc/ceph")
        for each in site.computes:
            each.write(f"{nova_dir}/nova.conf", nova_conf, "660")
            each.write(f"{ceph_dir}/ceph.conf", lab.ceph.conf.read_text())

    def write(self, name, variables):
        (path := self.ansible.directory / name).write_text(
            yaml.dump(variables)
        )
        return path

    def run(self, *command, status=0):
        """Return how many tasks changed something, and what it printed."""
        done = self.ansible.run(*command, "-v")
        print(re.sub(r"(?m)^(.{400}).*", r"\1", done.stdout))
        assert done.returncode == status, done.stdout[-3000:]
        for secret in (AWKWARD[:4], self.site.lab.cloud.password, PASSWORD):
            assert secret not in done.stdout
        assert not re.search(r"AQ[\w+/]{36}==", done.stdout)
        changes = re.findall(r": ok=\d+ +changed=(\d+)", done.stdout)
        return sum(map(int, changes)), done.stdout

    def processes(self):
        units = "'cloudmanager-avail-[ac]*'"
        ask = f"systemctl show --value -p MainPID {units}"
        return {
            (machine.name, pid)
            for machine in self.site.machines
            for pid in machine.run(ask).split()
        }

    def ask_api(self):
        admin = self.site.lab.admin
        services = admin.keystone("GET", "/services?type=availability")
        for service in services["services"]:
            path = f"/endpoints?service_id={service['id']}"
            [endpoint] = admin.keystone("GET", path)["endpoints"]
            url = f"{endpoint['url']}/v1/status"
            request = urllib.request.Request(url, headers=admin.headers)
            with urllib.request.urlopen(request, timeout=30) as answer:
                return json.load(answer)["status"]
        return None

    def go_through_a_life(self, deploy, upgrade):
        """Return the seconds of the first run, and those of a recovery."""
        site, began = self.site, time.monotonic()
        changes, said = deploy()
        took = time.monotonic() - began
        assert changes
        assert "no recovery starts: observe mode" in said
        first = self.processes()
        assert len(first) == 4
        store = site.ask("host show rbd-2")["disks"]
        assert store.startswith("in pool vms of Ceph")
        assert deploy()[0] == 0
        assert self.processes() == first

        upgrade()
        self.ours["cloudmanager_avail_max_down_hosts"] = 1
        assert "The cloud is protected." in deploy()[1]
        assert len(self.processes() - first) == 4
        wait_until(lambda: self.ask_api()["protected"])
        recovered = site.lose_first_host()

        self.require_following()
        assert "has not been read on rbd-1" in deploy(status=4)[1]
        site.lab.hosts["rbd-1"].power_on()
        site.boot(site.computes[0])
        self.ours["cloudmanager_avail_state"] = "absent"
        assert deploy()[0]
        assert deploy()[0] == 0
        self.require_removed()
        return took, recovered

    def require_following(self):
        """The agent sees a change of nova.conf, and none of its secrets."""
        machine = self.site.computes[1]
        change = "sed -i 's/^images_type.*/images_type = lvm/'"
        machine.run(f"{change} {self._nova_dir}/nova.conf")
        show = "find /etc -path '*/cloudmanager*/nova/nova.conf' | xargs cat"
        wait_until(lambda: "lvm" in machine.run(show))
        assert self.site.lab.cloud.password not in machine.run(show)

    def require_removed(self):
        site = self.site
        assert (self.ask_api(), site.ceph_keys()) == (None, set())
        users = site.lab.admin.keystone("GET", "/users")["users"]
        assert "cloudmanager-avail" not in [each["name"] for each in users]
        assert "cloudmanager" not in sql(
            site.lab, "SELECT user FROM mysql.user"
        )
        count = "SELECT COUNT(*) FROM cloudmanager_avail.incidents"
        assert sql(site.lab, count) == "1\n"
        for each in site.machines:
            assert not each.run("podman ps --quiet")
            assert not each.run("systemctl -q list-units 'cloudmanager*'")
            assert not each.run(
                "find /etc /usr/local -name 'cloudmanager-avail'"
            )
            assert not each.run(f"grep -rlF {PASSWORD} /etc /tmp || true")


def report(record_property, name, took, recovered):
    record_property(
        name,
        f"{took:.0f} s for the first run, {recovered:.0f} s from a death to "
        "the guest's first write",
    )


def use_registry(deployer, directory, stack):
    registry = Registry(directory, stack)
    registry.publish(1)
    trust = f'[[registry]]\nlocation = "{registry.address}"\ninsecure = true\n'
    for each in deployer.site.machines:
        each.write("/etc/containers/registries.conf.d/lab.conf", trust)
    deployer.ours["cloudmanager_avail_registry"] = registry.address
    return lambda: registry.publish(2)


def test_containers_on_kollas_layout(lab, tmp_path, stack, record_property):
    site = Site(lab, tmp_path, stack)
    deployer = Deployer(site, tmp_path, "/etc/kolla/nova-compute")
    upgrade = use_registry(deployer, tmp_path, stack)
    site.control.run("mkdir -p /etc/kolla/proxysql/users")
    ansible = deployer.ansible
    deployer.write("passwords.yml", deployer.passwords)

    def deploy(**options):
        deployer.write("globals.yml", deployer.kolla | deployer.ours)
        return deployer.run(
            *["kolla-ansible", "deploy", f"--configdir={ansible.directory}"],
            *[
                "-i",
                ansible.kolla_inventory(site.control.name, deployer.hosts),
            ],
            f"--playbook={deployer.playbooks}/kolla.yml",
            **options,
        )

    def look_and_upgrade():
        assert site.ceph_keys() == OUR_KEYS
        agent = "podman exec cloudmanager_avail_agent"
        machine = site.computes[0]
        assert machine.run(f"{agent} id -u") == "42600\n"
        said = machine.run(f"{agent} cloudmanager-avail-agent doctor")
        assert "the hypervisor has 1 domain" in said
        assert "its servers' own disks are in pool vms of Ceph" in said
        api = site.control.run("cat /etc/kolla/cloudmanager-avail-api/*")
        assert PASSWORD not in api

        path = "/etc/kolla/proxysql/users/cloudmanager-avail.yaml"
        written = yaml.safe_load(site.control.run(f"cat {path}"))
        user = {"user": "cloudmanager_avail", "password": "p", "shard_id": 0}
        kollas = ansible.render(
            "proxysql-config/templates/users.yaml.j2",
            {"proxysql_project_database_shard": {"users": [user]}},
        )
        [expected] = yaml.safe_load(kollas)["mysql_users"]
        expected["password"] = f"{AWKWARD}2"
        assert written == {"mysql_users": [expected]}
        upgrade()

    seconds = deployer.go_through_a_life(deploy, look_and_upgrade)
    report(record_property, "the playbook kolla", *seconds)


def use_packages(deployer, directory, _stack):
    dist = directory / "dist"
    shutil.copytree(build.PACKAGES, dist)
    deployer.ours["cloudmanager_avail_package_dir"] = str(dist)

    def upgrade():
        for old in list(dist.iterdir()):
            tree = directory / old.stem
            subprocess.run(["dpkg-deb", "-R", old, tree], check=True)
            control = tree / "DEBIAN/control"
            text = re.sub(r"(\d\.\d)-1\b", r"\1-2", control.read_text())
            control.write_text(text)
            old.unlink()
            build_again = ["dpkg-deb", "--root-owner-group", "-b", tree, dist]
            subprocess.run(build_again, check=True)

    return upgrade


@pytest.mark.parametrize("runtime", ["packages", "containers"])
def test_a_plain_inventory_and_a_shared_folder(
    lab, tmp_path, stack, record_property, runtime
):
    (export := tmp_path / "export").mkdir()
    site = Site(lab, tmp_path, stack, **{"/mnt/nfs1": export})
    deployer = Deployer(site, tmp_path, "/etc/nova")
    use = use_packages if runtime == "packages" else use_registry
    upgrade = use(deployer, tmp_path, stack)
    for each in site.computes:
        each.run("mkdir -p /var/lib/nova")
    cloud, name = lab.cloud, "cloudmanager_avail"
    deployer.ours |= {
        f"{name}_runtime": runtime,
        f"{name}_folder": "/mnt/nfs1/avail",
        f"{name}_auth_url": cloud.url("keystone", "/v3"),
        f"{name}_admin_password": cloud.password,
        f"{name}_database_host": "127.0.0.1",
        f"{name}_database_port": cloud.port("mariadb"),
        f"{name}_database_admin_user": "openstack",
        f"{name}_database_admin_password": cloud.password,
    }
    inventory = deployer.ansible.directory / "hosts"
    groups = [f"[{name}_controllers]", site.control.name, f"[{name}_computes]"]
    inventory.write_text("\n".join([*groups, *deployer.hosts]))

    def deploy(**options):
        path = deployer.write("own.yml", deployer.passwords | deployer.ours)
        playbook = "ansible-playbook", "cloudmanager.avail.packages"
        return deployer.run(
            *playbook, "-i", inventory, "-e", f"@{path}", **options
        )

    seconds = deployer.go_through_a_life(deploy, upgrade)
    assert len(list(export.glob("avail/hosts/*.json"))) == 2
    report(record_property, f"the playbook packages, with {runtime}", *seconds)
