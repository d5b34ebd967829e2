---
upgrade:
  - |
    An IPv4 address with leading zeros, in hexadecimal or with fewer than four
    parts now stops the program, in ``[power:NAME]``, ``[probe:NAME]``,
    ``[ceph]``, their address files and the ``kdump_`` options. So does a power
    device's port with a leading zero. ``192.0.2.010`` used to reach
    ``192.0.2.8``, so check which machine you meant.
  - |
    No part of a power device's address is ignored any more. The path of a
    Redfish address now selects the system. These stop the program: a path other
    than ``/redfish/v1`` or ``/redfish/v1/Systems/ID``, a scheme of another
    protocol, a URL as ``plug``, and an address or a plug that ``parameters``
    sets again. A fence agent that has no ``ip`` or ``plug`` fails when it is
    given one. Run ``doctor`` before you restart, and delete what it names.
features:
  - |
    Power addresses work as Ironic and Metal3 write them, and a Redfish ``plug``
    may be the system's id. The name of a built-in power driver may be in any
    letter case, and a comment may follow a section's name.
  - |
    The address files of ``[power:NAME]`` and ``[ceph]`` may be CSV, with a header
    and quotes. ``doctor`` names each line that matches no host.
fixes:
  - |
    No mistake in the configuration ends a running service at SIGHUP.
security:
  - |
    A message about a bad value no longer quotes part of a password. It could
    when the password had a dollar sign, as in ``[keystone_authtoken]``, or stood
    in the wrong place. Change a password that your logs show in this way.
