"""The file driver's contract, the sections, and a driver from outside."""

import sys

import pytest

from cloudmanager_avail.check.runner import check_host, load_driver
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.storage import sections
from cloudmanager_avail.storage.directory import Directory
from cloudmanager_avail.tests.helpers import (
    CHECK,
    cli_json,
    install_plugin,
    load_config,
    write_config,
)
from cloudmanager_avail.tests.storage_suite import StorageSuite

RADOS = {"driver": "rados", "pool": "avail", "user": "avail"}
PLUGIN = """
from oslo_config import cfg
from cloudmanager_avail.storage.base import StorageDriver

class Fixed(StorageDriver):
    OPTS = [cfg.StrOpt("address")]
    how_to_read = how_to_write = ""
    initialise = check_marker = read = write = None

    @property
    def location(self):
        return self.section.options["address"]

    def hosts(self):
        return ["c1", "c2"]
"""


class TestDirectory(StorageSuite):
    @pytest.fixture
    def options(self, tmp_path):
        return dict.fromkeys(
            ["compute_path", "controller_path"], tmp_path / "s"
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"driver": "rbd"}, "no driver 'rbd'; installed: file, rados"),
        ({"driver": "rados", "user": "a"}, "pool: must be set"),
        ({"driver": "rados", "pool": "a"}, "user: must be set"),
        (RADOS | {"pool": ""}, "pool: must not be empty"),
        (RADOS | {"pool": "a # ours"}, "pool: a comment must be"),
        (RADOS | {"ceph_conf": "ceph.conf"}, "ceph_conf: must be an absolute"),
        (RADOS | {"name_space": "a"}, "did you mean namespace"),
        (RADOS | {"controller_path": "/a"}, "controller_path: no such option"),
        ({"pool": "a", "user": "a"}, "pool: .* needs driver = rados"),
    ],
)
def test_a_wrong_section_is_refused_by_name(tmp_path, options, message):
    with pytest.raises(ConfigError, match=rf"\[storage:s\] .*{message}"):
        sections.for_controller(load_config(tmp_path, {"storage:s": options}))


def test_only_a_rados_storage_in_use_needs_the_bindings(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rados", None)
    section = RADOS | {"driver": "RADOS", "hosts": "c2"}
    conf = load_config(tmp_path, {"storage:s": section})
    assert sections.for_agent(conf, "c1") == []
    with pytest.raises(ConfigError, match="python3-rados"):
        load_driver(conf)


def test_a_driver_of_another_package_gets_its_own_options(tmp_path):
    entry = "[cloudmanager.storage]\nfixed = plugin:Fixed\n"
    env = install_plugin(tmp_path / "site", entry, PLUGIN)
    section = {"storage:s": {"driver": "fixed", "address": "there"}}
    config = write_config(tmp_path / "a.conf", section)
    [found] = cli_json(config, "storage", "list", env=env)
    assert (found["path"], found["records"]) == ("there", 2)


def test_a_driver_that_raises_is_no_witness(root, monkeypatch):
    monkeypatch.setattr(Directory, "read", lambda *_: 1 / 0)
    section = {"storage:nfs1": {"controller_path": root}}
    conf = load_config(root, section, {CHECK: {"delay": 0.1}})
    verdict = check_host(load_driver(conf), "c1")
    assert (verdict.kind, verdict.reason) == ("unknown", "storage_blind")
    assert "ZeroDivisionError" in verdict.evidence[0].detail
