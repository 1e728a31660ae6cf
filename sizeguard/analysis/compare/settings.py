"""Changes in how a binary was built, and whether they explain its change in size."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

from sizeguard.analysis.compare.builds import changed_parts, optimization_note, unoptimized_share
from sizeguard.analysis.compare.components import component_changes
from sizeguard.snapshot.evidence import PYTHON_METHOD
from sizeguard.snapshot.knowledge import knows
from sizeguard.snapshot.model import Binary, BuildSigns, ByteClass

if TYPE_CHECKING:
    from sizeguard.analysis.compare.rewriting import Rewriting

# By the name of its shared library. Code in its language cannot do without the first two.
_RUNTIMES = {
    "libstdc++": re.compile(r"libstdc\+\+"),
    "libc++": re.compile(r"libc\+\+"),
    "Microsoft's runtime": re.compile(r"(?i)vcruntime|msvc[pr]|ucrtbase|api-ms-win-crt-runtime"),
    "the OpenMP runtime": re.compile(r"(?i)libi?g?omp|vcomp"),
    "libgfortran": re.compile(r"libgfortran"),
    "libgcc": re.compile(r"libgcc_s"),
}
_CPP_RUNTIMES = ("libstdc++", "libc++")
_ASSERTING = re.compile(r"__assert_(fail|rtn)$|_w?assert$|.*__glibcxx_assert_fail|.*verbose_abort")
_THROWING = ("_Unwind_RaiseException", "_CxxThrowException")
_GO_REFLECTION = re.compile(r"reflect\.(Value|\(\*rtype\))\.Method(ByName)?")
_COMPILER = re.compile(r"(GCC|clang|rustc|MSVC|icx|swift)\b\D*?(?:\([^)]*\))?\D*(\d+(?:\.\d+)+)")
# Another type in the place of one that most of the code uses leaves the very same traces.
_UNKNOWN_SETTING = (
    "the build's settings seem to have changed, such as optimization or LTO, "
    "or else a widely used type"
)
_MOST_FLAGS_NAMED = 4
_ALIGNMENT_STEP = 30  # percentage points
# The share of each build's texts that the other may lack if their sources are the same. Unused code
# takes some with it, and other settings cut them otherwise.
_STRAY_TEXTS, _STRAY_WITH_SIGN, _DROPPED_TEXTS = 0.03, 0.2, 0.1
_FEW_TEXTS = 3  # that any compiler may add or spare


class SettingChange(NamedTuple):
    words: str  # a clause, as "the flags changed from -O2 to -O3"
    inferred: bool = False
    adds_code: bool = False  # it brings code in or takes it out, and leaves the rest as it was
    adds_texts: bool = False
    direction: int = 0  # 1 if it can only add code, and -1 if it can only take code away


class Rebuild:
    """Two builds of one binary."""

    def __init__(self, old: Binary, new: Binary) -> None:
        self.old, self.new = old, new

    @cached_property
    def changes(self) -> list[SettingChange]:
        """All but that of the compiler, which is a difference in its own right."""
        old, new = self.old, self.new
        if (old.format, old.arch) != (new.format, new.arch):
            return []
        recorded = [*_runtime(old, new), *_go_reflection(old, new), *_flags(old, new)]
        signs = [*_optimization(old, new), *_checks(old, new), *_alignment(old, new)]
        # A new library may bring the first assertion, and leave the old code as it was.
        return recorded + (signs if signs and self._code.is_widespread(True) else [])

    @property
    def has_other_tools(self) -> bool:
        """Whether the compiler or its flags are known to differ."""
        return any(chain(_flags(self.old, self.new), _compiler(self.old, self.new)))

    def explanation(self) -> SettingChange | None:
        """What changed the code that both builds have, if that is why the size changed.

        Either the sources look the same and much of the code does not, or a setting changed and
        the functions that both have grew or shrank together, by most of the change in code.
        """
        old, new = self.old, self.new
        if not knows(old, new).references or (old.format, old.arch) != (new.format, new.arch):
            return None
        growth = new.classes[ByteClass.CODE] - old.classes[ByteClass.CODE]
        found = (*self.changes, *_compiler(old, new))
        changes = [c for c in found if not c.adds_code and c.direction * growth >= 0]
        strays = self._stray_texts()
        if not changes:
            is_same = strays[0] <= _STRAY_TEXTS and strays[1] <= _DROPPED_TEXTS
            words = _UNKNOWN_SETTING
            if _has_other_linker_only(old, new):
                words = "the compiler seems to have changed, along with the linker"
            is_told = is_same and self._code.is_widespread(False)
            return SettingChange(words, True) if is_told else None
        # New source brings texts and takes none away.
        is_drastic = self.changes or _has_other_make(old, new)
        is_even = strays[1] - strays[0] <= (_DROPPED_TEXTS if is_drastic else _STRAY_TEXTS)
        is_same = strays[0] <= _STRAY_WITH_SIGN and (is_even or any(c.adds_texts for c in changes))
        if not (self._code.is_widespread(True) if is_same else self._code.moved_together()):
            return None
        told = changes[:2]
        inferred = strays[1] > _STRAY_TEXTS or any(change.inferred for change in told)
        return SettingChange(" and ".join(change.words for change in told), inferred)

    def _stray_texts(self) -> list[float]:
        """The share of each build's texts that the other lacks, the smaller first.

        It is all of them if anything else shows that the sources differ.
        """
        old, new = self.old, self.new
        before, after = (
            {n for n in _imports(b) if n.startswith(("Py", "_Py"))} for b in (old, new)
        )
        methods = [{e.scope for e in b.evidence if e.traits is PYTHON_METHOD} for b in (old, new)]
        # A method that has a symbol needs no evidence, so only builds of one kind can be compared.
        has_other_methods = methods[0] != methods[1] and old.has_all_names == new.has_all_names
        differ = (before - after and after - before) or has_other_methods
        if differ or not (old.build_signs and new.build_signs):
            return [1, 1]
        if any(item.old and item.new for item in component_changes(old, new)):
            return [1, 1]
        signs = old.build_signs, new.build_signs
        return sorted((share_lacking(*signs), share_lacking(*signs[::-1])))

    @cached_property
    def _code(self) -> "Rewriting":
        from sizeguard.analysis.compare.rewriting import Rewriting  # which imports numpy

        return Rewriting(self.old, self.new)


def setting_notes(old: Binary, new: Binary) -> Iterator[str]:
    """For warnings, which name the compiler anyway. None of this decides a verdict."""
    if note := optimization_note(old, new):
        yield note
    else:
        yield from (change.words for change in Rebuild(old, new).changes)


def _runtime(old: Binary, new: Binary) -> Iterator[SettingChange]:
    for name, pattern in _RUNTIMES.items():
        was, now = (any(map(pattern.search, b.dependencies)) for b in (old, new))
        static, shared = (new, old) if was else (old, new)
        if was == now or static.metrics.file_size <= shared.metrics.file_size:
            continue
        is_cpp = any(found.traits.language == "c++" for found in static.evidence) or any(
            symbol.startswith("__cxa_")
            for symbol in (static.symbols.name if static.symbols else ())
        )
        has_other = any(_RUNTIMES[n].search(d) for n in _CPP_RUNTIMES for d in static.dependencies)
        if name in _CPP_RUNTIMES and (has_other or not is_cpp):
            continue
        # Another compiler may bring another runtime.
        is_sure = (name in _CPP_RUNTIMES or static.format == "pe") and not _has_other_make(old, new)
        verb = ("is now", "seems to be now") if was else ("is no longer", "seems no longer to be")
        yield SettingChange(f"{name} {verb[not is_sure]} linked statically", not is_sure, True)


def _go_reflection(old: Binary, new: Binary) -> Iterator[SettingChange]:
    """Go's linker drops unused methods only while nothing can look one up by name."""
    if not any(found.traits.is_package for found in new.evidence):
        return
    was, now = (any(map(_GO_REFLECTION.fullmatch, _names(binary))) for binary in (old, new))
    if was != now:
        words = f"a call of reflect's Method or MethodByName {'now' if now else 'no longer'} keeps"
        yield SettingChange(f"{words} every exported method", True, True)


def _optimization(old: Binary, new: Binary) -> Iterator[SettingChange]:
    if optimization_note(old, new):
        state, way = ("off", 1) if unoptimized_share(new) > unoptimized_share(old) else ("on", -1)
        words = f"optimization seems to be {state} now"
        yield SettingChange(words, True, adds_texts=True, direction=way)


def _flags(old: Binary, new: Binary) -> Iterator[SettingChange]:
    before, after = set(old.toolchain.flags), set(new.toolchain.flags)
    if before and after and before != after:
        gone, added = map(_some_flags, (before - after, after - before))
        if gone and added:
            yield SettingChange(f"the flags changed from {gone} to {added}")
        else:
            yield SettingChange(f"the flags {'now' if added else 'no longer'} have {added or gone}")


def _some_flags(flags: set[str]) -> str:
    ranked = sorted(flags, key=lambda flag: (not flag.startswith(("-O", "-flto", "-D")), flag))
    return " ".join(ranked[:_MOST_FLAGS_NAMED]) + " …" * (len(ranked) > _MOST_FLAGS_NAMED)


def _compiler(old: Binary, new: Binary) -> Iterator[SettingChange]:
    before, after = ("; ".join(sorted(_compilers(binary))) for binary in (old, new))
    if before and after and before != after:
        was, now = changed_parts(before, after)
        # It rewrites so much that new code without any text would go unseen beside it.
        yield SettingChange(f"the compiler changed from {was} to {now}", inferred=True)


def _has_other_linker_only(old: Binary, new: Binary) -> bool:
    """Mach-O records no compiler, but Apple ships one with each linker."""
    linkers = old.toolchain.linker, new.toolchain.linker
    return all(linkers) and linkers[0] != linkers[1] and not (_compilers(old) or _compilers(new))


def _has_other_make(old: Binary, new: Binary) -> bool:
    """Whether the compiler is another one, and not just another version."""
    before, after = ({name.split(" ")[0] for name in _compilers(b)} for b in (old, new))
    return bool(before and after) and before != after


def _compilers(binary: Binary) -> set[str]:
    recorded = (binary.toolchain.compiler or "").split("; ")
    found = {f"{m[1]} {m[2]}" if (m := _COMPILER.search(text)) else text for text in recorded}
    commit = binary.build_signs and binary.build_signs.rust_compiler
    if commit and not any(name.startswith("rustc") for name in found):
        found.add(f"rustc {commit}")
    return found - {""}


def _checks(old: Binary, new: Binary) -> Iterator[SettingChange]:
    """Assertions, and what a panic does. Both show in what is imported, or in Rust's messages."""
    if not (old.build_signs and new.build_signs):
        return
    before, after = _checks_of(old, old.build_signs), _checks_of(new, new.build_signs)
    for names, state, way in ((after - before, "on", 1), (before - after, "off", -1)):
        if names:
            words = f"{' and '.join(sorted(names))} seem to be {state} now"
            yield SettingChange(words, True, adds_texts=True, direction=way)
    if old.build_signs.rust_compiler and new.build_signs.rust_compiler:
        was, now = (not _imports(binary).isdisjoint(_THROWING) for binary in (old, new))
        if was != now:
            words = f"panics seem to {'unwind' if now else 'abort'} now"
            yield SettingChange(words, True, direction=1 if now else -1)


def _checks_of(binary: Binary, signs: BuildSigns) -> set[str]:
    return {*signs.rust_checks, *["assertions"] * any(map(_ASSERTING.match, _imports(binary)))}


def _alignment(old: Binary, new: Binary) -> Iterator[SettingChange]:
    was, now = (b.build_signs.aligned_percent if b.build_signs else None for b in (old, new))
    if was is None or now is None or abs(now - was) < _ALIGNMENT_STEP:
        return
    if not optimization_note(old, new):
        goal, way = ("speed", 1) if now > was else ("size", -1)
        yield SettingChange(f"it seems to be optimized for {goal} now", True, direction=way)


def _imports(binary: Binary) -> set[str]:
    return set(chain.from_iterable(binary.imports.values()))


def _names(binary: Binary) -> Iterator[str]:
    return chain.from_iterable(table.name for table in (binary.symbols, binary.pieces) if table)


def share_lacking(signs: BuildSigns, other: BuildSigns, spared: int = _FEW_TEXTS) -> float:
    """The share of its texts that the other lacks, in the range that both samples cover."""
    end = max(other.texts) if other.text_count > len(other.texts) > 0 else float("inf")
    sample = {text for text in signs.texts if text <= end}
    return max(len(sample - set(other.texts)) - spared, 0) / max(len(sample), 1)
