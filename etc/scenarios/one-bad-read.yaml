about: >
  One read of a live host's record fails, and decides nothing.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: compute_crashes, host: c1}
  - {at: 100, do: file_hangs, host: c1, for: 7}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: watching}
