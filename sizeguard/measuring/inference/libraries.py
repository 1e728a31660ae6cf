"""Which well-known libraries a binary has, the functions that show it, and their versions."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from sizeguard.formats.tables import Column, as_column
from sizeguard.measuring.inference.clues import Clue, Labels
from sizeguard.measuring.program.image import Image
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE
from sizeguard.snapshot.evidence import LIBRARY
from sizeguard.snapshot.model import Basis, ByteClass, Evidence
from sizeguard.symbols.demangle import is_rust
from sizeguard.symbols.libraries import (
    Library,
    Owners,
    known_libraries,
    libraries_defining,
    without_originals,
)
from sizeguard.system.arrays import among, distinct

TABLE = "a table that starts"  # and its values, in the text of evidence
_KEY = 8  # bytes of a mark, by which it is looked up
_FEWEST_MARKS = 2  # one message or table can be chance, or have been copied
_DEEPEST = 3  # tables of pointers between a function and a message
_LONGEST_GETTER = 32
_CHUNK, _OVERLAP = 4 << 20, 256


class Mark(NamedTuple):
    library: Library
    content: bytes
    text: str  # as evidence shows it


class Found(NamedTuple):
    library: Library
    users: dict[str, Column]  # of each of its marks


@cache
def _marks() -> dict[int, list[Mark]]:
    """By their first bytes, or by the next if those are zeros."""
    marks = defaultdict(list)
    for library in known_libraries().values():
        texts = [*map(str.strip, library.texts), *(_table_text(t) for t in library.tables)]
        for content, text in zip(library.marks(), texts, strict=True):
            start = content[:_KEY] if any(content[:_KEY]) else content[_KEY : 2 * _KEY]
            key = int.from_bytes(start, "little", signed=True)
            marks[key].append(Mark(library, content, text))
    return marks


def _table_text(table: str) -> str:
    return f"{TABLE}{table.partition(':')[2]}"


def marks_in(program: Program) -> dict[Mark, list[int]]:
    """The addresses of each. Only the places that something refers to are read."""
    image, marks = program.image, _marks()
    addresses = distinct(program.found.targets)
    keys = image.numbers_at(addresses, _KEY)
    keys[keys == 0] = image.numbers_at(addresses[keys == 0] + _KEY, _KEY)
    if image.binary.toolchain.byte_order == "big":
        keys = keys.byteswap()
    likely = among(keys, as_column(sorted(marks)))
    offsets = image.space.locate(addresses := addresses[likely]).offsets
    found = defaultdict(list)
    for address, at, key in zip(
        *(c.tolist() for c in (addresses, offsets, keys[likely])), strict=True
    ):
        for mark in marks[key]:
            if image.data[at : at + len(mark.content)] == mark.content:
                found[mark].append(address)
    return found


def libraries_in(program: Program, clues: Sequence[Clue]) -> list[Found]:
    """A port to Rust or Go has the same messages and tables, so what it uses counts against."""
    names = program.table.names
    ports = {row for c in clues if c.evidence.traits.language in ("rust", "go") for row in c.rows}
    users: dict[str, dict[str, Column]] = defaultdict(dict)
    votes: Counter[str] = Counter()
    marks = marks_in(program)
    for mark, rows in zip(marks, _users(program, list(marks.values())), strict=True):
        if any(row in ports or is_rust(names[row]) or "/" in names[row] for row in rows.tolist()):
            votes[mark.library.name] -= 1
        else:
            votes[mark.library.name] += 1
            users[mark.library.name][mark.text] = rows
    present = {name for name, count in votes.items() if count >= _FEWEST_MARKS}
    present.update(library.name for library in libraries_defining(names))
    for fork in known_libraries().values():
        is_open = fork.fork_of in present and fork.name not in present
        if is_open and _holds(program.image, fork.marks()):
            present.add(fork.name)
    libraries = without_originals(present)
    return [Found(library, users[library.fork_of] | users[library.name]) for library in libraries]


def _users(program: Program, groups: list[list[int]]) -> Iterator[Column]:
    """The functions that refer to each group of addresses, also through tables of pointers."""
    if not groups:
        return
    sources, targets, addresses, _ = program.edges
    is_wanted = np.zeros(program.count + 1, bool)
    rows = program.rows_at(as_column([at for group in groups for at in group]))
    steps: list[Column] = []
    while len(steps) <= _DEEPEST and (len(rows) or not steps):
        is_wanted[:], is_wanted[rows], is_wanted[NOWHERE] = False, True, False
        steps.append(np.flatnonzero(is_wanted.take(targets)))
        rows = sources[steps[-1]][~program.is_function[sources[steps[-1]]]]
    for group in groups:
        rows = sources[steps[0][among(addresses[steps[0]], as_column(group))]]
        for step in steps[1:]:
            if len(rows) and not program.is_function[rows].any():
                rows = sources[step[among(targets[step], rows)]]
        yield distinct(rows[program.is_function[rows]])


def _constants(image: Image) -> Iterator[bytes]:
    """In overlapping chunks, so that a large section is not copied whole."""
    spans = image.spans_of(ByteClass.RODATA)
    for span in [*spans, *image.spans_of(ByteClass.DATA)]:
        end = span.offset + span.end - span.start
        for start in range(span.offset, min(end, len(image.data)), _CHUNK):
            yield (
                b"\0" * (start == span.offset)
                + image.data[start : min(start + _CHUNK + _OVERLAP, end)]
            )


def _holds(image: Image, contents: list[bytes]) -> bool:
    return any(content in chunk for chunk in _constants(image) for content in contents)


def stated_versions(image: Image, libraries: list[Library]) -> Iterator[Evidence]:
    """A user can hold such a text too, from a header, so only libraries that are here count."""
    patterns = {it.name: re.compile(it.version.encode()) for it in libraries if it.version}
    for chunk in _constants(image) if patterns else ():
        for name, pattern in list(patterns.items()):
            if found := pattern.search(chunk):
                del patterns[name]
                text = found[0].decode("ascii", "replace").strip("\0 ")
                yield Evidence(LIBRARY.name, name, "", text, found[1].decode().replace("_", "."))
        if not patterns:
            return


def returned_versions(program: Program, labels: Labels, libraries: list[Library]) -> list[Evidence]:
    """A bare number that one of the library's functions does nothing but return.

    Its users hold the number too, but they pass it on to a function.
    """
    if not libraries:
        return []
    sources, _, addresses, imports = program.edges
    is_small = program.is_function & (program.sizes <= _LONGEST_GETTER)
    kept = np.flatnonzero(is_small.take(sources))
    kept = kept[~among(sources[kept], sources[kept][imports[kept] != NOWHERE])]
    first = program.image.numbers_at(addresses[kept], 1)
    kept = kept[(first >= ord("0")) & (first <= ord("9"))]
    patterns = {library.name: library.number for library in libraries}
    owners, numbers = Owners(libraries), defaultdict(set)
    for row, text in zip(sources[kept], program.image.strings_at(addresses[kept], 16), strict=True):
        owner = ""
        if name := program.table.names[row] or labels.names.get(row):
            owner = owners.of_identifier(name)
        elif labels.chosen[row] != NOWHERE and row not in program.calls[0]:
            owner = labels.evidence[labels.chosen[row]].owner
        if owner in patterns and re.fullmatch(patterns[owner], text):
            numbers[owner].add(text)
    return [
        Evidence(LIBRARY.name, owner, text=number, version=number)
        for owner, (number, *others) in numbers.items()
        if not others
    ]


def assign(
    program: Program, labels: Labels, library: str, rows: Column, basis: Basis, text: str = ""
) -> None:
    """Label these functions, except those that have a name or go by this library already."""
    rows = rows[program.is_nameless[rows] & (labels.bases[rows] != Basis.EXACT)]
    chosen = labels.chosen[rows].tolist()
    rows = rows[
        np.array([n == NOWHERE or labels.evidence[n].owner != library for n in chosen], bool)
    ]
    if len(rows):
        if (found := Evidence(LIBRARY.name, library, text=text)) not in labels.evidence:
            labels.evidence.append(found)
        labels.chosen[rows], labels.bases[rows] = labels.evidence.index(found), basis
