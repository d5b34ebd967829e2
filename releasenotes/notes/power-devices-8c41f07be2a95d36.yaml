---
features:
  - |
    The ``redfish`` driver takes ``ciphers``, and works with devices that
    accept only sessions or whose system has no ``Boot``.
upgrade:
  - |
    A ``plug`` is refused at start for ``driver = ipmi`` and for fence agents
    that ignore it, such as ``fence_ipmilan``. So is an address that holds a
    login, also in an ``address_file``.
fixes:
  - |
    One BMC is recognised under any spelling of its address, by name or IP
    address, and through different drivers. If two hosts share it, it is used
    for neither. Run ``doctor`` after upgrading.
security:
  - |
    A password inside a power device's address, or in a fence agent's
    ``parameters``, could appear in errors, the log and the journal. Change any
    password that was given in this way.
