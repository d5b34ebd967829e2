"""Ansible with our collection, and the templates of Kolla-Ansible."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tools.lab.report import Failure
from tools.minisite import build

KOLLA = build.ANSIBLE / "share/kolla-ansible/ansible"
_RENDER = """
- hosts: compute[0]
  connection: local
  gather_facts: false
  vars_files: [roles/nova-cell/defaults/main.yml]
  tasks:
    - setup: {gather_subset: [hardware, network]}
    - template: {src: "roles/{{ source }}", dest: "{{ result }}"}
"""


class Ansible:
    """Its hosts are the machines of the lab in `machines`."""

    def __init__(self, directory: Path, machines: Path | None = None) -> None:
        self.directory = directory
        directory.mkdir()
        ssh = directory / "ssh"
        ssh.write_text(
            f"#!/bin/sh\ncd {build.CHECKOUT}\nexec {sys.executable} -m "
            f'tools.minisite.machine {machines} "$@"\n'
        )
        ssh.chmod(0o755)
        self._env = os.environ | {
            "PATH": f"{build.ANSIBLE}/bin:{os.environ['PATH']}",
            "ANSIBLE_HOME": str(directory),
            "ANSIBLE_PIPELINING": "True",
            "ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3",
            "ANSIBLE_REMOTE_USER": "root",
            "ANSIBLE_SSH_EXECUTABLE": str(ssh),
            "ANSIBLE_SSH_TRANSFER_METHOD": "piped",
        }
        self._env.pop("PYTHONPATH", None)

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command,
            cwd=self.directory,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def install_collection(self) -> Path:
        """Return its playbooks. What it depends on came with Ansible."""
        source = build.CHECKOUT / "packaging/ansible"
        install = "ansible-galaxy", "collection", "install", "--offline"
        _require(self.run(*install, source))
        ours = "collections/ansible_collections/cloudmanager/avail"
        return self.directory / ours / "playbooks"

    def kolla_inventory(self, control: str, computes: Sequence[str]) -> Path:
        """Return Kolla's own, with these lines for its examples' hosts."""
        text = (KOLLA / "inventory/multinode").read_text()
        text = re.sub(r"(?m)^[a-z]+0[2-9]\n", "", text)
        text = text.replace("compute01", "\n".join(computes))
        path = self.directory / "multinode"
        path.write_text(re.sub(r"(?m)^[a-z]+01\b", control, text))
        return path

    def render(self, template: str, variables: Mapping[str, object]) -> str:
        """Render one of Kolla's templates, with its defaults and these."""
        beside = self.directory / "render"
        if not beside.exists():
            beside.mkdir()
            for name in ("filter_plugins", "group_vars", "roles"):
                (beside / name).symlink_to(KOLLA / name)
            (beside / "render.yml").write_text(_RENDER)
        result = beside / "result"
        own = {"source": template, "result": str(result), **variables}
        own["ansible_python_interpreter"] = str(build.ANSIBLE / "bin/python")
        (beside / "own.json").write_text(json.dumps(own))
        inventory = self.kolla_inventory("one", ["one"])
        options = ["-i", str(inventory), "-e", f"@{beside}/own.json"]
        _require(self.run("ansible-playbook", *options, beside / "render.yml"))
        return result.read_text()


def _require(done: subprocess.CompletedProcess[str]) -> None:
    if done.returncode:
        raise Failure(done.stdout)
