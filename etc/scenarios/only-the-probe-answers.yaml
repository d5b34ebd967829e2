about: >
  A host loses its management and storage networks, but answers on a third.
  Nothing shows its VMs, so it is recovered only when an operator approves.
config:
  extra_availability_check: {witnesses: "record, rbd, tcp"}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: management_cut, host: c1}
  - {at: 0, do: storage_cut, host: c1}
  - {at: 200, do: approve, host: c1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
