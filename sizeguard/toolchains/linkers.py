"""The table of linkers: the flags and commands of each, and of the C compilers that drive it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.snapshot.model import Binary, Forward, Toolchain

_SAME_ADDRESS = (
    "Folded functions get one address, which breaks code that compares pointers to them."
)
_MINGW_RUNTIMES = ("msvcrt.", "libgcc_s", "libstdc++", "libwinpthread", "libc++", "libunwind")
# Compilers use these by default or on a common flag, and a stripped module no longer lists them.
# With `--all-features`, Binaryen writes encodings that engines do not load yet.
_USUAL_WASM_FEATURES = (
    *("bulk-memory", "sign-ext", "nontrapping-float-to-int"),
    *("mutable-globals", "reference-types", "multivalue", "simd"),
)
_UNLINK = "take it out of `target_link_libraries`."
_IN_SECTIONS = "with `-ffunction-sections -fdata-sections` and link with"
_UNMARK = (
    "A .def file only adds exports, so first drop `__declspec(dllexport)` from the sources "
    "and turn `WINDOWS_EXPORT_ALL_SYMBOLS` off. Then"
)


class ExportList(NamedTuple):
    """The file that tells the linker which symbols to export."""

    suffix: str
    text: Callable[[Sequence[str]], str]  # from mangled names
    forward: Callable[[Forward], str] = lambda forward: forward.name  # the entry for one


class Folding(NamedTuple):
    """How to merge identical functions: by flags, or by a command run on the linked file."""

    compile: str = ""
    link: str = ""
    command: str = ""
    by_compiler: bool = False  # and not by the linker, so exported functions stay apart
    caveat: str = _SAME_ADDRESS


class Linker(Struct, frozen=True, kw_only=True):
    """Texts are shown as fixes."""

    format: str
    recognize: Callable[[Binary], bool] = lambda binary: True  # among those of its format
    strip: str | None  # the command; None if no usual one is safe
    is_shrinkable: bool = True  # `sizeguard shrink` strips what it links
    strip_flag: str = "-s"  # for the link
    strip_note: str = ""  # follows the flag in its sentence
    strip_archive: str = "strip -S"
    folding: Callable[[Toolchain], Folding]
    map_flag: str | None = "-Wl,-Map=FILE"
    drop_definitions: str = ""  # a flag, if it else keeps the definitions that it did not choose
    drop_dependency: str = _UNLINK.capitalize()
    unbundled_is_system: bool = False  # a library that is not shipped beside it is the system's
    optimize: str = "-O2"
    optimize_for_size: str = "-Os"
    do_not_optimize: str = "-O0"

    export_list: ExportList
    list_steps: str  # the start of a sentence, which calls the list FILE
    list_flag: str = ""  # the one flag that hides the rest, if there is one
    drops_hidden_code: bool = True  # with the list, it drops what only hidden symbols used
    hide_exports: str = (  # without a list; the start of a sentence
        "Compile with `-fvisibility=hidden` (CMake: `CXX_VISIBILITY_PRESET hidden`) "
        "and mark the API"
    )
    has_visibility: bool = True  # as in `-fvisibility=hidden`
    extension_exports: str = ""  # another way to export only an extension's entry point
    # If given, a library without a section that starts so exports to its host, which is not seen.
    shared_library_section: str | None = None

    usual_padding: Callable[[int, int], int]  # from the page size and the number of sections
    usual_alignment: int | None = None  # of segments in the file; None for the system's page size
    alignment_flag: str = ""  # which the alignment follows
    other_padding: str = "Look for sections with a very large alignment."


def _version_script(names: Sequence[str]) -> str:
    """A name that ends in `*` is a pattern, which quotes would spoil."""
    listed = "".join(f"    {n};\n" if n.endswith("*") else f'    "{n}";\n' for n in names)
    return "{\n" + (f"  global:\n{listed}" if names else "") + "  local: *;\n};\n"


def _forwarder(forward: Forward) -> str:
    library = forward.library.removesuffix(".dll")
    return f"{forward.name}={library}.{forward.target.replace('ordinal#', '#')}"


def _lines(head: str, line: str) -> Callable[[Sequence[str]], str]:
    return lambda names: head + "".join(map(line.format, names))


def _elf_folding(toolchain: Toolchain) -> Folding:
    """The saving is that of `--icf=all`. What `--icf=safe` folds depends on the compiler."""
    compiler, linker = toolchain.compiler or "", toolchain.linker or ""
    # GNU ld folds nothing, and binutils 2.44 deprecates gold.
    switch = "-fuse-ld=lld " if not linker or "gold" in linker else ""
    # The C runtime's objects put GCC's name into what other compilers built, too.
    if "rustc" in compiler:
        note = ""
    elif "clang" in compiler:
        note = " `--icf=safe` avoids that, and folds less."
    else:
        note = " lld cannot link GCC's LTO objects; `-fuse-ld=mold -ffunction-sections` can."
        note *= bool(switch)
    return Folding("-ffunction-sections", f"{switch}-Wl,--icf=all", caveat=_SAME_ADDRESS + note)


def _is_mingw(binary: Binary) -> bool:
    """lld does not record which style of flags it was given, so the runtime has to tell."""
    return not (binary.toolchain.linker or "").startswith("MSVC") and (
        "GCC" in (binary.toolchain.compiler or "")
        or any(section.name == ".buildid" for section in binary.sections)
        or any(name.lower().startswith(_MINGW_RUNTIMES) for name in binary.dependencies)
    )


_ELF = Linker(
    format="elf",
    strip="strip --strip-unneeded",
    folding=_elf_folding,
    drop_dependency=f"Link with `-Wl,--as-needed`, or {_UNLINK}",
    export_list=ExportList("map", _version_script),
    list_steps=f"Compile {_IN_SECTIONS} `-Wl,--gc-sections -Wl,--version-script=FILE`",
    list_flag="-Wl,--version-script=FILE",
    usual_padding=lambda page_size, sections: max(2 * page_size, 16 << 10),
    alignment_flag="-Wl,-z,max-page-size=",
    other_padding="Each run of patchelf can leave a gap: patch once, or set the run path with "
    "`-Wl,-rpath,DIR` when linking.",
)
_APPLE = Linker(  # and lld, whose older versions sign their output as Apple's ld
    format="macho",
    strip="strip -x",
    strip_flag="-Wl,-x,-S",
    folding=lambda _: Folding(
        link="-fuse-ld=lld -Wl,--icf=all",
        caveat=f"{_SAME_ADDRESS} Apple's linker folds only some functions, and none with "
        "`-no_deduplicate`.",
    ),
    map_flag="-Wl,-map,FILE",
    drop_definitions="-Wl,-dead_strip",
    drop_dependency=f"Link with `-Wl,-dead_strip_dylibs`, or {_UNLINK}",
    export_list=ExportList("exports", _lines("", "_{}\n")),
    list_steps="Link with `-Wl,-dead_strip -Wl,-exported_symbols_list,FILE`",
    list_flag="-Wl,-exported_symbols_list,FILE",
    usual_padding=lambda page_size, sections: 64 << 10,
    other_padding="Link with `-Wl,-headerpad,0x1000` in place of a larger pad, and look for "
    "sections with a very large alignment.",
)
_MINGW_LLD = Linker(
    format="pe",
    recognize=_is_mingw,
    strip="strip --strip-all",  # `--strip-unneeded` leaves some symbols in a DLL
    folding=lambda _: Folding("-ffunction-sections", "-Wl,--icf=all"),
    unbundled_is_system=True,
    export_list=ExportList("def", _lines("EXPORTS\n", "    {}\n"), _forwarder),
    list_steps=f"{_UNMARK} compile {_IN_SECTIONS} `-Wl,--gc-sections FILE`",
    hide_exports="Turn `WINDOWS_EXPORT_ALL_SYMBOLS` off and mark only the API "
    "`__declspec(dllexport)`",
    has_visibility=False,
    usual_padding=lambda page_size, sections: 4096 * sections,
    usual_alignment=512,
    alignment_flag="-Wl,--file-alignment=",
)
_MINGW_GNU = replace(
    _MINGW_LLD,
    recognize=lambda binary: (binary.toolchain.linker or "").startswith("GNU"),
    folding=lambda _: Folding(
        compile="-flto -fipa-icf",
        link="-flto -fipa-icf",
        by_compiler=True,
        caveat="GNU ld folds nothing, and the compiler leaves exported functions apart, so "
        "those are not counted.",
    ),
    list_steps=f"{_UNMARK} link with `FILE` among the objects",
    drops_hidden_code=False,  # it keeps every function with an unwind record, even so
)
_MSVC = replace(
    _MINGW_LLD,
    recognize=lambda binary: True,
    strip="llvm-strip --strip-all",
    is_shrinkable=False,
    strip_flag="/DEBUG:NONE",
    strip_archive="llvm-strip -S",  # an object does not tell its compiler; this reads MinGW's too
    folding=lambda _: Folding("/Gy", "/OPT:ICF"),
    map_flag="/MAP",
    optimize="/O2",
    optimize_for_size="/O1",
    do_not_optimize="/Od",
    list_steps=f"{_UNMARK} compile with `/Gy /Gw` and link with `/OPT:REF /DEF:FILE`",
    alignment_flag="/FILEALIGN:",
)
_WASM = Linker(
    format="wasm",
    strip=None,  # wabt's wasm-strip also removes dylink.0, which a side module needs to load
    is_shrinkable=False,
    strip_flag="-Wl,--strip-all",
    strip_note="; with Emscripten, without `-g` and `--profiling-funcs`",
    strip_archive="llvm-strip -S",
    folding=lambda _: Folding(
        command="wasm-opt --duplicate-function-elimination "
        + " ".join(f"--enable-{feature}" for feature in _USUAL_WASM_FEATURES),
        caveat="wasm-ld folds nothing. If wasm-opt asks for a feature, enable only that one.",
    ),
    map_flag=None,
    unbundled_is_system=True,
    export_list=ExportList("rsp", _lines("--no-export-dynamic\n", "--export={}\n")),
    list_steps="Link with `-Wl,@FILE`",
    hide_exports="Compile with `-fvisibility=hidden` and mark the API",
    extension_exports="With pyodide-build, pass `--exports pyinit` instead.",
    shared_library_section="dylink",
    usual_padding=lambda page_size, sections: 0,
    other_padding="",  # a module has none
)
LINKERS = (_ELF, _APPLE, _MINGW_GNU, _MINGW_LLD, _MSVC, _WASM)  # the first that fits has a binary
EXPORT_LISTS = {linker.format: linker.export_list for linker in LINKERS}


def linker_of(binary: Binary) -> Linker | None:
    return next((it for it in LINKERS if it.format == binary.format and it.recognize(binary)), None)
