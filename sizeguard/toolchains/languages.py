"""The table of languages: how each is recognised, where its flags go, and how its fixes read."""

from collections.abc import Callable
from itertools import compress
from typing import Literal

from msgspec import Struct

from sizeguard.snapshot.model import NO_SYMBOLS, Binary
from sizeguard.symbols.demangle import is_rust

# What a build can be told. The words for each may name a `{flag}` of the compiler or linker.
Setting = Literal[
    "strip",  # goes on from "Run `strip` on it, "
    "strip_in_link",  # a sentence, for formats that only the link can strip
    "release",  # becomes the `{setting}` of Language.optimize
    "fold",  # a sentence, for linkers that leave folding to the compiler
]

_GO_SECTIONS = ("gopclntab", ".go.buildinfo", "__go_buildinfo")
_SAMPLED_NAMES = 50
_CARGO_PROFILE = "under `[profile.release]` in Cargo.toml"

# Rust's standard library prints backtraces with these. It has others too, as projects often do.
BACKTRACE_CRATES = ("addr2line", "gimli", "object", "rustc_demangle")
STANDARD_CRATES = (*BACKTRACE_CRATES, "adler2", "hashbrown", "libc", "memchr", "miniz_oxide")
BINDING_CRATES = ("pyo3", "pyo3_ffi")  # their code is inlined all over a module's own


class Language(Struct, frozen=True, kw_only=True):
    """The defaults hold for C, and for all that takes a C compiler's flags."""

    name: str  # as the kinds of evidence and the back ends spell it
    recognize: Callable[[Binary], bool]
    settings: dict[Setting, str]  # unless the back end has its own
    runtime_owners: tuple[str, ...] = ()  # what its standard library brings along
    takes_c_flags: bool = True
    link_argument: str = "{}"  # passes one flag on to the system's linker
    link_arguments: str = "{}"  # and where those are given
    link_verb: str = "Link"
    writes_map: bool = True
    can_fold: bool = True
    is_one_object: bool = False  # to the system's linker, which can then drop none of its code
    # If the source marks what is exported: how to take the mark off the exports that are `{}`.
    unmark: str = ""
    dependency_exports: str = ""  # a sentence after that, for marks in another project's source
    unmarked_exports: tuple[str, ...] = ()  # prefixes that show that another compiler linked it
    drop_dependency: str = ""  # if a user's flags follow the libraries, too late for `--as-needed`
    file_to_strip: str = "it"
    stripping_link: str = "A link that strips"
    optimize: str = "Compile with `{on}`, and no `{off}` after it. {setting}"
    optimize_for_size: str = ""  # if it is not the flag of the linker's compilers
    optimize_vendored: str = (  # "" if `optimize` holds for another project's library too
        "It is another project's library: bundle a build that was compiled with `{on}`. "
        "A `configure` script drops its own default if `CFLAGS` or `CXXFLAGS` is set."
    )
    share_instances: str = (
        "Move what does not depend on the arguments into a plain function, or instantiate "
        "for fewer types; `{small}` on these files helps too."
    )
    define_once: str = (
        "Define each table once. In a C++17 header, write `inline constexpr` in place of `static "
        "const`; in C, declare it `extern const` there and define it in one source file.{link}"
    )

    def link_flags(self, flags: str) -> str:
        return self.link_arguments.format(" ".join(map(self.link_argument.format, flags.split())))

    def linking_with(self, flags: str) -> str:
        """The start of a sentence that passes these to the system's linker."""
        return f"{self.link_verb} with `{self.link_flags(flags)}`"


def _has_evidence(binary: Binary, language: str) -> bool:
    """A stripped Mach-O or PE file names no compiler, but keeps what its runtime needs."""
    return any(found.traits.language == language for found in binary.evidence)


def _is_go(binary: Binary) -> bool:
    names = [section.name for section in binary.sections]
    # Only Go's linker puts the symbols of a PE file in a section.
    in_pe = binary.format == "pe" and ".symtab" in names
    return in_pe or any(n.endswith(_GO_SECTIONS) for n in names) or _has_evidence(binary, "go")


def _is_rust(binary: Binary) -> bool:
    symbols = binary.symbols or NO_SYMBOLS
    sample = symbols.name[:: len(symbols.name) // _SAMPLED_NAMES + 1]
    if sum(map(is_rust, sample)) * 2 > len(sample):
        return True
    if not _has_evidence(binary, "rust") and "rustc" not in (binary.toolchain.compiler or ""):
        return False
    # rustc exports no C++, so a library that does has only linked some Rust in.
    exports = compress(symbols.name, symbols.exported)
    return not any(name.startswith(("_Z", "?")) and not is_rust(name) for name in exports)


LANGUAGES = (  # the first that recognises a binary has it
    Language(
        name="go",
        recognize=_is_go,
        settings={"strip": 'or build with `-ldflags="-s -w"`'},
        link_argument="-ldflags=-extldflags={}",
        link_verb="Build",
        writes_map=False,
        can_fold=False,
        is_one_object=True,
        unmark="Take the `//export` comment off the functions that are {}",
        drop_dependency="Take it out of `#cgo LDFLAGS` or `CGO_LDFLAGS`.",
        # Only its C code can look unoptimized.
        optimize="Add `{on}` to `CGO_CFLAGS` and `CGO_CXXFLAGS`: setting them drops Go's default.",
        optimize_vendored="",
    ),
    Language(
        name="rust",
        recognize=_is_rust,
        settings={
            "strip_in_link": f"Set `strip = true` {_CARGO_PROFILE}.",
            "release": "Build with `cargo build --release`",
            "fold": f'Set `lto = "fat"` and `codegen-units = 1` {_CARGO_PROFILE}.',
        },
        # For backtraces and panics.
        runtime_owners=("__rustc", "addr2line", "gimli", "panic_unwind", "rustc_demangle"),
        takes_c_flags=False,
        link_argument="-Clink-arg={}",
        link_arguments='RUSTFLAGS="{}"',
        unmark="Take `#[no_mangle]` off the functions and statics that are {}",
        dependency_exports="If a dependency defines them, turn off its feature for a C API.",
        unmarked_exports=("_Z", "_R", "?"),
        drop_dependency="Take it out of the `#[link]` attribute, build script or `RUSTFLAGS` that "
        "names it.",
        file_to_strip="a copy of what cargo built",
        stripping_link="Cargo's `strip = true`",
        optimize="{setting}, and check that the profile does not set `opt-level = 0`.",
        optimize_for_size='opt-level = "s"',
        optimize_vendored="",
        share_instances="Move what does not depend on the type into a plain function, or take "
        "`&dyn Trait`.",
        define_once="Declare each table as a `static` in place of a `const`, in whichever crate "
        "has it.",
    ),
    Language(
        name="c",
        recognize=lambda binary: False,  # it leaves no sign that the others lack
        settings={
            "strip": "or link with `{flag}`",
            "release": "With CMake, pass `-DCMAKE_BUILD_TYPE=Release`.",
        },
    ),
)


def language_of(binary: Binary, otherwise: str = "c") -> Language:
    shown = next((language for language in LANGUAGES if language.recognize(binary)), None)
    return shown or next(language for language in LANGUAGES if language.name == otherwise)
