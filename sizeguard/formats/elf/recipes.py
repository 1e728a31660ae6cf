"""The commands and flags that shrink an ELF file, by compiler and linker."""

from sizeguard.formats.traits import SAME_ADDRESS, Folding, ListUse, Recipes
from sizeguard.snapshot.model import Binary, Toolchain

_LIST_FLAG = "-Wl,--version-script=FILE"


def recipes_for(binary: Binary) -> Recipes:
    return Recipes(
        strip="strip --strip-unneeded",
        strip_flag="-s",
        folding=_folding(binary.toolchain),
        list_use=ListUse(
            "Compile with `-ffunction-sections -fdata-sections` and link with "
            f"`-Wl,--gc-sections {_LIST_FLAG}`",
            flag=_LIST_FLAG,
        ),
        map_flag="-Wl,-Map=FILE",
        alignment_flag=lambda alignment, page_size: (
            f"-Wl,-z,max-page-size={page_size}" if alignment > page_size else None
        ),
        other_padding="Each run of patchelf can leave a gap: patch once, or set the run path with "
        "`-Wl,-rpath,DIR` when linking.",
    )


def _folding(toolchain: Toolchain) -> Folding:
    """The saving is that of `--icf=all`. What `--icf=safe` folds depends on both tools."""
    compiler, linker = toolchain.compiler or "", toolchain.linker or ""
    # The C runtime's objects put GCC's name into what other compilers built, too.
    is_llvm = "clang" in compiler or "rustc" in compiler
    switch = "" if linker else "-fuse-ld=lld " if is_llvm else "-fuse-ld=gold "  # GNU ld has no ICF
    if "rustc" in compiler:
        safe = ""
    elif "LLD" in linker and not is_llvm:
        safe = " lld's safe mode folds none of GCC's code; `-fuse-ld=gold -Wl,--icf=safe` does."
    else:
        safe = " `--icf=safe` avoids that, and folds less."
    return Folding(
        compile="-ffunction-sections", link=f"{switch}-Wl,--icf=all", caveat=SAME_ADDRESS + safe
    )
