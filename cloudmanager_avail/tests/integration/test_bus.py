"""Purging a host's queue on a real RabbitMQ, as oslo.messaging declares it."""

import contextlib
import select
import signal
import socket
import ssl
import sys

import oslo_messaging
import pytest
from oslo_config import cfg

from cloudmanager_avail.common.background import start_thread
from cloudmanager_avail.compute import bus
from cloudmanager_avail.errors import NovaError
from cloudmanager_avail.tests.helpers import (
    Daemon,
    free_port,
    load_config,
    wait_until,
)
from cloudmanager_avail.tests.integration.bmc import make_certificate
from tools.minicloud import backends
from tools.minicloud.cloud import Cloud

SERVICE = """
import sys, oslo_messaging
from oslo_config import cfg

class Manager:
    def start(self, context, server):
        print("started", server)

url, topic, host = sys.argv[1:]
transport = oslo_messaging.get_rpc_transport(cfg.CONF, url)
target = oslo_messaging.Target(topic=topic, server=host)
server = oslo_messaging.get_rpc_server(transport, target, [Manager()])
server.start()
print("listening")
server.wait()
"""


class Cell:
    """A virtual host of its own, with services that only print requests."""

    def __init__(self, kind, directory, stack):
        self._directory, self._stack, cloud = directory, stack, Cloud.load()
        backends.rabbitmqctl(cloud, "add_vhost", kind)
        stack.callback(backends.rabbitmqctl, cloud, "delete_vhost", kind)
        rights = ("openstack", ".*", ".*", ".*")
        backends.rabbitmqctl(cloud, "set_permissions", "-p", kind, *rights)
        self.url = cloud.transport + kind
        self._own = f"{self.url}?rabbit_quorum_queue={kind == 'quorum'}"
        self._transport = oslo_messaging.get_rpc_transport(
            cfg.ConfigOpts(), self._own
        )
        stack.callback(self._transport.cleanup)

    def serve(self, topic, host):
        log = self._directory / f"{topic}.{host}.txt"
        log.unlink(missing_ok=True)
        argv = [sys.executable, "-c", SERVICE, self._own, topic, host]
        service = self._stack.enter_context(Daemon(argv, log))
        service.wait_for_log("listening")
        return service

    def ask(self, host, *servers):
        target = oslo_messaging.Target(topic="compute", server=host)
        client = oslo_messaging.get_rpc_client(self._transport, target)
        for server in servers:
            client.cast({}, "start", server=server)


@pytest.fixture
def load(tmp_path):
    return lambda *urls: bus.load(
        load_config(tmp_path, {"nova": {"bus_url": " ".join(urls)}})
    )


def outcome(purger, host):
    """Return it once the broker has seen that a killed service is gone."""

    def attempt():
        try:
            return str(purger.purge(host))
        except NovaError as error:
            return "as connected" not in str(error) and str(error)

    return wait_until(attempt)


@pytest.mark.parametrize("kind", ["classic", "quorum"])
def test_what_a_dead_consumer_holds_is_purged_only_once_it_is_given_up(
    kind, load, tmp_path, stack
):
    cell = Cell(kind, tmp_path, stack)
    conductor = cell.serve("conductor", "controller")
    compute = cell.serve("compute", "c1.example.org")
    # The first is Nova's own bus, which has no such host.
    purger = load(Cloud.load().transport, cell.url)

    compute.process.send_signal(signal.SIGSTOP)
    cell.ask("c1.example.org", "a", "b")
    with pytest.raises(NovaError, match="as connected"):
        purger.purge("c1.example.org")
    compute.kill()
    cell.ask("c1.example.org", "c")
    assert outcome(purger, "c1.example.org") == "3"
    assert purger.purge("c1.example.org") == 0

    cell.ask("c1.example.org", "later")
    compute = cell.serve("compute", "c1.example.org")
    compute.wait_for_log("started later")
    assert compute.log.count("started") == 1

    # What is left is like a bus from which Nova has moved away.
    compute.kill()
    conductor.kill()
    wait_until(lambda: "no bus of" in outcome(purger, "c1.example.org"))


def test_a_bus_that_may_not_be_the_hosts_proves_nothing(rig, load):
    url, password = rig.cloud.transport, rig.cloud.password
    closed = url.replace(f":{rig.cloud.port('rabbitmq')}", f":{free_port()}")
    rig.kill_compute("compute-1")
    assert outcome(load(url), "compute-1") == "0"
    for urls, host, why in (
        ([url], "compute-9", "no bus of"),
        ([url], "compute-2", "as connected"),
        ([url + "elsewhere"], "compute-1", "elsewhere not found"),
        ([url.replace(password, f"{password}x")], "compute-1", "REFUSED"),
        ([url, closed], "compute-1", "refused"),
    ):
        with pytest.raises(NovaError, match=why) as caught:
            load(*urls).purge(host)
        assert password not in str(caught.value)

    silent = rig.stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    hung = f"openstack:{password}@127.0.0.1:{silent.getsockname()[1]},"
    assert load(url.replace("//", f"//{hung}")).purge("compute-1") == 0

    certificate, key = make_certificate(rig.directory)
    port = tls_before(rig.cloud.port("rabbitmq"), certificate, key, rig.stack)
    secure = f"rabbit://openstack:{password}@127.0.0.1:{port}/?ssl=1"
    trusting = f"{secure}&ssl_ca_file={certificate}"
    assert load(trusting).purge("compute-1") == 0
    for each in (secure, trusting.replace("127.0.0.1", "localhost")):
        with pytest.raises(NovaError, match="certificate verify failed"):
            load(each).purge("compute-1")


def tls_before(port, certificate, key, stack):
    """Return a port that speaks TLS, and passes all on to the given one."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))

    def relay():
        with (
            tls.wrap_socket(server.accept()[0], server_side=True) as near,
            socket.create_connection(("127.0.0.1", port)) as far,
        ):
            while True:
                source = select.select([near, far], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                (far if source is near else near).sendall(data)

    def serve():
        while server.fileno() >= 0:
            with contextlib.suppress(OSError):
                relay()

    start_thread(serve)
    return server.getsockname()[1]
