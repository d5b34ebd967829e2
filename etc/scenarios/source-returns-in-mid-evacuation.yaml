about: >
  A host that was reset starts again while a destination is slow. Nova then
  calls that evacuation completed, yet it must not be sent again.
config:
  fencing: {methods: "power, blocklist, watchdog"}
  agent: {watchdog: /dev/watchdog}
storages: {nfs1: "*", nfs2: "*"}
hosts: {c1: 1, c2: 1}
events:
  - {at: 0, do: device_dead, host: c1}
  - {at: 0, do: host_dies, host: c1}
  - {at: 50, do: compute_crashes, host: c2, before: evacuate, for: 300}
expect:
  evacuations: 1
  incidents: {c1: recovered}
