"""The leader carries out the API's orders, each on a thread of its own."""

import asyncio
import contextlib
import json
import logging
import time
from typing import Any

from oslo_config import cfg

from cloudmanager_avail.common.background import call, start_thread
from cloudmanager_avail.compute.nova import Nova
from cloudmanager_avail.db import orders
from cloudmanager_avail.db.database import Database
from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.errors import Error, JournalError, NotLeader
from cloudmanager_avail.model.service import OPERATIONS
from cloudmanager_avail.operations.site import Site

LOG = logging.getLogger(__name__)
_LOOK_EVERY = 0.25


class OrderTaker:
    def __init__(
        self,
        conf: cfg.ConfigOpts,
        database: Database,
        journal: LeaderJournal,
        nova: Nova,
    ) -> None:
        #: Replaced at a reload.
        self.conf = conf
        self._database = database
        self._journal, self._nova = journal, nova

    async def run(self) -> None:
        begun: set[int] = set()
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            if self._journal.leading and (epoch := self._journal.epoch):
                with contextlib.suppress(JournalError):
                    found = await call(orders.untaken, self._database)
                    for order in found:
                        if order.id not in begun:
                            start_thread(self._serve, order, epoch)
                    begun = {order.id for order in found}

    def _serve(self, order: Any, epoch: int) -> None:
        def confirm() -> None:
            orders.confirm(self._database, order.id, epoch)
            self._journal.require_lead()

        try:
            confirm()
            asked = OPERATIONS[order.name](**json.loads(order.arguments))
            if asked.route.method == "POST":
                LOG.info("%s orders %s", order.actor, asked)
            site = Site(self.conf, order.actor, self._database)
            # With our Nova, an order need not log in to Keystone anew.
            site.confirm, site.nova = confirm, self._nova
            found = site.call(asked)
        except (orders.NoLeader, NotLeader):
            LOG.warning(
                "The order %s of %s is given up", order.name, order.actor
            )
            found = orders.NoLeader(orders.LOST)
        except Error as error:
            found = error
        except Exception:
            LOG.exception("The order %s has failed", order.name)
            # A library's own text may quote a password.
            found = RuntimeError("the leader has failed, and has logged why")
        # The giver waits for as long as this controller leads.
        while self._journal.epoch == epoch:
            with contextlib.suppress(JournalError):
                orders.answer(self._database, order.id, epoch, found)
                break
            time.sleep(1)
