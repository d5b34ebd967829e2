"""The rados driver on a real Ceph, healthy and in each kind of trouble."""

import base64
import contextlib
import os
import secrets
import shlex
import signal
import struct
import time
from pathlib import Path

import pytest

from cloudmanager_avail.check.questions import Question
from cloudmanager_avail.check.runner import check_host, load_driver
from cloudmanager_avail.check.storage_patrol import storage_pool
from cloudmanager_avail.storage import files, sections
from cloudmanager_avail.storage.base import Unreadable
from cloudmanager_avail.tests import ceph
from cloudmanager_avail.tests.helpers import (
    CHECK,
    Daemon,
    cli,
    cli_json,
    command,
    load_config,
    wait_until,
    write_config,
)
from cloudmanager_avail.tests.storage_suite import StorageSuite

QUICK = {CHECK: {"delay": 0.5, "read_timeout": 2}}
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ceph.set_up(tmp_path_factory.mktemp("ceph"), 26340) as made:
        yield made


@pytest.fixture
def options(cluster):
    own = {"namespace": secrets.token_hex(4), "user": "client.admin"}
    return ceph.section(cluster, "agent") | own


class TestRados(StorageSuite):
    pass


class Site:
    """A storage in Ceph with the manual's keys, and one in a directory."""

    def __init__(self, cluster, directory, stack):
        self.cluster, self.directory, self.stack = cluster, directory, stack
        self.namespace = secrets.token_hex(4)
        files.initialise(directory / "nfs1", "nfs1")
        self.driver("controller").initialise()

    def section(self, side, **changes):
        own = {"namespace": self.namespace} | changes
        return {"storage:ceph": ceph.section(self.cluster, side) | own}

    def driver(self, side, **changes):
        conf = load_config(
            self.directory, QUICK, self.section(side, **changes)
        )
        return sections.for_controller(conf)[0].open()

    def config(self, side, *layers):
        usual = {
            "DEFAULT": {"host": "c1"},
            "agent": {"interval": 0.3, "connection_uri": "test:///default"},
        }
        path = self.directory / f"{side}-{secrets.token_hex(4)}.conf"
        return write_config(path, usual, QUICK, self.section(side), *layers)

    @property
    def nfs(self):
        paths = ("compute_path", "controller_path")
        return {"storage:nfs1": dict.fromkeys(paths, self.directory / "nfs1")}

    def start_agent(self, *layers):
        config = self.config("agent", *layers)
        argv = [*command("agent"), f"--config-file={config}"]
        agent = Daemon(argv, config.with_suffix(".log"))
        self.stack.enter_context(agent).wait_for_log("Writing the record")
        return agent

    def check(self, *layers, up=()):
        conf = load_config(
            self.directory, QUICK, self.section("controller"), *layers
        )
        return check_host(load_driver(conf), "c1", up=set(up), timeout=120)


@pytest.fixture
def site(cluster, tmp_path):
    with contextlib.ExitStack() as stack:
        yield Site(cluster, tmp_path, stack)


def cause(call, *arguments):
    with pytest.raises(Unreadable) as raised:
        call(*arguments)
    assert raised.value.problem == "unreachable"
    return str(raised.value)


def test_the_manuals_keys_can_do_no_more_than_they_must(site):
    agent, controller = site.driver("agent"), site.driver("controller")
    agent.write("c1", b"x")
    assert controller.read("c1") == b"x"
    denied = "the capabilities of client.avail-controller do not allow that"
    assert cause(controller.write, "c1", b"forged") == denied
    assert controller.why_unwritable("c1") == denied
    elsewhere = site.driver("agent", namespace="unused")
    assert "capabilities" in cause(elsewhere.initialise)
    assert controller.read("c1") == b"x"


def test_a_key_as_init_advises_can_be_confined_to_one_host(site):
    advice = site.driver("controller").how_to_write.rstrip(".")
    words = shlex.split(advice.replace("hosts/", "hosts/c1.json"))
    site.cluster.add_key("client.c1", mon=words[-3], osd=words[-1])
    agent = site.driver("agent", user="c1")
    agent.write("C1", b"x")
    assert "capabilities" in cause(agent.write, "c10", b"forged")


def test_each_slip_in_the_set_up_is_named(site, tmp_path):
    cluster = site.cluster
    cluster.add_key("client.old", mon="allow r")
    cluster.ceph("auth", "rm", "client.old")
    (tmp_path / "notes").write_text("[global\n")
    for changes, message in [
        ({"user": "old"}, "Ceph refuses the key of client.old"),
        ({"user": "nobody"}, "can read no keyring of client.nobody"),
        ({"pool": "avial"}, "Ceph has no pool avial"),
        ({"ceph_conf": tmp_path / "none"}, "none: No such file"),
        ({"ceph_conf": tmp_path / "notes"}, "is not a configuration of Ceph"),
    ]:
        assert message in cause(site.driver("agent", **changes).check_marker)
        config = site.config("agent", site.section("agent", **changes))
        said = cli(config, "doctor", program="agent", status=3)
        assert message in " ".join(said.stdout.split())
        assert said.stderr == ""


@pytest.mark.parametrize("option", ["keyring", "keyfile", "key"])
def test_a_key_of_a_newer_type_is_named_and_not_shown(site, tmp_path, option):
    # Its type, when it was made, and its length.
    start = struct.pack("<HIIH", 2, int(time.time()), 0, 32)
    key = base64.b64encode(start + secrets.token_bytes(32)).decode()
    ring = f"[client.new]\n\tkey = {key}\n"
    (path := tmp_path / "key").write_text(ring if option == "keyring" else key)
    (conf := tmp_path / "ceph.conf").write_text(
        f"{site.cluster.conf.read_text()}\n[client.new]\n"
        f"{option} = {key if option == 'key' else path}\n"
    )
    section = site.section("agent", user="new", ceph_conf=conf)
    config = site.config("agent", section)
    said = cli(config, "doctor", program="agent", status=3)
    assert "a key of the type aes256k" in " ".join(said.stdout.split())
    assert key not in said.stdout + said.stderr


@contextlib.contextmanager
def paused(cluster):
    cluster.ceph("osd", "pause")
    yield
    cluster.ceph("osd", "unpause")


@contextlib.contextmanager
def full(cluster):
    usual = {"nearfull": "0.85", "backfillfull": "0.9", "full": "0.95"}
    for name in usual:
        cluster.ceph("osd", f"set-{name}-ratio", "0.001")
    yield
    for name, ratio in usual.items():
        cluster.ceph("osd", f"set-{name}-ratio", ratio)


@contextlib.contextmanager
def over_quota(cluster):
    cluster.ceph("osd", "pool", "set-quota", "avail", "max_objects", "1")
    yield
    cluster.ceph("osd", "pool", "set-quota", "avail", "max_objects", "0")


@contextlib.contextmanager
def without_osd(cluster):
    cluster.daemons.kill("osd")
    cluster.ceph("osd", "down", "0")
    yield
    cluster.start("osd")


@contextlib.contextmanager
def down(cluster):
    for daemon in ("mon", "osd"):
        cluster.daemons.kill(daemon)
    yield
    for daemon in ("mon", "osd"):
        cluster.start(daemon)


@contextlib.contextmanager
def key_removed(cluster):
    keyring = cluster.keyring("client.avail-agent")
    saved = cluster.call("ceph", "auth", "get", "client.avail-agent")
    cluster.ceph("auth", "rm", "client.avail-agent")
    yield
    keyring.write_text(saved)
    cluster.call("ceph", "auth", "import", "-i", keyring)


def writes(driver):
    with contextlib.suppress(Unreadable):
        driver.write("probe", b"x")
        return True
    return False


@slow
@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        (paused, "pauserd,pausewr flag(s) set"),
        (full, "1 full osd(s)"),
        (over_quota, "1 pool(s) full"),
        (without_osd, "1 osds down"),
        (down, "no monitor answers"),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_trouble_is_named_delays_nothing_else_and_passes(
    site, trouble, message, record_property
):
    agent, probe = site.start_agent(site.nfs), site.driver("agent")
    site.start_agent({"DEFAULT": {"host": "c2"}})
    assert site.check().kind == "alive"
    with trouble(site.cluster):
        wait_until(lambda: not writes(probe))
        assert message in cause(probe.write, "probe", b"x")
        agent.wait_for_log(message)
        listed = cli_json(
            site.config("controller", site.nfs), "storage", "list"
        )
        assert message in listed[0]["detail"]
        assert listed[1]["status"] == "ok"
        other = site.check(site.nfs)
        assert (other.kind, other.storage) == ("alive", "nfs1")
        assert "unreachable" not in [each.result for each in other.evidence]
        began = time.monotonic()
        alone = site.check(up=["c2"])
        took = time.monotonic() - began
        record_property(f"{trouble.__name__}: seconds to a verdict", took)
        assert (alone.kind, alone.testified) == ("lost", False)
    agent.wait_for_log("Writing to storage ceph works again", 120)
    assert site.check().kind == "alive"
    wait_until(lambda: writes(probe))
    assert "Traceback" not in agent.log


@slow
def test_an_agent_whose_key_is_refused_writes_elsewhere_and_returns(site):
    with key_removed(site.cluster):
        agent = site.start_agent(site.nfs)
        agent.wait_for_log("Ceph refuses the key of client.avail-agent")
        assert site.check(site.nfs).storage == "nfs1"
    agent.wait_for_log("Writing to storage ceph works again")


@slow
def test_a_client_follows_an_osd_that_stopped_without_a_word(site):
    driver, daemons = site.driver("agent"), site.cluster.daemons
    driver.write("c1", b"x")
    daemons.send("osd", signal.SIGSTOP)
    try:
        assert "no answer" in cause(driver.write, "c1", b"x")
    finally:
        daemons.kill("osd")
    site.cluster.start("osd")
    wait_until(lambda: writes(driver), 90)


@slow
def test_a_blocklisted_client_connects_anew(site):
    driver = site.driver("agent")
    driver.write("c1", b"x")
    address = driver._pool._session.cluster.get_addrs()
    site.cluster.ceph("osd", "blocklist", "add", address)
    wait_until(lambda: not writes(driver))
    assert writes(driver)


@slow
def test_a_deleted_pool_is_not_taken_for_a_missing_record(site):
    cluster = site.cluster
    cluster.add_pool("brief")
    driver = site.driver("agent", pool="brief", user="admin")
    driver.initialise()
    cluster.ceph("config", "set", "mon", "mon_allow_pool_delete", "true")
    sure = "--yes-i-really-really-mean-it"
    cluster.ceph("osd", "pool", "rm", "brief", "brief", sure)
    assert cause(driver.read, "c1") == "Ceph has no pool brief"


@slow
def test_a_dead_ceph_answers_for_every_host_and_piles_up_nothing(site):
    def used():
        return [len(os.listdir(f"/proc/self/{n}")) for n in ("task", "fd")]

    reader, hosts = storage_pool(site.driver("controller")), range(10_000)
    peak, before = [], used()
    with down(site.cluster):
        for _ in range(5):
            wanted, waiting = list(map(str, hosts)), set(map(str, hosts))
            deadline = time.monotonic() + 60
            while waiting:
                assert time.monotonic() < deadline
                for read in reader.exchange(
                    map(Question, wanted), time.monotonic()
                ):
                    assert read.problem == "unreachable"
                    waiting.discard(read.question.host)
                wanted = []
                peak.append(used())
                time.sleep(0.1)
    for now, earlier in zip(map(max, *peak), before, strict=True):
        assert now < earlier + 50
    probe = site.driver("agent")
    wait_until(lambda: writes(probe), 120)


@slow
def test_the_agent_stops_cleanly_while_ceph_hangs(site):
    agent = site.start_agent()
    assert site.check().kind == "alive"
    with paused(site.cluster):
        agent.wait_for_log("Writing to storage ceph fails")
        agent.process.terminate()
        assert agent.process.wait(30) == 0
    secret = Path(site.cluster.keyring("client.avail-agent")).read_text()
    assert secret.split()[-1] not in agent.log
