about: >
  Two hosts lose power, and their BMCs with them. They wait until an operator
  vouches for them and approves.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_loses_power, host: c1}
  - {at: 0, do: host_loses_power, host: c2}
  - {at: 300, do: confirm_off, host: c1}
  - {at: 300, do: confirm_off, host: c2}
  - {at: 300, do: approve, host: c1}
  - {at: 300, do: approve, host: c2}
expect:
  moved: 5
  incidents: {c1: recovered, c2: recovered}
