---
prelude: >
  Host recovery for Nova that asks shared storage for a second opinion before
  it powers a host off.
features:
  - |
    An agent for the compute hosts, a controller that checks, fences and
    evacuates, and the ``cloudmanager-avail`` command. Nothing is powered off
    until ``max_down_hosts`` is raised above 0.
  - |
    The power drivers ``fence_agent``, ``ipmi`` and ``redfish``; reserve hosts;
    a journal on SQLite or MariaDB, through which several controllers elect a
    leader.
  - |
    ``cloudmanager-avail doctor``, Prometheus metrics and alert rules.
  - |
    ``cloudmanager-avail simulate`` plays faults against your configuration in
    virtual time. ``[node_tracker] down_after`` recovers a dead host before
    Nova shows it down.
  - |
    The task ``storage_availability_check`` gives Masakari the same second
    opinion.
  - |
    Packaging for Debian 13 and EL10, systemd units and a Containerfile.
