"""An incident's journal, told for a tired person."""

from collections.abc import Iterator

from cloudmanager_avail.common.text_io import wrapped
from cloudmanager_avail.model.records import Record, worth_telling


def as_text(incident: Record) -> Iterator[str]:
    yield "Incident {id} of {host}: {state}".format(**incident)
    yield from wrapped("  ", incident["detail"])
    told_day = None
    for event in worth_telling(incident["timeline"]):
        day, time = event["at"].removesuffix("Z").split("T")
        if day != told_day:
            told_day = day
            yield from ("", f"{day}, in UTC")
        yield from wrapped(f"  {time}  ", event["text"])
        yield from _evidence(event["data"] or {})
    if incident["servers"]:
        yield from ("", "Servers (out: since the host was seen down)")
    for server in incident["servers"]:
        out = server["out_seconds"]
        yield from wrapped(
            f"  {server['outcome']:8}  ",
            "{name}: {detail}".format(**server)
            + ("" if out is None else f"; out {out:.0f} s"),
        )


def _evidence(data: Record) -> Iterator[str]:
    for read in data.get("evidence", ()):
        yield from wrapped(
            f"{'':12}{read['after']:+7.1f} s  ",
            "{storage}: {result}, {detail}".format(**read),
        )
    witnesses = data.get("witnesses", ())
    # A lone witness has said all that it saw in the verdict.
    for seen in witnesses if len(witnesses) > 1 else ():
        yield from wrapped(
            f"{'':12}{seen['witness']}: ", "{saw}, {detail}".format(**seen)
        )
