---
features:
  - |
    ``[host_tasks] skip_servers`` names servers that are never evacuated or
    restarted, by their name or their project's id.
upgrade:
  - |
    Octavia's amphorae are no longer evacuated or restarted, since Octavia
    replaces them by itself. To have one recovered all the same, set its
    metadata ``cloudmanager:recovery_priority`` to a number from 1 to 10.
  - |
    A recovery priority of ``never``, a similar word or a negative number now
    means 0, where it meant 5. The key is also read without its prefix
    ``cloudmanager:``. ``doctor`` warns of a value that cannot be read.
  - |
    ``capacity`` says ``no_room`` only where that is certain. A shortage that
    rests on a filter for aggregates, which may be off, is now ``unknown``:
    ``doctor`` warns of it, but ``AvailNoRoom`` does not fire and ``capacity``
    exits with 0. If you rely on such filters, watch ``capacity_hosts`` for
    that outlook. Placement must offer microversion 1.29.
fixes:
  - |
    While another host was silent, servers were sent to a named host, which
    switched off Nova's check that it sees their disk. They now wait until
    that host reports or is down in Nova.
  - |
    ``restart_crashed`` leaves a server alone if it has a vTPM, or a watchdog
    action of ``pause`` or ``poweroff``.
  - |
    The forecast of capacity no longer says ``no_room`` wrongly for vGPUs,
    dedicated CPUs, or disks that hosts share in Placement.
