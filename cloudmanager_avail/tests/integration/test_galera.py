"""The journal on a Galera cluster of two nodes, with writers on both."""

import contextlib
import itertools
import secrets
import shutil
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pymysql
import pytest

from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.operator import OperatorJournal
from cloudmanager_avail.db.store import JournalStore
from cloudmanager_avail.errors import NotLeader
from cloudmanager_avail.model.flags import FlagKind
from cloudmanager_avail.model.incident import Entry
from cloudmanager_avail.tests.helpers import (
    Daemon,
    free_port,
    load_config,
    wait_until,
)
from cloudmanager_avail.tests.journal_suite import ServerSuite, lead

PASSWORD = secrets.token_hex(8)
OPTIONS = [
    "--no-defaults",
    # As root, the rsync that fills a new node could write nothing.
    "--user=mysql",
    "--skip-name-resolve",
    "--innodb-log-file-size=8M",
    "--innodb-flush-log-at-trx-commit=0",
]


class Node:
    def __init__(self, data, peer=None):
        self.port, self.group_port = free_port(), free_port()
        provider = (
            f"gmcast.listen_addr=tcp://127.0.0.1:{self.group_port};"
            f"ist.recv_addr=127.0.0.1:{free_port()};gcache.size=16M"
        )
        peers = f"127.0.0.1:{peer.group_port}" if peer else ""
        self.argv = [
            "/usr/sbin/mariadbd",
            *OPTIONS,
            f"--datadir={data}",
            "--socket=mariadb.sock",
            "--bind-address=127.0.0.1",
            f"--port={self.port}",
            "--binlog-format=ROW",
            "--innodb-autoinc-lock-mode=2",
            "--wsrep-on=ON",
            "--wsrep-provider=/usr/lib/galera/libgalera_smm.so",
            f"--wsrep-provider-options={provider}",
            f"--wsrep-cluster-address=gcomm://{peers}",
            f"--wsrep-node-address=127.0.0.1:{self.group_port}",
            f"--wsrep-node-name={data.name}",
            "--wsrep-sst-method=rsync",
            f"--wsrep-sst-receive-address=127.0.0.1:{free_port()}",
        ]

    def sql(self, statement):
        with pymysql.connect(
            host="127.0.0.1", port=self.port, user="avail", password=PASSWORD
        ) as connection:
            cursor = connection.cursor()
            cursor.execute(statement)
            return cursor.fetchall()

    def status(self, name):
        return self.sql(f"SHOW STATUS LIKE 'wsrep_{name}'")[0][1]

    def synced(self):
        with contextlib.suppress(pymysql.OperationalError):
            return self.status("local_state_comment") == "Synced"

    def url(self, name):
        return (
            f"mariadb+pymysql://avail:{PASSWORD}@127.0.0.1:{self.port}/{name}"
        )


@pytest.fixture(scope="module")
def nodes():
    with contextlib.ExitStack() as stack:
        top = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (top / "b").mkdir()
        account = top / "account.sql"
        account.write_text(
            "GRANT ALL ON *.* TO avail@'127.0.0.1' "
            f"IDENTIFIED BY '{PASSWORD}';"
        )
        for path in (top, top / "b", account):
            shutil.chown(path, "mysql")
        install = [f"--datadir={top / 'a'}", "--skip-test-db"]
        subprocess.run(["mariadb-install-db", *OPTIONS, *install], check=True)

        def start(node, log, *more):
            daemon = stack.enter_context(Daemon([*node.argv, *more], log))
            daemon.wait_for_log("ready for connections")
            wait_until(node.synced, describe=lambda: daemon.log)
            return node

        first = start(Node(top / "a"), top / "a.log", f"--init-file={account}")
        second = start(Node(top / "b", first), top / "b.log")
        assert second.status("cluster_size") == "2"
        yield first, second


@pytest.fixture
def name(nodes):
    made = f"journal_{secrets.token_hex(4)}"
    nodes[0].sql(f"CREATE DATABASE {made} CHARACTER SET latin1")
    return made


@pytest.fixture
def databases(nodes, name, tmp_path, stack):
    """The same journal, through each node."""
    made = []
    for node in nodes:
        options = {"connection": node.url(name), "mysql_wsrep_sync_wait": 1}
        layer = {"database": options, "journal": {"lease_time": 3}}
        made.append(Database(load_config(tmp_path, layer)))
        stack.callback(made[-1].engine.dispose)
    made[0].sync()
    return made


@pytest.fixture
def database(databases):
    return databases[0]


class TestOnGalera(ServerSuite):
    pass


def test_a_write_that_loses_many_races_is_made_once(databases):
    here, there = databases
    store, epoch = lead(there)
    tries = itertools.count(1)

    def work(db):
        db.exec_driver_sql("UPDATE lease SET revision = revision + 1")
        if (number := next(tries)) <= 20:
            store.renew(epoch)
        return number

    assert here.run(work) > 20
    assert (store.lease().revision, store.lease().beat) == (1, 20)


def test_orders_on_one_node_and_a_busy_leader_on_the_other_lose_nothing(
    databases, nodes, record_property
):
    def conflicts():
        kinds = ("local_cert_failures", "local_bf_aborts")
        return sum(int(n.status(kind)) for n in nodes for kind in kinds)

    def write():
        incidents, count = {}, 0
        while not done.wait(0.02):
            incidents = store.append(epoch, incidents, [Entry("c1", "x", "")])
            count += 1
        return count

    def order(number):
        return operator.set_flag(FlagKind.DOWN_EXPECTED, f"h{number}", True)

    store, epoch = lead(databases[0])
    operator, done, before = (
        OperatorJournal(databases[1], "ann"),
        threading.Event(),
        conflicts(),
    )
    with ThreadPoolExecutor(3) as pool:
        written = pool.submit(write)
        try:
            assert all(pool.map(order, range(40)))
        finally:
            done.set()
    count = written.result()
    assert len(operator.history("c1")[1]) == count
    assert store.lease().revision == 40
    assert conflicts() > before
    record_property("Galera conflicts retried", conflicts() - before)


def test_a_race_for_the_lease_across_nodes_has_one_winner(databases):
    journals = [
        JournalStore(each, str(n)) for n, each in enumerate(databases * 2)
    ]
    with ThreadPoolExecutor(4) as pool:
        for epoch in range(1, 21):
            seen = [journals[0].lease()] * 4
            won = pool.map(JournalStore.take, journals, seen, [15] * 4)
            assert list(filter(None, won)) == [epoch]
            for store in journals:
                with pytest.raises(NotLeader):
                    store.renew(epoch - 1)
