"""The real cloud, with real agents and controllers around it."""

import contextlib
import dataclasses
import secrets
import uuid
from collections import Counter

import pymysql

from cloudmanager_avail.storage import files
from cloudmanager_avail.tests.hearing import wait_heard
from cloudmanager_avail.tests.helpers import (
    CHECK,
    Daemon,
    cli,
    cli_json,
    command,
    wait_until,
    write_config,
)
from tools.minicloud import backends, cell, compute, disks, processes
from tools.minicloud.admin import Admin
from tools.minicloud.cloud import Cloud

HOST = "OS-EXT-SRV-ATTR:host"
_DOMAIN = """<domain type='test'
  xmlns:test='http://libvirt.org/schemas/domain/test/1.0'>
  <name>{0}</name><uuid>{0}</uuid><memory>65536</memory>
  <os><type>hvm</type></os><test:runstate>{1}</test:runstate>{2}</domain>"""
_DISK = """<devices><disk type='file'><source file='{}/{}/disk'/>
  <target dev='vda'/></disk></devices>"""
RUNNING, CRASHED = 1, 6


def write_node(path, ids, state=RUNNING, folder=None):
    """Give libvirt's test driver these domains, and return its URI."""
    domains = "".join(
        _DOMAIN.format(x, state, _DISK.format(folder, x) if folder else "")
        for x in ids
    )
    path.write_text(f"<node>{domains}</node>")
    return f"test://{path}"


class Rig:
    def __init__(self, directory, stack):
        self.directory, self.stack = directory, stack
        self.cloud = Cloud.load()
        self.admin = Admin(self.cloud)
        self.agents = {}
        self._edits = contextlib.ExitStack()
        self._zones = {}
        self.root = directory / "nfs1"
        files.initialise(self.root, "nfs1")
        for host in self.cloud.hosts:
            self.outlet(host).write_text("on")
        self.layers = [
            {
                "DEFAULT": {"state_path": directory / "state"},
                CHECK: {
                    "enabled": True,
                    "delay": 1,
                    "max_down_hosts": 1,
                    "patrol_interval": 1,
                },
                "node_tracker": {"loop_time": 1},
                "host_tasks": {
                    "shared_disk_hosts": "*",
                    "evacuation_retry_delay": 1,
                    # The agents' domains do not follow Nova's fake driver.
                    "verify_timeout": 0,
                },
                "journal": {"lease_time": 3},
                "metrics": {"enabled": False},
                "agent": {"interval": 0.5},
                "storage:nfs1": {
                    "compute_path": self.root,
                    "controller_path": self.root,
                },
                "power:bmc": {
                    "agent": "fence_dummy",
                    "parameters": f"status_file:{self.outlet('{host}')}",
                },
                "nova": self.cloud.credentials("admin", "admin")
                | {"timeout": 10},
            }
        ]

    @property
    def config(self):
        return write_config(self.directory / "controller.conf", *self.layers)

    def outlet(self, host):
        return self.directory / f"power-{host}"

    def powered_off(self):
        hosts = self.cloud.hosts
        return [h for h in hosts if self.outlet(h).read_text() != "on"]

    def boot(self, host, count, **fields):
        return compute.boot_servers(self.admin, host, count, **fields)

    def act(self, server_id, action, status, body=None):
        self.admin.nova("POST", f"/servers/{server_id}/action", {action: body})
        wait_until(lambda: self.placement()[server_id][1] == status)

    def placement(self):
        return {s["id"]: (s[HOST], s["status"]) for s in self.admin.servers()}

    def evacuations(self, server_ids):
        """Count each server's migration records by status."""
        path = "/os-migrations?migration_type=evacuation&instance_uuid="
        return [
            Counter(
                each["status"]
                for each in self.admin.nova("GET", path + server_id)[
                    "migrations"
                ]
            )
            for server_id in server_ids
        ]

    def snapshot(self):
        """Return all that a recovery would change."""
        servers = self.placement()
        services = {
            host: (each["status"], each["forced_down"])
            for host, each in self.admin.services().items()
        }
        return servers, services, self.evacuations(servers), self.powered_off()

    def start_agent(self, host, *layers, state=RUNNING, env=None):
        """Nova's fake driver has no guests, so libvirt's test driver does."""
        ids = [i for i, (at, _) in self.placement().items() if at == host]
        uri = write_node(self.directory / f"{host}.xml", ids, state)
        own = {"DEFAULT": {"host": host}, "agent": {"connection_uri": uri}}
        path = write_config(
            self.directory / f"{host}.conf", *self.layers, own, *layers
        )
        self.agents[host] = self.daemon(host, command("agent"), path, env)
        return self.agents[host]

    def start_agents(self):
        for host in self.cloud.hosts:
            self.start_agent(host)
        for agent in self.agents.values():
            agent.wait_for_log("Writing the record")

    def start_controller(self, name="controller", argv=None, wait="Leading"):
        controller = self.daemon(
            name, argv or command("controller"), self.config
        )
        if wait:
            controller.wait_for_log(wait)
        return controller

    def start_all(self, **options):
        self.start_agents()
        controller = self.start_controller(**options)
        wait_heard(self.config, self.cloud.hosts)
        return controller

    def daemon(self, name, argv, config, env=None):
        argv = [*argv, f"--config-file={config}"]
        return self.stack.enter_context(
            Daemon(argv, self.directory / f"{name}.log", env)
        )

    def kill_compute(self, host):
        processes.kill(host)

    def kill_host(self, host):
        self.kill_compute(host)
        self.agents[host].kill()

    def start_computes(self, *hosts):
        services = self.admin.services()
        for host in hosts:
            compute.spawn_compute(host)
        compute.wait_reporting(
            self.admin, {h: services[h]["updated_at"] for h in hosts}
        )

    def set_service(self, host, **fields):
        path = f"/os-services/{self.admin.services()[host]['id']}"
        self.admin.nova("PUT", path, fields)

    def set_zone(self, host, zone):
        """Put a host that has no servers yet in an availability zone."""
        if zone not in self._zones:
            body = {"aggregate": {"name": zone, "availability_zone": zone}}
            made = self.admin.nova("POST", "/os-aggregates", body)["aggregate"]
            self._zones[zone] = f"/os-aggregates/{made['id']}"
        action = f"{self._zones[zone]}/action"
        self.admin.nova("POST", action, {"add_host": {"host": host}})

    def share_disks(self, *groups):
        """Give each list of hosts a storage, and the others local disks.

        Disks that exist are not carried over, so boot the servers afterwards.
        """
        storages = {host: group[0] for group in groups for host in group}
        for host in self.cloud.hosts:
            disks.mount(host, storages.get(host, host))

    def disk(self, server_id):
        """Return the disk as its host sees it; a rebuild changes it."""
        return disks.read(self.placement()[server_id][0], server_id)

    def driver_calls(self, host):
        return disks.driver_calls(host)

    def purge_queue(self, host):
        """Drop the requests that wait for a host's nova-compute."""
        vhost = cell.NAME if host in cell.hosts() else "/"
        backends.rabbitmqctl(
            self.cloud, "purge_queue", "-p", vhost, f"compute.{host}"
        )

    @contextlib.contextmanager
    def bus_down(self):
        """Each service finds a new broker in its own time.

        A host can report before it listens, and what is sent to it until then
        is dropped.
        """
        processes.kill("rabbitmq")
        try:
            yield
        finally:
            backends.spawn_rabbitmq(self.cloud)
            queues = {f"compute.{host}" for host in self.cloud.hosts}
            queues |= {"conductor", "scheduler"}
            wait_until(lambda: queues <= backends.queues(self.cloud), 180)

    def add_far_host(self):
        """Add far-1, then far-2 and so on, in a second cell."""
        host = cell.add_host(self.admin)
        hosts = [*self.cloud.hosts, host]
        self.cloud = dataclasses.replace(self.cloud, hosts=hosts)
        self.outlet(host).write_text("on")
        return host

    def stop_cell(self):
        cell.stop_database()

    def freeze_cell(self):
        cell.freeze_database()

    def start_cell(self):
        cell.start_database(self.cloud)

    def give_vtpm(self, server_id):
        """Edit its copy of the flavor: a real vTPM would need Barbican."""
        self._edit(
            server_id,
            "instance_extra",
            "flavor = JSON_SET(flavor, %s, '2.0')",
            '$.cur."nova_object.data".extra_specs."hw:tpm_version"',
        )

    def give_root_volume(self, server_id):
        """Make the API show a root volume, beside the image's id.

        There is no Cinder, so the server can be shown but not evacuated.
        """
        table = "block_device_mapping"
        change = "destination_type = %s, volume_id = %s"
        self._edit(server_id, table, change, "volume", str(uuid.uuid4()))
        self._edits.callback(
            self._edit, server_id, table, change, "local", None
        )

    def _edit(self, server_id, table, change, *values):
        with contextlib.closing(self.connect()) as connection:
            changed = connection.cursor().execute(
                f"UPDATE nova.{table} SET {change} WHERE instance_uuid = %s",
                (*values, server_id),
            )
        assert changed == 1, f"{server_id} is not in the first cell"

    def cli(self, *arguments, **options):
        return cli(self.config, *arguments, **options)

    def json(self, *arguments, **options):
        return cli_json(self.config, *arguments, **options)

    def connect(self):
        return pymysql.connect(
            host="127.0.0.1",
            port=self.cloud.port("mariadb"),
            user="openstack",
            password=self.cloud.password,
            autocommit=True,
        )

    def new_database(self):
        name = f"journal_{secrets.token_hex(4)}"
        with contextlib.closing(self.connect()) as connection:
            connection.cursor().execute(f"CREATE DATABASE {name}")
        return {"database": {"connection": self.cloud.database(name)}}

    def new_member(self):
        """Return the credentials of a user who is no administrator."""
        name, admin = f"member-{secrets.token_hex(4)}", self.admin
        admin.new_user(name, "member", admin.new_project(name))
        return self.cloud.credentials(name, name)

    def _delete_servers(self):
        for server_id in self.placement():
            self.admin.nova("DELETE", f"/servers/{server_id}")
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not self.placement(), 20)
        # Nova ignores a second delete, even if the bus lost the first. A
        # nova-compute that starts finishes it.
        if stuck := {host for host, _ in self.placement().values()}:
            for host in stuck:
                self.kill_compute(host)
            self.start_computes(*stuck)
            wait_until(lambda: not self.placement())

    def reset(self):
        """Leave the cloud empty and as it was made, with every host up."""
        self._edits.close()
        if cell.exists():
            self.start_cell()
        hosts = self.cloud.hosts
        self.start_computes(*(h for h in hosts if not processes.running(h)))
        for host, service in self.admin.services().items():
            if service["forced_down"]:
                self.set_service(host, forced_down=False)
            if service["status"] != "enabled":
                self.set_service(host, status="enabled")
        wait_until(
            lambda: all(
                s["state"] == "up" for s in self.admin.services().values()
            )
        )
        self._delete_servers()
        while self._zones:
            _, path = self._zones.popitem()
            for host in self.admin.nova("GET", path)["aggregate"]["hosts"]:
                body = {"remove_host": {"host": host}}
                self.admin.nova("POST", f"{path}/action", body)
            self.admin.nova("DELETE", path)
        if cell.exists():
            cell.remove(self.admin)
            self.cloud = Cloud.load()
        for host in self.cloud.hosts:
            disks.mount(host)
            disks.clear_driver_calls(host)
