---
upgrade:
  - |
    A proof by watchdog now waits for ``lease``, five times
    ``watchdog_timeout`` and a margin of 10 seconds. With the defaults that is
    220 seconds in place of 130. Upgrading the controllers is enough for this.
    To wait less, lower ``[agent] watchdog_timeout``.
fixes:
  - |
    A device that resets only at its second expiry, as ``iTCO_wdt`` may, could
    let a host outlive the proof by watchdog, so that its VMs ran twice.
  - |
    The agent clears the watchdog's pretimeout, with which ``hpwdt`` panicked a
    host nine seconds early. It refuses a device that keeps a pretimeout, or
    that only raises an alarm.
