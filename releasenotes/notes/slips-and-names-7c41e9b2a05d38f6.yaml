---
upgrade:
  - |
    Lines that were silently ignored or misread now stop the programs at start,
    with the cause: an option under the wrong section, two values of one option
    under one header, and lists of hosts such as ``[c1, c2]``, ``c[01-12]`` or
    ``aggregate:gpu``. Several lines of ``deny_evacuate`` in one file add up.
    Run ``doctor`` on the controllers and the compute hosts before you restart.
  - |
    New installations create the group ``cloudmanager-avail`` with id 42600, so
    that ``hosts/`` can belong to it with mode 2775. A storage with mode 1777
    keeps working.
features:
  - |
    An agent that finds another agent writing its record logs it, and sets the
    record's optional field ``contested``.
fixes:
  - |
    The Masakari task gives up on a Nova or Keystone that is silent for 60 s.
  - |
    An agent that may not write its record names the owner, the mode and its own
    ids. The manual now creates the account that libvirtd needs for the agent's
    container.
security:
  - |
    ``-f csv``, ``-f value`` and ``-f shell`` escape control characters. The
    first two put ``'`` before a text that begins with ``=``, ``+``, ``-`` or
    ``@``, and ``-f shell`` escapes ``$``, backquotes and backslashes. JSON and
    YAML give each name unchanged.
