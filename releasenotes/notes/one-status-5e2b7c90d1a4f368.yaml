---
features:
  - |
    The leader computes each host's conditions, and ``status``, ``host list``,
    the metrics, the API and the pages show them. A host is protected if its
    servers would run again with no operator, were it to die now. ``status``
    says first how many servers are down, and lists the hosts that are out of
    service until they are restored.
  - |
    Alerts about a host now name it. Load the new ``alerts.yml``.
upgrade:
  - |
    A host is no longer called protected if one of its servers would be left
    behind or find no room, if its power device fails, or if its death would be
    held because ``max_down_hosts`` is used up. ``status`` may therefore exit
    with 3 where it did not. ``doctor`` now gives an error for any server that
    would be left behind; set the priority of such a server to 0 if that is
    meant. ``servers_differ`` and ``witness_wrong`` are now warnings.
  - |
    ``host list`` reads the journal and probes nothing, so it needs a
    controller that leads. Its ``record_age`` is 0 while the record advances,
    and its ``vms`` comes from the record alone. ``host show`` and ``doctor``
    still probe.
  - |
    ``[metrics] capacity_interval`` and ``stuck_after`` are refused: delete
    them. The leader now counts the servers about once a minute, and less often
    where that takes long. The loop counts as stuck after four times
    ``[journal] lease_time``, which is the old default.
fixes:
  - |
    ``status`` stayed green for as long as ``[nova] timeout`` while Nova's API
    hung. It now says within a few polls that the controller does not reach
    Nova.
