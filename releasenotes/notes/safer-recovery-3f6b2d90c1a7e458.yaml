---
upgrade:
  - |
    A server with a disk of its own now moves only among the hosts of
    ``shared_disk_hosts``, so list the destinations there too. Put ``|`` between
    groups of hosts that share different storages.
  - |
    A server that boots from a volume, but has an ephemeral disk on local
    storage, is now left behind unless it has
    ``cloudmanager:allow_rebuild=true``.
  - |
    The leading controller reads each running host's power device every 15
    minutes, and ``AvailPowerDeviceWrong`` fires for one that reads off.
features:
  - |
    ``[host_tasks] disk_lock_time`` keeps a server's last retry until a dead
    host's locks have expired.
  - |
    ``doctor`` and ``host list`` report the settings that the leader runs with,
    and say where the file differs. A held incident names every obstacle.
fixes:
  - |
    The power-off is sent even to a device that already reads off.
  - |
    A cell that does not answer is no longer taken for an empty host, and a
    cell that is down no longer stops recovery in the others.
  - |
    An owner's start, stop or delete during a recovery is honoured. If such a
    request waits on the message bus for the dead host, ``host power on`` and
    ``host restore`` stop with the remedy, until ``--requests-cleared``.
  - |
    Ironic's nova-compute, and an empty host that has been down for over an
    hour, no longer count toward ``max_down_hosts``.
  - |
    A check driver that implements only ``check`` is asked for a new verdict
    before and after the power-off.
  - |
    ``host restore`` opens no new incident, and repeating an order is no error.
