"""What differs between formats outside their readers: words, linker flags and naming rules."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from sizeguard.snapshot.model import Binary, Forward


class ListUse(Struct, frozen=True):
    """How one toolchain takes an export list."""

    steps: str  # the start of a sentence, which calls the list FILE
    drops_code: bool = True  # its linker then drops what only hidden symbols used
    flag: str = ""  # the one linker flag that hides the rest, if there is one


class ExportList(Struct, frozen=True):
    """The file that tells the linker which symbols to export."""

    suffix: str
    text: Callable[[Sequence[str]], str]  # from mangled names
    forward: Callable[[Forward], str] | None = None  # if such an entry is more than its name


SAME_ADDRESS = "Folded functions get one address, which breaks code that compares pointers to them."


class Folding(Struct, frozen=True, kw_only=True):
    """How to merge identical functions: by flags, or by a command run on the linked file."""

    compile: str = ""
    link: str = ""
    command: str = ""
    by_compiler: bool = False  # and not by the linker, so exported functions stay apart
    caveat: str


class Recipes(Struct, frozen=True, kw_only=True):
    """The commands and flags of one toolchain."""

    strip: str | None  # the command; None if no usual one is safe
    strip_flag: str  # for the link
    strip_note: str = ""  # follows the flag in its sentence
    strip_archive: str = "strip -S"
    folding: Folding
    list_use: ListUse
    map_flag: str | None = None  # makes the linker write a map
    drop_definitions: str = ""  # a flag, if the linker else keeps the definitions it did not choose
    optimize: str = "-O2"
    optimize_for_size: str = "-Os"
    do_not_optimize: str = "-O0"
    # From the file's alignment and the system's page size: the flag that lowers it, if it is high.
    alignment_flag: Callable[[int, int], str | None] = lambda alignment, page_size: None
    other_padding: str  # the fix if the alignment is not the cause


class Tooling(Struct, frozen=True, kw_only=True):
    """What advice knows of the format's compilers and linkers. Texts are shown as fixes."""

    recipes: Callable[[Binary], Recipes]  # for the toolchain that made it
    drop_dependency: str
    hide_exports: str  # the start of a sentence
    export_list: ExportList
    # If given, a library without a section that starts so exports to its host, which is not seen.
    shared_library_section: str | None = None
    extension_exports: str = ""  # another way to export only an extension's entry point
    has_visibility: bool = True  # as in `-fvisibility=hidden`
    usual_padding: Callable[[int, int], int]  # from the page size and the number of sections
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
    text_section: str = ".text"
    native_parser: bool = False  # its reader calls native code, which could crash on bad bytes
    is_portable: bool = False  # it runs on any system, so a native package may carry it as an asset
    tooling: Tooling | None = None
