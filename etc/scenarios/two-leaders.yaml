about: >
  The leader loses the database in mid-recovery, a standby takes over, and the
  first comes back. Each server is evacuated once.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 67, do: leader_cut_off, for: 40}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
