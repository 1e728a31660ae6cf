"""CUDA code: fat binaries in the data of an image of any format, and files of nothing else.

NVIDIA does not publish the layout. The tests hold this reading of it against cuobjdump.
"""

import re

from sizeguard.formats.cuda.fatbin import MAGIC

_BLANK = rb"(?:\s|//[^\n]*+|/\*.*?\*/)*+"
PTX_START = re.compile(
    _BLANK + rb"\.version\s+\d+\.\d+" + _BLANK + rb"\.target\s[^\n]*?(?:sm|compute)_(\d{2,4}[af]?)",
    re.DOTALL,
)


def recognize(head: bytes) -> str | None:
    """A cubin is an ELF file, and is read as one."""
    return "cuda" if head.startswith(MAGIC) or PTX_START.match(head) else None
