---
upgrade:
  - |
    Four options are gone. A file that sets one is refused, with what to write.

    - ``[extra_availability_check] hang_grace``: remove it. A record whose read
      hangs is waited for ``blind_grace`` seconds.
    - ``[node_tracker] early_witnesses``: remove it, also from a copy of the
      fast profile. ``down_after`` needs two witnesses to fall silent, or the
      only one if just one is configured. If you had set it to 2 with a single
      witness, which made ``down_after`` wait for Nova, remove ``down_after``
      too.
    - ``[signing] clock_tolerance``: remove it. A signing host's clock may lie
      30 seconds from the controller's.
    - ``[probe:NAME] port``: write ``address = HOST:PORT``, or ``[IPV6]:PORT``.
      The default port is still 22.
  - |
    A ``[node_tracker] mutex`` above 3 no longer means a wait after Nova's
    verdict. At any value, the polls count from the moment at which a witness
    lost the host, if its reports to Nova stopped then too. Otherwise they
    count from Nova's verdict, as before.
  - |
    The ``rbd`` witness needs the librados of Ceph Octopus or later.
fixes:
  - |
    A healthy host whose servers all have local disks no longer counts as a
    silent host of the ``rbd`` witness.
  - |
    The ``rbd`` witness no longer takes two threads for each silent VM.
  - |
    An unforeseen exception of a check driver, a storage driver or a witness
    could put a secret into the log or the journal. Now only its type and place
    are given.
