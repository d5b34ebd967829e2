about: >
  A host with a crashed VM is lost, and its device reads off, but its record
  advances. Everything stops.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: compute_crashes, host: c1}
  - {at: 0, do: vm_crashes, host: c1}
  - {at: 0, do: device_lying, host: c1}
expect:
  moved: 0
  incidents: {c1: halted}
