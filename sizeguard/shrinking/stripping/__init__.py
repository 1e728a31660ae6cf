"""Take symbol tables and debug information out of a linked binary, and nothing else.

Each format's module has two functions. Both raise UnsafeError, or ContentError for bad bytes.

- `rewrite(data)` returns the pieces of the stripped file, or none if there is nothing to remove.
- `verify(old, new)` reads both files anew, and checks that the loader would see no difference.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType

from sizeguard.errors import damaged
from sizeguard.shrinking.stripping.rewriting import UnsafeError
from sizeguard.system.files import mapped, windows

_MODULES = {"elf": "elf", "macho": "macho", "fat": "macho", "pe": "pe"}
STRIPPED_KINDS = tuple(_MODULES)
NOT_STRIPPED = {
    "ar": "it is a static library, and the linker needs its symbols",
    "coff": "it is an object file, and the linker needs its symbols",
    "cuda": "it is GPU code, which is loaded by its symbols",
    "wasm": "it is WebAssembly, which `wasm-opt --strip-debug` strips",
}


def strip(kind: str, data: memoryview, target: Path) -> bool:
    """Write a verified copy that is no larger to `target`. False if there is nothing to remove."""
    with _rewriter(kind) as rewriter:
        pieces = rewriter.rewrite(data)
        if not 0 < sum(map(len, pieces)) <= len(data):
            return False
        with target.open("wb") as file:
            for piece in pieces:
                file.writelines(windows(memoryview(piece)))
        rewriter.verify(data, mapped(target))
    return True


def has_nothing_to_strip(kind: str, data: memoryview) -> bool:
    with suppress(UnsafeError), _rewriter(kind) as rewriter:
        return not rewriter.rewrite(data)
    return False


@contextmanager
def _rewriter(kind: str) -> Iterator[ModuleType]:
    try:
        yield import_module(f"{__name__}.{_MODULES[kind]}")
    except (struct.error, IndexError, ValueError, OverflowError) as error:
        raise damaged(f"one of its tables points outside itself ({error})") from error
