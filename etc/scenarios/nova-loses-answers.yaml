about: >
  Nova carries evacuations out, but answers 504. None is sent twice.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 0, do: nova_loses_answers}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
