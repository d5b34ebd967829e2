"""The product of this checkout, as the guests configure and run it."""

from __future__ import annotations

import configparser
import sys
from collections.abc import Mapping
from pathlib import Path

from tools.minihost.shell import call

CHECKOUT = Path(__file__).parents[2]
_EXAMPLE = CHECKOUT / "etc/cloudmanager-avail/cloudmanager-avail.conf.example"


def python(*arguments: str | Path) -> list[str]:
    """Return a command for this Python, which a guest sees too."""
    words = ["env", f"PYTHONPATH={CHECKOUT}", sys.executable, *arguments]
    return list(map(str, words))


def command(program: str, config: Path, *arguments: str) -> list[str]:
    code = f"from cloudmanager_avail.cmd.{program} import main; exit(main())"
    return python("-c", code, f"--config-file={config}", *arguments)


def compile_ahead() -> None:
    """A guest cannot save byte code, and is slow to make it."""
    call(*python("-m", "compileall", "-q", CHECKOUT / "cloudmanager_avail"))


def write_config(
    path: Path, storages: Mapping[str, Mapping[str, str]]
) -> None:
    """The timers are those of the example configuration."""
    example = configparser.RawConfigParser()
    example.read(_EXAMPLE)
    config = configparser.RawConfigParser()
    config["extra_availability_check"] = example["extra_availability_check"]
    config["agent"] = {"connection_uri": "test:///default"}
    for name, options in storages.items():
        config[f"storage:{name}"] = options
    with path.open("w") as file:
        config.write(file)
