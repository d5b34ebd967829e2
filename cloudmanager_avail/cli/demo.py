import argparse

from cloudmanager_avail.cli.base import Command


class Demo(Command):
    """Show three failures and their recovery, on a built-in cloud.

    It needs no configuration, and touches nothing outside a temporary
    directory.
    """

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        from cloudmanager_avail.simulator import demo

        self.status = 0 if demo.run(self.say) else 1
