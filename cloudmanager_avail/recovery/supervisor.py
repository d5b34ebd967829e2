"""The recoveries that are running, and when a stopped one may run again."""

import asyncio
import logging

from cloudmanager_avail.common.background import now, together
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.errors import Error, NovaError
from cloudmanager_avail.fencing.methods import Disproved
from cloudmanager_avail.fencing.permits import Means, Refused
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.observation.duplicates import Duplicates
from cloudmanager_avail.recovery.downtime import Downtime
from cloudmanager_avail.recovery.drains import Drains
from cloudmanager_avail.recovery.evacuation import EvacuationQueue
from cloudmanager_avail.recovery.reserves import Reserves
from cloudmanager_avail.recovery.restarts import Restarts
from cloudmanager_avail.recovery.watch import watch_forever
from cloudmanager_avail.recovery.workflow import Workflow

LOG = logging.getLogger(__name__)
_LONGEST_PAUSE = 120


class _Attempts:
    def __init__(self, host: str) -> None:
        self.fault = Fault(LOG, f"Recovering {host}")
        self.pause = 0.0
        self.not_before = now()


class Supervisor:
    """Whatever stops a recovery, it is started again from the journal."""

    def __init__(self, means: Means) -> None:
        self.duplicates = Duplicates(means.observer, means.nova)
        self.drains = Drains(means)
        self.busy: dict[str, asyncio.Task[None]] = {}
        self.downtime = Downtime(means, self.busy)
        self._means = means
        self._reserves, self._queue = Reserves(means), EvacuationQueue()
        #: By host, the incident of its running recovery.
        self._ids: dict[str, int] = {}
        self._attempts: dict[int, _Attempts] = {}
        #: By host, the evacuations that go on although its proof is lost.
        self._finishing: dict[str, asyncio.Task[None]] = {}
        #: The incidents that were begun again, for a doubt of their device.
        self._doubted: set[int] = set()
        self._epoch: int | None = None
        self._revision: int | None = None

    async def run(self) -> None:
        """All that goes on between recoveries."""
        means = self._means
        await together(
            means.patrol.read_up_hosts_forever(),
            means.patrol.read_held_hosts_forever(means.guard),
            watch_forever(means, self.duplicates),
            self.duplicates.run(means.journal),
            Restarts(means, self.downtime).run(),
            self.drains.run(),
            self.downtime.run(),
        )

    def start(self, incident: Incident) -> None:
        host = incident.host
        if incident.id not in self._attempts:
            self._attempts[incident.id] = _Attempts(host)
        attempts = self._attempts[incident.id]
        if host not in self.busy and now() >= attempts.not_before:
            workflow = Workflow(
                incident, self._means, self._reserves, self._queue
            )
            task = asyncio.create_task(self._recover(host, workflow, attempts))
            self.busy[host], self._ids[host] = task, incident.id
            task.add_done_callback(lambda _task: self.busy.pop(host))

    async def follow_lead(self) -> None:
        """Drop what is no longer ours, and heed the operators' orders."""
        journal = self._means.journal
        if journal.epoch != self._epoch:
            await self.stop_all()
            self._epoch, self._queue = journal.epoch, EvacuationQueue()
            for move in journal.inherited:
                self._queue.note(move)
        if journal.revision != self._revision:
            self._revision, self._attempts = journal.revision, {}
            for host, task in self.busy.items():
                incident = journal.incidents.get(host)
                if not incident or incident.id != self._ids[host]:
                    task.cancel()
        for host, task in self.busy.items():
            incident = journal.incidents.get(host)
            device = incident.fence_device if incident else None
            # Begun again, it halts. Otherwise it might wait for a move first.
            if self._means.patrol.is_miswired(host, device) and (
                self._ids[host] not in self._doubted
            ):
                self._doubted.add(self._ids[host])
                task.cancel()

    async def stop_all(self) -> None:
        tasks = list(self.busy.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _recover(
        self, host: str, workflow: Workflow, attempts: _Attempts
    ) -> None:
        def stop_finishing() -> None:
            if finishing := self._finishing.pop(host, None):
                finishing.cancel()

        try:
            # No sooner: a second fence may never be proved.
            await workflow.recover(claimed=stop_finishing)
        except Disproved:
            stop_finishing()
            # Apart, since a host that is on again may have to be cut again.
            self._finishing[host] = asyncio.create_task(workflow.finish_sent())
        except NovaError as error:
            attempts.fault.start(error)
        except Refused:
            attempts.pause = 0
        except Error as error:
            LOG.debug("The recovery of %s stopped: %s", host, error)
        except Exception as error:
            attempts.fault.start(error, traceback=True)
        else:
            attempts.fault.end()
            attempts.pause = 0
        loop_time = self._means.observer.policy.tracker.loop_time
        attempts.pause = min(2 * attempts.pause or loop_time, _LONGEST_PAUSE)
        attempts.not_before = now() + attempts.pause
