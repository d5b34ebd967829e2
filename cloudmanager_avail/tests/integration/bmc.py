"""Real emulators of power devices, each with the section that reaches it."""

import socket
import subprocess
import sys
import uuid

import bcrypt

from cloudmanager_avail.tests.helpers import Daemon, free_port, wait_until

PASSWORD = "s3cret-pw"
MACHINE = "27946b59-9e44-4fa7-8e91-f3527a1ef094"
_CONTROL = """#!/bin/sh
case "$2 $3" in
"get power") echo "power:$(cat {0})" ;;
"set power") echo "$4" > {0} ;;
esac
"""
_LAN = """name "bmc"
set_working_mc 0x20
startlan 1
  addr 127.0.0.1 {port}
  priv_limit admin
  allowed_auths_operator md5
  allowed_auths_admin md5
  guid {guid}
endlan
chassis_control "{control} 0x20"
user 2 true "admin" "{password}" admin 10 md5
user 3 true "operator" "{password}" operator 10 md5
"""
_BOARD = """mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02 persist_sdr
mc_enable 0x20
"""


def ipmi(directory, stack, machine=MACHINE):
    port, power = free_port(socket.SOCK_DGRAM), directory / "power"
    power.write_text("1")
    control, lan, board = (directory / n for n in ("control", "lan", "board"))
    control.write_text(_CONTROL.format(power))
    control.chmod(0o755)
    # IPMI sends the last byte first.
    guid = uuid.UUID(machine).bytes[::-1].hex()
    lan.write_text(
        _LAN.format(port=port, control=control, password=PASSWORD, guid=guid)
    )
    board.write_text(_BOARD)
    argv = ["ipmi_sim", "-n", "-c", lan, "-f", board, "-s", directory]
    daemon = stack.enter_context(Daemon(argv, directory / "bmc.out"))

    def listening():
        with open("/proc/net/udp") as sockets:
            return f":{port:04X} " in sockets.read()

    wait_until(listening, describe=lambda: daemon.log)
    section = {
        "driver": "ipmi",
        "address": f"127.0.0.1:{port}",
        "cipher_suite": 3,
    }
    return daemon, section


def fence_agent(directory, stack):
    daemon, section = ipmi(directory, stack)
    address, port = section["address"].split(":")
    return daemon, {
        "agent": "fence_ipmilan",
        "address": address,
        "parameters": f"ipport:{port}, lanplus:1, cipher:3, power_wait:0",
    }


def make_certificate(directory):
    key, certificate = directory / "key", directory / "crt"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=bmc"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    outputs = ["-keyout", key, "-out", certificate]
    subprocess.run(
        [*request.split(), *names, *outputs], check=True, capture_output=True
    )
    return certificate, key


def redfish(directory, stack, machine=MACHINE):
    port, users = free_port(), directory / "users"
    certificate, key = make_certificate(directory)
    digest = bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode()
    users.write_text(f"admin:{digest}\n")
    system = {
        "uuid": machine,
        "name": "machine",
        "power_state": "On",
        "nics": [],
    }
    settings = {
        "LISTEN_IP": "127.0.0.1",
        "LISTEN_PORT": port,
        "SSL_CERT": str(certificate),
        "SSL_KEY": str(key),
        "AUTH_FILE": str(users),
        "STATE_DIR": str(directory),
        "FAKE_SYSTEMS": [system],
    }
    config = directory / "emulator.py"
    config.write_text(
        "".join(f"SUSHY_EMULATOR_{k} = {v!r}\n" for k, v in settings.items())
    )
    argv = [
        sys.executable,
        "-m",
        "sushy_tools.emulator.main",
        "--fake",
        "--config",
        config,
    ]
    daemon = stack.enter_context(Daemon(argv, directory / "bmc.out"))
    daemon.wait_for_log("Running on")
    return daemon, {
        "driver": "redfish",
        "address": f"127.0.0.1:{port}",
        "ca_file": certificate,
    }


def start(kind, directory, stack, *machine):
    directory.mkdir()
    daemon, section = kind(directory, stack, *machine)
    (directory / "secret").write_text(PASSWORD + "\n")
    login = {"username": "admin", "password_file": directory / "secret"}
    return daemon, section | login


KINDS = [fence_agent, ipmi, redfish]
