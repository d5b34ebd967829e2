---
features:
  - |
    A fenced host stays watched until it is restored. If it comes back while its
    servers are being moved, or while a request may wait for it on the message
    bus, it is cut again.
  - |
    A server that two hosts are seen to run is reported by ``status``, the gauge
    ``servers_run_twice`` and the alert ``AvailServerRunsTwice``. A fenced host
    with such a copy is cut again, and ``host restore`` refuses it.
upgrade:
  - |
    ``[extra_availability_check] enabled`` no longer defaults to ``False``. If
    it is not given, a down host is held with the cause ``check_off``, unless
    its device reads off. Write ``True``, or ``False`` to go on acting on Nova's
    word alone.
  - |
    ``hold_unheard`` now defaults to ``True``, and also covers a host of which
    no witness can testify. Its verdict is ``unknown`` for as long as that lasts,
    so ``check`` exits with 4, where it was ``lost``. The cause ``agent_doubt``
    is now ``unheard``. With ``False``, a host with a dead agent is powered off
    even in an outage of the message bus.
  - |
    ``blind_grace`` now defaults to 180 instead of 0. You can remove it and
    ``hold_unheard`` from a copy of the example file.
  - |
    A lost host is held with the new cause ``would_strand`` while a VM that runs
    on it might not run again, and while Nova shows even the live hosts down.
    ``incident approve`` lifts the hold.
  - |
    A pause or a maintenance withdraws earlier approvals. Approve again
    afterwards to recover a host during one.
  - |
    A fenced host that you switch on by hand is cut again while a request may
    wait for it. Set ``[nova] bus_url``, or purge its queue and use ``host power
    HOST on --requests-cleared``.
  - |
    A host's reason in Nova now ends with its incident's time, as in
    ``cloudmanager-avail: incident 3 of 2027-01-31 18:00:00.123456``. A script
    that compares it must match only the beginning.
  - |
    ``maintenance set`` with no ``--until`` removes an end that was set before.
    Give the end again to keep it.
fixes:
  - |
    No host is powered off or blocklisted during a pause or a maintenance, also
    after an unconfirmed blocklisting or an earlier approval.
  - |
    ``incident confirm-off`` is no proof once the host has given a sign of life.
  - |
    Of two controllers with separate journals, one stands down with the cause
    ``rival``. Both used to evacuate each server.
  - |
    A host is no longer lost because its agent asks the wrong hypervisor, or
    because its signed record bears the wrong time.
  - |
    A blocklisted host stays on after ``host power HOST on``.
  - |
    A server that was left because it was migrating is moved once Nova gives the
    migration up.
