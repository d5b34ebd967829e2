about: >
  The dead host's own file hangs its reader. On CephFS that ends after a
  minute. Here it never does, and the recovery waits only for blind_grace.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 0, do: file_hangs, host: c1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
