---
features:
  - |
    The agent and the ``rbd`` witness show where each host keeps its servers'
    own disks, so ``shared_disk_hosts`` is needed only for hosts that show
    nothing. ``doctor`` names those.
  - |
    A Redfish or IPMI device that shows another host's UUID or serial number
    gets no command. A power-off after which another host falls silent, or the
    fenced one writes on in the same boot, raises an alarm, and the device is
    not used again.
  - |
    Each move is ``verified``: the VM must run, write to its disk, and have its
    ports bound. The notification ``server.checked`` and the metric
    ``verifications_total`` tell the result.
  - |
    ``drill HOST`` proves an empty host's whole recovery with a canary. It is
    in the API and in ``openstack availability`` too.
upgrade:
  - |
    What an upgraded agent shows outweighs ``shared_disk_hosts``. Servers on a
    shared storage that was not declared now move, and so do servers between
    two declared groups that are really one. Give a server that must stay the
    priority 0. Hosts that mount one export under different names no longer
    count as sharing it, so mount it alike. Run ``doctor`` afterwards.
  - |
    An incident stays ``evacuating`` until its servers are verified, and ends
    ``incomplete`` if one has not written to its disk within ``[host_tasks]
    verify_timeout``. An outage now ends at that write. With ``verify_timeout =
    0`` nothing is verified.
fixes:
  - |
    A wrong ``shared_disk_hosts`` no longer erases the disk of a server whose
    host, and whose destination, have shown where their disks are.
