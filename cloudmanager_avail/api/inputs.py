"""What a request may carry. Anything else is refused."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StrictBool

from cloudmanager_avail.model.incident import State
from cloudmanager_avail.model.service import MAX_PAGE

_MOST_NAMES = 1000
_LAST_NUMBER = 10**9 - 1


def _in_utc(moment: datetime) -> datetime:
    try:
        utc = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except OverflowError:
        raise ValueError("must be in the years 1 to 9999") from None
    return utc.replace(tzinfo=None, microsecond=0)


Name = Annotated[str, Field(min_length=1, max_length=255)]
Names = Annotated[list[Name], Field(max_length=_MOST_NAMES)]
SomeNames = Annotated[Names, Field(min_length=1)]
Moment = Annotated[datetime, AfterValidator(_in_utc)]


class _Input(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Named(_Input):
    name: Name


class Page(_Input):
    limit: int = Field(100, ge=1, le=MAX_PAGE, description="The page's size.")


class HostFilter(Page):
    marker: Name | None = Field(None, description="The last host seen.")
    segment: Name | None = None


class IncidentFilter(Page):
    marker: int | None = Field(
        None, ge=1, le=_LAST_NUMBER, description="The last id seen."
    )
    closed: bool = Field(False, description="List the closed ones too.")
    host: Name | None = None
    segment: Name | None = None
    state: State | None = None


class OutageFilter(Page):
    marker: str | None = Field(
        None,
        pattern=r"^[0-9]{1,9}:.{1,64}$",
        description="The last seen, as INCIDENT:SERVER_ID.",
    )
    incident: Names = Field([], description="Numbers, or hosts' names.")
    since: Moment | None = Field(None, description="They ended after it.")
    until: Moment | None = Field(None, description="They began before it.")
    project: Name | None = Field(None, description="A project's id.")


class Loss(_Input):
    host: Names = []
    segment: Names = []


class OnIncidents(_Input):
    incidents: SomeNames = Field(
        description="Numbers as text, or hosts' names for their latest."
    )


class OnSegments(_Input):
    segments: Names = Field([], description="None means the whole cloud.")


class OnHosts(_Input):
    hosts: SomeNames


class NewMaintenance(OnHosts):
    reason: Annotated[str, Field(max_length=1000)] | None = None
    until: Moment | None = None


class _OnMachines(OnHosts):
    requests_cleared: StrictBool = Field(
        False, description="Vouch that no request waits for it on the bus."
    )


class PowerOrder(_OnMachines):
    action: Literal["on", "off", "status"]


class RestoreOrder(_OnMachines):
    wait: int = Field(30, ge=0, le=600, description="Seconds, for its report.")
    rebooted: StrictBool = Field(
        False, description="Vouch that a blocklisted host has booted anew."
    )
