about: >
  A backup holds one disk open from another address. That server moves once the
  backup has ended.
config:
  fencing: {methods: "power, blocklist"}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: backup_runs, host: c1, for: 200}
  - {at: 0, do: host_loses_power, host: c1}
expect:
  moved: 3
  incidents: {c1: recovered}
  log: ["does not cover 1 server", "end of backup_runs", "3 moved"]
