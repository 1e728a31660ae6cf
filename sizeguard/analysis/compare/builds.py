"""Whether two builds were made the same way, and what both know if they were not."""

from collections.abc import Iterator

from msgspec.structs import replace

from sizeguard.analysis.breakdown.gpu import gpu_in_common
from sizeguard.analysis.breakdown.summary import without_inference, without_libraries
from sizeguard.formats import traits_of
from sizeguard.snapshot.evidence import PYTHON_METHOD
from sizeguard.snapshot.knowledge import knows
from sizeguard.snapshot.model import Artifact, Basis, Binary, ByteClass, Symbols, UnnamedFunctions

# A Rust program's standard library is optimized in every profile, and can be most of its code.
_TELLING_SHARE = 0.1


def label_differences(old: Artifact, new: Artifact) -> Iterator[str]:
    """A build without any label, such as an old wheel, says nothing either way."""
    for key in sorted(old.labels | new.labels) if old.labels and new.labels else ():
        yield from _differs(f"the label {key}", old.labels.get(key), new.labels.get(key))


def build_differences(old: Binary, new: Binary) -> Iterator[str]:
    yield from _differs("the target", f"{old.format} {old.arch}", f"{new.format} {new.arch}")
    yield from _differs("the compiler", old.toolchain.compiler, new.toolchain.compiler)
    yield from _differs("the linker", old.toolchain.linker, new.toolchain.linker)
    if old.stripped != new.stripped:
        yield f"only the {'old' if old.stripped else 'new'} build is stripped"


def unoptimized_share(binary: Binary) -> float:
    """Of its code. 0 if it was not examined."""
    found = binary.unoptimized
    return found.size / binary.classes[ByteClass.CODE] if found and found.size else 0


def looks_unoptimized(binary: Binary) -> bool:
    """This is inferred, so it explains and never decides."""
    return unoptimized_share(binary) >= _TELLING_SHARE


def optimization_note(old: Binary, new: Binary) -> str | None:
    """None unless both were examined, and one has much more of such code."""
    before, after = unoptimized_share(old), unoptimized_share(new)
    if old.unoptimized is None or new.unoptimized is None or abs(after - before) < _TELLING_SHARE:
        return None
    state, direction = ("unoptimized", "up") if after > before else ("optimized", "down")
    return (
        f"the build seems to have become {state}: an estimated {after:.0%} of its code looks "
        f"like -O0 or a debug profile, {direction} from {before:.0%}"
    )


def naming_note(old: Binary, new: Binary) -> str | None:
    """Say what the comparison cannot see, and how to get names."""
    if old.symbols is None or new.symbols is None:
        return "a snapshot was saved without symbols, so only classes are compared"
    if (old.has_all_names and new.has_all_names) or (old.inference and new.inference):
        return None
    if "partial_map" in (old.names, new.names):
        return "a linker map lacks some local names, so not every function is compared by name"
    if "partial_debug_file" in (old.names, new.names):
        return "a PDB lacks some local names; for those, compile every object with /Zi or /Z7"
    remedy = "; for names, pass unstripped twins or PDBs as --debug-file"
    remedy *= traits_of(new.format).takes_debug_file
    if old.names == new.names:
        return f"both builds are stripped, so only exports are compared by name{remedy}"
    return None if knows(old, new).references else f"only exports are compared by name{remedy}"


def library_note(old: Binary, new: Binary) -> str | None:
    before, after = _library_source(old), _library_source(new)
    if before == after:
        return None
    return f"static libraries are not compared: the old build has {before}, and the new one {after}"


def _library_source(binary: Binary) -> str:
    if binary.has_exact_libraries:
        return "a map or PDB"
    return "only DWARF" if binary.libraries else "no map, PDB or DWARF"


def common_ground(old: Binary, new: Binary) -> tuple[Binary, Binary]:
    """Forget what only one side knows, or stripping would look like every function shrinking."""
    old, new = gpu_in_common(old, new)
    if not (old.source_lines and new.source_lines):
        old, new = replace(old, source_lines=None), replace(new, source_lines=None)
    before, after = old.symbols, new.symbols
    if before is None or after is None:
        return old, new
    if old.has_all_names != new.has_all_names or not knows(old, new).zero_filled:
        old, new = replace(old, zero_filled=None), replace(new, zero_filled=None)
    if _library_source(old) != _library_source(new):
        old, new = without_libraries(old), without_libraries(new)
    if old.has_all_names != new.has_all_names:
        old, new = _without_method_names(old), _without_method_names(new)
    if old.inference != new.inference:
        old, new = without_inference(old), without_inference(new)
    if knows(old).references != knows(new).references:
        before, after = (
            replace(s, rodata=[], data=[], relocations=[0] * len(s.name)) for s in (before, after)
        )
        old, new = (
            replace(b, pieces=None, label_users={}, evidence=[], blobs=[], graph=None)
            for b in (old, new)
        )
    if old.has_all_names != new.has_all_names and not knows(new).references:
        before, after = before.select(before.exported), after.select(after.exported)
        if any(share.symbol >= 0 for b in (old, new) for share in b.gpu_shares):
            old, new = (replace(b, gpu_shares=[]) for b in (old, new))  # the symbols have moved
        if not traits_of((new if old.has_all_names else old).format).sized_exports:
            before, after = _sized_in_both(before, after), _sized_in_both(after, before)
        old, new = (replace(b, unnamed_functions=UnnamedFunctions()) for b in (old, new))
    if old.stripped != new.stripped:
        before, after = (replace(s, static_symbols=[0] * len(s.name)) for s in (before, after))
    return replace(old, symbols=before), replace(new, symbols=after)


def _without_method_names(binary: Binary) -> Binary:
    """Python's name for a function is not that of its symbol, so it would seem to be gone."""
    methods = {n for n, found in enumerate(binary.evidence) if found.traits is PYTHON_METHOD}
    if not (methods and (pieces := binary.pieces)):
        return binary
    names, bases, evidence = list(pieces.name), list(pieces.basis), list(pieces.evidence)
    for piece, found in enumerate(pieces.evidence):
        if found in methods and names[piece]:
            names[piece] = ""
            bases[piece] = Basis.EVIDENCE if binary.inference else Basis.NONE
            evidence[piece] = found if binary.inference else -1
    return replace(binary, pieces=replace(pieces, name=names, basis=bases, evidence=evidence))


def _sized_in_both(symbols: Symbols, other: Symbols) -> Symbols:
    unsized = {name for name, size in zip(other.name, other.size, strict=True) if not size}

    def kept(column: list[int]) -> list[int]:
        return [0 if name in unsized else n for name, n in zip(symbols.name, column, strict=True)]

    return replace(
        symbols,
        size=kept(symbols.size),
        unwind=kept(symbols.unwind),
        relocations=kept(symbols.relocations),
    )


def _differs(what: str, old: str | None, new: str | None) -> Iterator[str]:
    if old != new:
        shown = changed_parts(old or "not recorded", new or "not recorded")
        yield f"{what} differs: {' -> '.join(shown)}"


def changed_parts(old: str, new: str) -> list[str]:
    """A binary lists every compiler that had a part in it; only those that changed are shown."""
    before, after = set(old.split("; ")), set(new.split("; "))
    return ["; ".join(sorted(a - b or a)) for a, b in ((before, after), (after, before))]
