about: >
  A dead host's device lies, and reads on again in the middle of the recovery.
  Forcing the host down was no report to Nova, so it is not held as unheard.
hosts: {c1: 2, c2: 0}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 0, do: locks_linger, host: c1, for: 130}
  - {at: 40, do: device_lying, host: c1, for: 50}
expect:
  powered_off: [c1]
  moved: 2
  incidents: {c1: recovered}
