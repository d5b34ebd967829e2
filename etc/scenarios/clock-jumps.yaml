about: >
  The clocks of a live host and the controller part by an hour. No decision
  uses them.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: compute_crashes, host: c1}
  - {at: 58, do: clock_jumps, host: c1}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: watching}
