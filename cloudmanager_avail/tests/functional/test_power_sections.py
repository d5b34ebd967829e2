"""What the sections say: who shares a switch, and what may be shown."""

import asyncio
import socket
import threading
from traceback import format_exception

import pytest
from oslo_config import cfg

from cloudmanager_avail.conf.load import load
from cloudmanager_avail.errors import ConfigError, Error, PowerError
from cloudmanager_avail.power.base import PowerDriver
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.power.switch import Switch
from cloudmanager_avail.tests.helpers import load_config, wait_until

BOTH = {("0", "c0"): "c1", ("1", "c1"): "c0"}


class Names:
    """A resolver, which hangs while `alive` is clear."""

    def __init__(self):
        self.known = {"bmc": "192.0.2.1", "alias": "192.0.2.1"}
        self.asked = []
        self.alive = threading.Event()
        self.alive.set()

    def __call__(self, name, *_arguments, **_options):
        self.asked.append(name)
        self.alive.wait()
        if name not in self.known:
            raise socket.gaierror
        return [(socket.AF_INET, 0, 0, "", (self.known[name], 0))]


@pytest.fixture(autouse=True)
def names(monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", mock := Names())
    before = set(threading.enumerate())
    yield mock
    # No look-up may be left over for the real resolver.
    mock.alive.set()
    for thread in set(threading.enumerate()) - before:
        thread.join()


@pytest.fixture
def devices(tmp_path, monkeypatch):
    """Section N is for host cN. The programs exist, and only fail."""
    for name in ("ipmitool", "ipmilan", "ilo4", "redfish", "apc_snmp", "own"):
        path = tmp_path / (name if name == "ipmitool" else f"fence_{name}")
        path.write_text("#!/bin/sh\nexit 1\n")
        path.chmod(0o755)
    (tmp_path / "fence_linked").symlink_to("fence_ipmilan")
    monkeypatch.setenv("PATH", str(tmp_path))

    def read(*sections, table=None, driver=None):
        layer = {}
        for number, section in enumerate(sections):
            given = {key: value for key, value in section.items() if value}
            if table:
                (tmp_path / "table").write_text(table)
                given["address_file"] = tmp_path / "table"
            layer[f"power:{number}"] = {"hosts": f"c{number}"} | given
        return Devices(load_config(tmp_path, layer), driver)

    return read


def redfish(address="", plug=""):
    return {"driver": "redfish", "address": address, "plug": plug}


def ipmi(address="", plug=""):
    return {"driver": "ipmi", "address": address, "plug": plug}


def agent(name, address="", plug="", parameters=""):
    section = {"address": address, "plug": plug, "parameters": parameters}
    return section | {"agent": f"fence_{name}"}


class Failing(PowerDriver):
    """As another package might write one."""

    def is_off(self, timeout):
        raise OSError(f"no {self.target.address} for {self.target.password}")

    def switch(self, on, timeout):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("section", "table"),
    [
        (ipmi("bmc", "{host}"), None),
        (ipmi(), "c0 bmc 1\nc1 bmc 2"),
        (ipmi(plug="1"), "c0 bmc"),
        (agent("ipmilan", "bmc", "1"), None),
        (agent("ilo4"), "c0 bmc 1"),
        (agent("linked", "bmc", "1"), None),
        (agent("redfish", "bmc", "1"), None),
        (agent("ipmilan", "bmc", parameters="port:{host}"), None),
    ],
)
def test_a_plug_that_would_be_ignored_is_refused(devices, section, table):
    place = "line 1: " if table and not section["plug"] else ""
    with pytest.raises(ConfigError, match=f"{place}plug: .* its own address"):
        devices(section, table=table)


@pytest.mark.parametrize(
    "pair",
    [
        (redfish("x"), redfish("https://X.:443/")),
        (redfish("http://x"), redfish("x/redfish/v1")),
        (redfish("x"), redfish("x", "/redfish/v1/Systems/1")),
        (redfish("x", "/redfish/v1/S/a"), redfish("x", "redfish/v1/S/A/")),
        (redfish("x", "1"), redfish("redfish://x/redfish/v1/Systems/1/")),
        (redfish("x", "/S/1"), agent("redfish", "x", "", "systems-uri:/S/1")),
        (redfish("[2001:DB8::1]:443"), ipmi("2001:db8:0:0::0001")),
        (redfish("x", "/redfish/v1/Systems/1"), ipmi("x:623")),
        (ipmi("::ffff:192.0.2.1"), ipmi("ipmi://192.0.2.1")),
        (ipmi("bmc"), redfish("https://192.0.2.1")),
        (ipmi("bmc"), ipmi("alias")),
        (ipmi("x:6230"), agent("ipmilan", "x", "", "ipport:6230, cipher:3")),
        (ipmi("x"), agent("ipmilan", "", "", "ipaddr:x")),
        (ipmi("x"), agent("ipmilan", "", "x", "port_as_ip:1")),
        (agent("ipmilan", "x", "", "lanplus:1"), agent("ilo4", "x")),
        (agent("own", "x", "04", "power_wait:1"), agent("own", "x", "4")),
        (
            agent("own", "x", "4", "community:a"),
            agent("own", "x", "", "port:4"),
        ),
        (agent("own", "x", "1,2"), agent("own", "x", "2,3")),
    ],
)
def test_one_switch_is_known_in_any_spelling(devices, pair):
    assert devices(*pair).sharing(["c0", "c1"]) == BOTH


@pytest.mark.parametrize(
    "pair",
    [
        (ipmi("x"), ipmi("y")),
        (ipmi("bmc"), ipmi("192.0.2.10")),
        (ipmi("x"), ipmi("x:624")),
        (ipmi("[fe80::1%a]:623"), ipmi("fe80::1%b")),
        (redfish("x", "/S/1"), redfish("x", "/S/2")),
        (redfish("x/redfish/v1/Systems/{host}"),) * 2,
        (redfish("x/{host}/redfish/v1"),) * 2,
        (agent("ipmilan", "x", "", "target:0x82"), agent("ipmilan", "x")),
        (agent("ipmilan", "", "{host}", "port_as_ip:1"),) * 2,
        (agent("apc_snmp", "bmc", "1"), agent("apc_snmp", "alias", "10")),
        (
            agent("own", "x", "1", "switch:1"),
            agent("own", "x", "1", "switch:2"),
        ),
        (agent("own", "x", "", "state_path:/{host}"),) * 2,
        (agent("own"), agent("own", "", "", "slot:1")),
    ],
)
def test_different_switches_stay_different(devices, pair):
    assert devices(*pair).sharing(["c0", "c1"]) == {}


def test_a_host_shares_nothing_with_itself(devices):
    found = devices(ipmi("bmc"), redfish("bmc") | {"hosts": "c0"})
    assert found.sharing(["c0", "c1"]) == {}


def test_a_replaced_driver_looks_nothing_up(devices, names):
    pair = {"address": "http://bmc/a"}, {"address": "http://BMC:80/a/"}
    found = devices(*pair, {"address": "http://bmc/b"}, driver=Failing)
    assert found.sharing(["c0", "c1", "c2"]) == BOTH
    assert names.asked == []


def test_a_dead_resolver_holds_nothing_up(devices, names):
    hosts = [f"c{number}" for number in range(5000)]
    names.known = {"c7-bmc": "192.0.2.1", "c4999-bmc": "192.0.2.1"}
    names.alive.clear()
    found = devices(ipmi("{host}-bmc") | {"hosts": "*"})
    with pytest.raises(PowerError, match="exit status 1"):
        asyncio.run(Switch(found, "c4999", hosts).read())
    assert found.sharing(hosts) == {}
    assert "c4999-bmc" in names.asked
    assert len(names.asked) <= 16
    names.alive.set()
    found.sharing(hosts, 60)
    assert found.sharing(hosts) == {("0", "c7"): "c4999", ("0", "c4999"): "c7"}


def test_an_answer_is_kept_until_there_is_a_new_one(
    devices, names, monkeypatch
):
    monkeypatch.setattr("cloudmanager_avail.power.resolver._FRESH_FOR", 0)
    found, hosts = devices(ipmi("bmc"), ipmi("192.0.2.1")), ["c0", "c1"]
    found.sharing(hosts, 60)
    names.known = {}
    found.sharing(hosts, 60)
    assert found.sharing(hosts) == BOTH
    names.known = {"bmc": "192.0.2.2"}
    wait_until(lambda: not found.sharing(hosts))


def test_a_command_or_a_new_host_is_never_judged_by_an_old_comparison(
    devices, names, monkeypatch
):
    monkeypatch.setattr("cloudmanager_avail.power.resolver._FRESH_FOR", 0)
    found = devices(ipmi("bmc"), ipmi("192.0.2.2"), ipmi("192.0.2.2"))

    def refusal(hosts, work):
        with pytest.raises(PowerError) as caught:
            asyncio.run(work(Switch(found, "c1", hosts)))
        return str(caught.value)

    assert found.sharing(["c0", "c1"], 60) == {}
    names.known, names.asked = {"bmc": "192.0.2.2"}, []
    assert "exit status 1" in refusal(["c0", "c1"], Switch.read)
    assert names.asked == []
    assert "c0 has the same" in refusal(
        ["c0", "c1"], lambda s: s.turn(False, list)
    )
    assert "c2 has the same" in refusal(["c1", "c2"], Switch.read)


@pytest.mark.parametrize(
    ("section", "table"),
    [
        (redfish(), "c0 https://admin:hunter2@bmc"),
        (redfish(), "c0 https://admin:hunter2 #1@bmc"),
        (redfish("bmc", "https://admin:hunter2@bmc/S/1"), None),
        (ipmi("admin:hunter2@bmc"), None),
        (ipmi(), "c0 admin:hunter2@bmc"),
        (agent("own"), "c0 admin:hunter2@bmc"),
        (agent("own", parameters="ip:admin:hunter2@bmc"), None),
        (agent("own", parameters="community=hunter2:x"), None),
    ],
)
def test_a_misplaced_password_is_refused_unquoted(devices, section, table):
    with pytest.raises(ConfigError, match=r"^\[power:0\]") as caught:
        devices(section, table=table)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("section", "said"),
    [
        (redfish("x") | {"ciphers": "NONE-SUCH"}, "ciphers: OpenSSL has none"),
        (
            ipmi("x") | {"privilege": "user"},
            "privilege: .*logs in as an operator",
        ),
    ],
)
def test_a_setting_that_cannot_work_is_refused(devices, section, said):
    with pytest.raises(ConfigError, match=said):
        devices(section)


def test_another_packages_driver_shows_no_password(devices):
    section = {"address": "x://admin:hunter2@bmc", "password": "hunter3"}
    switch = Switch(devices(section, driver=Failing), "c0", [])
    with pytest.raises(PowerError) as caught:
        asyncio.run(switch.read())
    assert str(caught.value).endswith("no x://admin:***@bmc for ***")


@pytest.mark.parametrize(
    "kind", [KeyError, ValueError, ConfigError, PowerError]
)
@pytest.mark.parametrize(
    "method",
    [
        *("validate", "validate_outlet", "cautions_about"),
        *("__init__", "outlet", "is_off", "switch"),
    ],
)
def test_no_method_of_a_driver_shows_a_secret(devices, method, kind):
    said = "hunter1 hunter2 hunter3 hunter4"

    def fail(*_arguments):
        raise kind(said)

    class Leaking(PowerDriver):
        OPTS = (
            cfg.StrOpt("token", secret=True),
            cfg.DictOpt("keys", secret=True),
        )
        is_off = switch = lambda *_: False

    setattr(Leaking, method, fail)
    section = {"address": "x://u:hunter1@bmc", "password": "hunter2"}
    section |= {"token": "hunter3", "keys": "a:hunter4", "timeout": 1}

    def turn_off():
        switch = Switch(devices(section, driver=Leaking), "c0", ["c0"])
        asyncio.run(switch.turn(False, lambda: None))

    with pytest.raises(Error, match=r"(\*\*\* ?){4}") as caught:
        turn_off()
    assert "hunter" not in "".join(format_exception(caught.value, limit=0))


@pytest.mark.parametrize("table", ["\n", "# none yet\n", "host,address\n"])
def test_a_table_with_no_host_is_refused(devices, table):
    with pytest.raises(ConfigError, match=r"address_file: .* names no host"):
        devices(redfish(), table=table)


def test_an_agent_that_shows_its_password_draws_a_caution(devices):
    sections = agent("ilo4"), agent("apc_snmp"), agent("own"), ipmi("x")
    (text, remedy), (snmp, _) = devices(*sections).cautions()
    assert "[power:0] fence_ilo4 hands the password to ipmitool" in text
    assert "driver = ipmi" in remedy
    assert "[power:1] fence_apc_snmp" in snmp


def test_a_fingerprint_follows_the_settings_and_no_secret(devices):
    def of(table="c0 x\nc1 y", parameters="ipport:1, community:a", **more):
        section = agent("own", parameters=parameters) | more
        return devices(section, table=table).fingerprints()["0"]

    same = [
        of(),
        of("# rack\nC1 y\nc0  x"),
        of(timeout="60.0"),
        of(password="hunter2"),
        of(parameters="community:b, ipport:1"),
    ]
    assert len(set(same)) == 1
    others = [
        of("c0 x\nc1 z"),
        of("c0 x\nc1 y 2"),
        of(timeout=5),
        of(hosts="*"),
        of(agent="fence_apc_snmp"),
        of(parameters="ipport:2, community:a"),
    ]
    assert len({*same, *others}) == 1 + len(others)


def test_a_fingerprint_leaves_out_a_password_in_an_address(devices):
    sections = [{"address": f"x://u:{p}@bmc", "hosts": "*"} for p in "ab"]
    found = devices(*sections, driver=Failing).fingerprints()
    assert found["0"] == found["1"]


@pytest.mark.parametrize(
    ("section", "said"),
    [
        (redfish("x/redfish/v1/Chassis/1"), "may end only in"),
        (redfish("x/redfish/v1/Systems/1/Bios"), "may end only in"),
        (redfish("x?system=2"), "may end only in"),
        (redfish("x/redfish/v1#2"), "may end only in"),
        (redfish("ipmi://x"), "needs driver = ipmi"),
        (redfish("x y"), "must be a name or an IP address"),
        (redfish("y", "https://x/S/1"), "no URL"),
        (redfish("x/a/redfish/v1", "/redfish/v1/Systems/1"), "another system"),
        (ipmi("redfish://x"), "driver = redfish"),
        (ipmi("x/2"), "HOST or HOST:PORT"),
        (ipmi("ipmi://x?target=0x82"), "only ?privilegelevel"),
        (ipmi("x:0623"), "no leading zeros"),
        (ipmi("x:66159"), "from 1 to 65535"),
        (agent("own", "x", "", "ipaddr:y"), "address: parameters sets it too"),
        (agent("own", "x", "1", "port:2"), "plug: parameters sets it too"),
        (agent("own", "x", "y", "port_as_ip:1"), "the plug replaces it"),
        (agent("redfish", "x:8443", "", "ipport:443"), "so has parameters"),
        (agent("redfish", "x/redfish/v1/Systems/1"), "takes no URL"),
        (agent("ipmilan", "x:6230"), "parameters = ipport:PORT"),
        (agent("ipmilan", "x", "", "ipport:0623"), "no leading zeros"),
    ],
)
def test_no_part_of_an_address_is_accepted_and_ignored(devices, section, said):
    with pytest.raises(ConfigError) as caught:
        devices(section)
    assert said in str(caught.value)


@pytest.mark.parametrize(
    ("address", "port", "level"),
    [
        ("ipmi://bmc", "623", "OPERATOR"),
        ("libvirt://bmc:6230/", "6230", "OPERATOR"),
        (
            "ipmi://bmc:6230?privilegelevel=ADMINISTRATOR",
            "6230",
            "ADMINISTRATOR",
        ),
    ],
)
def test_ipmitool_gets_each_part_of_metal3s_address(
    devices, tmp_path, address, port, level
):
    (tmp_path / "ipmitool").write_text('#!/bin/sh\necho "$@"\n')
    with pytest.raises(PowerError, match=f"-H bmc -p {port} .* -L {level} "):
        asyncio.run(Switch(devices(ipmi(address)), "c0", []).read())


@pytest.mark.parametrize(
    ("name", "kind"),
    [("REDFISH", "Redfish"), ("Ipmi", "Ipmi"), ("fence-agent", "FenceAgent")],
)
def test_a_drivers_name_may_be_in_any_case(devices, name, kind):
    section = agent("own", "x") if "agent" in name else {"address": "x"}
    [device] = devices(section | {"driver": name})
    assert type(device.driver("c0")).__name__ == kind


@pytest.mark.parametrize(
    ("section", "said"),
    [
        ({"driver": "redfsh"}, "did you mean redfish?"),
        ({"driver": "fence_ilo4"}, "fence_agent, and agent = fence_ilo4"),
        ({"agent": "ipmilan"}, "did you mean fence_ipmilan?"),
        ({"address": "x", "ca_file": "/ca"}, "needs driver = redfish"),
        ({"address": "x"}, "or driver = redfish or ipmi"),
        (redfish("x") | {"redfish_system_id": "1"}, "write plug"),
        (ipmi("x") | {"port": 6230}, "address = HOST:PORT"),
        (ipmi("x") | {"password": "a", "login": "b"}, "login: no such option"),
    ],
)
def test_a_refusal_says_what_to_write(devices, section, said):
    with pytest.raises(ConfigError) as caught:
        devices(section)
    assert said in str(caught.value)


@pytest.mark.parametrize("comment", [" # main", "; [rack 1]"])
def test_a_comment_may_follow_a_sections_name(tmp_path, comment):
    path = tmp_path / "a.conf"
    path.write_text(f"[power:bmc]{comment}\ndriver = redfish\naddress = x\n")
    assert [d.name for d in Devices(load([f"--config-file={path}"]))] == [
        "bmc"
    ]
