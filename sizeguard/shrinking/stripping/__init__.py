"""Take symbol tables and debug information out of a linked binary, and nothing else.

Each format's module has two functions. Both raise UnsafeError, or ContentError for bad bytes.

- `rewrite(data)` returns the pieces of the stripped file, or none if there is nothing to remove.
- `verify(old, new)` reads both files anew, and checks that the loader would see no difference.
"""

import struct
from importlib import import_module
from pathlib import Path

from sizeguard.errors import damaged
from sizeguard.system.files import mapped, windows

_MODULES = {"elf": "elf", "macho": "macho", "fat": "macho", "pe": "pe"}
STRIPPED_KINDS = tuple(_MODULES)


def strip(kind: str, data: memoryview, target: Path) -> bool:
    """Write a smaller, verified copy to `target`. False if there is nothing to remove."""
    rewriter = import_module(f"{__name__}.{_MODULES[kind]}")
    try:
        pieces = rewriter.rewrite(data)
        if not 0 < sum(map(len, pieces)) < len(data):
            return False
        with target.open("wb") as file:
            for piece in pieces:
                file.writelines(windows(memoryview(piece)))
        rewriter.verify(data, mapped(target))
    except (struct.error, IndexError, ValueError, OverflowError) as error:
        raise damaged(f"one of its tables points outside itself ({error})") from error
    return True
