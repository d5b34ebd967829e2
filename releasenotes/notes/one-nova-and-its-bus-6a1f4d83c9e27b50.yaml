---
features:
  - |
    With ``[nova] bus_url``, the controller drops the requests that wait on
    Nova's message bus for a fenced host. It needs the library ``amqp``, which
    the controller's package and the extra ``bus`` install.
upgrade:
  - |
    If Keystone's catalog has Nova in several regions, set ``[nova]
    region_name`` before you upgrade, even beside ``endpoint_override``. If one
    region has Nova at several addresses for the same interface, set ``[nova]
    endpoint_override``. Otherwise the controller now asks no Nova, and
    ``doctor`` names the choices. It used to watch and fence whichever the
    catalog listed first.
