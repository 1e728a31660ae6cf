"""Find owners for code that has no symbol. docs/stripped.md describes the method."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sizeguard.formats.tables import Column
from sizeguard.measuring.inference import cpp, runtime_names, rust
from sizeguard.measuring.inference.clues import Clue, choose
from sizeguard.measuring.inference.source_paths import source_paths
from sizeguard.measuring.inference.spreading import spread
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE
from sizeguard.snapshot.model import Basis, Evidence

Source = Callable[[Program], Iterator[Clue]]
EXACT_SOURCES: tuple[Source, ...] = (
    runtime_names.sizeless_exports,
    runtime_names.go_packages,
    runtime_names.python_methods,
)
INFERRING_SOURCES: tuple[Source, ...] = (
    cpp.virtual_functions,
    cpp.users_of_types,
    cpp.function_names,
    cpp.library_features,
    runtime_names.cython_functions,
    rust.panic_locations,
)
_FEW = 0.01


class Labels(NamedTuple):
    """The list of all evidence, and for each row what it goes by."""

    evidence: list[Evidence]
    chosen: Column  # index into `evidence`
    bases: Column
    names: dict[int, str]


def label(program: Program, infer: bool, has_all_names: bool) -> Labels:
    """Beside a whole symbol table, a few nameless stubs are not worth marking its rows inferred."""
    code = program.sizes[program.is_function].sum()
    is_named = has_all_names and program.sizes[program.is_nameless].sum() <= _FEW * code
    clues = _read(program, EXACT_SOURCES)
    if infer and is_named:  # for the versions of its crates
        clues += [clue._replace(rows=()) for clue in _read(program, [rust.panic_locations])]
    elif infer:
        clues += cpp.without_rust_literals(_read(program, INFERRING_SOURCES))
        clues += source_paths(program, clues)  # last, as it learns from the other clues
    index = {evidence: n for n, evidence in enumerate(dict.fromkeys(c.evidence for c in clues))}
    found = choose(program, clues)
    labels = Labels(
        list(index),
        np.full(program.count, NOWHERE),
        np.zeros(program.count, np.int64),
        {row: clue.name for row, clue in found.items() if clue.name},
    )
    labels.chosen[list(found)] = [index[clue.evidence] for clue in found.values()]
    labels.bases[list(found)] = Basis.EVIDENCE
    labels.bases[list(labels.names)] = Basis.EXACT
    if infer and not is_named and program.is_nameless.any():
        spread(program, labels.evidence, labels.chosen, labels.bases)
    return labels


def _read(program: Program, sources: Iterable[Source]) -> list[Clue]:
    clues: list[Clue] = []
    for source in sources:
        what = f"the evidence of {source.__name__.replace('_', ' ')}"
        program.image.attempt(what, partial(clues.extend, source(program)), None)
    return clues
