"""A RabbitMQ that Nova does not use, and an ordinary listener on it."""

import json
import os
import shutil
import signal
import sys

from cloudmanager_avail.tests.helpers import Daemon, examples_in
from tools.minicloud import backends, processes
from tools.minicloud.places import DATA

_NAME = "second-rabbitmq"


class Bus:
    def __init__(self, rig):
        self._rig = rig
        self.url = rig.cloud.backend_url("rabbit", _NAME)
        # Its queues are durable, and would hold what an earlier test left.
        shutil.rmtree(DATA / _NAME, ignore_errors=True)
        rig.stack.callback(self.stop)
        rig.layers.append(
            {
                "oslo_messaging_notifications": {"transport_url": self.url},
                "oslo_messaging_rabbit": {"amqp_durable_queues": True},
            }
        )

    def start(self):
        backends.spawn_rabbitmq(self._rig.cloud, "second-")
        processes.wait_listening(_NAME, self._rig.cloud.port(_NAME))

    def stop(self):
        processes.stop([_NAME])

    def freeze(self):
        for each in processes.running(_NAME).family():
            os.kill(each.pid, signal.SIGSTOP)

    def listen(self):
        """Run the manual's listener; return a way to ask what it has heard."""
        [source] = examples_in("user/notifications.rst", "python")
        config = f"--config-file={self._rig.config}"
        output = self._rig.directory / "heard.txt"
        listener = self._rig.stack.enter_context(
            Daemon([sys.executable, "-c", source, config], output)
        )
        return lambda: [
            json.loads(line)
            for line in listener.log.split("\n")[:-1]
            if line.startswith("{")
        ]
