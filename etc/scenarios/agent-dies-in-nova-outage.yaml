about: >
  A healthy host's agent dies long before its nova-compute, both while Nova does
  not answer. Only the record's own time shows that the two did not end together.
hosts: {c1: 2, c2: 1, c3: 1}
events:
  - {at: 20, do: nova_errors, for: 200}
  - {at: 30, do: agent_crashes, host: c1}
  - {at: 150, do: compute_crashes, host: c1}
expect:
  powered_off: []
  incidents: {c1: held}
