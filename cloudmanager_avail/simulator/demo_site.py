"""Real agents, files and a real controller around the model cloud."""

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.agent.hypervisor import DomainState, Hypervisor
from cloudmanager_avail.agent.loop import Agent, build
from cloudmanager_avail.common.background import start_thread
from cloudmanager_avail.conf import default
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.controller.program import ControllerProgram
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.operator import OperatorJournal
from cloudmanager_avail.power.base import PowerDriver
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.simulator.nova.api import Api
from cloudmanager_avail.simulator.nova.cloud import Cloud
from cloudmanager_avail.storage import files

_CONFIG = """
[DEFAULT]
state_path = {root}
[extra_availability_check]
enabled = True
delay = 0.6
max_down_hosts = 1
patrol_interval = 0.5
[node_tracker]
loop_time = 0.3
[metrics]
enabled = False
[agent]
interval = 0.25
[storage:nfs1]
compute_path = {root}/nfs1
controller_path = {root}/nfs1
[power:bmc]
address = {{host}}-bmc
[nova]
auth_type = none
endpoint = {url}
"""


class DemoSite:
    """Only the hypervisors, the power switches and Nova are models."""

    def __init__(self, root: Path, servers: Mapping[str, int]) -> None:
        self.cloud = Cloud(time.monotonic, 0.3, 1.5, rebuild_time=0.6)
        self.powered_off: list[str] = []
        for host, count in servers.items():
            self.cloud.add_host(host)
            for _ in range(count):
                self.cloud.add_server(host, boots_from_volume=True)
        self.api = Api(self.cloud)
        self.config_file = root / "cloudmanager-avail.conf"
        escaped = str(root).replace("$", "$$")
        self.config_file.write_text(
            _CONFIG.format(root=escaped, url=self.api.url)
        )
        files.initialise(root / "nfs1", "nfs1")
        self.operator = OperatorJournal(Database(self._conf()), "demo")
        self._agents: dict[str, Agent] = {}

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        conf = self._conf()
        program = ControllerProgram(conf, Devices(conf, self._power_driver()))
        controller = threading.Thread(target=program.run, daemon=True)
        for host in self.cloud.hosts:
            self._start_agent(host)
        controller.start()
        try:
            yield
        finally:
            program.stop()
            controller.join()
            for agent in self._agents.values():
                agent.stop()
            self.api.close()

    def kill_compute(self, host: str) -> None:
        with self.api.lock:
            self.cloud.set_reporting(host, False)

    def kill_agent(self, host: str) -> None:
        self._agents[host].stop()

    def kill_host(self, host: str) -> None:
        self.kill_compute(host)
        self.kill_agent(host)

    def _conf(self) -> cfg.ConfigOpts:
        return load([f"--config-file={self.config_file}"], use_env=False)

    def _start_agent(self, host: str) -> None:
        site = self

        class Guests(Hypervisor):
            def domains(self) -> dict[str, DomainState]:
                with site.api.lock:
                    servers = site.cloud.servers(host)
                return {server.id: DomainState.RUNNING for server in servers}

            def has_written(self, domain: str) -> bool:
                return True

        conf = self._conf()
        conf.register_opt(default.HOST)
        conf.set_override("host", host)
        self._agents[host] = build(conf, Guests(conf))
        start_thread(self._agents[host].run)

    def _power_driver(self) -> Any:
        site = self

        class Outlet(PowerDriver):
            def is_off(self, timeout: float) -> bool:
                return self.target.host in site.powered_off

            def switch(self, on: bool, timeout: float) -> None:
                site.kill_host(self.target.host)
                site.powered_off.append(self.target.host)

        return Outlet
