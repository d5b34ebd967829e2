"""The first steps of `up`, which do not depend on the kind of computes."""

from __future__ import annotations

import dataclasses
import json
import secrets
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from tools.lab.daemons import check_port_free
from tools.lab.report import say
from tools.minicloud.backends import DATABASES, start_mariadb, start_rabbitmq
from tools.minicloud.cloud import Cloud, base_port, claim_state_dir
from tools.minicloud.compute import create_nova_databases
from tools.minicloud.identity import start_keystone, start_placement
from tools.minicloud.places import (
    APT_PACKAGES,
    DATA,
    ETC,
    LOGS,
    PIDS,
    PORTS,
    STATE_FILE,
    VENV,
)
from tools.minicloud.processes import recorded, running, wait_listening
from tools.minicloud.report import Failure
from tools.minicloud.wsgi import spawn_wsgi


def together(*jobs: Callable[[], object]) -> None:
    """Run the jobs at once. All have ended when a failure is raised."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        for future in [pool.submit(job) for job in jobs]:
            future.result()


def new_cloud(hosts: list[str], ports: Sequence[str] = PORTS) -> Cloud:
    """Empty the state directory, and record a cloud that is yet to start."""
    for path in (VENV / "bin/nova-compute", *APT_PACKAGES.values()):
        if not path.exists():
            raise Failure(f"{path} is missing; run `minicloud install`")
    claim_state_dir()
    if any(map(running, recorded())):
        raise Failure("already running; run `down` first")
    cloud = Cloud(base_port(), secrets.token_hex(12), hosts)
    for name in ports:
        check_port_free(cloud.port(name), "MINICLOUD_PORT")
    for path in (ETC, DATA, LOGS, PIDS):
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(mode=0o700)
    STATE_FILE.write_text(json.dumps(dataclasses.asdict(cloud)))
    return cloud


def start_backends(cloud: Cloud, *more_databases: str) -> None:
    say("starting RabbitMQ and MariaDB")
    start_rabbitmq(cloud)
    start_mariadb(cloud, databases=[*DATABASES, *more_databases])


def start_control_plane(cloud: Cloud) -> None:
    """Start all that Nova needs, and fill its databases."""
    say("starting Keystone and Placement")
    spawn_wsgi("stubs", "stubs", cloud.port("stubs"))
    together(
        create_nova_databases,
        lambda: start_keystone(cloud),
        lambda: start_placement(cloud),
    )
    for name in ("stubs", "rabbitmq"):
        wait_listening(name, cloud.port(name))
