"""The commands and flags that shrink a PE file, for MSVC's style of tools and for MinGW's."""

from sizeguard.formats.traits import SAME_ADDRESS, Folding, ListUse, Recipes
from sizeguard.snapshot.model import Binary

_FILE_ALIGNMENT = 512  # every linker's default
_MINGW_RUNTIMES = ("msvcrt.", "libgcc_s", "libstdc++", "libwinpthread", "libc++", "libunwind")
_OTHER_PADDING = "Look for sections with a very large alignment."
_UNMARK = (
    "A .def file only adds exports, so first drop `__declspec(dllexport)` from the sources "
    "and turn `WINDOWS_EXPORT_ALL_SYMBOLS` off. Then"
)


def is_mingw(binary: Binary) -> bool:
    """lld does not record which style of flags it was given, so the runtime has to tell."""
    linker = binary.toolchain.linker or ""
    return not linker.startswith("MSVC") and (
        linker.startswith("GNU")
        or "GCC" in (binary.toolchain.compiler or "")
        or any(section.name == ".buildid" for section in binary.sections)
        or any(name.lower().startswith(_MINGW_RUNTIMES) for name in binary.dependencies)
    )


def recipes_for(binary: Binary) -> Recipes:
    mingw = is_mingw(binary)

    def alignment_flag(alignment: int, page_size: int) -> str | None:
        flag = "-Wl,--file-alignment=" if mingw else "/FILEALIGN:"
        return f"{flag}{_FILE_ALIGNMENT}" if alignment > _FILE_ALIGNMENT else None

    if not mingw:
        return Recipes(
            strip="llvm-strip --strip-all",
            strip_flag="/DEBUG:NONE",
            # An object does not tell its compiler, and this reads MinGW's too.
            strip_archive="llvm-strip -S",
            folding=Folding(compile="/Gy", link="/OPT:ICF", caveat=SAME_ADDRESS),
            list_use=ListUse(
                f"{_UNMARK} compile with `/Gy /Gw` and link with `/OPT:REF /DEF:FILE`"
            ),
            map_flag="/MAP",
            optimize="/O2",
            optimize_for_size="/O1",
            do_not_optimize="/Od",
            alignment_flag=alignment_flag,
            other_padding=_OTHER_PADDING,
        )
    folding = Folding(compile="-ffunction-sections", link="-Wl,--icf=all", caveat=SAME_ADDRESS)
    list_use = ListUse(
        f"{_UNMARK} compile with `-ffunction-sections -fdata-sections` and link with "
        "`-Wl,--gc-sections FILE`"
    )
    if (binary.toolchain.linker or "").startswith("GNU"):
        # It keeps every function that has an unwind record, even with --gc-sections.
        list_use = ListUse(f"{_UNMARK} link with `FILE` among the objects", drops_code=False)
        folding = Folding(
            compile="-flto -fipa-icf",
            link="-flto -fipa-icf",
            by_compiler=True,
            caveat="GNU ld folds nothing, and the compiler leaves exported functions apart, so "
            "those are not counted.",
        )
    return Recipes(
        strip="strip --strip-all",  # `--strip-unneeded` leaves some symbols in a DLL
        strip_flag="-s",
        folding=folding,
        list_use=list_use,
        map_flag="-Wl,-Map=FILE",
        alignment_flag=alignment_flag,
        other_padding=_OTHER_PADDING,
    )
