about: >
  Nova could evacuate none of the host's servers. That is known beforehand, so
  the host keeps its power.
hosts: {c1: [vtpm, share, accelerator, encrypted], c2: 0}
events:
  - {at: 0, do: host_dies, host: c1}
expect:
  powered_off: []
  evacuations: 0
  incidents: {c1: watching}
