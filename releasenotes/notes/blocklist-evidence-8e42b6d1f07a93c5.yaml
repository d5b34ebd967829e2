---
upgrade:
  - |
    If you mirror RBD images, add ``allow r object_prefix rbd_mirroring`` to
    the OSD capabilities of ``[ceph] fence_user``, and restart the controllers.
    Without it, the blocklist still covers no server whose disk a mirror daemon
    watches.
  - |
    The blocklist covers a server that may be running only if Ceph shows its
    image in use from the host, or Cinder places the volume in this cluster.
    ``doctor`` counts the servers that lack such evidence.
fixes:
  - |
    An unused image with a server's name no longer counts as its disk, which
    may be in another cluster, where the old copy could go on writing.
  - |
    A server whose image has a data pool of its own moves only once that pool's
    OSDs know of the entry on the blocklist.
  - |
    A host is no longer blocklisted if it runs a daemon that is only in Ceph's
    service map, such as rbd-mirror or a RADOS gateway.
  - |
    A mirror daemon's watch, or another server's use of a multi-attach volume,
    no longer keeps a server from being covered by the blocklist.
  - |
    A key of the type ``aes256k`` that the installed librados cannot read is
    reported as such, and no longer as "Input/output error".
