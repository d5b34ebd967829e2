---
features:
  - |
    The API needs only the journal and Keystone. What needs Nova, a storage, a
    key or a power device is carried out by the leading controller while the
    request waits. ``GET /v1/hosts`` reads the journal, and is no longer slow.
  - |
    ``status`` and Horizon's overview say first how many servers are down, and
    name the hosts that are out of service. Each incident has the new field
    ``needs_decision``, which is also true of a dead host whose servers may not
    move. ``incident show`` begins with the error of each failed evacuation,
    and gives like reads of a record as one line.
upgrade:
  - |
    ``[availability_api] operators_project_id`` is removed. Write this line in
    ``policy.yaml`` in its place, with the same id:
    ``"availability:operators": "project_id:ID"``. If a rule of yours has
    ``%(operators_project_id)s``, write the id there too.
  - |
    While no controller leads, these routes answer 503 with the code
    ``availability.no_leader``: ``findings``, ``hosts/NAME``,
    ``hosts/NAME/check``, ``segments``, ``capacity``, ``reserves``, and the
    orders ``power``, ``restore``, ``add-reserves`` and ``remove-reserves``.
    The same commands of ``cloudmanager-avail`` still work without a leader.
  - |
    ``host power`` prints a list with an object for each host, as every other
    order and the API do. In a script, read ``.[0].power`` in place of
    ``.power``, and the list itself in place of ``.hosts``. Use ``-f value``
    in place of ``-f shell``.
security:
  - |
    The API no longer needs the ``[nova]``, ``[storage:NAME]``, ``[signing]``,
    ``[ceph]`` or ``[power:NAME]`` sections. On a machine that runs only the
    API, remove them with their passwords, keys and mounts.
