"""Trying the product out on a modelled cloud."""

import argparse
import re

from cloudmanager_avail.cli.base import Command, argument
from cloudmanager_avail.common.text_io import wrapped
from cloudmanager_avail.errors import ConfigError


class Simulate(Command):
    """Play a scenario file with your timers and thresholds, in virtual time.

    It touches nothing. Exits with 3 if the end is not the expected one.
    """

    arguments = (argument("file", metavar="SCENARIO.yaml"),)

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        from cloudmanager_avail.conf import agent, group, policy
        from cloudmanager_avail.conf.load import load
        from cloudmanager_avail.simulator import parser, play

        scenario = parser.read(parsed_args.file)
        conf = load(self.app.options.config)
        policy.read(conf)
        agent.read(conf)
        segments = (f"segment:{n}" for n in group.sections(conf, "segment"))
        own = {n: group.written(conf, n) for n in (*play.SECTIONS, *segments)}
        configured = bool(conf.list_all_sections())
        try:
            result = play.play(scenario, own if configured else play.EXAMPLE)
        except ConfigError as error:
            raise ConfigError(f"{parsed_args.file}: {error}") from None
        self._tell(scenario.about)
        if not configured:
            self._tell("There is no configuration: using the example's.")
        for section, options in scenario.config.items():
            for name, value in options.items():
                self._tell(f"The scenario sets [{section}] {name} = {value}")
        for at, text in result.timeline:
            self._tell(re.sub(r" \([\w-]{36}\)", "", text), f"{at:7.1f} s  ")
        off = ", ".join(result.powered_off) or "none"
        self._tell(f"Powered off: {off}. Servers moved: {result.moved}.")
        for host in result.healthy_powered_off:
            self._tell(f"{host} was healthy when it was powered off.")
        for host in result.healthy_blocklisted:
            self._tell(f"{host} was healthy when it was blocklisted.")
        for host in result.healthy_reset:
            self._tell(f"{host} was healthy when its watchdog reset it.")
        for each in result.assumed:
            self._tell(f"Against {each.assumption}: {each.what}.")
        wrong = [f"rule {number}: {what}" for number, what in result.breaches]
        for text in (*wrong, *result.surprises):
            self._tell(text, "WRONG: ")
            self.status = 3

    def _tell(self, text: str, lead: str = "") -> None:
        self.say(*wrapped(lead, text, break_long_words=True))


class Demo(Command):
    """Show three failures and their recovery, on a built-in cloud.

    It needs no configuration, and touches nothing outside a temporary
    directory.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        from cloudmanager_avail.simulator import demo

        self.status = 0 if demo.run(self.say) else 1
