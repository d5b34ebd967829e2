"""Dropping the requests that wait on Nova's message bus for a fenced host.

Its nova-compute would carry them out when it starts, even for servers that
have moved meanwhile. oslo.messaging cannot purge, so this speaks AMQP.
"""

import ssl
from collections.abc import Sequence
from concurrent import futures
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.common.background import EXECUTOR
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import nova
from cloudmanager_avail.conf.nova import Broker
from cloudmanager_avail.errors import ConfigError, NovaError

#: The longest that a purge takes, and that one node may be silent.
TIMEOUT, _NODE_TIMEOUT = 15, 3


def load(conf: cfg.ConfigOpts) -> "Bus | None":
    cells = nova.read_buses(conf)
    return Bus(cells) if cells else None


class Bus:
    def __init__(self, cells: Sequence[Sequence[Broker]]) -> None:
        try:
            import amqp
        except ImportError:
            raise ConfigError(
                f"[{nova.GROUP}] bus_url: this needs the library amqp, which "
                "the extra `bus` installs"
            ) from None
        self._amqp, self._cells = amqp, cells

    def purge(self, host: str) -> int:
        """Return how many were dropped, once it is sure that none waits.

        Nova does not tell a host's cell, so every cell's bus is asked.
        """
        queue = f"compute.{host}"
        jobs = [EXECUTOR.submit(self._in_cell, c, queue) for c in self._cells]
        try:
            if futures.wait(jobs, TIMEOUT).not_done:
                raise NovaError(f"no answer in {TIMEOUT} s")
            counts = [n for job in jobs if (n := job.result()) is not None]
            # A queue is also missing while the node that holds it is down.
            if not counts:
                raise NovaError(
                    "no bus of [nova] bus_url has both that queue and a "
                    "nova-conductor; is the host's cell listed, with its "
                    "virtual host?"
                )
        except NovaError as error:
            raise NovaError(f"could not purge {queue}: {error}") from None
        return sum(counts)

    def _in_cell(self, nodes: Sequence[Broker], queue: str) -> int | None:
        failures = []
        for node in nodes:
            connection = self._connection(node)
            try:
                connection.connect()
                count = self._purge(connection, queue)
                connection.close()
                return count
            except NovaError:
                connection.collect()
                raise
            except Exception as error:
                connection.collect()
                failures.append(f"{node.host}:{node.port}: {one_line(error)}")
        raise NovaError("; ".join(failures))

    def _purge(self, connection: Any, queue: str) -> int | None:
        """Return None if this is not the host's bus."""
        channel = connection.channel()

        def look(name: str) -> Any:
            return channel.queue_declare(name, passive=True)

        try:
            # Queues outlive their users, on a bus that Nova has left.
            if not look("conductor").consumer_count:
                return None
            before = look(queue)
        except self._amqp.NotFound:
            return None
        # A purge spares what was sent to a consumer and not acknowledged,
        # and that is queued again when the broker gives the consumer up.
        if before.consumer_count:
            raise NovaError(
                "the broker still counts its nova-compute as connected"
            )
        count = int(channel.queue_purge(queue))
        after = look(queue)
        if after.consumer_count or after.message_count:
            raise NovaError("it came into use meanwhile")
        return count

    def _connection(self, node: Broker) -> Any:
        host = f"[{node.host}]" if ":" in node.host else node.host
        return self._amqp.Connection(
            f"{host}:{node.port}",
            node.user,
            node.password,
            virtual_host=node.virtual_host,
            ssl=node.tls is not None
            and {
                "server_hostname": node.host,
                "cert_reqs": ssl.CERT_REQUIRED,
                "ca_certs": node.tls.get("ssl_ca_file"),
                "certfile": node.tls.get("ssl_cert_file"),
                "keyfile": node.tls.get("ssl_key_file"),
            },
            connect_timeout=_NODE_TIMEOUT,
            read_timeout=_NODE_TIMEOUT,
            write_timeout=_NODE_TIMEOUT,
        )
