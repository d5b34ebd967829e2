"""Names of objects that reach each placement group of a pool.

librados does not tell where a name leads, so this follows Ceph's own rule.
"""

import functools
import itertools
import struct

# The key may read under this prefix. Four characters follow it.
_PREFIX = "rbd_id."
_LETTERS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
_WORD = 2**32 - 1
_GOLDEN_RATIO = 0x9E3779B9


@functools.lru_cache(16)
def one_name_per_group(groups: int) -> tuple[str, ...]:
    """Return a name for group 0, one for group 1, and so on."""
    mask = 2 ** (groups - 1).bit_length() - 1
    names: dict[int, str] = {}
    for letters in itertools.product(_LETTERS, repeat=4):
        name = _PREFIX + "".join(letters)
        group = _rjenkins(name.encode()) & mask
        # A group that does not exist yet is still part of its parent.
        names.setdefault(group if group < groups else group & mask >> 1, name)
        if len(names) == groups:
            break
    return tuple(names[group] for group in range(groups))


def _rjenkins(name: bytes) -> int:
    """Bob Jenkins's hash lookup2, for exactly 11 bytes."""
    a, b, c = struct.unpack("<3I", name[:8] + bytes([len(name)]) + name[8:])
    a, b = (a + _GOLDEN_RATIO) & _WORD, (b + _GOLDEN_RATIO) & _WORD
    for first, second, third in ((13, 8, 13), (12, 16, 5), (3, 10, 15)):
        a = ((a - b - c) ^ (c >> first)) & _WORD
        b = ((b - c - a) ^ (a << second)) & _WORD
        c = ((c - a - b) ^ (b >> third)) & _WORD
    return int(c)
