about: >
  The host is given three minutes for its crash dump, and needs two. It keeps
  its power until the dump is written, and no longer.
config:
  fencing: {kdump_wait: 180}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_dumps, host: c1, for: 120}
  - {at: 170, do: clock_jumps, host: c2, for: 1}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered}
  log: ["it writes a crash dump", "end of host_dumps", "reads back off", "clock_jumps"]
