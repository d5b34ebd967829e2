---
features:
  - |
    ``[extra_availability_check] witnesses`` adds two ways to hear a host beside
    the agent's ``record``. ``rbd`` asks each VM through its disk in Ceph, and
    needs no agent. ``tcp`` connects to the host. Other packages can add more
    under the entry point namespace ``cloudmanager.witness``. ``check``,
    ``doctor``, ``host list``, ``host show``, ``incident show`` and the metrics
    give each witness's part, and there is a new alert,
    ``AvailWitnessFailing``.
  - |
    ``hold_unheard`` holds a lost host that no witness heard up to its last
    report to Nova.
  - |
    ``incident approve`` also recovers a host whose verdict is ``unknown``.
upgrade:
  - |
    The check of a host begins when the patrol finds it silent, so a dead host
    is powered off as soon as Nova shows it down, about 12 seconds sooner than
    before. A host that freezes has that much less time to wake.
  - |
    The example of the fast profile now needs two witnesses, and otherwise waits
    for Nova. A copy of the older example works as before while ``record`` is
    the only witness.
