"""Reading a scenario file. Each error gives the place and the cause."""

import os
import re
from collections.abc import Collection, Mapping
from typing import Any

import yaml

from cloudmanager_avail.common.text import one_line, suggestion
from cloudmanager_avail.common.text_io import read_lines
from cloudmanager_avail.errors import Error
from cloudmanager_avail.model.incident import State
from cloudmanager_avail.simulator.happenings import ALL_FAULTS, HAPPENINGS
from cloudmanager_avail.simulator.play import SECTIONS
from cloudmanager_avail.simulator.scenario import (
    CUES,
    SERVER_KINDS,
    TRAITS,
    Expectation,
    Happening,
    Host,
    Scenario,
)

MAX_CHARACTERS = 2**17
MAX_HOSTS = MAX_SERVERS = 100
MAX_SECONDS = 86400
_TOP = (
    "about",
    "config",
    "events",
    "expect",
    "hosts",
    "idle_step",
    "nova",
    "quiet_step",
    "step",
    "storages",
    "until",
)
_SIDES = ("before", "after")
_NAME = r"\w[\w.-]{0,200}"
_HOST_WORDS = ("cell", "zone", "aggregate", "disks")


class _Wrong(Exception):
    def __init__(self, node: yaml.Node, cause: str) -> None:
        super().__init__(f"line {node.start_mark.line + 1}: {cause}")


def read(path: str | os.PathLike[str]) -> Scenario:
    try:
        text = "\n".join(line.rstrip() for line in read_lines(path))
        if len(text) > MAX_CHARACTERS:
            raise Error(f"{path} is larger than 128 KiB")
        root = yaml.compose(text, yaml.BaseLoader)
        if root is None:
            raise Error(f"{path} is empty")
        return _scenario(root)
    except OSError as error:
        raise Error(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Error(
            f"{path}, line {line}: not YAML: {error.problem}"
        ) from None
    except (_Wrong, yaml.YAMLError, RecursionError) as error:
        raise Error(f"{path}, {one_line(error)}") from None


def _text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise _Wrong(node, "expected a single value")
    return " ".join(node.value.split())


def _word(node: yaml.Node, known: Collection[str] | None = None) -> str:
    word = _text(node).lower()
    if known is not None and word not in known:
        hint = suggestion(word, known) or f"; there are: {', '.join(known)}"
        raise _Wrong(node, f"{word[:60]!r} is not known here{hint}")
    if known is None and not re.fullmatch(_NAME, word, re.ASCII):
        raise _Wrong(node, f"{word[:60]!r} is not a plain name")
    return word


def _number(node: yaml.Node, most: int, whole: bool = False) -> float:
    text = _text(node)
    pattern = r"\d+" if whole else r"\d+(\.\d+)?"
    if not re.fullmatch(pattern, text) or float(text) > most:
        kind = "whole number" if whole else "number"
        raise _Wrong(node, f"expected a {kind} from 0 to {most}")
    return float(text)


def _list(node: yaml.Node, most: int = 1000) -> list[yaml.Node]:
    if not isinstance(node, yaml.SequenceNode) or len(node.value) > most:
        raise _Wrong(node, f"expected a list, of at most {most}")
    return list(node.value)


def _mapping(
    node: yaml.Node, known: Collection[str] | None = None, *required: str
) -> dict[str, yaml.Node]:
    if not isinstance(node, yaml.MappingNode) or len(node.value) > MAX_HOSTS:
        raise _Wrong(
            node, f"expected `name: value` pairs, at most {MAX_HOSTS}"
        )
    found: dict[str, yaml.Node] = {}
    for key, value in node.value:
        if (name := _word(key, known)) in found:
            raise _Wrong(key, f"{name} is given twice")
        found[name] = value
    for name in required:
        if name not in found:
            raise _Wrong(node, f"`{name}` is missing")
    return found


def _scenario(root: yaml.Node) -> Scenario:
    top = _mapping(root, _TOP, "hosts", "events")
    hosts = {
        name: _host(node) for name, node in _mapping(top["hosts"]).items()
    }
    storages = {"nfs1": "*"}
    if "storages" in top:
        storages = _texts(top["storages"])
    config = _config(top["config"]) if "config" in top else {}
    targets = {
        "host": hosts.keys(),
        "storage": storages.keys(),
        "cell": sorted({host.cell for host in hosts.values()}),
    }
    return Scenario(
        hosts,
        [_happening(node, targets) for node in _list(top["events"])],
        _text(top["about"]) if "about" in top else "",
        storages,
        {name: _texts(node) for name, node in config.items()},
        _number(top["until"], MAX_SECONDS) if "until" in top else None,
        _expectation(top["expect"], hosts)
        if "expect" in top
        else Expectation(),
        max(_number(top["step"], 1), 0.01) if "step" in top else Scenario.step,
        "nova" in top and _word(top["nova"], ("current", "older")) == "older",
        _number(top["idle_step"], 1) if "idle_step" in top else 0,
        _number(top["quiet_step"], 5) if "quiet_step" in top else 0,
    )


def _config(node: yaml.Node) -> dict[str, yaml.Node]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    segments = (
        name
        for key, _ in pairs
        if re.fullmatch(
            f"segment:{_NAME}", name := _text(key).lower(), re.ASCII
        )
    )
    return _mapping(node, (*SECTIONS, "nova", *segments))


def _texts(node: yaml.Node) -> dict[str, str]:
    return {name: _text(value) for name, value in _mapping(node).items()}


def _host(node: yaml.Node) -> Host:
    fields = {"servers": node}
    if isinstance(node, yaml.MappingNode):
        fields = _mapping(
            node, ("servers", "capacity", "traits", *_HOST_WORDS), "servers"
        )
    servers = fields["servers"]
    kinds = (
        ["active"] * int(_number(servers, MAX_SERVERS, whole=True))
        if isinstance(servers, yaml.ScalarNode)
        else [
            _word(each, SERVER_KINDS) for each in _list(servers, MAX_SERVERS)
        ]
    )
    facts: dict[str, Any] = {
        name: _word(fields[name]) for name in _HOST_WORDS if name in fields
    }
    if "capacity" in fields:
        facts["capacity"] = int(
            _number(fields["capacity"], 10_000, whole=True)
        )
    if "traits" in fields:
        facts["traits"] = [_word(t, TRAITS) for t in _list(fields["traits"])]
    return Host(kinds, **facts)


def _happening(
    node: yaml.Node, targets: Mapping[str, Collection[str]]
) -> Happening:
    do = _word(_mapping(node, None, "do")["do"], HAPPENINGS)
    kind = HAPPENINGS[do].target
    required = ["at", "do", *filter(None, [kind])]
    fields = _mapping(
        node,
        [*required, "for", *(_SIDES if do in ALL_FAULTS else ())],
        *required,
    )
    cues = [(s, _word(fields[s], CUES)) for s in _SIDES if s in fields]
    if len(cues) > 1:
        raise _Wrong(node, "give `before` or `after`, not both")
    return Happening(
        _number(fields["at"], MAX_SECONDS),
        do,
        _word(fields[kind], targets[kind]) if kind else "",
        _number(fields["for"], MAX_SECONDS) if "for" in fields else None,
        cues[0] if cues else None,
    )


def _expectation(node: yaml.Node, hosts: Collection[str]) -> Expectation:
    lists, counts = (
        ("powered_off", "powered_on", "blocklisted", "reset"),
        ("evacuations", "moved", "opened"),
    )
    expected: dict[str, Any] = {}
    known = ("incidents", "log", *lists, *counts)
    for name, value in _mapping(node, known).items():
        if name == "log":
            expected[name] = list(map(_text, _list(value)))
        elif name in lists:
            expected[name] = [_word(each, hosts) for each in _list(value)]
        elif name in counts:
            expected[name] = int(_number(value, 10**6, whole=True))
        else:
            expected[name] = {
                host: _word(each, ["none", *State])
                for host, each in _mapping(value, hosts).items()
            }
    return Expectation(**expected)
