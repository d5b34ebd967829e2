"""The recoveries that are running, and when a stopped one may run again."""

import asyncio
import logging

from cloudmanager_avail.common.background import now
from cloudmanager_avail.common.log import Fault
from cloudmanager_avail.db.leader import LeaderJournal
from cloudmanager_avail.db.recorder import Recorder
from cloudmanager_avail.errors import Error, NovaError
from cloudmanager_avail.model.incident import Incident
from cloudmanager_avail.observation.observer import Observer
from cloudmanager_avail.recovery.queue import EvacuationQueue
from cloudmanager_avail.recovery.workflow import CalledOff, Workflow

LOG = logging.getLogger(__name__)
_LONGEST_PAUSE = 120


class _Attempts:
    def __init__(self, host: str) -> None:
        self.fault = Fault(LOG, f"Recovering {host}")
        self.pause = 0.0
        self.not_before = now()


class Supervisor:
    """Whatever stops a recovery, it is started again from the journal."""

    def __init__(
        self, workflow: Workflow, observer: Observer, journal: LeaderJournal
    ) -> None:
        self.busy: dict[str, asyncio.Task[None]] = {}
        self._workflow = workflow
        self._journal = journal
        self._observer = observer
        self._ids: dict[str, int] = {}
        self._attempts: dict[int, _Attempts] = {}
        self._epoch: int | None = None
        self._revision: int | None = None

    def start(self, incident: Incident) -> None:
        host = incident.host
        if incident.id not in self._attempts:
            self._attempts[incident.id] = _Attempts(host)
        attempts = self._attempts[incident.id]
        if host not in self.busy and now() >= attempts.not_before:
            recorder = Recorder(
                self._journal,
                incident,
                lambda: self._observer.policy.may_evacuate(host),
            )
            task = asyncio.create_task(self._recover(recorder, attempts))
            self.busy[host], self._ids[host] = task, incident.id
            task.add_done_callback(lambda _task: self.busy.pop(host))

    async def follow_lead(self) -> None:
        """Drop what is no longer ours, and heed the operators' orders."""
        journal = self._journal
        if journal.epoch != self._epoch:
            await self.stop_all()
            self._epoch = journal.epoch
            self._workflow.queue = EvacuationQueue()
            timeout = self._observer.policy.tasks.evacuation_timeout
            for move in journal.inherited:
                self._workflow.queue.note(move, timeout)
        if journal.revision != self._revision:
            self._revision, self._attempts = journal.revision, {}
            for host, task in self.busy.items():
                incident = journal.incidents.get(host)
                if not incident or incident.id != self._ids[host]:
                    task.cancel()

    async def stop_all(self) -> None:
        tasks = list(self.busy.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _recover(self, recorder: Recorder, attempts: _Attempts) -> None:
        try:
            await self._workflow.recover(recorder)
        except NovaError as error:
            attempts.fault.start(error)
        except CalledOff:
            attempts.pause = 0
        except Error as error:
            LOG.debug("The recovery of %s stopped: %s", recorder.host, error)
        except Exception as error:
            attempts.fault.start(error, traceback=True)
        else:
            attempts.fault.end()
            attempts.pause = 0
        loop_time = self._observer.policy.tracker.loop_time
        attempts.pause = min(2 * attempts.pause or loop_time, _LONGEST_PAUSE)
        attempts.not_before = now() + attempts.pause
