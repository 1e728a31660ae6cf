"""Find owners for code that has no symbol. docs/stripped.md describes the method."""

from collections.abc import Iterable
from functools import partial
from importlib import import_module

import numpy as np

from sizeguard.measuring.inference import cpp
from sizeguard.measuring.inference.clues import Clue, Labels, choose
from sizeguard.measuring.inference.library_labels import name_libraries
from sizeguard.measuring.inference.source_paths import source_paths
from sizeguard.measuring.inference.spreading import spread
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE
from sizeguard.snapshot.evidence import KINDS, Kind, Rank
from sizeguard.snapshot.model import Basis, stand_ins
from sizeguard.symbols.libraries import NO_OWNERS

__all__ = ["Labels", "label"]
_FEW = 0.01


def label(program: Program, infer: bool, has_all_names: bool) -> Labels:
    """Beside a whole symbol table, a few nameless stubs are not worth marking its rows inferred."""
    code = program.sizes[program.is_function].sum()
    is_named = has_all_names and program.sizes[program.is_nameless].sum() <= _FEW * code
    inferred = [kind for kind in KINDS.values() if not kind.is_exact]
    clues = _read(program, (kind for kind in KINDS.values() if kind.is_exact))
    unused: list[Clue] = []
    if not infer:
        telling = _read(program, (kind for kind in inferred if kind.stand_in))
        clues += [Clue((), found, Rank.EXACT) for found in stand_ins(c.evidence for c in telling)]
    elif is_named:  # for the versions of its libraries
        unused = _read(program, (kind for kind in inferred if kind.is_library))
        clues += [clue._replace(rows=()) for clue in unused]
    else:
        clues += cpp.without_rust_literals(_read(program, inferred))
        clues += source_paths(program, clues)  # last, as it learns from the other clues
    index = {evidence: n for n, evidence in enumerate(dict.fromkeys(c.evidence for c in clues))}
    found = choose(program, clues)
    labels = Labels(
        list(index),
        np.full(program.count, NOWHERE),
        np.zeros(program.count, np.int64),
        {row: clue.name for row, clue in found.items() if clue.name},
        _export_crates(program, clues + unused) if program.image.keeps_graph else {},
    )
    labels.chosen[list(found)] = [index[clue.evidence] for clue in found.values()]
    labels.bases[list(found)] = Basis.EVIDENCE
    labels.bases[list(labels.names)] = Basis.EXACT
    if infer:
        with_code = not is_named and bool(program.is_nameless.any())
        name = partial(name_libraries, program, clues + unused, labels, with_code)
        owners = program.image.attempt("the evidence of libraries", name, NO_OWNERS)
        if with_code:
            spread(program, labels, owners)
    return labels


def _export_crates(program: Program, clues: list[Clue]) -> dict[str, str]:
    """An export with a panic of the built crate's own has only inlined the others."""
    exports = set(np.flatnonzero(program.table.exported).tolist())
    crates: dict[int, set[str]] = {}
    for clue in clues:
        if clue.evidence.traits.component == "crate" and clue.rank < Rank.USE:
            for row in exports.intersection(clue.rows):
                crates.setdefault(row, set()).add(clue.evidence.owner * bool(clue.evidence.version))
    return {program.table.names[row]: min(found) for row, found in crates.items() if all(found)}


def _read(program: Program, kinds: Iterable[Kind]) -> list[Clue]:
    clues: list[Clue] = []
    for module, function in (source.split(".") for kind in kinds for source in kind.sources):
        found = getattr(import_module(f"{__name__}.{module}"), function)(program)
        what = f"the evidence of {function.replace('_', ' ')}"
        program.image.attempt(what, partial(clues.extend, found), None)
    return clues
