about: >
  The members of an anti-affinity group go one at a time.
hosts: {c1: [grouped, grouped, grouped], c2: 0, c3: 0, c4: 0}
events:
  - {at: 0, do: host_dies, host: c1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
