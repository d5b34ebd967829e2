"""The rados driver on a real Ceph: a round of reads, and the agent."""

import threading

from cloudmanager_avail.storage import sections
from cloudmanager_avail.storage.record import encode
from cloudmanager_avail.tests import ceph
from cloudmanager_avail.tests.bench import agent, reading, tools
from cloudmanager_avail.tests.helpers import load_config, record

HOSTS, IN_FLIGHT = 10_000, 256


def _asynchronously(start, hosts):
    """Call `start(object, done)` for each host, and wait for them all."""
    slots, failures = threading.Semaphore(IN_FLIGHT), []

    def done(completion, *_data):
        if completion.get_return_value() < 0:
            failures.append(completion)
        slots.release()

    for host in hosts:
        slots.acquire()
        start(host, f"hosts/{host}.json", done)
    for _ in range(IN_FLIGHT):
        slots.acquire()
    assert not failures


def on_ceph(directory, stack, runs):
    import rados

    cluster = stack.enter_context(ceph.set_up(directory / "ceph", 26420))
    section = {"storage:ceph": ceph.section(cluster, "controller")}
    [storage] = sections.for_controller(load_config(directory, section))
    (driver := storage.open()).initialise()
    for _ in range(runs):
        yield from agent.usual_footprint(
            directory, {"storage:ceph": ceph.section(cluster, "agent")}
        )
    client = stack.enter_context(rados.Rados(conffile=str(cluster.conf)))
    io = stack.enter_context(client.open_ioctx("avail"))
    hosts = tools.host_names(HOSTS)

    def write(host, name, done):
        domains = dict.fromkeys(tools.server_ids(host), "running")
        io.aio_write_full(name, encode(record(host, domains=domains)), done)

    def bare():
        """With no parsing, and a buffer that just fits."""
        _asynchronously(
            lambda _host, name, done: io.aio_read(name, 8192, 0, done), hosts
        )

    _asynchronously(write, hosts)
    for _ in range(2 * runs + 1):
        theirs = reading.timed(bare)
        ours = reading.timed(lambda: reading.read_all(driver, hosts))
        yield "10,000 hosts, s", ours
        yield "beside bare asynchronous reads", ours / theirs
