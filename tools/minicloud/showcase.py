"""Some incidents to look at in Horizon, and a user of each kind."""

from __future__ import annotations

from tools.lab.report import say
from tools.minicloud import availability, horizon
from tools.minicloud.admin import Admin
from tools.minicloud.compute import boot_servers
from tools.minicloud.processes import kill, wait_for
from tools.minicloud.startup import together

#: Three fail, and one takes their servers.
HOSTS = 4
_SERVERS = (
    ("web-1", "web-2"),
    # Horizon must show any name as text.
    ("db-1", "<script>alert(1)</script>", "{$ 6*7 $}"),
    ("cache-1",),
)


def start(admin: Admin) -> None:
    say("starting cloudmanager-avail and Horizon")
    operators = admin.create("project", name="operations")
    admin.new_user("desk", "reader", operators)
    admin.new_user("demo", "member", admin.new_project("demo"))
    owner = Admin(admin.cloud, project="demo")
    for host, names in zip(admin.cloud.hosts, _SERVERS, strict=False):
        for name in names:
            boot_servers(owner, host, 1, name=name)
    availability.configure(admin, operators)
    availability.start(admin)
    together(lambda: horizon.start(admin.cloud), lambda: _fail_hosts(admin))
    say(
        f"open {admin.cloud.url('horizon', '/availability/')} as admin, as "
        "desk (a reader) or as demo (a member); `env` prints their password"
    )


def _fail_hosts(admin: Admin) -> None:
    def wait_until(host: str, **wanted: str) -> None:
        wait_for(
            f"an incident of {host} with {wanted}",
            lambda: any(
                each.items() >= (wanted | {"host": host}).items()
                for each in availability.ask(admin, "incidents")
            ),
            availability.CONTROLLER,
            interval=1,
        )

    wait_for(
        "the controller to hear every host",
        lambda: availability.ask(admin, "status")["protected"],
        availability.CONTROLLER,
        interval=1,
    )
    recovered, held, spared, healthy = admin.cloud.hosts[:HOSTS]
    kill(spared)
    wait_until(spared, verdict="alive")
    # The second death is one more than max_down_hosts allows.
    for host, state in ((recovered, "recovered"), (held, "held")):
        kill(host)
        kill(f"agent-{host}")
        wait_until(host, state=state)
    # Its record must show the servers that it has taken over.
    kill(f"agent-{healthy}")
    availability.start_agents(admin, [healthy])
