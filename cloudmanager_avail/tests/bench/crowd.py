"""The witnesses of 1,000 modelled hosts: a quiet cloud, and all of it down.

Ceph and the sockets are real. The 50,000 disks are names that lead to 50
images, which one process holds open; no agent runs.
"""

import contextlib
import re
import socket
import threading
import time
import uuid
from collections import Counter
from pathlib import Path

from cloudmanager_avail.tests import ceph
from cloudmanager_avail.tests.bench import tools
from cloudmanager_avail.tests.bench.outage import (
    CountingApi,
    LargeCloud,
    Watch,
    power_section,
)
from cloudmanager_avail.tests.bench.rbd import requests_served
from cloudmanager_avail.tests.helpers import (
    CHECK,
    Daemon,
    command,
    free_port,
    http_get,
    wait_until,
    write_config,
)
from cloudmanager_avail.tests.labs.rbd_rig import Rig, cluster_in, disk

HOSTS, VMS, WINDOW = 1000, 50, 60
_HEARD = r'heard_hosts{witness="rbd"} (\S+)'


def _loopback_cloud(hosts):
    """Each host is named by an address of the loopback interface."""
    ids = {
        f"127.1.{n // 250}.{n % 250 + 1}": sorted(
            str(uuid.uuid4()) for _ in range(VMS)
        )
        for n in range(hosts)
    }
    return LargeCloud(ids, down_time=25)


class Probed:
    """Answers for every host until it is stopped, and then for none."""

    def __init__(self, stack):
        self.connections, self.answers = 0, True
        self._socket = stack.enter_context(socket.socket())
        self._socket.setsockopt(
            socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo"
        )
        self._socket.bind(("", 0))
        self._socket.listen(256)
        self.port = self._socket.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while self.answers:
                self._socket.accept()[0].close()
                self.connections += 1
            self._socket.listen(0)


def _name_disks(cluster, images, cloud):
    import rados

    with (
        rados.Rados(conffile=str(cluster.conf)) as client,
        client.open_ioctx("vms") as io,
    ):
        targets = [io.read(f"rbd_id.{disk(each)[1]}") for each in images]
        for ids in cloud.ids.values():
            for name, target in zip(ids, targets, strict=True):
                io.aio_write_full(f"rbd_id.{name}_disk", target)
            io.aio_flush()


def _sockets(controller):
    count = 0
    for each in Path(f"/proc/{controller.process.pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            count += str(each.readlink()).startswith("socket:")
    return count


class Meter:
    def __init__(self, controller, cluster, api, probed):
        self._controller, self._cluster = controller, cluster
        self._api, self._probed = api, probed

    def _counts(self):
        paths = Counter(path for _, path in list(self._api.requests))
        return {
            "Ceph requests a second": requests_served(self._cluster),
            "connections a second": self._probed.connections,
            "Nova requests a second, beside the polls": paths.total()
            - paths["/v2.1/os-services"],
        }

    def during(self, title, over):
        """Measure until `over`, which is given the seconds so far."""
        controller, before = self._controller, self._counts()
        began, threads, sockets = time.monotonic(), 0, 0
        cpu = tools.process_seconds(controller)
        while not over(took := time.monotonic() - began):
            assert took < 1800, controller.log[-3000:]
            for _ in range(20):
                threads = max(threads, tools.status(controller, "Threads"))
                sockets = max(sockets, _sockets(controller))
                time.sleep(0.05)
        yield f"{title}: seconds", took
        for name, count in self._counts().items():
            yield f"{title}: {name}", (count - before[name]) / took
        yield (
            f"{title}: cores",
            (tools.process_seconds(controller) - cpu) / took,
        )
        yield f"{title}: most threads", threads
        yield f"{title}: most sockets", sockets


def witnesses(directory, stack, _runs, hosts=HOSTS, briefly=False):
    """`briefly`, all die after a minute at most, heard by then or not."""
    cluster = stack.enter_context(cluster_in(directory / "ceph", 26460))
    images, holder = Rig(cluster, directory, stack).crowd(VMS)
    cloud, probed, port = _loopback_cloud(hosts), Probed(stack), free_port()
    _name_disks(cluster, images, cloud)
    stack.callback((api := CountingApi(cloud)).close)
    config = write_config(
        directory / "a.conf",
        {
            "DEFAULT": {"state_path": directory},
            CHECK: {
                "enabled": True,
                "max_down_hosts": 1,
                "witnesses": "rbd, tcp",
            },
            "ceph": ceph.witness_section(cluster),
            "probe:lo": {"address": f"{{host}}:{probed.port}"},
            "metrics": {"port": port},
            "power:bmc": power_section(directory),
            "nova": {"auth_type": "none", "endpoint": api.url},
        },
    )
    argv = [*command("controller"), f"--config-file={config}"]
    controller = stack.enter_context(Daemon(argv, directory / "log"))
    controller.wait_for_log("Leading")
    wait_until(lambda: http_get(port, "/metrics")[0] == 200)
    meter = Meter(controller, cluster, api, probed)

    watch = Watch(controller, directory, stack)

    def heard():
        found = re.search(_HEARD, http_get(port, "/metrics")[1])
        return float(found[1]) if found else 0

    def judged(*kinds):
        return watch.verdicts(*kinds) == hosts

    yield from meter.during(
        "start", lambda took: heard() == hosts or (briefly and took > WINDOW)
    )
    yield "hosts heard by rbd", heard()
    if not briefly:
        yield from meter.during("quiet", lambda took: took > WINDOW)
    with api.lock:
        for host in cloud.hosts:
            cloud.set_reporting(host, False)
    if not briefly:
        controller.wait_for_log("Nova shows it down")
        yield from meter.during("down in Nova", lambda _: judged("alive"))
    holder.kill()
    probed.answers = False
    window = 1.5 * WINDOW if briefly else 2 * WINDOW
    yield from meter.during("all dead", lambda took: took > window)
    # A witness that hears nobody cannot tell that from its own failure.
    for kind in ("lost", "unknown"):
        yield f"verdicts of {kind}", watch.verdicts(kind)
    yield "power-offs begun", controller.log.count(": power it off")
    yield "changes in Nova", len(cloud.changes)
    yield "most Nova requests at once", api.most_at_once
    yield "peak MB", tools.megabytes(controller, "VmHWM")
