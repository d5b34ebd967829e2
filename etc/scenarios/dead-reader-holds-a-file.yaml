about: >
  On CephFS, a machine dies just after it has read the record of a live host
  that is down in Nova. For a minute nobody can read or write that one file.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: compute_crashes, host: c1}
  - {at: 45, do: file_hangs, host: c1, for: 60}
expect:
  powered_off: []
  moved: 0
  incidents: {c1: watching}
