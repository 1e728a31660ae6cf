"""Which language's tools built a binary, and so where its flags are set."""

from itertools import compress
from typing import Literal

from sizeguard.snapshot.model import NO_SYMBOLS, Binary
from sizeguard.symbols.demangle import is_rust

Language = Literal["c", "rust", "go"]  # "c" stands for all that take a C compiler's flags

_GO_SECTIONS = ("gopclntab", ".go.buildinfo", "__go_buildinfo")
_SAMPLED_NAMES = 50


def language_of(binary: Binary) -> Language:
    # A stripped Mach-O or PE file names no compiler, but keeps what its runtime needs.
    shown = {found.traits.language for found in binary.evidence}
    if "go" in shown or _has_go_sections(binary):
        return "go"
    symbols = binary.symbols or NO_SYMBOLS
    sample = symbols.name[:: len(symbols.name) // _SAMPLED_NAMES + 1]
    if sum(map(is_rust, sample)) * 2 > len(sample):
        return "rust"
    if "rust" not in shown and "rustc" not in (binary.toolchain.compiler or ""):
        return "c"
    # rustc exports no C++, so a library that does has only linked some Rust in.
    exports = compress(symbols.name, symbols.exported)
    return "c" if any(n.startswith(("_Z", "?")) and not is_rust(n) for n in exports) else "rust"


def _has_go_sections(binary: Binary) -> bool:
    names = [section.name for section in binary.sections]
    # Only Go's linker puts the symbols of a PE file in a section.
    in_pe = binary.format == "pe" and ".symtab" in names
    return in_pe or any(name.endswith(_GO_SECTIONS) for name in names)
