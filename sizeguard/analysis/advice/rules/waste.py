"""Rules that read a binary's bytes, and so need no names."""

from collections.abc import Iterator

from sizeguard.analysis.advice.back_ends import BackEnd, back_end_of
from sizeguard.analysis.advice.result import Advice, Claims, Suggestion, total
from sizeguard.analysis.advice.subject import Subject
from sizeguard.analysis.compare.optimization import looks_unoptimized, unoptimized_share
from sizeguard.formats.traits import Recipes
from sizeguard.snapshot.model import ByteClass
from sizeguard.system.wording import counted, short_size

_LEAST_WASTE, _MOST_NAMED = 4096, 3
# Most of the gain is small functions that are inlined away, so their number predicts it best.
_GAIN_PER_FUNCTION, _GAIN_PER_BYTE, _MOST_GAIN = 120, 0.1, 0.9
_OF_FUNCTIONS = (ByteClass.CODE, ByteClass.UNWIND, ByteClass.RELOCATIONS, ByteClass.DYNAMIC_SYMBOLS)
_RELEASE_BUILD: dict[BackEnd | None, str] = {
    "setuptools": "Look for a debug flag in CFLAGS, or add {flag} to `extra_compile_args`.",
    "scikit-build-core": 'Set `cmake.build-type = "Release"` under `[tool.scikit-build]`.',
    "meson-python": 'Set `setup = ["-Dbuildtype=release"]` under `[tool.meson-python.args]`.',
}
_CMAKE_RELEASE = "With CMake, pass `-DCMAKE_BUILD_TYPE=Release`."
_RUST_RELEASE_BUILD: dict[BackEnd | None, str] = {
    "maturin": "Build with `maturin build --release`",
    "setuptools": "Set `debug=False` on the `RustExtension`",
}


def duplicate_data(subject: Subject) -> Iterator[Suggestion]:
    tables = subject.binary.repeated_data
    wasted = sum(table.wasted for table in tables)
    if wasted < max(_LEAST_WASTE, subject.shipped_size // 100):
        return
    largest = tables[0]
    names = [
        name for table in tables[:_MOST_NAMED] for name in table.names or [f"data {table.begins}…"]
    ]
    copies = f"{largest.copies:,} copies of {short_size(largest.size)}"
    advice = Advice(
        rule="duplicate-data",
        subject=subject.binary.path,
        saving=wasted,
        certainty="estimate",
        evidence=f"{counted(len(tables), 'constant table is', 'constant tables are')} stored more "
        f"than once, {'at worst ' * (len(tables) > 1)}in {copies}:",
        names=list(dict.fromkeys(names)),
        fix=_defining_once(subject),
        caveat=None
        if all(table.names for table in tables[:_MOST_NAMED])
        else "A table without a symbol is shown by its first bytes; `--debug-file` may name it.",
    )
    yield Suggestion(advice, {"repeated data": {0: wasted}})


def _defining_once(subject: Subject) -> str:
    if subject.is_rust:
        return "Declare each table as a `static` in place of a `const`, in whichever crate has it."
    flag = subject.recipes.drop_definitions if subject.recipes else ""
    link = f" Link with `{flag}`." if flag else ""
    return (
        "Define each table once. In a C++17 header, write `inline constexpr` in place of `static "
        f"const`; in C, declare it `extern const` there and define it in one source file.{link}"
    )


def unoptimized(subject: Subject) -> Iterator[Suggestion]:
    found, recipes = subject.binary.unoptimized, subject.recipes
    if found is None or recipes is None or not looks_unoptimized(subject.binary):
        return
    taken = found.size + found.overhead
    likely = found.count * _GAIN_PER_FUNCTION + found.size * _GAIN_PER_BYTE
    saving = int(min(likely, taken * _MOST_GAIN))
    small = 'opt-level = "s"' if subject.is_rust else recipes.optimize_for_size
    advice = Advice(
        rule="unoptimized",
        subject=subject.binary.path,
        saving=saving,
        certainty="estimate",
        evidence=f"An estimated {unoptimized_share(subject.binary):.0%} of its code looks "
        f"unoptimized: about {counted(found.count, 'function')}, {short_size(taken)} with their "
        "tables, mostly begin by storing their arguments on the stack.",
        fix=_optimizing(subject, recipes),
        caveat="This is inferred from a sample of the machine code. The gain may be about twice "
        f"this, or nothing where the compiler unrolls many loops: then try `{small}`.",
    )
    yield Suggestion(advice, _spread(subject, saving))


def _spread(subject: Subject, saving: int) -> Claims:
    """Which functions shrink is not known, so each gives its share. Overlaps then count once."""
    whole = sum(subject.binary.classes[kind] for kind in _OF_FUNCTIONS)
    functions = (row for row, part in enumerate(subject.symbols.part) if part in subject.code_parts)
    claims = {
        kind: {row: size * saving // whole for row, size in rows.items()}
        for kind, rows in subject.removal(functions).items()
    }
    return claims | {"unnamed": {0: saving - total(claims)}}


def _optimizing(subject: Subject, recipes: Recipes) -> str:
    back_end = None if subject.is_vendored else back_end_of(subject.artifact)
    if subject.is_rust:
        build = _RUST_RELEASE_BUILD.get(back_end, "Build with `cargo build --release`")
        return f"{build}, and check that the profile does not set `opt-level = 0`."
    flag, replaced = f"`{recipes.optimize}`", f"`{recipes.do_not_optimize}`"
    if subject.is_go:  # only its C code can look so
        return f"Add {flag} to `CGO_CFLAGS` and `CGO_CXXFLAGS`: setting them drops Go's default."
    if subject.is_vendored:
        return (
            f"It is another project's library: bundle a build that was compiled with {flag}. "
            "A `configure` script drops its own default if `CFLAGS` or `CXXFLAGS` is set."
        )
    setting = _RELEASE_BUILD.get(back_end, _CMAKE_RELEASE).format(flag=flag)
    return f"Compile with {flag}, and no {replaced} after it. {setting}"
