"""[ceph] and [probe:NAME], in our own file and in another program's."""

import re

import pytest

from cloudmanager_avail.conf import ceph, group
from cloudmanager_avail.conf.load import load, load_foreign
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.tests.helpers import CHECK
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
        "[probe:b]\nhosts = c1\naddress = ::1\nport = 16509\n[probe:a]\n"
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
        ("[probe:a]\nport = 1\n[probe:a]\nport = 2", "port is set twice"),
    ],
)
def test_a_slip_is_refused_only_with_its_witness(read, text, said):
    read(text, f"[{CHECK}]\nwitnesses = record\n")
    with pytest.raises(ConfigError, match=re.escape(said)):
        read(text, ON)


def test_another_programs_section_may_span_lines(tmp_path):
    path = tmp_path / "masakari.conf"
    path.write_text("[ceph]\nmonitors = a,\n  b\n[probe:x]\nlist = a,\n  b\n")
    assert group.written(load_foreign([f"--config-file={path}"]), "ceph") == {}


@pytest.mark.parametrize(
    ("witness", "text", "said"),
    [
        (Rbd, "", "[ceph] user: must be set"),
        (Rbd, "[ceph]\nvm_pool = a", "did you mean vms_pool"),
        (Rbd, "[ceph]\nvms_pool = a, b", "has 2 names, and takes 1"),
        (Rbd, "[ceph]\nvolume_pools = [a]", "without quotes or brackets"),
        (Rbd, "[ceph]\nuser=a\nvms_pool=\nvolume_pools=", "set it or volume_"),
        (Tcp, "", "needs a [probe:NAME] section"),
        (Tcp, "[probe:a]\nprot = 1", "did you mean port"),
        (Tcp, "[probe:a]\nport = 65536", "from 1 to 65535"),
        (Tcp, "[probe:a]\nhosts =", "hosts: must not be empty"),
        (Tcp, "[probe:a]\naddress = {name}", "only {host} and {short_host}"),
        (Tcp, "[probe:a]\naddress = {host}:22", "with no port"),
        (Tcp, "[probe:a]\naddress = gateway", "unless hosts names one"),
        (Tcp, "[probe:a]\naddress = a\nhosts = a, b", "unless hosts names"),
    ],
)
def test_a_bad_value_is_named(read, witness, text, said):
    with pytest.raises(ConfigError, match=re.escape(said)):
        witness.configured(read(text, ON), 1)
