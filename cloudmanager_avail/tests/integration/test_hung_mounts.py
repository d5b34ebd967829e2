"""Real hung mounts: bindfs, with its process stopped."""

import os
import signal
import subprocess

import pytest

from cloudmanager_avail.storage import files
from cloudmanager_avail.tests.helpers import (
    CHECK,
    Daemon,
    cli,
    cli_json,
    command,
    wait_until,
    write_config,
)


class Site:
    """Storage a is seen through a mount that can hang; b is plain."""

    def __init__(self, directory, stack):
        self.directory, self.stack = directory, stack
        self.a, self.b, self.mount = (
            directory / n for n in ("a", "b", "mount")
        )
        for root in (self.a, self.b):
            files.initialise(root, root.name)
        self.mount.mkdir()
        stack.callback(subprocess.run, ["umount", "--lazy", self.mount])
        argv = ["bindfs", "-f", self.a, self.mount]
        self.bindfs = stack.enter_context(
            Daemon(argv, directory / "bindfs.log")
        )
        wait_until(lambda: os.path.ismount(self.mount))

    def config(self, host="c1", **paths):
        return write_config(
            self.directory / f"{host}.conf",
            {
                "DEFAULT": {"host": host},
                CHECK: {"delay": 0.5, "read_timeout": 1, "blind_grace": 3},
                "agent": {
                    "interval": 0.2,
                    "connection_uri": "test:///default",
                },
            },
            {
                f"storage:{name}": {
                    "compute_path": path,
                    "controller_path": path,
                }
                for name, path in paths.items()
            },
        )

    def agent(self, host, **paths):
        argv = [
            *command("agent"),
            f"--config-file={self.config(host, **paths)}",
        ]
        agent = self.stack.enter_context(
            Daemon(argv, self.directory / f"{host}.log")
        )
        wait_until((self.a / f"hosts/{host}.json").exists)
        return agent

    def hang(self):
        self.bindfs.process.send_signal(signal.SIGSTOP)

    def wake(self):
        self.bindfs.process.send_signal(signal.SIGCONT)


@pytest.fixture
def site(tmp_path, stack):
    return Site(tmp_path, stack)


def test_a_hung_mount_beside_a_good_one(site):
    agent = site.agent("c1", a=site.mount, b=site.b)
    config = site.config(a=site.mount, b=site.b)
    site.hang()
    agent.wait_for_log("storage a fails: no answer")
    threads = len(os.listdir(f"/proc/{agent.process.pid}/task"))
    found = cli_json(config, "check", "c1")
    assert (found["verdict"], found["storage"]) == ("alive", "b")
    listed = cli_json(config, "storage", "list")
    assert [each["status"] for each in listed] == ["hung", "ok"]
    assert "no answer" in cli(config, "storage", "init", "a", status=1).stderr
    assert len(os.listdir(f"/proc/{agent.process.pid}/task")) == threads
    site.wake()
    agent.wait_for_log("storage a works again")


def test_a_hung_mount_alone_is_unknown_and_the_agent_can_stop(site):
    site.agent("c1", a=site.a)
    site.hang()
    config = site.config(a=site.mount, b=site.b)
    argv = [*command("agent"), f"--config-file={config}"]
    with Daemon(argv, site.directory / "stuck.log") as agent:
        agent.wait_for_log("storage a fails: no answer")
        agent.process.terminate()
        assert agent.process.wait(30) == 0
    found = cli_json(site.config(a=site.mount), "check", "c1", status=4)
    assert found["detail"].endswith("this machine cannot read a")


def test_one_hosts_file_hung_on_a_good_storage(site, stack):
    site.agent("dead", a=site.a).kill()
    site.agent("live", a=site.a, b=site.b)
    hung = site.b / "hosts/dead.json"
    hung.touch()
    subprocess.run(
        ["mount", "--bind", site.mount / "hosts/dead.json", hung], check=True
    )
    stack.callback(subprocess.run, ["umount", "--lazy", hung])
    stack.callback(site.wake)
    site.hang()
    config = site.config(b=site.b)
    found = cli_json(config, "check", "dead", status=4)
    assert (found["reason"], found["evidence"][0]["result"]) == (
        "storage_blind",
        "hung",
    )
    assert "its record does not answer" in found["detail"]
    assert cli_json(config, "check", "live")["verdict"] == "alive"
