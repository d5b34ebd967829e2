"""What is asked before each order on a host."""

import dataclasses
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from django import forms
from django.core.validators import MaxLengthValidator

from cloudmanager_avail.dashboard import wording
from cloudmanager_avail.dashboard.pages import base
from cloudmanager_avail.dashboard.templatetags.availability import url
from cloudmanager_avail.model import records, service

_FOLLOWS = "This page shows how far it has come."


class _Maintenance(forms.Form):
    # With max_length, a browser would silently cut what is pasted.
    reason = forms.CharField(
        validators=[MaxLengthValidator(service.MAX_REASON)],
        required=False,
        empty_value=None,
        widget=forms.TextInput({"dir": "auto"}),
    )
    until = forms.IntegerField(
        label="End it after this many hours",
        help_text="If this is empty, it lasts until someone ends it.",
        min_value=1,
        max_value=24 * 365,
        required=False,
    )

    def clean_until(self) -> datetime | None:
        hours = self.cleaned_data["until"]
        now = datetime.now(UTC).replace(tzinfo=None)
        return now + timedelta(hours=hours) if hours else None


def _optional(label: str, hint: str) -> Any:
    return forms.CharField(
        label=label, help_text=hint, required=False, empty_value=None
    )


class _Drill(base.TypedName):
    field_order = ("image", "flavor", "network")
    image = forms.CharField(label="The canary's image, by name or id")
    flavor = _optional(
        "Its flavor", "By default, the smallest that has a disk."
    )
    network = _optional("Its network", "By default, it has none.")


class _Vouching(forms.Form):
    """It asks only for the words that this host needs."""

    requests_cleared = forms.BooleanField(
        label="I have purged its queue on the message bus"
    )
    rebooted = forms.BooleanField(
        label="It has rebooted, and none of its old VMs is left",
        help_text="This is needed only if its agent cannot show that.",
        required=False,
    )
    refill = forms.BooleanField(
        label="Then live-migrate its servers back", required=False
    )

    def __init__(self, host: records.HostView, order: str, data: Any) -> None:
        super().__init__(data)
        restores = order == "start-restore"
        wanted = {
            "requests_cleared": host["requests"],
            "rebooted": restores and host["blocklisted"],
            "refill": restores,
        }
        self.fields: Any = {n: self.fields[n] for n in wanted if wanted[n]}


def _questions(host: records.HostView) -> dict[str, base.Question]:
    name = host["host"]
    ask = partial(base.Question, button="", back=url("hosts:show", name))
    named = partial(base.TypedName, name)
    requests = [f"{host['requests']}."] if host["requests"] else []
    still_away = [
        "It stays disabled in Nova. To use it again, choose "
        f"“{wording.LABELS['restore']}” instead."
    ]
    return {
        "set-maintenance": ask(
            service.SetMaintenance(hosts=[name]),
            f"Put {name} in maintenance?",
            [
                f"If {name} goes down meanwhile, it is not powered off, and "
                "its servers are not recovered."
            ],
            done=f"The maintenance of {name} has begun.",
            form=_Maintenance,
            dangerous=False,
        ),
        "unset-maintenance": ask(
            service.UnsetMaintenance(hosts=[name]),
            f"End the maintenance of {name}?",
            [
                f"{name} is watched again. If it is down and lost, it will "
                "be fenced, and its servers evacuated.",
                *still_away * ("start-restore" in host["orders"]),
            ],
            done=f"The maintenance of {name} has ended.",
        ),
        "start-drain": ask(
            service.StartDrain(host=name),
            f"Drain {name}?",
            [
                f"{name} is put in maintenance and disabled in Nova, and its "
                "running servers are live-migrated to other hosts.",
                f"“{wording.LABELS['restore']}” undoes that later.",
            ],
            done=f"The drain has begun. {_FOLLOWS}",
            dangerous=False,
        ),
        "stop-drain": ask(
            service.StopDrain(host=name),
            f"Stop the migrations of {name}?",
            ["One that is under way goes on, and no other begins."],
            done="No further migration begins.",
            dangerous=False,
        ),
        "start-drill": ask(
            service.StartDrill(host=name, image=""),
            f"Drill {name}?",
            [
                f"A canary server is booted on {name}, which must have no "
                "other. Its power is then cut, and the canary is recovered.",
                f"Afterwards {name} is returned to service, and the canary is "
                "deleted. If its power device is another machine's, that "
                "machine loses its power instead.",
            ],
            done=f"The drill has begun. {_FOLLOWS}",
            form=partial(_Drill, name),
        ),
        "stop-drill": ask(
            service.StopDrill(host=name),
            f"Stop the drill of {name}?",
            ["The drill gives up, and undoes what it has changed."],
            done=f"The drill is cleaning up. {_FOLLOWS}",
            dangerous=False,
        ),
        "recover": ask(
            service.Recover(hosts=[name]),
            f"Power {name} off, and evacuate it?",
            [
                f"{name} is fenced even if it is alive, and its servers are "
                "started on other hosts. Each loses its memory, and one that "
                "may not move stays down.",
                "A host that has no server that may move is left on.",
            ],
            done="The order is taken. Its incident shows each step.",
            form=named,
        ),
        "power-off": ask(
            service.Power(hosts=[name], action="off"),
            f"Power {name} off?",
            [
                "Its power is cut at once. Any server on it goes down, and is "
                "NOT recovered."
            ],
            done=f"{name} is off.",
            form=named,
        ),
        "power-on": ask(
            service.Power(hosts=[name], action="on"),
            f"Power {name} on?",
            [*requests, "It is switched on, and nothing else is changed."],
            done=f"{name} is on, and needs some minutes to boot.",
            form=partial(_Vouching, host, "power-on"),
            dangerous=bool(requests),
        ),
        "power-status": ask(
            service.Power(hosts=[name], action="status"),
            f"Read the power of {name}?",
            ["Its power devices are asked now, and nothing is changed."],
            done="Device {device} says that {host} is {power}.".format_map,
            dangerous=False,
        ),
        "start-restore": ask(
            service.StartRestore(host=name),
            f"Return {name} to service?",
            [
                *requests,
                f"{name} is switched on. Once its nova-compute reports, what "
                "its recovery or drain has changed is undone, and the servers "
                "that were left on it are started.",
                "Its nova-compute deletes its local copies of the evacuated "
                "servers, so first save any data that you need.",
            ],
            done=f"Its return has begun. {_FOLLOWS}",
            form=partial(_Vouching, host, "start-restore"),
            dangerous=bool(requests),
        ),
    }


#: By order, the permission that it needs.
ORDERS = {
    order: "power" if order.startswith("power") else order.replace("-", "_")
    for order in wording.LABELS
    if order not in ("approve", "confirm-off", "retry", "close", "restore")
}


class HostOrder(base.Order):
    def question(self) -> base.Question:
        order = self.kwargs["order"]
        host = self.client.call(service.DescribeHost(name=self.kwargs["host"]))
        return dataclasses.replace(
            _questions(host)[order],
            button=wording.LABELS[order],
            helps=order in host["orders"],
        )
