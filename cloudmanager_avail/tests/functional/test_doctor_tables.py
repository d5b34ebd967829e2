"""What `doctor` says of the lines of the address files."""

from cloudmanager_avail.operations.doctor import settings
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.tests.helpers import cli, cli_json, load_config

LINES = "c2.exmaple.org 127.0.0.2\nc1 127.0.0.1\nstorage-7 127.0.0.7\n"
SAID = (
    "address_file: no host of Nova's matches line 1 (c2.exmaple.org; did you "
    "mean c2.example.org?), line 2 (c1; did you mean c1.example.org?), line 3 "
    "(storage-7)"
)


def test_a_line_that_matches_no_host_is_named(config, api, tmp_path):
    (table := tmp_path / "table").write_text(LINES)
    section = {"agent": "false", "address_file": table}
    path = config(api.section, {"power:table": section})
    cli(path, "db", "sync")
    found = cli_json(path, "doctor", status=3)
    texts = [x["text"] for x in found if x["check"] == "unmatched_lines"]
    assert texts == [f"[power:table] {SAID}"]


def test_so_is_one_of_cephs_table(tmp_path):
    (table := tmp_path / "table").write_text(LINES)
    ceph = {
        "fencing": {"methods": "blocklist"},
        "ceph": {"address_file": table},
    }
    conf = load_config(tmp_path, ceph)
    tables = settings.tables(conf, Devices(conf))
    [found] = settings.of_tables(tables, ["C1.example.org", "c2.example.org"])
    assert found["text"] == f"[ceph] {SAID}"
    assert not list(
        settings.of_tables(tables, ["C1", "c2.exmaple.org", "storage-7"])
    )
    assert not list(settings.of_tables(tables, []))
