"""The real cloud with Nova's own timers, and what its records say."""

import configparser
import contextlib
import re
import socket
import subprocess
import sys
from datetime import UTC, datetime

from cloudmanager_avail.tests.helpers import CHECK, CHECKOUT
from cloudmanager_avail.tests.integration.rig import Rig
from tools.minicloud.places import LOGS

REPORT_INTERVAL, DOWN_TIME = 10, 60
# Each host's name is a loopback address, which the tcp witness can ask.
_PREFIX = "127.0.1."
HOSTS = [f"{_PREFIX}{number}" for number in (1, 2, 3)]
_LAST_REPORT = """SELECT last_seen_up FROM nova.services
WHERE deleted = 0 AND host = %s"""
# Nova logs a request when it has answered, with the time that it took.
_ACTION = re.compile(
    r'^(\S+ \S+) .*"POST \S+/servers/\S+/action" status: 200 .* time: (\S+)$',
    re.MULTILINE,
)


def minicloud(arguments):
    argv = [sys.executable, "-m", "tools.minicloud", *arguments.split()]
    subprocess.run(argv, cwd=CHECKOUT, check=True)


def start_cloud(stack):
    minicloud(
        f"up --host-prefix {_PREFIX} --report-interval {REPORT_INTERVAL} "
        f"--service-down-time {DOWN_TIME}"
    )
    stack.callback(minicloud, "down")


def fast_profile():
    parser = configparser.RawConfigParser(default_section="")
    parser.read(CHECKOUT / "etc/cloudmanager-avail/fast-profile.conf.example")
    return parser


def logged(log, words):
    stamp = re.search(rf"^(\S+ \S+) .*{words}", log, re.MULTILINE)[1]
    return datetime.fromisoformat(stamp).timestamp()


def first_evacuate_call(since):
    """Return when the request reached Nova, by Nova's own log.

    Evacuating is the only action that is asked of an active server here.
    """
    found = _ACTION.findall((LOGS / "nova-api.log").read_text())
    arrivals = (
        datetime.fromisoformat(answered).timestamp() - float(took)
        for answered, took in found
    )
    return min(each for each in arrivals if each > since)


class Site(Rig):
    """It has our default timers, and the witnesses record and tcp."""

    def __init__(self, directory, stack):
        super().__init__(directory, stack)
        for section in ("node_tracker", "agent", "journal"):
            del self.layers[0][section]
        self.layers[0][CHECK] = {
            "enabled": True,
            "max_down_hosts": 1,
            "witnesses": "record, tcp",
        }
        # Holding the port keeps others from listening on every address.
        holder = stack.enter_context(socket.socket())
        holder.bind(("127.0.0.1", 0))
        self._port = holder.getsockname()[1]
        self.layers[0]["probe:loopback"] = {
            "address": f"{{host}}:{self._port}"
        }
        self._silence = {
            host: stack.enter_context(contextlib.ExitStack()) for host in HOSTS
        }

    def kill_host(self, host):
        """A live host refuses the probe, and a full backlog drops it."""
        address, keep = (host, self._port), self._silence[host].enter_context
        keep(socket.create_server(address, backlog=0))
        keep(socket.create_connection(address))
        self.agents[host].kill()
        self.kill_compute(host)

    def power_on(self, host):
        self.outlet(host).write_text("on")
        self._silence[host].close()

    def nova_says_down(self, host):
        """Return when Nova, left alone, would first show a dead host down."""
        with contextlib.closing(self.connect()) as database:
            cursor = database.cursor()
            cursor.execute(_LAST_REPORT, [host])
            [reported] = cursor.fetchone()
        return reported.replace(tzinfo=UTC).timestamp() + DOWN_TIME
