"""What differs between formats outside their readers: words, linker flags and naming rules."""

from collections.abc import Callable, Sequence

from msgspec import Struct


class ExportList(Struct, frozen=True):
    """The file that tells the linker which symbols to export."""

    flag: str
    suffix: str
    text: Callable[[Sequence[str]], str]  # from mangled names


class Traits(Struct, frozen=True, kw_only=True):
    """The defaults hold for a format that this version does not know."""

    name: str  # in JSON and budget files
    title: str  # for reading
    system: str  # of the platform, where no wheel tag tells it
    spellings: tuple[str, ...] = ()  # that a budget file may use too
    ignores_case: bool = False  # in the names of libraries
    sized_exports: bool = False  # an export keeps its size when the binary is stripped
    takes_debug_file: bool = False  # its usual toolchain writes one that --debug-file reads
    text_section: str = ".text"
    native_parser: bool = False  # its reader calls native code, which could crash on bad bytes
