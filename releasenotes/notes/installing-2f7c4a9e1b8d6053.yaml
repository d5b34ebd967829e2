---
features:
  - |
    ``cloudmanager-avail setup`` writes a first configuration from a site's
    ``nova.conf``, and from its Ironic or a table of its BMCs.
  - |
    The Ansible collection ``cloudmanager.avail`` installs, upgrades and removes
    the services, as packages or as containers on Kolla's hosts. There is an
    image for the API too.
  - |
    The power driver ``ironic`` fences through Ironic, which would otherwise
    switch a fenced host on again.
  - |
    An ``address_file`` may give each power device its own user and password,
    under a header that names those columns.
fixes:
  - |
    The agent can read a libvirtd that lets in only root, as Kolla's does,
    through the new unit ``cloudmanager-avail-libvirt.socket``.
  - |
    The unit ``cloudmanager-avail-gate`` is confined as the other units are.
upgrade:
  - |
    A file ``ceph.client.USER.keyring`` beside ``ceph_conf`` is now used before
    any ``keyring`` that ``ceph.conf`` names. Remove such a file if it holds an
    old key.
  - |
    The controller's image no longer has the fence agents of Aliyun, AWS, Azure
    and Google Cloud, which made up most of its size. If you use one, add its
    package in an image of your own.
