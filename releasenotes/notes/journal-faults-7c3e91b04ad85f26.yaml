---
upgrade:
  - |
    The SQLite journal gets mode 0600 when it is next opened. Run commands as
    root or as the controller's user.
fixes:
  - |
    ``mariadb+pymysql://`` URLs work, a write that loses a race on Galera is
    tried again for ``lease_time``, and a backlog of journal writes no longer
    costs the leader its lease.
  - |
    A damaged SQLite journal gives one error, and the controller stops acting.
  - |
    A ``state_path`` with ``?`` or ``%41`` is taken as written.
  - |
    The metrics port serves 16 connections at once and drops silent ones to
    make room, so its clients cannot use up the controller's open files.
