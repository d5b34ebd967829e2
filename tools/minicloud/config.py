"""Writing the services' configuration files."""

from __future__ import annotations

import configparser
from collections.abc import Sequence
from pathlib import Path

from tools.minicloud.cloud import Cloud

Config = dict[str, dict[str, object]]
Option = tuple[str, str, str]


def write_config(
    path: Path, config: Config, overrides: Sequence[Option] = ()
) -> None:
    # No section is special: oslo.config does not inherit from [DEFAULT].
    parser = configparser.RawConfigParser(default_section="")
    parser.read_dict(config)
    for group, name, value in overrides:
        parser.read_dict({group: {name: value}})
    with path.open("w") as file:
        parser.write(file)


def read_config(path: Path) -> Config:
    parser = configparser.RawConfigParser(default_section="")
    parser.read_string(path.read_text())
    return {group: dict(parser[group]) for group in parser.sections()}


def authtoken(cloud: Cloud) -> dict[str, object]:
    return cloud.credentials("service", "service") | {
        "www_authenticate_uri": cloud.url("keystone", "/v3"),
    }
