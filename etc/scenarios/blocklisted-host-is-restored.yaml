about: >
  A blocklisted host is rebooted, and then returned to service.
config:
  fencing: {methods: "power, blocklist"}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: device_dead, host: c1}
  - {at: 0, do: host_freezes, host: c1, for: 150}
  - {at: 200, do: host_reboots, host: c1}
  - {at: 400, do: restore, host: c1}
expect:
  blocklisted: []
  moved: 3
  incidents: {c1: closed}
