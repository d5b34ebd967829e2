---
features:
  - |
    ``simulate`` judges two more rules: no automatic action stops a running VM
    that then stays down, and nothing is cut during a pause or a maintenance.
    Scenarios can have hosts that boot by themselves, a second controller, a
    slow power device, an agent that sees no domain, and a live migration that
    hangs.
upgrade:
  - |
    A scenario of your own may now exit with 3, since ``simulate`` judges more
    strictly, and a modelled nova-compute starts 10 seconds after its host's
    agent.
  - |
    The campaign takes ``--stories`` in place of ``--schedules``, and
    ``--series fences`` in place of ``--fences``. Start a new ``--results``
    file.
