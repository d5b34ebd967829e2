"""Sending the journal's notifications, on a thread of its own."""

import logging
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.common.text import one_line
from cloudmanager_avail.conf import group, notifications
from cloudmanager_avail.db.outbox import Outbox
from cloudmanager_avail.db.rows import utc_now
from cloudmanager_avail.errors import ConfigError, Error
from cloudmanager_avail.model.notification import Notification

LOG = logging.getLogger(__name__)
_AT_ONCE = 100
_POLL_EVERY, _RETRY_AFTER = 0.5, 3


class Bus:
    def __init__(self, conf: cfg.ConfigOpts, publisher: str) -> None:
        try:
            import oslo_messaging
        except ImportError:
            raise ConfigError(
                f"[{notifications.GROUP}] enabled: this needs oslo.messaging, "
                "which the extra `notifications` installs"
            ) from None
        # It logs each failure, with a traceback; the sender says it once.
        for name in ("oslo.messaging", "oslo_messaging"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        bus = notifications.BUS_GROUP
        if not any(
            group.written(conf, each).get("transport_url")
            for each in (bus, "DEFAULT")
        ):
            raise ConfigError(f"[{bus}] transport_url: must be set")
        try:
            self._transport: Any = oslo_messaging.get_notification_transport(
                conf
            )
            self._targets = [
                oslo_messaging.Target(topic=f"{topic}.info")
                for topic in conf[bus].topics
            ]
        except (cfg.Error, ValueError, oslo_messaging.MessagingException):
            # Its text would quote the URL, with the password.
            raise ConfigError(
                f"[{bus}] transport_url: oslo.messaging refuses it, or an "
                "option of its driver"
            ) from None
        if not self._targets:
            raise ConfigError(f"[{bus}] topics: must not be empty")
        self._publisher = publisher

    def send(self, notification: Notification) -> None:
        """Return once the broker has confirmed it, or raise Error."""
        message = {
            "message_id": notification.message_id,
            "publisher_id": self._publisher,
            "event_type": notification.event_type,
            "priority": "INFO",
            "payload": notification.payload,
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
        self._oldest_at = None
        return len(sent) == _AT_ONCE
