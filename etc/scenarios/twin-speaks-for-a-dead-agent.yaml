about: >
  Another machine writes the record of a host whose own agent is dead, and stops
  when the host's nova-compute does. The host itself was not heard to the end.
hosts: {c1: 2, c2: 1, c3: 1}
events:
  - {at: 0, do: twin_writes, host: c1, for: 200}
  - {at: 10, do: agent_crashes, host: c1}
  - {at: 195, do: compute_crashes, host: c1}
expect:
  powered_off: []
  incidents: {c1: watching}
