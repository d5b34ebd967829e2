"""[ceph] and [probe:NAME], in our own file and in another program's."""

import re

import pytest

from cloudmanager_avail.conf import ceph, check, group, signing, tracker
from cloudmanager_avail.conf.load import load, load_foreign
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.tests.helpers import CHECK, load_config
from cloudmanager_avail.witness.rbd import Rbd
from cloudmanager_avail.witness.tcp import Tcp

ON = f"[{CHECK}]\nwitnesses = rbd, tcp\n"


@pytest.fixture(params=[load, load_foreign])
def read(request, tmp_path):
    def read_files(*texts):
        paths = [tmp_path / f"{number}.conf" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return request.param([f"--config-file={path}" for path in paths])

    return read_files


def test_the_sections_are_read_wherever_the_witnesses_are_named(read):
    conf = read(
        "[Ceph]\nuser = w\nvms_pool =\nvolume_pools = ssd, hdd ssd\n"
        "[storage:ceph]\nuser = a\nceph_conf = /other.conf\n"
        "[probe:b]\nhosts = c1\naddress = [::1]:16509\n[probe:a]\n"
        "[database]\nuser = x\nport = 1\n",
        ON,
    )
    values = group.read(conf, ceph.GROUP, ceph.OPTS)
    assert (values["user"], values["vms_pool"]) == ("w", ())
    assert values["volume_pools"] == ("ssd", "hdd")
    every, one = Tcp.configured(conf, 1)
    assert (every.name, one.name) == ("tcp:a", "tcp:b")
    assert [w.covers("c2") for w in (every, one)] == [True, False]
    assert "port 22 of {host}" in every.needs
    assert "port 16509 of ::1" in one.needs


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[DEFAULT]\nvms_pool = a", "line 2: vms_pool has no effect in"),
        ("[DEFAULT]\nvolume_pool = a", "did you mean volume_pools in [ceph]"),
        ("[storage:a]\nvolume_pools = a", "it belongs in [ceph]"),
        ("[ceph]\ndelay = 1", f"it belongs in [{CHECK}]"),
        ("[ceph]\nuser = a\nuser = b", "user is set twice"),
        ("[cephfs]\nuser = a", "did you mean [ceph]?"),
        ("[ceph:a]\nuser = a", "did you mean [ceph]?"),
        ("[probe]\nport = 1", "did you mean [probe:NAME]?"),
        ("[probes:a]\nport = 1", "did you mean [probe:NAME]?"),
        ("[probe:a]\nhosts = a\n[probe:a]\nhosts = b", "hosts is set twice"),
    ],
)
def test_a_slip_is_refused(read, text, said):
    with pytest.raises(ConfigError, match=re.escape(said)):
        read(text)


@pytest.mark.parametrize(
    ("witness", "text", "said"),
    [
        (Rbd, "", "[ceph] user: must be set"),
        (Rbd, "[ceph]\nvm_pool = a", "did you mean vms_pool"),
        (Rbd, "[ceph]\nvms_pool = a, b", "has 2 names, and takes 1"),
        (Rbd, "[ceph]\nvolume_pools = [a]", "without quotes or brackets"),
        (Rbd, "[ceph]\nuser=a\nvms_pool=\nvolume_pools=", "set it or volume_"),
        (Tcp, "", "needs a [probe:NAME] section"),
        (Tcp, "[probe:a]\nadress = a", "did you mean address"),
        (Tcp, "[probe:a]\nport = 22", "write address = HOST:PORT"),
        (Tcp, "[probe:a]\naddress = {host}:65536", "from 1 to 65535"),
        (Tcp, "[probe:a]\nhosts =", "hosts: must not be empty"),
        (Tcp, "[probe:a]\naddress = {name}", "only {host} and {short_host}"),
        (Tcp, "[probe:a]\naddress = {host}:ssh", "must be HOST, HOST:PORT"),
        (Tcp, "[probe:a]\naddress = gateway", "unless hosts names one"),
        (Tcp, "[probe:a]\naddress = a\nhosts = a, b", "unless hosts names"),
    ],
)
def test_a_bad_value_is_named(read, witness, text, said):
    with pytest.raises(ConfigError, match=re.escape(said)):
        witness.configured(read(text, ON), 1)


@pytest.mark.parametrize(
    ("address", "asked"),
    [
        ("c1-storage", "port 22 of c1-storage"),
        ("192.0.2.1:16509", "port 16509 of 192.0.2.1"),
        ("2001:db8::1:80", "port 22 of 2001:db8::1:80"),
        ("[2001:db8::1]", "port 22 of 2001:db8::1"),
    ],
)
def test_a_probes_address_may_end_in_a_port(read, address, asked):
    conf = read(f"[probe:a]\nhosts = c1\naddress = {address}", ON)
    assert Tcp.configured(conf, 1)[0].needs.endswith(asked)


@pytest.mark.parametrize(
    ("section", "option", "said"),
    [
        (check, "hang_grace", "blind_grace now bounds"),
        (signing, "clock_tolerance", "within 30 s"),
        (tracker, "early_witnesses", "needs two witnesses"),
    ],
)
def test_a_removed_option_says_what_to_do(tmp_path, section, option, said):
    with pytest.raises(ConfigError, match=said):
        section.read(load_config(tmp_path, {section.GROUP: {option: 2}}))
