---
features:
  - |
    Horizon has a page for each host, from which it can be drained, drilled,
    recovered, switched and returned to service. The overview has a picture of
    the cloud, an incident has a time line, and each list can be searched.
  - |
    A project's member can see whether each server would be recovered, and set
    its priority: in Horizon, in the API, and with ``openstack availability
    server list`` and ``server set``.
  - |
    The API's lists take ``search`` and ``offset``, and give a ``total``. Hosts
    are sorted as people count, and each has a ``standing``. An incident whose
    hold only waits for time has a ``due_at``, and needs no decision.
upgrade:
  - |
    Run ``cloudmanager-avail db sync``, which brings the journal to schema 9.
    Upgrade the API and the controllers before the dashboard and the client.
  - |
    An order that cannot help is refused: ``approve`` for an incident that only
    waits for a proof, ``approve`` and ``confirm-off`` for one that has ended or
    is in observe mode, and ``retry`` for a recovered one, unless its cause is
    ``skipped``. A script should give only those in the incident's ``orders``.
  - |
    A reason for a maintenance that has more than 255 characters is refused,
    and no longer cut. Shorten any such reason in your scripts.
  - |
    To keep members from setting priorities through this API, write
    ``"availability:set_priority": "rule:availability:admin"`` in the policy.
    The other new rules follow those that you have for their relatives.
fixes:
  - |
    The servers of a host that is held, or cannot be fenced, are listed as down,
    also to their project. An outage is kept when its host returns, and ends
    when the server runs, and not when its incident is closed. Its ``ended_by``
    can now be ``returned`` or ``stopped``.
  - |
    A server that its host's reboot has stopped has an outage, even if it is not
    restarted. If its restart is still due when the host dies, it is evacuated
    as running, and no longer as stopped.
  - |
    A drain that is stopped follows its current migration to the end, so that a
    refill brings that server back too.
  - |
    Text with a zero-width joiner or non-joiner, as in Persian, is no longer
    shown with an escape.
