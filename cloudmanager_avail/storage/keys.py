"""The keys that sign records, and their lines in a key file."""

import hmac
import re
import secrets
import zlib
from dataclasses import dataclass, field

_LINE = re.compile(
    r"(?:master|host (\S+)) ([0-9a-f]{8}) ([0-9a-f]{64}) [0-9a-f]{8}"
)


@dataclass(frozen=True, slots=True)
class Key:
    #: Names a master key, and all that are derived from it. It is no secret.
    id: str
    secret: bytes = field(repr=False)
    #: In lower case. A master key has none.
    host: str | None = None

    def derive(self, host: str) -> "Key":
        name = host.lower()
        label = f"cloudmanager-avail host {name}".encode()
        return Key(self.id, hmac.digest(self.secret, label, "sha256"), name)

    def sign(self, data: bytes) -> str:
        return hmac.digest(self.secret, data, "sha256").hex()

    def as_line(self) -> str:
        """The checksum shows a slip, or an edited name, where it was made."""
        owner = f"host {self.host}" if self.host else "master"
        text = f"{owner} {self.id} {self.secret.hex()}"
        return f"{text} {zlib.crc32(text.encode()):08x}"


def new_master() -> Key:
    return Key(secrets.token_hex(4), secrets.token_bytes(32))


def from_line(line: str) -> Key | None:
    text = " ".join(line.lower().split())
    if match := _LINE.fullmatch(text):
        key = Key(match[2], bytes.fromhex(match[3]), match[1])
        if key.as_line() == text:
            return key
    return None
