"""Each example in the manual and in etc/ is loaded by the real code."""

import re
import subprocess
import sys

import pytest

from cloudmanager_avail.cmd.options import list_opts
from cloudmanager_avail.conf import agent, nova, policy
from cloudmanager_avail.conf.journal import read_database
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.operations.doctor.settings import of_timers
from cloudmanager_avail.power import program
from cloudmanager_avail.power.devices import Devices
from cloudmanager_avail.storage import sections
from cloudmanager_avail.tests.helpers import (
    CHECK,
    CHECKOUT,
    examples_in,
    write_config,
)

ETC = CHECKOUT / "etc/cloudmanager-avail"
WHOLE = ETC / "cloudmanager-avail.conf.example"


def examples():
    for path in ETC.glob("*.example"):
        yield pytest.param(path.read_text(), id=path.name)
    for path in sorted((CHECKOUT / "doc/source").rglob("*.rst")):
        for block in examples_in(path):
            yield pytest.param(block, id=path.name)


@pytest.mark.parametrize("text", sorted(examples(), key=lambda each: each.id))
def test_an_example_loads(tmp_path, monkeypatch, text):
    monkeypatch.setattr(program, "find", lambda name: name)
    for name in ("bmc.secret", "bmc-ca.pem", "pdu.table"):
        (tmp_path / name).write_text("compute-1 pdu 4\n")
    path = tmp_path / "example.conf"
    path.write_text(text.replace("/etc/cloudmanager-avail", str(tmp_path)))
    two = write_config(
        tmp_path / "a.conf", {CHECK: {"witnesses": "record, rbd"}}
    )
    conf = load([f"--config-file={each}" for each in (WHOLE, two, path)])
    assert sections.for_agent(conf, "compute-1")
    assert sections.for_controller(conf)
    assert Devices(conf).of("compute-1")
    assert nova.read(conf).session.auth
    assert read_database(conf)["connection"]
    timers = of_timers(policy.read(conf), agent.read(conf).interval, 10)
    # Only CloudManager's literal behaviour is warned of.
    assert bool(list(timers)) == ("hold_unheard = False" in text)


def test_the_listener_is_valid_python():
    [source] = examples_in("user/notifications.rst", "python")
    compile(source, "listener", "exec")


def test_the_generator_lists_every_option(tmp_path):
    code = "from oslo_config.generator import main; main()"
    options = [
        f"--config-file={ETC}/config-generator.conf",
        "--output-file=sample",
    ]
    subprocess.run(
        [sys.executable, "-c", code, *options], cwd=tmp_path, check=True
    )
    sample = (tmp_path / "sample").read_text()
    for group, group_opts in list_opts():
        section = sample.partition(f"[{group}]\n")[2].partition("\n[")[0]
        for opt in group_opts:
            assert f"\n#{opt.dest} =" in section


def test_the_manual_names_only_options_that_exist():
    ours = {
        str(group).partition(":")[0]: {opt.dest for opt in group_opts}
        for group, group_opts in list_opts()
    }
    named = {
        pair
        for path in (CHECKOUT / "doc/source").rglob("*.rst")
        if path.name != "upgrading.rst"
        for pair in re.findall(r"``\[(\w+)[:\w]*\]\s+(\w+)", path.read_text())
        if pair[0] in ours
    }
    assert ("fencing", "methods") in named
    assert not {(group, x) for group, x in named if x not in ours[group]}


def test_the_readme_links_to_files_that_exist():
    links = re.findall(r"\]\((.+?)\)", (CHECKOUT / "README.md").read_text())
    assert links
    assert not [each for each in links if not (CHECKOUT / each).exists()]


def test_the_runbook_explains_every_alert():
    rules = (CHECKOUT / "etc/prometheus/alerts.yml").read_text()
    runbook = (CHECKOUT / "doc/source/admin/runbook.rst").read_text()
    pattern = r"Avail[A-Z]\w+"
    assert set(re.findall(pattern, rules)) == set(re.findall(pattern, runbook))
