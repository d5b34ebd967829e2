"""The key commands, and key files as people keep them."""

import io
import json
import logging
import os
import stat

import pytest

from cloudmanager_avail.cli.app import App
from cloudmanager_avail.errors import ConfigError
from cloudmanager_avail.storage import key_files, sections
from cloudmanager_avail.storage.record import encode
from cloudmanager_avail.tests.helpers import load_config, record


@pytest.fixture
def master(tmp_path):
    return tmp_path / "master.key"


@pytest.fixture
def run(config, master, monkeypatch, caplog):
    """Return what a command prints, or its error."""
    monkeypatch.setattr(App, "configure_logging", lambda app: None)

    def run_command(*words, status=0, **signing):
        path = config({"signing": {"master_key_file": master} | signing})
        app = App()
        app.stdout = io.StringIO()
        caplog.clear()
        argv = [f"--config-file={path}", *map(str, words)]
        assert app.run(argv) == status, caplog.text
        return app.stdout.getvalue() + caplog.text

    return run_command


@pytest.fixture
def c1(run, tmp_path):
    run("key", "create")
    run("key", "derive", "C1", tmp_path / "c1.key")
    return tmp_path / "c1.key"


def secrets_in(*paths):
    words = (word for path in paths for word in path.read_text().split())
    return [word for word in words if len(word) == 64]


def test_keys_are_private_and_only_printed_when_asked(run, master, tmp_path):
    before, own = os.umask(0), tmp_path / "c1.key"
    try:
        said = run("key", "create") + run("key", "derive", "c1", own)
        said += run("key", "rotate") + run("key", "list")
    finally:
        os.umask(before)
    assert {stat.S_IMODE(p.stat().st_mode) for p in (master, own)} == {0o600}
    assert len(set(secrets := secrets_in(master, own))) == 3
    assert not [each for each in secrets if each[:12] in said]
    assert own.read_text() in run("key", "derive", "C1", "-")
    assert secrets[2] not in run("key", "derive", "c2", "-")
    left = {path.name for path in tmp_path.iterdir()}
    assert left == {"a.conf", "nfs1", "c1.key", "master.key"}


def test_nothing_is_overwritten_by_accident(run, master, c1, tmp_path):
    (notes := tmp_path / "notes").write_text("my notes\n")
    (link := tmp_path / "link").symlink_to(master)
    before = [path.read_text() for path in (master, c1, notes)]
    assert "exists" in run("key", "create", status=1)
    assert "exists" in run("key", "derive", "c2", c1, status=1)
    for path, why in ((master, "master"), (link, "master"), (notes, "no key")):
        assert why in run("key", "derive", "c1", path, "--replace", status=1)
    assert "only one" in run("key", "retire", "--force", status=1)
    assert [path.read_text() for path in (master, c1, notes)] == before
    run("key", "rotate")
    assert "under way" in run("key", "rotate", status=1)


def test_a_replaced_file_keeps_its_owner_and_group(run, master, c1):
    owner = (1, 2) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(master, *owner)
    master.chmod(0o644)
    run("key", "rotate")
    after = master.stat()
    assert (after.st_uid, after.st_gid, after.st_mode) == (*owner, 0o100640)


@pytest.mark.parametrize("host", ["", "c 1", "c1,c2", "c*", "c" * 256])
def test_no_key_is_derived_for_what_is_no_name(run, c1, host):
    assert "not a host name" in run("key", "derive", host, "-", status=1)


def test_a_key_is_retired_only_when_no_host_needs_it(run, c1, root, tmp_path):
    def write_as_c1():
        storage = {"storage:nfs1": {"compute_path": root}}
        conf = load_config(tmp_path, storage, {"signing": {"key_file": c1}})
        [each] = sections.for_agent(conf, "c1")
        each.open().write("c1", encode(record(interval=0.01)))

    write_as_c1()
    (root / "hosts/c2.json").write_bytes(encode(record("c2", interval=0.01)))
    run("key", "rotate")
    new, old = json.loads(run("key", "list", "-f", "json"))
    assert "1 host, such as c1:" in run("key", "retire", status=1)
    run("key", "derive", "c1", c1, "--replace")
    write_as_c1()
    assert "as c2:" in run("key", "retire", status=1, required_hosts="*")
    root.rename(tmp_path / "away")
    assert "cannot tell" in run("key", "retire", status=1)
    (tmp_path / "away").rename(root)
    assert old["id"] in run("key", "retire")
    assert json.loads(run("key", "list", "-f", "json")) == [new]


@pytest.mark.parametrize(
    "save",
    [
        lambda line: "\ufeff" + line + "\r\n",
        lambda line: f"# for c1\n\n  {line.upper()} \n\n{line}",
        lambda line: line.replace(" ", "\t \xa0") + "\r",
    ],
)
def test_a_file_is_read_as_people_save_it(c1, save):
    keys = key_files.load(c1, "c1")
    c1.write_bytes(save(c1.read_text().strip()).encode())
    assert key_files.load(c1, "C1") == keys


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda line: line[:60], "line 1 of .* is cut short"),
        (lambda line: line.replace(b"c1 ", b"c2 ", 1), "altered"),
        (lambda line: b"#\n" + line.split()[3], "line 2 of"),
        (lambda line: b"\n", "holds no key"),
        (lambda line: line.decode().encode("utf-16"), "not saved as UTF-8"),
    ],
)
def test_a_bad_file_is_named_and_not_quoted(c1, spoil, said):
    [secret] = secrets_in(c1)
    c1.write_bytes(spoil(c1.read_bytes()))
    with pytest.raises(ConfigError, match=f"key_file: .*{said}") as raised:
        key_files.load(c1, "c1")
    assert secret[:12] not in str(raised.value)


def test_a_file_in_the_wrong_place_is_refused(master, c1, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    for path, host, said in [
        (master, "c1", "can speak for every host"),
        (c1, "c2", "holds c1's key: .*key derive c2"),
        (c1, None, "master_key_file: .* not a master key"),
        (tmp_path / "fifo", "c1", "not a regular file"),
        (tmp_path / "none", "c1", "No such file"),
    ]:
        with pytest.raises(ConfigError, match=said):
            key_files.load(path, host)


def test_a_spoilt_or_unrelated_file_leaves_the_keys_in_use(
    run, master, c1, monkeypatch, caplog
):
    monkeypatch.setattr(key_files, "_READ_EVERY", -1)
    followed = key_files.KeyFile(master, None)
    run("key", "rotate")
    assert len(keys := followed.keys) == 2
    master.unlink()
    assert followed.keys == keys
    assert "the earlier keys stay in use" in caplog.text
    run("key", "create")
    assert followed.keys == keys


def test_the_agent_warns_of_a_file_that_all_can_read(c1, caplog):
    caplog.set_level(logging.WARNING)
    key_files.KeyFile(c1, "c1")
    assert not caplog.text
    c1.chmod(0o644)
    key_files.KeyFile(c1, "c1")
    assert "open to every user" in caplog.text


def test_without_the_master_key_nothing_is_judged(run, master, tmp_path):
    assert "master_key_file" in run("check", "c1", status=1)
    assert "nfs1" in run("storage", "list")
    conf = load_config(tmp_path, {"signing": {"required_hosts": "*"}})
    with pytest.raises(ConfigError, match="needs master_key_file"):
        sections.for_controller(conf)
