"""Addresses and their tables, wherever the configuration takes them."""

import socket

import pytest

from cloudmanager_avail.conf import fencing
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.fencing.ceph_hosts import HostAddresses
from cloudmanager_avail.fencing.dumps import DumpListener
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.tests.helpers import (
    free_port,
    load_config,
    wait_until,
)
from cloudmanager_avail.witness.tcp import Tcp

#: Some library reads each of these as an address of the loopback interface.
AMBIGUOUS = [
    "127.000.000.010",
    "0x7f.0.0.1",
    "0x7f000001",
    "127.1",
    "2130706433",
    "127.0.0.%30%31%30",
    "127.0.0.\N{FULLWIDTH DIGIT ZERO}10",
]


@pytest.fixture
def table(tmp_path):
    def write(text):
        (path := tmp_path / "table").write_bytes(text.encode())
        return path

    return write


@pytest.fixture
def power(tmp_path):
    def read(**section):
        usual = {} if "driver" in section else {"agent": "false"}
        [device] = Devices(load_config(tmp_path, {"power:p": usual | section}))
        return device

    return read


@pytest.fixture
def probe(tmp_path):
    def read(**section):
        return Tcp.configured(load_config(tmp_path, {"probe:p": section}), 1)

    return read


@pytest.fixture
def listener(tmp_path):
    def start(**section):
        port = free_port(socket.SOCK_DGRAM)
        usual = {"kdump_listen": f"127.0.0.1:{port}"}
        conf = load_config(tmp_path, {"fencing": usual | section})
        return DumpListener(fencing.read(conf)), port

    return start


@pytest.mark.parametrize("address", AMBIGUOUS)
def test_an_ambiguous_number_is_refused_everywhere(
    power, probe, listener, table, address
):
    path = table(f"c1 {address}")
    for attempt in (
        lambda: power(address_file=path),
        lambda: power(driver="redfish", address=f"https://{address}:8443"),
        lambda: power(parameters=f"ip:{address}"),
        lambda: HostAddresses(None, path),
        lambda: probe(hosts="c1", address=address),
        lambda: listener(kdump_address=address),
        lambda: listener(kdump_listen=address),
    ):
        with pytest.raises(ConfigError, match="four decimal numbers"):
            attempt()


@pytest.mark.parametrize("template", ["127.0.0.0{host}", "127.{short_host}"])
def test_so_is_a_template_that_gives_one(power, probe, listener, template):
    for attempt in (
        lambda: power(address=template),
        lambda: HostAddresses([template], None),
        lambda: probe(address=template),
        lambda: listener(kdump_address=template),
    ):
        with pytest.raises(ConfigError, match="four decimal numbers"):
            attempt()


def test_a_hosts_name_cannot_make_one(power, probe, stack):
    template = "127.0.0.{host}"
    device, ceph = power(address=template), HostAddresses([template], None)
    assert device.driver("10").target.address == "127.0.0.10"
    assert ceph.look_up("10", []) == (["127.0.0.10"], {})
    own = stack.enter_context(socket.create_server(("127.0.0.8", 0)))
    [tcp] = probe(address=f"{template}:{own.getsockname()[1]}")
    assert tcp.ask("8", []).host
    for attempt in (
        lambda: device.driver("010"),
        lambda: tcp.ask("010", []),
        lambda: ceph.look_up("0x8", []),
    ):
        with pytest.raises(Error, match=r"four decimal|gives no address"):
            attempt()


def test_a_dump_is_not_put_down_to_another_host(listener, stack):
    heard, port = listener(kdump_address="127.0.0.{host}")
    sender = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    sender.bind(("127.0.0.8", 0))
    sender.sendto(bytes.fromhex("1b302a4000000001"), ("127.0.0.1", port))
    wait_until(lambda: heard.announced_at("8"))
    assert heard.announced_at("010") is None


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# rack 1\r\n\r\n  C1\t192.0.2.1  # old\r\nc10 192.0.2.10",
        "c1,192.0.2.1\nc10, 192.0.2.10\n",
        "Host name;BMC address;\r\nc1;192.0.2.1;\r\n;;\r\nc10;192.0.2.10;\r\n",
        '"host","ip"\n"# a, b",""\n"c1","192.0.2.1"\n"c10","192.0.2.10"\n',
        "Host name\tIP address\nc1\t192.0.2.1\t\nc10\xa0192.0.2.10\n",
        'HOST ADDRESS\n"c1" "192.0.2.1"\nc10 "192.0.2.10"',
    ],
)
def test_both_tables_are_read_as_people_save_them(power, table, text):
    path = table(text)
    device, ceph = power(address_file=path), HostAddresses(None, path)
    for host, address in (("c1", "192.0.2.1"), ("c10", "192.0.2.10")):
        target = device.driver(host).target
        assert (target.address, target.plug) == (address, None)
        assert ceph.look_up(host, []) == ([address], {})
    assert not any(map(device.reaches, ("c", "host")))


@pytest.mark.parametrize(
    ("text", "plug"),
    [
        ("c1 pdu 1,2", "1,2"),
        ('host,address,outlet\nc1,pdu,"1,2"', "1,2"),
        ("c1;pdu;1,2", "1,2"),
        ("c1,pdu,VM 1", "VM 1"),
        ("c1 pdu vm#1", "vm#1"),
    ],
)
def test_a_plug_stays_whole(power, table, text, plug):
    assert power(address_file=table(text)).driver("c1").target.plug == plug


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("c1", "a host and then its address"),
        ("c1,,192.0.2.1", "a host and then its address"),
        (",192.0.2.1", "a host and then its address"),
        ("c1\t\t4", "four decimal numbers"),
        ("c1,192.0.2.1,#N/A", "cell 3"),
        ("c1\u200b 192.0.2.1", "invisible"),
        ("'c1' '192.0.2.1'", "quotes"),
        ("\u201cc1\u201d 192.0.2.1", "quotes"),
        ('"c1,192.0.2.1', "a quote must enclose"),
        ("c* 192.0.2.1", "give each host a line"),
        ("address,host", "in that order"),
        ("host,address,password", "keep only the columns"),
        ("c1,192.0.2.1,admin,hunter2!", ""),
    ],
)
def test_a_bad_line_of_either_table_is_named(power, table, line, said):
    path = table(f"c0 192.0.2.9\n\n{line}\n")
    for attempt in (
        lambda: power(address_file=path),
        lambda: HostAddresses(None, path),
    ):
        with pytest.raises(ConfigError, match=f"line 3: .*{said}") as caught:
            attempt()
        assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("c1 a\nC1 b", "line 2: its host has another address in line 1"),
        ("c1,,\nc2,pdu,4", "line 1: expected a host and then its address"),
        ("c1 pdu,4", "line 1: .* one kind of separator"),
        ("c1,pdu 4", "line 1: .* one kind of separator"),
    ],
)
def test_an_ambiguous_power_table_is_refused(power, table, text, said):
    with pytest.raises(ConfigError, match=said):
        power(address_file=table(text))


@pytest.mark.parametrize(
    ("text", "plug", "password"),
    [
        ("host,address,user,password\nc1,b,root,a#b#", None, "a#b#"),
        (
            "Host;IP;Login;PW;\r\n;;;\r\n# c\r\nC1; b ;root;a,'b;\r\n",
            None,
            "a,'b",
        ),
        (
            'host,ip,plug,user,pass\nc1,b,4,root,"a, ""b"" #c"',
            "4",
            'a, "b" #c',
        ),
        ("host\tip\tplug\tuser\tpassword\nc1\tb\t\troot\ta  b", None, "a  b"),
        ("Our BMCs,,,\n\npw,user,ip,host\na,root,b,c1", None, "a"),
        ("HOST ADDRESS USER PASSWORD\nc1  b  root  $a", None, "$a"),
        (
            "host,ipmi_address,ipmi_username,ipmi_password\nc1,b,root,",
            None,
            "x",
        ),
    ],
)
def test_a_line_may_have_its_own_login(power, table, text, plug, password):
    device = power(address_file=table(text), username="admin", password="x")
    found = device.driver("c1").target
    assert (found.address, found.plug) == ("b", plug)
    assert (found.username, found.password) == ("root", password)


def test_such_a_password_is_neither_shown_nor_compared(power, table):
    def device(password):
        lines = f"host,ip,user,password\nc1,b,root,{password}\nc2,d,,"
        return power(address_file=table(lines), username="admin")

    one = device("hunter2")
    assert one.told(ValueError("bad hunter2"), "c1") == "bad ***"
    assert one.driver("c2").target.username == "admin"
    assert one.fingerprint == device("other").fingerprint


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("c1,b,root,hunter2,x", "expected 4 cells"),
        ("c1,b,hunter2", "expected 4 cells"),
        ("c1,b,root,hunter2 # old", "a comment a line of its own"),
        ('c1,b,root,"hunter2', "a quote must enclose"),
        ("c0,a,root,hunter2", "another login in line 2"),
    ],
)
def test_a_login_that_could_be_misread_is_refused(power, table, line, said):
    path = table(f"host,ip,user,password\nc0,a,root,pw\n{line}")
    with pytest.raises(ConfigError, match=f"line 3: .*{said}") as caught:
        power(address_file=path)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("section", "said"),
    [
        ({"plug": None}, "plug: must name the host's node"),
        ({"address": "seed:6385"}, "address: write Ironic's"),
        ({"address": "http://{host}:6385"}, "plug names each host"),
        ({"address": "http://u:hunter2@seed"}, "use username and password"),
        ({"address": None, "username": "admin"}, "username: needs address"),
        ({"ca_file": "/none"}, "ca_file: there is no file"),
    ],
)
def test_a_mistake_in_ironics_section_is_named(power, section, said):
    usual = {"driver": "ironic", "address": "http://seed", "plug": "{host}"}
    with pytest.raises(ConfigError, match=said):
        power(**usual | section)


def test_two_hosts_may_not_have_one_node(tmp_path):
    own = {"driver": "ironic", "address": "http://127.0.0.1"}
    section = own | {"plug": "{short_host}"}
    devices = Devices(load_config(tmp_path, {"power:p": section}))
    shared = devices.sharing(["c1.a", "c1.b", "c2.a"])
    assert shared == {("p", "c1.a"): "c1.b", ("p", "c1.b"): "c1.a"}
