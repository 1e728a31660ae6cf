"""The table of compilers, each with the settings that can make its output smaller.

None of them changes what a program does, or where it runs. So there is no `panic = "abort"`,
`-fno-exceptions`, `-fno-rtti`, `--icf=all` or packed relocations.
"""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sizeguard.snapshot.model import Binary
from sizeguard.toolchains import Tools

# At most one optimization level holds at a time, and only a benchmark can justify it.
StepKind = Literal["strip", "sections", "exports", "lto", "folding", "level", "other"]


class BuildStep(Struct, frozen=True):
    name: str
    kind: StepKind
    worth: int  # with too few builds for all, those of the least worth are left out
    compile: str = ""
    link: str = ""  # `{exports}` is the path of the export list
    profile: tuple[str, str | int | bool] | None = None  # a key of Cargo's, and its value
    linker: str = ""  # a program that has to be installed


class Compiler(Struct, frozen=True, kw_only=True):
    name: str
    steps: tuple[
        BuildStep, ...
    ]  # in the order to try; of one name, the first whose linker is there
    cmake_id: str = ""
    meson_id: str = ""
    # setuptools adds these to its own flags. CFLAGS would replace them, `-O3 -DNDEBUG` included.
    variables: tuple[str, str] = ("CPPFLAGS", "LDFLAGS")


_SECTIONS, _COLLECT = "-ffunction-sections -fdata-sections", "-Wl,--gc-sections"
_STRIP = BuildStep("strip", "strip", 9, link="-s")
_UNUSED = BuildStep("gc-sections", "sections", 4, _SECTIONS, _COLLECT)
_EXPORTS = BuildStep(
    "exports", "exports", 6, _SECTIONS, f"{_COLLECT} -Wl,--version-script={{exports}}"
)
# With LTO, code is generated at the link, which must then make the sections.
_GCC_LTO = BuildStep("lto", "lto", 8, "-flto=auto", f"-flto=auto {_SECTIONS}")
_CLANG_LTO = BuildStep("lto", "lto", 8, "-flto", "-flto")
_LEVELS = tuple(BuildStep(f, "level", n, f, f) for f, n in (("-O2", 5), ("-Os", 7), ("-Oz", 1)))


def _folding(linker: str) -> BuildStep:
    flags = f"-fuse-ld={linker} -Wl,--icf=safe"
    return BuildStep("icf", "folding", 2, "-ffunction-sections", flags, linker=f"ld.{linker}")


def _for_cargo(name: str, kind: StepKind, worth: int, key: str, value: str | int) -> BuildStep:
    return BuildStep(name, kind, worth, profile=(key, value))


# lld cannot read GCC's LTO objects, and its safe mode folds none of GCC's code.
GCC = Compiler(
    name="GCC",
    steps=(_STRIP, _UNUSED, _EXPORTS, _GCC_LTO, _folding("mold"), _folding("gold"), *_LEVELS[:2]),
    cmake_id="GNU",
    meson_id="gcc",
)
MINGW = replace(GCC, steps=(_STRIP, _UNUSED, _GCC_LTO, *_LEVELS[:2]))
CLANG = Compiler(
    name="Clang",
    steps=(_STRIP, _UNUSED, _EXPORTS, _CLANG_LTO, _folding("lld"), *_LEVELS),
    cmake_id="Clang",
    meson_id="clang",
)
APPLE_CLANG = Compiler(
    name="Apple Clang",
    steps=(
        replace(_STRIP, link="-Wl,-x,-S"),
        replace(_UNUSED, compile="", link="-Wl,-dead_strip"),
        replace(_EXPORTS, compile="", link="-Wl,-dead_strip -Wl,-exported_symbols_list,{exports}"),
        _CLANG_LTO,
        *_LEVELS,
    ),
    cmake_id="AppleClang",
    meson_id="clang",
)
MSVC = Compiler(
    name="MSVC",
    steps=(
        replace(_UNUSED, compile="/Gy /Gw", link="/OPT:REF"),
        BuildStep("lto", "lto", 8, "/GL", "/LTCG"),
        BuildStep("/O1", "level", 7, "/O1"),
    ),
    cmake_id="MSVC",
    meson_id="msvc",
    variables=("_CL_", "_LINK_"),
)
RUSTC = Compiler(
    name="rustc",
    steps=(
        _for_cargo("strip", "strip", 9, "strip", True),
        _for_cargo("lto", "lto", 8, "lto", "fat"),
        _for_cargo("codegen-units", "other", 6, "codegen-units", 1),
        _for_cargo("opt-level s", "level", 7, "opt-level", "s"),
        _for_cargo("opt-level z", "level", 3, "opt-level", "z"),
    ),
)


def compiler_of(binary: Binary, tools: Tools) -> Compiler | None:
    """None if it is one whose settings are not known."""
    if tools.language.name == "rust":
        return RUSTC
    if tools.language.name != "c":
        return None
    # The C runtime's objects put GCC's name into what Clang built, too.
    is_clang = "clang" in (binary.toolchain.compiler or "")
    is_gnu = (binary.toolchain.linker or "").startswith("GNU")
    by_format = {
        "elf": CLANG if is_clang else GCC,
        "macho": APPLE_CLANG,
        "pe": MINGW if is_gnu else MSVC,
    }
    return by_format.get(binary.format)
