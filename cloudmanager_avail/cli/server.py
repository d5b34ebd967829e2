"""What an owner can ask about a server, and choose for it."""

from cloudmanager_avail.cli import base
from cloudmanager_avail.cli.base import argument
from cloudmanager_avail.model import records, service

_PROJECT = argument("--project", "by default your own", metavar="ID")


class List(base.Lister):
    operation, names = service.ListServers, records.Server.__annotations__
    empty = "There is no such server."
    arguments = (
        argument(
            "--name", "only those with this in their name", dest="search"
        ),
        _PROJECT,
        argument("--host", "for operators: those on this host"),
    )


class SetPriority(base.Order):
    operation = service.SetPriority
    names = records.ServerChange.__annotations__
    sentences = (
        "{name} now has the priority {priority}.",
        "{name} already has the priority {priority}.",
    )
    arguments = (
        argument("servers", "its name or id", metavar="SERVER", nargs="+"),
        argument(
            "--priority",
            "from 1 (last) to 10 (first), or 0 for never; by default a server "
            "has 5",
            type=int,
            choices=range(11),
            metavar="N",
            required=True,
        ),
        _PROJECT,
    )
