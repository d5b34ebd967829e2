features:
  - |
    Scenarios for ``simulate`` can describe cells, zones, aggregates, shared
    disks, more kinds of server and of power device, and owners who act during
    a recovery. An event can wait for one of the controller's calls to Nova.
fixes:
  - |
    ``simulate`` judges by what really runs in the modelled cloud, and no longer
    by the controller's own logic. It names each assumption that a scenario
    violates. A scenario that used to pass may now report a broken rule.
