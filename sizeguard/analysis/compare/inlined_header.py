"""The header whose code, spread over other functions, is most of a change in code."""

import re
from collections import Counter

from sizeguard.analysis.compare.result import Cause
from sizeguard.snapshot.model import Binary, ByteClass
from sizeguard.system.wording import counted

# Those of the C++ standard library have no suffix.
_HEADER = re.compile(r"(?i).*\.(h|hh|hpp|hxx|h\+\+|cuh|inl|inc|ipp|tcc|tpp)|(.*/)?\w+")
_LEAST_CHANGE = 128  # bytes; less can be alignment
_LEAST_FUNCTIONS = 2


def inlined_header(old: Binary, new: Binary) -> Cause | None:
    """None unless both have line tables, and one header is over half of the change in code.

    That change also has to lie mostly in several functions that both builds have. If it lies in
    one, or in new ones, their own names say more.
    """
    if not (old.source_lines and new.source_lines):
        return None
    before, after = _by_file(old), _by_file(new)
    deltas = {file: after[file] - before[file] for file in sorted(before | after)}
    header = max(deltas, key=lambda file: abs(deltas[file]), default="")
    if not _HEADER.fullmatch(header):
        return None
    delta, code = deltas[header], new.classes[ByteClass.CODE] - old.classes[ByteClass.CODE]
    # A file has more folders in its name once it has a namesake, and would seem to be new.
    name = header.rpartition("/")[2]
    namesakes = sum(size for file, size in deltas.items() if file.rpartition("/")[2] == name)
    is_most = _is_most_of(delta, code) and 2 * abs(delta) > sum(map(abs, deltas.values()))
    if min(abs(delta), abs(code)) < _LEAST_CHANGE or not (
        is_most and _is_most_of(namesakes, delta)
    ):
        return None
    was, now = _by_function(old, header), _by_function(new, header)
    changes = [now[name] - was[name] for name in _functions(old) & _functions(new)]
    if sum(change * delta > 0 for change in changes) < _LEAST_FUNCTIONS:
        return None
    if not _is_most_of(sum(changes), delta):
        return None
    spread = f"its code is in {counted(len(now), 'function')}"
    return Cause(
        name=header,
        old=before[header],
        new=after[header],
        delta=delta,
        old_count=len(was),
        new_count=len(now),
        counts="function",
        note=spread if len(was) == len(now) else f"{spread}, and was in {len(was):,}",
    )


def _is_most_of(part: int, whole: int) -> bool:
    return part * whole > 0 and 2 * abs(part) > abs(whole)


def _by_file(binary: Binary) -> Counter[str]:
    sizes = Counter[str]()
    if found := binary.source_lines:
        for file, size in zip(found.file, found.size, strict=True):
            sizes[found.files[file]] += size
    return sizes


def _by_function(binary: Binary, header: str) -> Counter[str]:
    sizes = Counter[str]()
    if (found := binary.source_lines) and binary.symbols:
        for file, symbol, size in zip(found.file, found.symbol, found.size, strict=True):
            if symbol >= 0 and found.files[file] == header:
                sizes[binary.symbols.name[symbol]] += size
    return sizes


def _functions(binary: Binary) -> set[str]:
    return set(binary.symbols.name if binary.symbols else ())
