about: >
  The BMC answers again after the evacuation, and the old VMs are switched off
  after all.
config:
  fencing: {methods: "power, blocklist"}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: device_dead, host: c1, for: 120}
  - {at: 0, do: host_isolated, host: c1}
until: 300
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
  log: ["Ceph refuses", "recovery ended", "reads back off"]
