---
features:
  - |
    A host that is up in Nova while its VMs have lost their disks gets an
    incident with the cause ``impaired``. With ``[host_tasks] recover_impaired``
    it is recovered after ``impaired_after``.
  - |
    A host that the witnesses have lost, that has missed a report and whose
    power device reads off is recovered without waiting for Nova.
  - |
    ``host recover`` orders a host's recovery, ``host drain`` live-migrates its
    servers away, and ``host restore --refill`` moves them back.
upgrade:
  - |
    Load ``alerts.yml`` again, for three new alerts.
  - |
    Wherever recovery is on, the servers that ran before an unplanned reboot of
    their host are now started again. Put a host in maintenance before you
    reboot it, if they are to stay off.
  - |
    ``host restore`` now switches the host on, waits up to ten minutes for it,
    and starts the servers that its recovery had left on it. Save any data that
    you need from the host before you run it.
  - |
    A host that is down in Nova and is still heard has the condition's cause
    ``compute_down``. Change any script or alert that looks for ``host_down``
    for such a host.
