"""Small tools that tests of every kind share."""

import configparser
import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from cloudmanager_avail.conf.load import load
from cloudmanager_avail.model.hosts import HostSet
from cloudmanager_avail.storage import files
from cloudmanager_avail.storage.base import Section
from cloudmanager_avail.storage.directory import Directory
from cloudmanager_avail.storage.record import Record, encode, fetch
from cloudmanager_avail.storage.sections import Storage

CHECKOUT = Path(__file__).parents[2]
RELEASED = Path(__file__).parent / "released"
CHECK = "extra_availability_check"


def write_config(path, *layers):
    """Write sections, given as dicts; a later layer wins. None leaves out."""
    parser = configparser.RawConfigParser(default_section="")
    for layer in layers:
        for name, options in layer.items():
            parser.read_dict({name: dict.fromkeys(options, "")})
            for option, value in options.items():
                parser.set(name, option, str(value))
                if value is None:
                    parser.remove_option(name, option)
    with open(path, "w") as file:
        parser.write(file)
    return path


def load_config(directory, *layers):
    path = write_config(directory / "test.conf", *layers)
    return load([f"--config-file={path}"])


def examples_in(page, language="ini"):
    """Return the code blocks of a page of the manual."""
    text = (CHECKOUT / "doc/source" / page).read_text()
    pattern = rf"code-block:: {language}\n((?:\n|   .*\n)+)"
    return [textwrap.dedent(block) for block in re.findall(pattern, text)]


def record(host="c1", sequence=1, **fields):
    usual = {
        "run": "run-1",
        "interval": 2,
        "time": "2030-01-01T00:00:00+00:00",
        "hypervisor_ok": True,
        "domains": {},
    }
    return Record(host=host, sequence=sequence, **usual | fields)


def write_record(root, content):
    files.write(root, content.host, encode(content))


def read_record(root, host):
    return fetch(lambda name: files.read(root, name), host)


def storage_at(root, timeout=5):
    """Return a file storage for every host, as either side sees it."""
    options = {"compute_path": root, "controller_path": root}
    section = Section(root.name, options, False, timeout)
    return Storage(HostSet(["*"]), section, Directory)


def assert_contains(new, old):
    """A later release may add fields, at any depth, and change none."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert_contains(new[key], value)
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_contains(*pair)
    else:
        assert new == old


def wait_until(condition, timeout=60, describe=str):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out\n{describe()}"
        time.sleep(0.05)
    return result


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def http_get(port, path):
    """Return the status and the text, or (None, "") if nobody listens."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    with contextlib.closing(connection), contextlib.suppress(ConnectionError):
        connection.request("GET", path)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()
    return None, ""


def command(name):
    """Return how to run a program, whether or not its script is installed."""
    code = f"from cloudmanager_avail.cmd.{name} import main; exit(main())"
    return [sys.executable, "-c", code]


def cli(config, *arguments, status=0, env=None, program="cli", timeout=300):
    options = [f"--config-file={config}"] if config else []
    done = subprocess.run(
        [*command(program), *options, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=timeout,
        env=os.environ | (env or {}),
    )
    assert "Traceback" not in done.stderr, done.stderr
    wanted = status if isinstance(status, tuple) else (status,)
    assert done.returncode in wanted, done.stdout + done.stderr
    return done


def cli_json(config, *arguments, **options):
    return json.loads(cli(config, *arguments, "-f", "json", **options).stdout)


class Daemon:
    """A process whose output goes to a file. Leaving `with` kills it."""

    def __init__(self, argv, log, env=None):
        self._log = Path(log)
        with open(log, "ab") as output:
            self.process = subprocess.Popen(
                list(map(str, argv)),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=os.environ | {"PYTHONUNBUFFERED": "1"} | (env or {}),
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        self.kill()

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def wait_for_log(self, text, timeout=60, times=1):
        def there():
            ended = self.process.poll() is not None
            found = self.log.count(text) >= times
            assert found or not ended, f"it exited\n{self.log}"
            return found

        wait_until(there, timeout, lambda: f"no {text!r} in:\n{self.log}")

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()
        self.process.wait()

    def kill_group(self):
        """For one that has workers. They are in the group that it leads."""
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def install_plugin(directory, entry_points, source, module="plugin"):
    """Lay out a package as pip would; return the environment that finds it."""
    info = directory / "plugin-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(entry_points)
    (directory / f"{module}.py").write_text(source)
    paths = [str(directory), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"PYTHONPATH": os.pathsep.join(paths)}
