---
upgrade:
  - |
    The user in ``[nova]`` now also reads Nova's hosts, aggregates, server
    actions, volume attachments and shares, which the default policy allows an
    administrator. If the catalog has them, Glance, Cinder, Neutron and
    Barbican are asked whether a server can be evacuated. No key is fetched,
    and a service that fails is left alone for a minute.
fixes:
  - |
    Listings of services, servers and migrations now wait 60 seconds longer
    than ``[nova] timeout``, because Nova waits that long for a hung cell. A
    host can be forced down, disabled and enabled while another cell is down.
