about: >
  A host freezes, and its BMC is dead. Ceph shuts it out, and its servers move.
  When it wakes, it is not restored, since it has not rebooted.
config:
  fencing: {methods: "power, blocklist"}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: device_dead, host: c1}
  - {at: 0, do: host_freezes, host: c1, for: 150}
  - {at: 200, do: restore, host: c1}
expect:
  blocklisted: [c1]
  moved: 3
  incidents: {c1: recovered}
  log: ["Ceph refuses", "it has not rebooted"]
