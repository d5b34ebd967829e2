"""A private MariaDB and RabbitMQ."""

from __future__ import annotations

import getpass

from tools.minicloud.cloud import Cloud
from tools.minicloud.places import APT_PACKAGES, DATA, ETC, LOGS, LOOPBACK
from tools.minicloud.processes import run, service_env, spawn, wait_listening


def start_mariadb(cloud: Cloud) -> None:
    options = [
        "--no-defaults",
        f"--datadir={DATA / 'mariadb'}",
        f"--user={getpass.getuser()}",
        "--skip-name-resolve",
        "--innodb-log-file-size=16M",
        "--innodb-flush-log-at-trx-commit=0",
    ]
    run("mariadb", ["mariadb-install-db", *options, "--skip-test-db"])
    account = f"openstack@'{LOOPBACK}'"
    sql = [f"CREATE USER {account} IDENTIFIED BY '{cloud.password}';"]
    for name in ("keystone", "placement", "nova_api", "nova", "nova_cell0"):
        sql.append(f"CREATE DATABASE {name} CHARACTER SET utf8;")
    sql.append(f"GRANT ALL ON *.* TO {account};")
    (ETC / "init.sql").write_text("\n".join(sql) + "\n")
    spawn(
        "mariadb",
        [
            APT_PACKAGES["mariadb-server"],
            *options,
            f"--init-file={ETC / 'init.sql'}",
            f"--bind-address={LOOPBACK}",
            f"--port={cloud.port('mariadb')}",
            "--socket=mariadb.sock",  # Relative: socket paths must be short.
            "--max-connections=500",
        ],
    )
    wait_listening("mariadb", cloud.port("mariadb"))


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
    (ETC / "rabbitmq.conf").write_text(
        f"listeners.tcp.1 = {LOOPBACK}:{cloud.port('rabbitmq')}\n"
        f"distribution.listener.interface = {LOOPBACK}\n"
        "default_user = openstack\n"
        f"default_pass = {cloud.password}\n"
    )
    (ETC / "rabbitmq-plugins").write_text("[].\n")
    spawn_rabbitmq(cloud)


def spawn_rabbitmq(cloud: Cloud) -> None:
    spawn(
        "rabbitmq",
        [APT_PACKAGES["rabbitmq-server"]],
        ERL_EPMD_ADDRESS=LOOPBACK,
        ERL_EPMD_PORT=str(cloud.port("epmd")),
        RABBITMQ_NODENAME="minicloud@localhost",
        RABBITMQ_DIST_PORT=str(cloud.port("erlang")),
        RABBITMQ_CONFIG_FILE=str(ETC / "rabbitmq.conf"),
        RABBITMQ_CONF_ENV_FILE=str(ETC / "rabbitmq-env.conf"),
        RABBITMQ_ADVANCED_CONFIG_FILE=str(ETC / "rabbitmq-advanced.config"),
        RABBITMQ_ENABLED_PLUGINS_FILE=str(ETC / "rabbitmq-plugins"),
        RABBITMQ_MNESIA_BASE=str(DATA / "rabbitmq"),
        RABBITMQ_LOG_BASE=str(LOGS),
        RABBITMQ_LOGS="-",
        RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=(
            "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
        ),
    )
