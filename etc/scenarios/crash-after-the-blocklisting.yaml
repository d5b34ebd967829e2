about: >
  The controller dies just after Ceph has taken the entry. Its successor finds
  the entry, and goes on.
config:
  fencing: {methods: "power, blocklist"}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_loses_power, host: c1}
  - {at: 0, do: controller_crashes, after: block, for: 20}
expect:
  blocklisted: [c1]
  moved: 3
  incidents: {c1: recovered}
