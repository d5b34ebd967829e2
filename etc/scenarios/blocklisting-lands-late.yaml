about: >
  Ceph carries a blocklisting out after the controller has given it up, and the
  host then returns. Its VMs cannot write, so they must still be moved.
config:
  fencing: {methods: "power, blocklist"}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: device_dead, host: c1}
  - {at: 0, do: host_isolated, host: c1, for: 80}
  - {at: 0, do: ceph_lags, for: 85}
expect:
  blocklisted: [c1]
  moved: 3
  incidents: {c1: recovered}
