"""Sending the journal's notifications, on a thread of its own."""

import contextlib
import logging
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import group, notifications
from cloudmanager_avail.db.outbox import Notification, Outbox
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.errors import ConfigError, Error

LOG = logging.getLogger(__name__)
#: The minor number grows with each field that is added. None is removed.
VERSION = "1.0"
_AT_ONCE = 100
_POLL_EVERY, _RETRY_AFTER = 0.5, 3
# Only with these does oslo.messaging wait for the broker's confirmation.
_CONFIRMING = ("rabbit", "kombu+amqp", "kombu+pyamqp", "kombu+amqps")


class Bus:
    def __init__(self, conf: cfg.ConfigOpts, publisher: str) -> None:
        bus = notifications.BUS_GROUP
        try:
            import oslo_messaging
        except ImportError:
            raise ConfigError(
                f"[{bus}]: this needs oslo.messaging, "
                "which the extra `notifications` installs"
            ) from None
        # It logs each failure, with a traceback; the sender says it once.
        for name in ("oslo.messaging", "oslo_messaging"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        if not any(
            group.written(conf, each).get("transport_url")
            for each in (bus, "DEFAULT")
        ):
            raise ConfigError(f"[{bus}] transport_url: must be set")
        self._connect = partial(
            oslo_messaging.get_notification_transport, conf
        )
        try:
            self._transport: Any = self._connect()
            url = oslo_messaging.TransportURL.parse(
                conf, conf[bus].transport_url
            )
            self._targets = [
                oslo_messaging.Target(topic=f"{topic}.info")
                for topic in conf[bus].topics
            ]
        except (
            cfg.Error,
            ImportError,
            ValueError,
            oslo_messaging.MessagingException,
        ):
            # Its text would quote the URL, with the password.
            raise ConfigError(
                f"[{bus}] transport_url: oslo.messaging refuses it, or an "
                "option of its driver; it must begin with rabbit://"
            ) from None
        if url.transport not in _CONFIRMING:
            raise ConfigError(
                f"[{bus}] transport_url: must begin with rabbit://, since no "
                "other transport tells whether a notification has arrived"
            )
        if not self._targets:
            raise ConfigError(f"[{bus}] topics: must not be empty")
        self._publisher = publisher

    def send(self, notification: Notification) -> None:
        """Return once the broker has confirmed it, or raise Error."""
        subject = notification.event_type.partition(".")[0]
        data = {"sequence": notification.sequence} | notification.data
        message = {
            "message_id": notification.message_id,
            "publisher_id": self._publisher,
            "event_type": notification.event_type,
            "priority": "INFO",
            "payload": {
                # The shape of OpenStack's versioned notifications.
                "availability_object.namespace": "availability",
                "availability_object.name": f"{subject.title()}Payload",
                "availability_object.version": VERSION,
                "availability_object.data": data,
            },
            "timestamp": str(notification.at),
        }
        # Notifier, the public way, hides whether a message was sent.
        try:
            for target in self._targets:
                self._transport._send_notification(
                    target, {}, dict(message), version=2.0, retry=0
                )
        except Exception as error:
            raise Error(one_line(error)) from None

    def hang_up(self) -> None:
        """Have the next one make its queue again, in case that has gone.

        oslo.messaging does so once for each connection, and RabbitMQ confirms
        a message for which it has no queue.
        """
        old, self._transport = self._transport, self._connect()
        with contextlib.suppress(Exception):
            old.cleanup()


class Sender:
    """Sends one after the other, and forgets only what has been sent."""

    def __init__(
        self, outbox: Outbox, bus: Bus, leading: Callable[[], bool]
    ) -> None:
        self._outbox, self._bus, self._leading = outbox, bus, leading
        self._oldest_at: datetime | None = None

    def delay(self) -> float:
        at = self._oldest_at if self._leading() else None
        return (utc_now() - at).total_seconds() if at else 0

    def run(self) -> None:
        fault = Fault(LOG, "Sending notifications")
        while True:
            more = False
            if self._leading():
                with fault.catching(foreseen=Error):
                    more = self._send_some()
            if not more:
                time.sleep(_RETRY_AFTER if fault.cause else _POLL_EVERY)

    def _send_some(self) -> bool:
        waiting, sent = self._outbox.oldest(_AT_ONCE), []
        try:
            for each in waiting:
                if not self._leading():
                    break
                self._oldest_at = each.at
                self._bus.send(each)
                sent.append(each)
        finally:
            if sent:
                self._outbox.remove(sent)
                self._bus.hang_up()
        self._oldest_at = None
        return len(sent) == _AT_ONCE
