"""cloudmanager-avail-agent"""

import argparse
import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from cloudmanager_avail.agent import gate
from cloudmanager_avail.agent.loop import build
from cloudmanager_avail.cmd import service
from cloudmanager_avail.common.text import printable
from cloudmanager_avail.conf import agent, group
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.errors import Error

NAME = "cloudmanager-avail-agent"


def main() -> int:
    argv = sys.argv[1:]
    if "doctor" in argv:
        place = argv.index("doctor")
        return _doctor(argv[:place], argv[place + 1 :])
    if argv[-1:] == ["gate"]:
        return _gate(argv[:-1])
    return service.main(
        NAME,
        build,
        "Writes this host's VM states to shared storage. With the word "
        "`doctor` after the options, checks this host's set-up instead; with "
        "`gate`, waits until this host's VMs may start after a boot.",
    )


def _gate(options: Sequence[str]) -> int:
    """A slip in the configuration neither opens the gate nor shuts it."""

    def say(text: str) -> None:
        print(printable(text), file=sys.stderr, flush=True)

    directory, configured = Path(agent.STATE_DIR.default or ""), False
    try:
        conf = load(options, NAME)
        directory = group.value(conf, agent.GROUP, agent.STATE_DIR)
        configured = bool(agent.read(conf).watchdog)
    except Error as error:
        say(f"{NAME}: {error}; going by {directory} alone.")
    said = ""
    while why := gate.why_shut(directory, configured):
        if why != said:
            say(f"The gate is shut: {why}.")
        said = why
        time.sleep(0.5)
    return 0


def _doctor(options: Sequence[str], arguments: Sequence[str]) -> int:
    from cloudmanager_avail.operations.doctor import finding
    from cloudmanager_avail.operations.doctor.agent import examine

    parser = argparse.ArgumentParser(
        f"{NAME} doctor",
        description="Check this host's side. Run it as the agent's user.",
    )
    parser.add_argument(
        "-f", "--format", choices=["text", "json"], default="text"
    )
    as_json = parser.parse_args(arguments).format == "json"
    try:
        findings = finding.merged(examine(load(options, NAME)))
    except Error as problem:
        findings = [
            finding.error("config", str(problem), "Correct the configuration.")
        ]
    if as_json:
        print(json.dumps(findings, indent=2))
    else:
        print(*finding.as_text(findings), sep="\n")
    return finding.exit_status(findings)
