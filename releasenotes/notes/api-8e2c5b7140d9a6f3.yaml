---
features:
  - |
    ``cloudmanager-avail-api`` serves the operator's questions and orders behind
    Keystone. ``openstack availability`` and pages in Horizon use it. A reader
    may look, an admin may order, and a project's member sees the outages of that
    project's servers.
  - |
    The controller can tell other systems of incidents and of their servers
    through oslo.messaging.
  - |
    ``status`` says whether the cloud is protected, and what waits for a
    decision. ``incident list`` takes ``--state`` and ``--limit``.
