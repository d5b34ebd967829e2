about: >
  A healthy host is down in Nova, and its own record hangs for minutes. A witness
  that cannot read the record cannot testify, however long that lasts.
hosts: {c1: 2, c2: 1, c3: 1}
events:
  - {at: 0, do: compute_crashes, host: c1}
  - {at: 30, do: file_hangs, host: c1, for: 400}
expect:
  powered_off: []
  incidents: {c1: watching}
