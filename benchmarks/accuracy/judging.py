"""Strip a binary, and hold the inferred owners against the symbols that it had."""

import re
import subprocess
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from sizeguard import Binary, measure
from sizeguard.measuring import attribution
from sizeguard.measuring.inference import Labels, label
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE
from sizeguard.snapshot.model import Basis
from sizeguard.symbols.names import RUNTIMES, namespaces_of
from sizeguard.toolchains.languages import STANDARD_CRATES

# Names in a namespace, class or crate. A Microsoft name with one part only is global.
_QUALIFIED = re.compile(r"_Z(?:T[hv][\dn_]+)?Z*N|_R|\?(?!\w+@@)")
# By a file's first bytes. LLVM's cannot read all that MinGW writes.
_STRIP = {b"\xcf\xfa": ["llvm-strip", "-x"], b"MZ": ["x86_64-w64-mingw32-strip", "-s"]}


class Function(NamedTuple):
    start: int
    end: int
    names: list[str]


@dataclass
class Score:
    """Bytes of the functions that lost their name."""

    lost: int = 0
    labelled: int = 0
    judged: int = 0
    mistakes: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # truth, label, basis

    @property
    def coverage(self) -> float:
        return self.labelled / self.lost

    @property
    def precision(self) -> float:
        return 1 - self.mistakes.total() / self.judged if self.judged else 0


def stripped(path: Path) -> Path:
    """A copy of the same name, in a folder beside it."""
    copy = path.parent / "stripped" / path.name
    copy.parent.mkdir(exist_ok=True)
    with path.open("rb") as file:
        command = _STRIP.get(file.read(2), ["llvm-strip", "-s"])
    subprocess.run([*command, path, "-o", copy], check=True)
    return copy


def measured(path: Path) -> Binary:
    return measure([path]).artifacts[0].binaries[0]


def owned_share(binary: Binary) -> float:
    """Of the file: symbols and labelled pieces, with their data and overhead."""
    symbols, pieces = binary.symbols, binary.pieces
    assert symbols
    owned = sum(symbols.size) + sum(map(sum, symbols.overheads().values()))
    if pieces:
        sizes = np.sum([pieces.size, *pieces.overheads().values()], axis=0)
        owned += int(sizes[np.array(pieces.basis) != Basis.NONE].sum())
    return owned / binary.metrics.file_size


def inferred(path: Path) -> tuple[Program, Labels]:
    """Snapshots keep no addresses, so listen in on the pipeline for them."""
    seen: list[tuple[Program, Labels]] = []

    def listen(program: Program, infer: bool, has_all_names: bool) -> Labels:
        seen.append((program, label(program, infer, has_all_names)))
        return seen[-1][1]

    with mock.patch.object(attribution, "label", listen):
        measured(path)
    return seen[0]


def functions_of(path: Path, base: int) -> list[Function]:
    """As llvm-nm lists them. One without a size runs to the next symbol."""
    command = ["llvm-nm", "--defined-only", "--print-size", str(path)]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    names: dict[int, list[str]] = defaultdict(list)
    sizes: dict[int, int] = defaultdict(int)
    for address, size, kind, name in re.findall(r"(?m)^(\w+) (\w+) (\w) (.*)$", listing):
        start = int(address, 16) - base
        sizes[start] = max(sizes[start], int(size, 16))
        if kind in "TtWw" and not name.startswith((".", "$")):
            names[start].append(re.sub(r"^_(?=_[ZR])", "", name))
    starts = sorted(sizes)
    return [
        Function(start, min(start + sizes[start], end) if sizes[start] else end, names[start])
        for start, end in pairwise(starts)
        if start in names
    ]


def labelled_ranges(
    functions: list[Function], program: Program, labels: Labels
) -> Iterator[tuple[Function, int, str | None, Basis]]:
    """Cut each function that lost its name where a row starts. Yield the size and label of each."""
    image = program.image
    kept = {*program.table.addresses[program.is_symbol], *image.tables.exports.addresses}
    functions = [function for function in functions if function.start not in kept]
    starts, ends = np.array([function[:2] for function in functions]).T
    edges = image.space.addresses_of(program.owned.starts)
    cuts = np.union1d(np.append(starts, ends), edges[edges >= starts[0]])
    within = np.searchsorted(starts, cuts[:-1], "right") - 1
    inside = (cuts[:-1] < ends[within]) & image.is_code(image.space.locate(cuts[:-1]).parts)
    rows = program.rows_at(cuts[:-1])
    for n, size, row in zip(within[inside], np.diff(cuts)[inside], rows[inside], strict=True):
        if row == NOWHERE or labels.bases[row] == Basis.NONE:
            yield functions[n], int(size), None, Basis.NONE
        else:
            owner = labels.evidence[labels.chosen[row]].owner
            yield functions[n], int(size), owner, Basis(labels.bases[row])


def judge(path: Path) -> Score:
    """A label is right only if it equals the top-level namespace, class or crate of a symbol."""
    program, labels = inferred(stripped(path))
    score, functions = Score(), functions_of(path, program.image.tables.base)
    qualified = [name for f in functions for name in f.names if _QUALIFIED.match(name)]
    owners = dict(zip(qualified, namespaces_of(qualified), strict=True))
    for function, size, owner, basis in labelled_ranges(functions, program, labels):
        score.lost += size
        if owner is None:
            continue
        score.labelled += size
        truths = {owners[name] for name in function.names if name in owners}
        if truths and truths.isdisjoint((*RUNTIMES, *STANDARD_CRATES)):
            score.judged += size
            if owner not in truths:
                score.mistakes[min(truths), owner, basis.name.lower()] += size
    return score
