"""`setup`, on the forms in which the deployment tools write nova.conf."""

import configparser
import json
import stat
import types

import pytest

from cloudmanager_avail.cli.app import App
from cloudmanager_avail.conf import ceph, nova, policy
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.storage import sections
from cloudmanager_avail.tests import ceph as manual
from cloudmanager_avail.tests.functional.test_nova_adapter import Services
from cloudmanager_avail.tests.helpers import examples_in

FSID = "0b1c2d3e-0000-4000-8000-00000000000a"
LOGIN = """auth_type = v3password
auth_url = {url}/v3
project_name = service
project_domain_id = default
user_domain_id = default
"""
LIBVIRT = """[libvirt]
images_type = rbd
images_rbd_pool = vms
images_rbd_ceph_conf = {etc}/ceph.conf
"""
KOLLA = f"""[DEFAULT]
transport_url = rabbit://mq:bus-pw@192.0.2.1:5671,mq:bus-pw@192.0.2.2:5671//
[oslo_messaging_rabbit]
ssl = true
ssl_ca_file = {{etc}}/ceph.conf
[placement]
{LOGIN}username = placement
password = other-pw
[service_user]
{LOGIN}username = nova
password = nova-pw
cafile =
region_name = One
{LIBVIRT}"""
OPENSTACK_ANSIBLE = f"""[DEFAULT]
transport_url = rabbit://mq:bus-pw@192.0.2.1:5671/nova?ssl=1&ssl_version=TLSv1_2&ssl_ca_file=
[keystone_authtoken]
insecure = False
{LOGIN}username = nova
password = nova-pw
region_name = One
[pci]
alias = one
alias = two
{LIBVIRT}"""
BY_HAND = f"""\ufeff[DEFAULT]\r
my_ip: 192.0.2.1\r
transport_url = "rabbit://mq:bus-pw@$my_ip"
[Keystone_Authtoken]
auth_section = ours
[glance]
region_name = One
[ours]
{LOGIN}user_name = nova
password = stale-pw
password = nova-pw
{LIBVIRT}"""


class Cloud(Services):
    admins = ("nova",)

    def answer(self, http):
        if http.path != "/v3/auth/tokens":
            return super().answer(http)
        sent = json.loads(http.rfile.read(int(http.headers["Content-Length"])))
        self.user = sent["auth"]["identity"]["password"]["user"]
        token = self.token()["token"]
        for service in token["catalog"]:
            service["endpoints"][0]["region_id"] = "One"
        role = "admin" if self.user["name"] in self.admins else "service"
        return {"token": token | {"roles": [{"name": role}]}}


def pool(name, fsid=FSID):
    place = f"ceph:/etc/ceph/ceph.conf:{fsid}:cinder:{name}"
    return {"capabilities": {"location_info": place}}


@pytest.fixture
def cloud(tmp_path, stack):
    made = Cloud(tmp_path, stack)
    made.catalog = ["volumev3"]
    fields = dict.fromkeys(("id", "disabled_reason", "updated_at"), "")
    fields |= {"state": "up", "status": "enabled", "forced_down": False}
    services = [fields | {"host": f"c{n}.example.org"} for n in (1, 2)]
    made.answers["/compute/os-services"] = {"services": services}
    elsewhere = pool("far", FSID.replace("a", "b"))
    made.answers["/volumev3/scheduler-stats/get_pools"] = {
        "pools": [pool("volumes"), elsewhere, {"capabilities": {}}]
    }
    return made


@pytest.fixture
def setup(tmp_path, cloud, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(App, "configure_logging", lambda app: None)
    (tmp_path / "ceph.conf").write_text(f"[global]\nfsid = {FSID}\n")
    (tmp_path / "bmcs.csv").write_text(
        "host,address,username,password\n"
        "c1.example.org,bmc-1,root,bmc-pw\nc2.example.org,bmc-2,root,bmc-pw\n"
    )

    def run(text, *words, status=0, power=("--redfish", "bmcs.csv")):
        errors = []
        monkeypatch.setattr(App.LOG, "error", errors.append)
        filled = text.format(url=cloud.url, etc=tmp_path)
        (tmp_path / "nova.conf").write_bytes(filled.encode())
        usual = ["setup", "--nova-conf=nova.conf", "--output=out", *power]
        exited = App().run([*usual, *words])
        said = capsys.readouterr().out + "".join(map(str, errors))
        assert exited == status, said
        assert "-pw" not in said
        assert all("errors" in type(each).__module__ for each in errors)
        path = tmp_path / "out/cloudmanager-avail.conf"
        conf = status != 1 and load([f"--config-file={path}"])
        return types.SimpleNamespace(said=said, conf=conf)

    return run


@pytest.mark.parametrize(
    ("text", "buses"),
    [
        (KOLLA, [(5671, "/", True)] * 2),
        (OPENSTACK_ANSIBLE, [(5671, "nova", True)]),
        (BY_HAND, [(5672, "/", False)]),
    ],
    ids=["kolla", "openstack-ansible", "by hand"],
)
def test_it_finds_everything(setup, cloud, tmp_path, text, buses):
    conf = setup(text).conf
    assert (cloud.user["name"], cloud.user["password"]) == ("nova", "nova-pw")
    assert nova.read(conf).adapter["region_name"] == "One"
    assert (conf.nova.username, conf.nova.password) == ("nova", "nova-pw")
    [nodes] = nova.read_buses(conf)
    assert (nodes[0].host, nodes[0].password) == ("192.0.2.1", "bus-pw")
    assert [
        (x.port, x.virtual_host, x.tls is not None) for x in nodes
    ] == buses
    pools = ceph.read(conf)
    assert (pools["vms_pool"], pools["volume_pools"]) == (
        ("vms",),
        ("volumes",),
    )
    assert policy.read(conf).tracker.max_down_hosts == 0
    (tmp_path / "bmcs.csv").unlink()
    [device] = Devices(conf).of("c2.example.org")
    assert device.driver("c2.example.org").target.password == "bmc-pw"
    for path in (tmp_path / "out").iterdir():
        assert not path.stat().st_mode & (stat.S_IRWXO | stat.S_IWGRP)
    assert (
        "-pw"
        not in (tmp_path / "out/cloudmanager-avail-agent.conf").read_text()
    )


def test_the_manual_shows_what_it_prints_and_writes(setup, tmp_path):
    said = setup(KOLLA).said
    printed = [x.strip() for x in said.splitlines() if x.startswith("  ceph ")]
    assert printed == manual.commands_in(manual.PAGE)
    names = "cloudmanager-avail.conf", "cloudmanager-avail-agent.conf"
    for name, shown in zip(names, examples_in(manual.PAGE), strict=True):
        own, theirs = (configparser.RawConfigParser() for _ in range(2))
        text = (tmp_path / "out" / name).read_text()
        own.read_string(text.replace(str(tmp_path), "/etc/ceph"))
        theirs.read_string(shown)
        for section in theirs.sections():
            assert dict(own[section]) == dict(theirs[section])


@pytest.mark.parametrize(
    ("written", "meant"),
    [("a$$b-pw", "a$b-pw"), ('" a-pw "', " a-pw "), ("'\"a-pw\"'", '"a-pw"')],
)
def test_a_password_stays_as_nova_reads_it(setup, written, meant):
    conf = setup(KOLLA.replace("nova-pw", written)).conf
    nova.read(conf)
    assert conf.nova.password == meant


def test_the_files_beside_it_count_as_for_nova_compute(setup, tmp_path):
    (tmp_path / "nova-compute.conf").write_text("[libvirt]\nimages_rbd_pool=a")
    (tmp_path / "nova.conf.d").mkdir()
    (tmp_path / "nova.conf.d/1.conf").write_text(
        "[libvirt]\nimages_rbd_pool=b"
    )
    assert ceph.read(setup(KOLLA).conf)["vms_pool"] == ("b",)


def test_a_user_who_is_no_administrator_is_passed_over(setup, cloud):
    cloud.admins = ("placement",)
    assert "the user of [placement]: 2 compute hosts" in setup(KOLLA).said


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("username = nova", "username = x", "lacks the admin role"),
        ("auth_type", "other", "nova.conf has no credentials"),
        ("{url}", "http://127.0.0.1:1", "if Cinder keeps volumes in Ceph"),
        ("rabbit://", "kafka://", "no transport_url for RabbitMQ"),
        ("cafile =", "cafile = /none/ca", "/none/ca is not on this machine"),
        ("= {etc}/ceph.conf", "= /none/ceph.conf", "conf to /none/ceph.conf"),
    ],
)
def test_what_it_cannot_find_is_named(setup, old, new, said):
    missing = setup(KOLLA.replace(old, new), status=3).said
    assert said in missing.partition("MISSING")[2]


def test_so_is_a_host_with_no_device_or_no_login(setup, tmp_path):
    (tmp_path / "bmcs.csv").write_text("c1.example.org bmc-1\n")
    said = setup(KOLLA, status=3).said
    assert "no power device for c2.example.org" in said
    assert "[power:2-redfish] needs username and password" in said


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("password = nova-pw", "nova-pw", "nova.conf, line 21: No ':' or '='"),
        ("nova-pw", "a$b-pw", "[service_user] password: write $$"),
        ("nova-pw\n", "nova-pw\n  ", "password has several lines"),
        ("= vms", "= a, allow *", "no plain pool's name"),
    ],
)
def test_a_bad_file_leaves_nothing_behind(setup, tmp_path, old, new, said):
    assert said in setup(KOLLA.replace(old, new), status=1).said
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "name",
    [
        "cloudmanager-avail.conf",
        "cloudmanager-avail.conf.d/own.conf",
        "cloudmanager-avail-agent.conf",
        "redfish.table",
    ],
)
def test_it_overwrites_and_overrides_nothing(setup, tmp_path, name):
    (path := tmp_path / "out" / name).parent.mkdir(parents=True)
    path.write_text("[nova]\n")
    assert f"{name} is in use" in setup(KOLLA, status=1).said
    assert [x for x in tmp_path.glob("out/**/*") if x.is_file()] == [path]
    assert path.read_text() == "[nova]\n"


def test_it_adds_to_the_packages_comments(setup, tmp_path):
    (path := tmp_path / "out/cloudmanager-avail.conf").parent.mkdir()
    path.write_text("# Write here.\n")
    assert policy.read(setup(KOLLA).conf).check.enabled
    assert path.read_text().startswith("# Write here.\n")


@pytest.mark.parametrize(
    ("names", "plug"), [("c{}", "{short_host}"), ("c{}.example.org", "{host}")]
)
def test_it_finds_how_the_catalogs_ironic_names_them(
    setup, cloud, names, plug
):
    cloud.catalog = ["baremetal"]
    nodes = [{"uuid": str(n), "name": names.format(n)} for n in (1, 2)]
    cloud.answers["/baremetal/v1/nodes"] = lambda request: {
        "nodes": [] if "marker" in request.query else nodes
    }
    conf = setup(KOLLA, power=["--ironic"]).conf
    [device] = Devices(conf).of("c2.example.org")
    assert conf["power:1-ironic"].plug == plug
    assert device.driver("c2.example.org").target.plug == names.format(2)


def test_without_ceph_it_needs_a_folder(setup, cloud):
    cloud.catalog, text = [], KOLLA.replace("= rbd", "= qcow2")
    assert "give --folder" in setup(text, status=1).said
    assert "give --folder" in setup(text, "--no-agent", status=1).said
    done = setup(text, "--folder=/mnt/nfs1/avail")
    assert "ceph" not in done.said.partition("Wrote")[2].replace("_ceph_", "")
    assert policy.read(done.conf).check.witnesses == ("record",)
    [storage] = sections.for_agent(done.conf, "c1")
    assert storage.open().location == "/mnt/nfs1/avail"


def test_without_agents_there_is_one_key_and_no_storage(setup):
    done = setup(KOLLA, "--no-agent")
    assert policy.read(done.conf).check.witnesses == ("rbd",)
    assert not sections.for_controller(done.conf)
    assert done.said.count("  ceph ") == 1
    assert "compute host:" not in done.said
