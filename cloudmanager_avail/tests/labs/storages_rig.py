"""A test's hold on tools/minihost: its probes, and what its agents say."""

import contextlib
import json
import re
import time
import uuid
from datetime import datetime
from functools import partial
from pathlib import Path

from cloudmanager_avail.tests.helpers import wait_until
from tools.minihost import product
from tools.minihost.host import SHARED
from tools.minihost.site import side_by_side

PATIENCE = 420
_AGENT_SAYS = re.compile(
    r"^(\S+ \S+) .* Writing to storage (\w+) (?:fails: (.*)|works again)$",
    re.M,
)


class Probe:
    """The test's end of storages_probe, in a controller's guest."""

    def __init__(self, site, name):
        self.site, self.host = site, site.host(name)
        self._requests = self.host.shared / "requests"
        self._answers = self.host.shared / "answers"

    def start(self):
        self.host.run(
            "[ ! -e /run/probe.pid ] || kill -9 $(cat /run/probe.pid)"
        )
        for path in (self._requests, self._answers):
            path.write_text("")
        program = Path(__file__).with_name("storages_probe.py")
        configs = map(self.site.config, self.site.storages)
        self.host.spawn("probe", product.python(program, SHARED, *configs))
        self.ask("forget")

    def send(self, verb, *arguments):
        """Return a function that waits for the answer."""
        number = uuid.uuid4().hex
        with self._requests.open("a") as requests:
            requests.write(json.dumps([number, verb, arguments]) + "\n")
        return partial(self._wait, number)

    def ask(self, verb, *arguments):
        return self.send(verb, *arguments)()

    def read_all(self, host):
        """Read the host's record on every storage at once."""
        sent = {x: self.send("read", x, host) for x in self.site.storages}
        return {storage: answer() for storage, answer in sent.items()}

    def verdicts(self):
        """By storage, label and host: each change, with seconds since down."""
        return {tuple(key): seen for *key, seen in self.ask("verdicts")}

    def wait_for_verdicts(self, beginning):
        def reached():
            time.sleep(1)
            found = self.verdicts()
            latest = [seen[-1][1] for seen in found.values()]
            return all(x.startswith(beginning) for x in latest) and found

        return wait_until(reached, PATIENCE, self.verdicts)

    def _wait(self, number):
        def answered():
            lines = self._answers.read_text().split("\n")[:-1]
            return next((line for line in lines if number in line), None)

        line = wait_until(answered, PATIENCE, self.host.log("probe").read_text)
        _, error, result = json.loads(line)
        assert not error, error
        return result


class AgentLog:
    """What an agent says of its writes from now on."""

    def __init__(self, site, name):
        self._path = site.host(name).log("agent")
        self._start = len(self._path.read_text())

    def stalls(self):
        """By storage: for how long it complained, and of what.

        It complains of a write that hangs only after three intervals.
        """
        began, found = {}, {}
        text = self._path.read_text()[self._start :]
        for stamp, storage, cause in _AGENT_SAYS.findall(text):
            at = datetime.fromisoformat(stamp)
            if cause:
                began[storage] = at, cause
            elif storage in began:
                since, cause = began.pop(storage)
                lasted = round((at - since).total_seconds())
                found.setdefault(storage, []).append((lasted, cause))
        for storage, (_, cause) in began.items():
            found.setdefault(storage, []).append((None, cause))
        return found


class Rig:
    def __init__(self, site):
        self.site = site
        self.probes = [Probe(site, name) for name in site.controllers]

    def start_probes(self):
        side_by_side(*(probe.start for probe in self.probes))

    def settle(self):
        """Bring back whatever is off, and wait until everyone writes."""
        site = self.site
        for port in (*site.servers, *site.clients):
            site.network.mend(port)
        for name in site.computes:
            if not site.daemons.running(name):
                site.power_on(name)
        for probe in self.probes:
            if not site.daemons.running(probe.host.name):
                site.power_on(probe.host.name)
                probe.start()
            probe.ask("forget")
        self.wait_for_writes()

    def wait_for_writes(self):
        for name in self.site.computes:
            self._wait_for_writes(name)

    def delegations(self, client):
        """Return the names of the files that the NFS server has lent it."""
        states = self.site.nfs.host.run(
            "for client in /proc/fs/nfsd/clients/*; do\n"
            f"  if grep -qF {client.address}: $client/info\n"
            "  then cat $client/states; fi\n"
            "done"
        )
        lent = re.findall(r'type: deleg.*filename: "(.*)"', states)
        return {Path(name).name for name in lent}

    def signal_agents(self, signal):
        for name in self.site.computes:
            self.site.host(name).run(f"kill -{signal} $(cat /run/agent.pid)")

    @contextlib.contextmanager
    def cut_off(self, *ports):
        for port in ports:
            self.site.network.cut(port)
        try:
            yield
        finally:
            for port in ports:
                self.site.network.mend(port)

    def _wait_for_writes(self, host):
        seen = {storage: set() for storage in self.site.storages}

        def advanced():
            for storage, (found, _) in self.probes[0].read_all(host).items():
                if isinstance(found, int):
                    seen[storage].add(found)
            return all(len(numbers) > 1 for numbers in seen.values())

        wait_until(advanced, PATIENCE, lambda: f"{host}: {seen}")
