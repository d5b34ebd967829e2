about: >
  The NFS server keeps the dead host's locks for 90 s after the fence. The
  retries are quick, but the last one waits until the locks have gone.
config:
  host_tasks: {evacuation_retry_delay: 10}
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: host_dies, host: c1}
  - {at: 0, before: force_down, do: locks_linger, host: c1, for: 90}
expect:
  moved: 3
  incidents: {c1: recovered}
