about: >
  The agent and nova-compute both crash. The record stops, but the VMs still
  answer in Ceph, so the host is spared.
config:
  extra_availability_check: {witnesses: "record, rbd, tcp"}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: agent_crashes, host: c1}
  - {at: 0, do: compute_crashes, host: c1}
expect:
  powered_off: []
  incidents: {c1: watching}
