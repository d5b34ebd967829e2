---
upgrade:
  - |
    The API refuses a policy file with a value that is not text or is empty, a
    name that no rule uses (``default`` too), a name given twice, or a rule that
    cannot be parsed or refers to something that does not exist. Before you
    upgrade, write ``"@"`` for anyone and ``"!"`` for nobody, write lists with
    ``and`` and ``or``, and remove the rules of other services.
  - |
    For notifications, the controller refuses any
    transport but RabbitMQ, because the others lost notifications while their
    broker was down. Give ``[oslo_messaging_notifications] transport_url`` a
    ``rabbit://`` URL.
  - |
    The controller and ``db sync`` switch an SQLite journal to a write-ahead log,
    in ``journal.sqlite-wal`` and ``journal.sqlite-shm``. Every program that uses
    the journal must then run on the same machine. Move those two files away
    before you restore a backup.
  - |
    The API can answer 429 to any question when many of its kind are under way.
    Ask again after the time in ``Retry-After``.
security:
  - |
    A policy rule with the value ``false``, ``null``, ``0`` or ``[]`` let every
    user with a token call its route. It is now refused at start, and after an
    edit the API answers 503 until the file is mended.
fixes:
  - |
    Readers of an SQLite journal, such as tenants who list their outages, no
    longer hold up the controller's writes, and with them a recovery.
  - |
    Idle connections, slow clients and questions that wait for Nova no longer
    keep the API from taking orders.
  - |
    ``db sync`` on MariaDB can be run again after it was killed or has timed out.
    It also finishes a journal that an earlier release left half upgraded.
  - |
    Notifications are no longer lost after their queue was deleted in RabbitMQ.
