about: >
  libvirt blocks on its disks and takes nova-compute with it. The agent says
  that it cannot see the VMs, not that there are none.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: compute_crashes, host: c1}
  - {at: 0, do: libvirt_hangs, host: c1}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: watching}
