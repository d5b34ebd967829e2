about: >
  The dead host's own file hangs its reader. On CephFS that ends after a
  minute. Here it never does, so the host is held until its device reads off.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 0, do: file_hangs, host: c1}
  - {at: 300, do: power_off, host: c1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
  log: ["no witness can testify", "it is off already"]
