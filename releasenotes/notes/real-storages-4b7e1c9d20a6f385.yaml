---
upgrade:
  - |
    ``blind_grace`` now also bounds two more waits, for a record that hangs and
    for late clients after an outage of a storage. A host that dies during an
    outage is therefore recovered later, by up to the outage's length.
fixes:
  - |
    A live host that is down in Nova is no longer called lost because another
    host reconnects to the storage before it does.
  - |
    On NFS 4.1 and later, the controller and the agent decline delegations. A
    controller that died just after a read used to keep that host's agent from
    writing until the server's lease ran out.
  - |
    On CephFS, a live host is no longer called lost while its record waits for a
    reader that has died.
