"""What differs between formats outside their readers: words and naming rules."""

from msgspec import Struct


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
    is_portable: bool = False  # it runs on any system, so a native package may carry it as an asset


TRAITS = (
    Traits(
        name="elf",
        title="ELF",
        system="linux",
        sized_exports=True,
        takes_debug_file=True,
    ),
    Traits(
        name="macho",
        title="Mach-O",
        system="macos",
        spellings=("mach-o", "mach_o"),
        takes_debug_file=True,
        text_section="__TEXT,__text",
    ),
    Traits(
        name="pe",
        title="PE",
        system="windows",
        spellings=("coff",),
        ignores_case=True,
        takes_debug_file=True,
        usual_debug_file="the PDB, or MinGW's unstripped build,",
        dwarf_hint="pass this very link's PDB as --debug-file; with MinGW, build with -g",
    ),
    Traits(
        name="wasm",
        title="WebAssembly",
        system="wasm",
        sized_exports=True,
        takes_debug_file=True,
        dwarf_hint="build with -g, or pass this very link's unstripped module as --debug-file",
        text_section="code",
        is_portable=True,
    ),
    Traits(name="cuda", title="CUDA", system="gpu", dwarf_hint="GPU code has none"),
)
