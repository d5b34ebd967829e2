---
upgrade:
  - |
    Delete ``[power:NAME] privilege``. The ``ipmi`` driver now always logs in
    at the operator level, which is the one that IPMI requires for switching
    the power. For a device that wants more, end its address in
    ``?privilegelevel=ADMINISTRATOR``. Reading the state needs less than
    switching does, so try ``host power`` on one empty host of each model.
  - |
    Delete ``[power:NAME] check_interval``. Each device is read every 15
    minutes.
  - |
    Delete ``[agent] boot_gate`` before you upgrade an agent. The gate holds
    for 90 seconds, so fencing by a watchdog needs a ``[nova] timeout`` of at
    most 35 seconds. The default is 30.
  - |
    Delete ``[agent] allow_software_watchdog`` before you upgrade an agent.
    ``softdog`` cannot reset a hung kernel, whose VMs could then run twice, so
    the agent no longer arms with it. Use the machine's own watchdog, or
    another fencing method.
  - |
    Delete ``[incident_notifications] enabled``. Notifications are sent if
    ``[oslo_messaging_notifications]`` has a ``transport_url`` or ``topics``.
    If you had only ``[DEFAULT] transport_url``, add ``topics = notifications``
    there. To keep that section and send nothing, add ``driver = noop``.
  - |
    The sections ``[ceph]`` and ``[probe:NAME]`` are now checked even if no
    witness or fence uses them. If another program has such a section in the
    same file, or options such as ``user``, ``pool`` or ``ca_file`` under
    ``[DEFAULT]``, give it a file of its own.
  - |
    An ``address_file`` that names no host is refused. Remove its section
    until it has one.
  - |
    If ``state_path`` contains ``?`` or an escape such as ``%41``, and the
    SQLite journal is still where the first release put it, ``db sync`` or the
    controller's start moves it to ``state_path``.
  - |
    oslo.utils is now a requirement.
security:
  - |
    An error of another package's power driver is now always shown with its
    password and secret options masked. The agent does the same for a storage
    driver, and logs an unforeseen error by its type and place alone.
