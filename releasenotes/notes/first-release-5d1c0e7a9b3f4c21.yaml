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
