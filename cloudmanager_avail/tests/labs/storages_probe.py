"""Runs in a guest: the real check and the real drivers, at a test's command.

Requests and answers are lines of JSON in two files of the shared folder. One
process serves a whole test module, since Python starts slowly in a guest.
"""

import json
import sys
import threading
import time
import traceback
from pathlib import Path

from cloudmanager_avail.check.base import Suspect
from cloudmanager_avail.check.storage import StorageCheck
from cloudmanager_avail.conf.load import load
from cloudmanager_avail.storage import record, sections

# Twice the controller's, to spare an emulated processor.
TICK = 0.2


class Watch:
    """One controller's view of one storage, in which Nova is the test."""

    def __init__(self, conf, hosts):
        self.driver = StorageCheck(conf)
        self.up, self.suspects = frozenset(hosts), []
        self.verdicts = {}

    def tick(self):
        now = time.monotonic()
        found = self.driver.check(self.suspects, self.up, now)
        for each in self.suspects:
            verdict = found[each.host]
            words = f"{verdict.kind} {verdict.reason}".strip()
            seen = self.verdicts.setdefault(each.host, [])
            if not seen or seen[-1][1] != words:
                seen.append((round(now - each.since, 1), words))


class Probe:
    def __init__(self, configs):
        self.confs = {
            Path(path).stem: load([f"--config-file={path}"])
            for path in configs
        }
        self.drivers = {
            name: sections.for_controller(conf)[0].open()
            for name, conf in self.confs.items()
        }
        self.watches = {}
        self.lock = threading.Lock()

    def watch(self, label, hosts):
        """Start a check on each storage, with all those hosts up."""
        new = {name: Watch(conf, hosts) for name, conf in self.confs.items()}
        with self.lock:
            self.watches[label] = new

    def down(self, label, hosts):
        with self.lock:
            for watch in self.watches[label].values():
                watch.up -= set(hosts)
                watch.suspects = [Suspect(x, time.monotonic()) for x in hosts]

    def verdicts(self):
        with self.lock:
            return [
                (storage, label, host, list(seen))
                for label, watches in self.watches.items()
                for storage, watch in watches.items()
                for host, seen in watch.verdicts.items()
            ]

    def forget(self):
        with self.lock:
            self.watches = {}

    def read(self, storage, host):
        """Return the sequence number or the problem, and the time taken."""
        started = time.monotonic()
        try:
            found = record.fetch(self.drivers[storage].read, host).sequence
        except record.Unreadable as error:
            found = f"{error.problem}: {error}"
        return found, time.monotonic() - started

    def write(self, storage, host, sequence):
        content = record.Record(host, "probe", sequence, 2, "", True, {})
        self.drivers[storage].write(host, record.encode(content))

    def serve(self, requests, answers):
        text = b""
        while True:
            *lines, text = (text + requests.read()).split(b"\n")
            for line in lines:
                arguments = (answers, *json.loads(line))
                threading.Thread(target=self._answer, args=arguments).start()
            with self.lock:
                for watches in self.watches.values():
                    for watch in watches.values():
                        watch.tick()
            time.sleep(TICK)

    def _answer(self, answers, number, verb, arguments):
        try:
            answer = [number, None, getattr(self, verb)(*arguments)]
        except Exception:
            answer = [number, traceback.format_exc(), None]
        with self.lock:
            answers.write(json.dumps(answer).encode() + b"\n")


def main(folder, *configs):
    with (
        Path(folder, "requests").open("rb", buffering=0) as requests,
        Path(folder, "answers").open("ab", buffering=0) as answers,
    ):
        Probe(configs).serve(requests, answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
