---
features:
  - |
    ``[fencing] methods`` adds two proofs for a host whose power device is dead
    or missing: ``blocklist`` has Ceph refuse the host, and ``watchdog`` waits
    until the host has reset itself. ``host restore`` lifts a blocklisting once
    the host has rebooted. ``doctor``, ``host show``, ``incident show`` and the
    metrics name the proof.
  - |
    ``[fencing] kdump_wait`` leaves a host its power while it announces a crash
    dump.
  - |
    ``[signing]`` and the ``key`` commands sign each host's record with a key of
    its own.
upgrade:
  - |
    Records stay at format 1, so agents and controllers of both releases work
    together while the new options are off.
  - |
    The agent's package has a udev rule that gives its user the watchdog
    devices, and a unit, ``cloudmanager-avail-gate.service``, that holds
    nova-compute back after a boot only if ``[agent] watchdog`` is set. The
    agent's unit now starts after the remote file systems.
fixes:
  - |
    An evacuation is no longer sent a second time when the failed host starts
    again while the first is still under way.
