---
features:
  - |
    ``[segment:NAME]`` gives a zone, an aggregate or a list of hosts a policy of
    its own. See ``segment list``, ``segment show`` and ``pause --segment``.
  - |
    ``capacity`` forecasts which servers would find no room, and ``doctor`` and
    a metric follow it. A reserve that is sure to be needed starts at the
    beginning of a recovery. ``reserve list``, ``add`` and ``remove`` manage the
    reserves with no reload.
  - |
    ``[instance_tasks] restart_crashed`` restarts a server whose VM has crashed
    on a host that is up.
  - |
    ``incident report`` tells each project's time down. Every order takes ``-f
    json`` and says whether it changed anything, and ``host power`` and ``host
    restore`` take several hosts. A maintenance can have a reason and an end,
    and ``maintenance list`` shows them. There is a dashboard for Grafana.
upgrade:
  - |
    ``doctor`` now tests the room for every host's servers, and counts server
    groups and traits, so it may find a lack of room that it used to miss.
