"""A private MariaDB and RabbitMQ."""

from __future__ import annotations

import getpass
import subprocess
from collections.abc import Sequence

from tools.minicloud.cloud import Cloud
from tools.minicloud.places import APT_PACKAGES, DATA, ETC, LOGS, LOOPBACK
from tools.minicloud.processes import run, service_env, spawn, wait_listening

DATABASES = ("keystone", "placement", "nova_api", "nova", "nova_cell0")
RABBITMQCTL = APT_PACKAGES["rabbitmq-server"].with_name("rabbitmqctl")
ERLANG_ON_LOOPBACK = (
    "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
)


def mariadb_options(name: str) -> list[str]:
    return [
        "--no-defaults",
        f"--datadir={DATA / name}",
        f"--user={getpass.getuser()}",
        "--skip-name-resolve",
        "--innodb-log-file-size=16M",
        "--innodb-flush-log-at-trx-commit=0",
    ]


def start_mariadb(
    cloud: Cloud, name: str = "mariadb", databases: Sequence[str] = DATABASES
) -> None:
    run(name, ["mariadb-install-db", *mariadb_options(name), "--skip-test-db"])
    account = f"openstack@'{LOOPBACK}'"
    sql = [f"CREATE USER {account} IDENTIFIED BY '{cloud.password}';"]
    for database in databases:
        sql.append(f"CREATE DATABASE {database} CHARACTER SET utf8;")
    sql.append(f"GRANT ALL ON *.* TO {account} WITH GRANT OPTION;")
    script = ETC / f"{name}.sql"
    script.write_text("\n".join(sql) + "\n")
    spawn_mariadb(cloud, name, f"--init-file={script}")


def spawn_mariadb(cloud: Cloud, name: str, *options: str) -> None:
    spawn(
        name,
        [
            APT_PACKAGES["mariadb-server"],
            *mariadb_options(name),
            *options,
            f"--bind-address={LOOPBACK}",
            f"--port={cloud.port(name)}",
            "--socket=mariadb.sock",  # Relative: socket paths must be short.
            "--max-connections=500",
        ],
    )
    wait_listening(name, cloud.port(name))


def execute_sql(cloud: Cloud, sql: str) -> None:
    client = [
        "mariadb",
        "--no-defaults",
        f"--host={LOOPBACK}",
        f"--port={cloud.port('mariadb')}",
        "--user=openstack",
        f"--execute={sql}",
    ]
    run("mariadb", client, service_env() | {"MYSQL_PWD": cloud.password})


def start_rabbitmq(cloud: Cloud) -> None:
    # Left alone, Erlang would start a shared epmd that outlives the broker.
    epmd_port = str(cloud.port("epmd"))
    spawn("epmd", ["epmd", "-address", LOOPBACK, "-port", epmd_port])
    wait_listening("epmd", cloud.port("epmd"))
    (ETC / "rabbitmq-plugins").write_text("[].\n")
    spawn_rabbitmq(cloud)


def rabbitmq_env(cloud: Cloud, prefix: str = "") -> dict[str, str]:
    return {
        "ERL_EPMD_ADDRESS": LOOPBACK,
        "ERL_EPMD_PORT": str(cloud.port("epmd")),
        "RABBITMQ_NODENAME": f"{prefix}minicloud@localhost",
        "RABBITMQ_DIST_PORT": str(cloud.port(f"{prefix}erlang")),
        "RABBITMQ_CONFIG_FILE": str(ETC / f"{prefix}rabbitmq.conf"),
        "RABBITMQ_CONF_ENV_FILE": str(ETC / "rabbitmq-env.conf"),
        "RABBITMQ_ADVANCED_CONFIG_FILE": str(ETC / "rabbitmq-advanced.config"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(ETC / "rabbitmq-plugins"),
        "RABBITMQ_MNESIA_BASE": str(DATA / f"{prefix}rabbitmq"),
        "RABBITMQ_LOG_BASE": str(LOGS),
        "RABBITMQ_LOGS": "-",
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": ERLANG_ON_LOOPBACK,
        "RABBITMQ_CTL_ERL_ARGS": ERLANG_ON_LOOPBACK,
    }


def spawn_rabbitmq(cloud: Cloud, prefix: str = "") -> None:
    """With the prefix "second-", it is a broker that Nova does not use."""
    name = f"{prefix}rabbitmq"
    (ETC / f"{name}.conf").write_text(
        f"listeners.tcp.1 = {LOOPBACK}:{cloud.port(name)}\n"
        f"distribution.listener.interface = {LOOPBACK}\n"
        "default_user = openstack\n"
        f"default_pass = {cloud.password}\n"
    )
    server = APT_PACKAGES["rabbitmq-server"]
    spawn(name, [server], **rabbitmq_env(cloud, prefix))


def rabbitmqctl(cloud: Cloud, *arguments: str) -> None:
    env = service_env() | rabbitmq_env(cloud)
    run("rabbitmqctl", [RABBITMQCTL, *arguments], env)


def queues(cloud: Cloud) -> set[str]:
    """Return the queues that somebody reads; none while the broker starts."""
    listed = subprocess.run(
        [RABBITMQCTL, "list_consumers", "--silent", "queue_name"],
        env=service_env() | rabbitmq_env(cloud),
        capture_output=True,
        text=True,
    )
    return set() if listed.returncode else set(listed.stdout.split())
