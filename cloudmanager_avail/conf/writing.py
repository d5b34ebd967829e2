"""Writing configuration files that read back as they were meant."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from oslo_config import cfg

from cloudmanager_avail.common.text_io import drafting, read_named
from cloudmanager_avail.conf.load import PROJECT, load
from cloudmanager_avail.errors import Error

#: A name that begins with # is a comment, and has no value.
Sections = Mapping[str, Mapping[str, object]]


def as_text(sections: Sections) -> str:
    lines = []
    for section, options in sections.items():
        lines += ["", f"[{section}]"]
        for name, value in options.items():
            is_comment = name.startswith("#")
            lines.append(name if is_comment else _line(name, str(value)))
    return "\n".join([*lines[1:], ""])


def _line(name: str, value: str) -> str:
    if "\n" in value:
        raise Error(f"{name} has several lines; is the next one indented?")
    if value != value.strip() or value.startswith(("'", '"')):
        value = f'"{value}"'
    return f"{name} = {value.replace('$', '$$')}".rstrip()


def loaded(sections: Sections) -> cfg.ConfigOpts:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(as_text(sections))
        file.flush()
        return load([f"--config-file={file.name}"])


def is_blank(path: Path) -> bool:
    """The packages install a file that has only comments."""
    lines = map(str.strip, read_named(path)) if os.path.lexists(path) else ()
    return all(each.startswith(("#", ";")) for each in filter(None, lines))


def add(path: Path, text: str) -> None:
    """Put the text after a blank file's comments, for the services alone."""
    before = "\n".join(read_named(path)) + "\n" if path.exists() else ""
    # If it cannot be made, the write says why.
    with contextlib.suppress(OSError):
        path.parent.mkdir(0o755, parents=True, exist_ok=True)
    # Without the packages' group, it stays its writer's.
    no_group = contextlib.suppress(LookupError, PermissionError)
    with drafting(path, before + text) as draft, no_group:
        shutil.chown(draft, group=PROJECT)
        draft.chmod(0o640)
