about: >
  As on NFSv4 and CephFS, the dead host's own file hangs its reader. The
  recovery does not wait for it.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 0, do: file_hangs, host: c1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
