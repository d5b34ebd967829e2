about: >
  A host is down in Nova, and one of its VMs crashes. The other runs, and its
  anti-affinity group bars it from the only destination, so it keeps its power.
hosts: {c1: [active, grouped], c2: [grouped]}
events:
  - {at: 0, do: compute_crashes, host: c1}
  - {at: 40, do: vm_crashes, host: c1}
expect:
  powered_off: []
  incidents: {c1: held}
