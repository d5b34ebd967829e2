"""The package as users install it, away from the checkout."""

import json
import subprocess
import sys
import venv

import pytest

from cloudmanager_avail.tests.helpers import CHECKOUT

PYPROJECT = """[project]
name = "ping"
version = "1.0"
entry-points."cloudmanager.availability_check".ping = "ping:Ping"
"""
DRIVER = """
from cloudmanager_avail.check.base import CheckDriver, Kind, Verdict
class Ping(CheckDriver):
    def check(self, suspects, up, now):
        return {s.host: Verdict(Kind.ALIVE, "pong") for s in suspects}
"""


def run(directory, *argv):
    done = subprocess.run(argv, cwd=directory, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(directory):
    run(directory, sys.executable, "-m", "build", "--outdir=dist", CHECKOUT)
    return next(directory.glob("dist/*.whl"))


def git(_directory):
    return f"git+file://{CHECKOUT}"


@pytest.mark.parametrize(
    "source", [wheel, pytest.param(git, marks=pytest.mark.slow)]
)
def test_a_clean_install_runs_the_demo_and_a_plug_in(
    tmp_path, monkeypatch, source
):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    (tmp_path / "ping").mkdir()
    (tmp_path / "ping/pyproject.toml").write_text(PYPROJECT)
    (tmp_path / "ping/ping.py").write_text(DRIVER)
    (tmp_path / "a.conf").write_text(
        "[extra_availability_check]\ndriver = ping\n"
    )
    venv.create(tmp_path / "venv", with_pip=True)
    run(
        tmp_path,
        "venv/bin/pip",
        "install",
        "--no-compile",
        source(tmp_path),
        "./ping",
    )
    program = "venv/bin/cloudmanager-avail"
    assert "3 of 3 cases" in run(tmp_path, program, "demo")
    found = run(
        tmp_path, program, "--config-file=a.conf", "check", "c1", "-fjson"
    )
    assert json.loads(found)["reason"] == "pong"
