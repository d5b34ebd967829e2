about: >
  One host dies and another loses nova-compute while no controller runs. The
  new one checks both. It never saw the dead one write, but its predecessor
  did, and the record is as recent as the host's last report.
hosts: {c1: 3, c2: 2, c3: 2}
events:
  - {at: 0, do: controller_crashes, for: 200}
  - {at: 0, do: host_dies, host: c1}
  - {at: 0, do: compute_crashes, host: c2}
expect:
  powered_off: [c1]
  moved: 3
  incidents: {c1: recovered, c2: watching}
