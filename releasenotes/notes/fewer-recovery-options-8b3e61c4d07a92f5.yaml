---
upgrade:
  - |
    These options are gone. A configuration that still sets one is refused,
    with what to write instead.

    * ``[host_tasks] power_off_delay``: run ``fence_kdump_send`` on the hosts,
      and set ``[fencing] kdump_wait``. A host now keeps its power only while
      it announces a dump. One that merely reboots is fenced and evacuated,
      unless it is back before it is found lost.
    * ``[host_tasks] evacuation_delay``: set ``disk_lock_time``, and keep
      ``evacuation_retries`` at 1 or more. A first try may meet the dead host's
      lock, and the last one waits until that has expired.
    * ``[fencing] kdump_port``: write ``kdump_listen = ADDRESS:PORT``.
    * Delete ``[fencing] watchdog_margin``, ``[host_tasks] evacuation_timeout``
      and ``reserve_timeout``, and ``[instance_tasks] restart_limit`` and
      ``restart_window``. Their defaults always apply: 10 s, 600 s, 900 s,
      3 restarts and 600 s.
  - |
    With ``watchdog`` in ``[fencing] methods``, ``[nova] timeout`` must be at
    most 35 s, so that no request outlasts a host's boot gate.
other:
  - |
    The controller asks a bounded number of power devices at once, however
    many hosts are down: at most 16 hosts are switched at the same time. The
    device of a running host that fails to answer is read again after a minute.
