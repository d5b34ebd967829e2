about: >
  A host dies on which no VM runs, so rbd alone has nothing to ask.
  The host keeps its power until an operator approves.
config:
  extra_availability_check: {witnesses: rbd}
hosts: {c1: [stopped, suspended], c2: 2, c3: 2}
events:
  - {at: 0, do: host_dies, host: c1}
expect:
  powered_off: []
  incidents: {c1: watching}
