"""The cloud's processes."""

from __future__ import annotations

from tools.lab.daemons import TIMEOUT as TIMEOUT
from tools.lab.daemons import Command as Command
from tools.lab.daemons import Daemons
from tools.minicloud.places import DATA, ETC, STATE_DIR

_DAEMONS = Daemons(
    STATE_DIR,
    HOME=str(DATA),
    OS_KEYSTONE_CONFIG_DIR=str(ETC),
    OS_PLACEMENT_CONFIG_DIR=str(ETC),
    OS_NOVA_CONFIG_DIR=str(ETC),
    OS_GLANCE_CONFIG_DIR=str(ETC),
)
service_env = _DAEMONS.env.copy
recorded, running = _DAEMONS.recorded, _DAEMONS.running
run, spawn = _DAEMONS.run, _DAEMONS.spawn
send, kill, stop = _DAEMONS.send, _DAEMONS.kill, _DAEMONS.stop
wait_for, wait_listening = _DAEMONS.wait_for, _DAEMONS.wait_listening
