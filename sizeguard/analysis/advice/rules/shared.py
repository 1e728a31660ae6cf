"""The rule on code that several binaries of one artifact each hold."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from sizeguard.analysis.advice.result import Suggestion, total
from sizeguard.analysis.advice.subject import Repeats, Subject
from sizeguard.analysis.breakdown.items import Column, symbol_column
from sizeguard.symbols.demangle import demangle
from sizeguard.system.wording import counted

_SMALLEST_FUNCTION = 48  # shorter ones are alike by chance, and cost as much to export
_SMALLEST_GAIN, _LEAST_SHARE = 32 << 10, 0.1  # a further library has headers and tables too
_CYTHON = "Cython"
# What Cython's support for memory views takes in a module, and what the shared module takes.
# scikit-learn 1.7.1 took up that module, and PE's figures are fitted to it. On Linux, the others
# predict 6.91 MB for 1.7.0, and the gain was 6.74 MB.
_USUAL_SIZES, _SIZES_BY_FORMAT = (120_000, 170_000), {"pe": (70_000, 120_000)}
_MOST_OF_A_MODULE = 0.8
# Builds of one module for several instruction sets, of which a process loads one.
_VARIANT = re.compile(r"[_-](avx\w*|sse\w*|sve|neon)(?=\.)")


def shared_code(subject: Subject) -> Iterator[Suggestion]:
    if len(subject.siblings) < 2:
        return
    first = subject.siblings[0]
    if first.repeats is None:
        first.repeats = _repeats(subject.siblings)
    repeats = first.repeats[subject]
    if repeats.memory_view_users > 1:
        yield from _memory_views(subject, repeats.memory_view_users)
    yield from _library(subject, repeats)


def _memory_views(subject: Subject, count: int) -> Iterator[Suggestion]:
    in_module, shared = _SIZES_BY_FORMAT.get(subject.binary.format, _USUAL_SIZES)
    held = min(in_module, round(_MOST_OF_A_MODULE * subject.shipped_size))
    if (saving := held - shared // count) > 0:
        yield Suggestion(
            subject=_CYTHON,
            claims={"memory views": {0: saving}},
            evidence=f"It is one of {count:,} modules with Cython's code for memory views.",
            fix="Pass `--shared PACKAGE._cyutility` to Cython 3.1 or later, and build that module "
            "from what `cython --generate-shared _cyutility.c` writes.",
            caveat="With `cythonize`, set `shared_utility_qualified_name`.",
        )


def _library(subject: Subject, repeats: Repeats) -> Iterator[Suggestion]:
    binary, symbols, pieces = subject.binary, subject.symbols, subject.binary.pieces
    if not pieces:
        return
    rows = [row for row in repeats.symbols if not _is_cythons(symbols.name[row])]
    owners: Counter[str] = Counter()
    unnamed = {}
    for row in repeats.pieces:
        found = binary.evidence[pieces.evidence[row]] if pieces.evidence[row] >= 0 else None
        if found and (found.owner == _CYTHON or _is_memory_view(found.scope)):
            continue
        unnamed[row] = pieces.size[row] + pieces.unwind[row] + pieces.relocations[row]
        if found and found.traits.is_library:
            owners[found.owner] += pieces.size[row]
    claims = {"body": subject.removal(rows)["body"], "shared pieces": unnamed}
    # Not all of Cython's helpers are known for what they are once they are stripped.
    smallest = _SMALLEST_GAIN * (1 + 2 * bool(unnamed and _is_cython(subject)))
    if total(claims) < max(smallest, _LEAST_SHARE * subject.shipped_size):
        return
    largest = sorted(rows, key=lambda row: -symbols.size[row])[:2]
    what = [name for name, _ in owners.most_common(2)] or [
        demangle(symbols.name[row]) for row in largest
    ]
    count = counted(len(rows) + len(unnamed), "function")
    yield Suggestion(
        subject=repeats.source,
        claims=claims,
        evidence=f"It shares {count} with other binaries, most of them with the first named here:",
        names=[repeats.source, *what],
        fix="Link the common code as one shared library beside them (CMake: `SHARED` in "
        "`add_library`), or merge the modules into one."
        if subject.tools.language.takes_c_flags
        else "Merge the modules into one, with submodules.",
        caveat="Templates and inline functions go only if the modules are merged. The modules "
        "then share that code's global state.",
    )


def _is_cythons(name: str) -> bool:
    """C++ mangles these names too."""
    return "__pyx" in name[:24].lower()


def _repeats(siblings: Sequence[Subject]) -> dict[Subject, Repeats]:
    """The first binary that has a function keeps it."""
    found = [_functions(subject) for subject in siblings]
    keys = np.concatenate([keys for keys, _ in found])
    holders = np.repeat(np.arange(len(found)), [len(rows) for _, rows in found])
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    sources = holders[firsts][groups]
    names = [_VARIANT.sub("", subject.binary.path) for subject in siblings]
    modules = np.array([names.index(name) for name in names])
    users = set(filter(_has_memory_views, siblings))
    repeats, start = {}, 0
    for number, (subject, (_, rows)) in enumerate(zip(siblings, found, strict=True)):
        own, start = sources[start : start + len(rows)], start + len(rows)
        is_copy, named = modules[own] != modules[number], len(subject.symbols.name)
        copies = rows[is_copy]
        repeats[subject] = Repeats(
            copies[copies < named].tolist(),
            (copies[copies >= named] - named).tolist(),
            siblings[int(np.bincount(own[is_copy], minlength=1).argmax())].binary.path,
            len(users) * (subject in users),
        )
    return repeats


def _functions(subject: Subject) -> tuple[Column, Column]:
    """A key for each function's size and code, and its row among the symbols and then pieces."""
    symbols, pieces = subject.symbols, subject.binary.pieces
    if not pieces or len(symbols.fingerprint) != len(symbols.name):
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    parts, sizes, prints = (
        np.concatenate([symbol_column(symbols, key), np.array(getattr(pieces, key), np.int64)])
        for key in ("part", "size", "fingerprint")
    )
    is_code = np.isin(parts, list(subject.code_parts))
    rows = np.flatnonzero(is_code & (sizes >= _SMALLEST_FUNCTION) & (prints != 0))
    return sizes[rows] << 32 | prints[rows], rows


def _is_cython(subject: Subject) -> bool:
    return any(found.owner == _CYTHON for found in subject.binary.evidence)


def _has_memory_views(subject: Subject) -> bool:
    if not _is_cython(subject):
        return False
    names = (*(found.scope for found in subject.binary.evidence), *subject.symbols.name)
    return _is_memory_view("\n".join(names))


def _is_memory_view(text: str) -> bool:
    return "__pyx_unpickle_Enum" in text or "View.MemoryView" in text
