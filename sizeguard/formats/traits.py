"""What differs between formats outside their readers: words, linker flags and naming rules."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from sizeguard.snapshot.model import Forward, Toolchain


class ListUse(Struct, frozen=True):
    """How one toolchain takes an export list."""

    steps: str  # the start of a sentence, which calls the list FILE
    drops_code: bool = True  # its linker then drops what only hidden symbols used


class ExportList(Struct, frozen=True):
    """The file that tells the linker which symbols to export."""

    use: Callable[[Toolchain], ListUse]
    suffix: str
    text: Callable[[Sequence[str]], str]  # from mangled names
    forward: Callable[[Forward], str] | None = None  # if such an entry is more than its name


class Tooling(Struct, frozen=True, kw_only=True):
    """What advice knows of the format's compilers and linkers. Texts are shown as fixes."""

    strip: str
    strip_vendored: str | None = None  # if a library that a repair tool copied in needs another
    fold_code: str
    drop_dependency: str
    hide_exports: str  # the start of a sentence
    export_list: ExportList
    # If given, a library without a section that starts so exports to its host, which is not seen.
    shared_library_section: str | None = None
    extension_exports: str = ""  # another way to export only an extension's entry point
    has_visibility: bool = True  # as in `-fvisibility=hidden`
    usual_padding: Callable[[int, int], int]  # from the page size and the number of sections
    reduce_padding: str
    page_size_flag: str | None = None
    version_entry_size: int = 0  # of each export
    unbundled_is_system: bool = False  # a library that is not shipped beside it is the system's


class Traits(Struct, frozen=True, kw_only=True):
    """The defaults hold for a format that this version does not know."""

    name: str  # in JSON and budget files
    title: str  # for reading
    system: str  # of the platform, where no wheel tag tells it
    spellings: tuple[str, ...] = ()  # that a budget file may use too
    ignores_case: bool = False  # in the names of libraries
    sized_exports: bool = False  # an export keeps its size when the binary is stripped
    takes_debug_file: bool = False  # its usual toolchain writes one that --debug-file reads
    usual_debug_file: str = "the unstripped build"  # as in "pass ... as --debug-file"
    dwarf_hint: str = "build with -g, or pass this very link's debug file or dSYM as --debug-file"
    map_flag: Callable[[Toolchain], str] | None = None  # makes its linker write a map
    text_section: str = ".text"
    native_parser: bool = False  # its reader calls native code, which could crash on bad bytes
    is_portable: bool = False  # it runs on any system, so a native package may carry it as an asset
    tooling: Tooling | None = None
