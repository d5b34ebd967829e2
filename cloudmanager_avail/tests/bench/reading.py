"""One round of the real check driver over many hosts' records."""

import itertools
import json
import time

from cloudmanager_avail.check.base import Suspect
from cloudmanager_avail.check.questions import Question
from cloudmanager_avail.check.storage import StorageCheck
from cloudmanager_avail.check.storage_patrol import storage_pool
from cloudmanager_avail.storage import files
from cloudmanager_avail.tests.bench import tools
from cloudmanager_avail.tests.helpers import CHECK, load_config, storage_at

_POLL = 0.01


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def read_all(driver, hosts):
    reader, wanted, valid = storage_pool(driver), list(hosts), 0
    while valid < len(hosts):
        for read in reader.exchange(map(Question, wanted), time.monotonic()):
            assert not read.problem
            valid += read.answer is not None
        wanted = []
        time.sleep(_POLL)


class Site:
    def __init__(self, root, count):
        files.initialise(root, "nfs1")
        self.root = root
        self.ids = {h: tools.server_ids(h) for h in tools.host_names(count)}
        self.sequence = itertools.count(1)
        self.write()

    def write(self):
        tools.write_records(self.root, self.ids, next(self.sequence), 10)

    def bare(self):
        for host in self.ids:
            with open(f"{self.root}/hosts/{host}.json", "rb") as file:
                json.loads(file.read())

    def read(self):
        read_all(storage_at(self.root).open(), self.ids)

    def judging_time(self):
        """Time the round that finds every host alive."""
        storage = {"storage:nfs1": {"controller_path": self.root}}
        slow = {CHECK: {"delay": 3600, "patrol_interval": 3600}}
        driver = StorageCheck(load_config(self.root, storage, slow))
        since, nobody = time.monotonic(), frozenset()
        suspects = [
            Suspect(h, since, frozenset(i)) for h, i in self.ids.items()
        ]
        verdicts = {}

        def one_round():
            began, waiting = time.monotonic(), self.ids
            for host in waiting:
                driver.look(host, began)
            while waiting:
                waiting = [
                    h for h in waiting if not driver.has_looked(h, began)
                ]
                verdicts.update(
                    driver.check(suspects, nobody, time.monotonic())
                )
                time.sleep(0.1 if waiting else 0)

        one_round()
        self.write()
        seconds = timed(one_round)
        assert {each.kind for each in verdicts.values()} == {"alive"}
        return seconds


def rounds(directory, _stack, runs):
    small, large = Site(directory / "a", 1000), Site(directory / "b", 10_000)
    for _ in range(2 * runs + 1):
        bare, ours = timed(large.bare), timed(large.read)
        yield "10,000 hosts, s", ours
        yield "beside read and json.loads", ours / bare
        yield "beside 1,000 hosts", ours / timed(small.read)
    for _ in range(runs):
        bare = timed(large.bare)
        yield "with verdicts, beside the same", large.judging_time() / bare
        # The driver's last reads must not run into the next measurement.
        time.sleep(3)
