about: >
  A host announces a kernel dump, and keeps its power until that has taken too
  long.
config:
  fencing: {kdump_wait: 100}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_dumps, host: c1}
  - {at: 150, do: clock_jumps, host: c2, for: 1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
  log: ["it writes a crash dump", "clock_jumps", "reads back off"]
