"""What every storage calls its marker and its records."""

import json
import urllib.parse
from collections.abc import Iterable

MARKER = "cloudmanager-avail.storage"
HOSTS = "hosts"


def marker_text(storage: str) -> str:
    return json.dumps({"format": 1, "name": storage}) + "\n"


def of_record(host: str) -> str:
    return urllib.parse.quote(host.lower(), safe="") + ".json"


def hosts_of(names: Iterable[str]) -> list[str]:
    return [
        urllib.parse.unquote(name.removesuffix(".json"))
        for name in names
        if name.endswith(".json")
    ]
