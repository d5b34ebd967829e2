---
fixes:
  - |
    A controller that had stood still during an outage of Ceph could power off a
    healthy host whose VMs had not reconnected yet. After such a pause, a
    controller now waits as it does after an outage that it has seen.
  - |
    A controller no longer takes a pause of its own for a blind witness, which
    made approvals lapse. When an approval or a ``confirm-off`` does lapse
    because the verdict has changed, the incident says so.
