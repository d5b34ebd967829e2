about: >
  A recovery ends, and an operator's order comes, before the guard's next
  look. The recovery must not start again on the old decision.
step: 0.5
config:
  extra_availability_check: {enabled: False}
hosts: {c1: [active, grouped, paused], c2: [active, grouped], c3: 1, c4: 0}
events:
  - {at: 9.0, do: host_dies, host: c1}
  - {at: 79.0, do: pause, for: 68.7}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
