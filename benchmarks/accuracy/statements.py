"""Hold what `diff` says of two stripped builds against the symbols that they had."""

import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.accuracy.judging import measured, stripped
from benchmarks.accuracy.pairs import Pair
from sizeguard import diff, measure
from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.rows import Breakdown
from sizeguard.analysis.compare.result import ArtifactDiff, BinaryDiff
from sizeguard.output.document import Name
from sizeguard.output.views.common.sentence import why
from sizeguard.snapshot.metrics import parse_metric
from sizeguard.symbols.names import RUNTIMES

# What a generator writes into a module, for which the module's name counts.
_GENERATED = ("Cython", "SWIG")
_NOTICEABLE = 4096  # bytes; a smaller change can have either sign, by alignment and shared data


class Build(NamedTuple):
    """What the unstripped binary tells."""

    module: str
    owners: Counter[str]  # their bytes, without those that stripping removes
    names: str  # as llvm-nm demangles them, one on a line
    content: bytes

    def has(self, name: str) -> bool:
        scope = re.escape(name).replace(r"\*", r"\w+").replace("<>", "<.*>")
        return self.owners[name] > 0 or bool(re.search(rf"(?m)^[^<(\n]*?\b{scope}\b", self.names))

    def states(self, version: str) -> bool:
        """Cython spells its own with underscores."""
        return any(text.encode() in self.content for text in (version, version.replace(".", "_")))


class Score(NamedTuple):
    leaders: dict[str, int]  # the true ones, each with its change
    named: str  # first in the sentence
    is_true: bool
    false_statements: list[str]


def build_of(path: Path) -> Build:
    rows = Breakdown(measured(path), Grouping(), parse_metric("stripped_size")).rows()
    command = ["llvm-nm", "--defined-only", "--demangle", "--just-symbol-name", str(path)]
    names = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    owners = Counter({row.name: row.size for row in rows if row.named})
    return Build(path.name.partition(".")[0], owners, names, path.read_bytes())


def score(pair: Pair, folder: Path, with_new_names: bool = False) -> Score:
    paths = [sample.extracted(folder) for sample in (pair.old, pair.new)]
    old = measure([stripped(paths[0])], graph=True)
    new = measure([stripped(paths[1])], graph=True, debug_files=paths[1:] * with_new_names)
    return judged(diff(old, new).artifacts[0], pair, *map(build_of, paths))


def judged(result: ArtifactDiff, pair: Pair, old: Build, new: Build) -> Score:
    """A true leader is outside the standard library, and changed by half as much as any such."""
    changes = {name: new.owners[name] - old.owners[name] for name in old.owners | new.owners}
    own = {name: delta for name, delta in changes.items() if name not in RUNTIMES}
    largest = max(map(abs, own.values()))
    ranked = sorted(own, key=lambda name: (-abs(own[name]), name))
    leaders = {name: own[name] for name in ranked if 2 * abs(own[name]) >= largest}
    accepted = dict(leaders)
    for name in leaders.keys() & {*_GENERATED, *pair.own, new.module.lstrip("_")}:
        accepted.setdefault(new.module, leaders[name])
    named = next((span.text for span in why(result.summary) if isinstance(span, Name)), "")
    (binary,) = result.binaries
    is_true = any(g.name == named and g.delta * accepted.get(named, 0) > 0 for g in binary.groups)
    return Score(leaders, named, is_true, list(_false_statements(binary, changes, old, new)))


def _false_statements(
    binary: BinaryDiff, changes: dict[str, int], old: Build, new: Build
) -> Iterator[str]:
    """Every "new" and "gone", every version, and the direction of every row without a mark."""
    for item in binary.components:
        for version, build in ((item.old, old), (item.new, new)):
            if version is None and not item.inferred and build.has(item.name):
                yield f"{item.name} is in both builds"
            if version and not all(map(build.states, version.split(" and "))):
                yield f"{item.name} is not at {version}"
    for row in binary.groups:
        for part in (row, *row.details):
            if part.status != "changed" and (old if part.status == "added" else new).has(part.name):
                yield f"{part.name} was not {part.status}"
        is_exact = row.named and not row.inferred and abs(row.delta) >= _NOTICEABLE
        if is_exact and row.delta * changes.get(row.name, row.delta) <= 0:
            yield f"{row.name} did not {'grow' if row.delta > 0 else 'shrink'}"
