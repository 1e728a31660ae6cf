"""What a source of evidence yields, and which of its clues a function goes by."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from math import fsum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sizeguard.formats.tables import Column
from sizeguard.measuring.program.program import Program
from sizeguard.snapshot.evidence import Rank
from sizeguard.snapshot.model import Evidence
from sizeguard.symbols.libraries import PYTHON_ENTRY

Mask = NDArray[np.bool_]
PYTHON_API = ("Py", "_Py")
LAMBDA = re.compile(r"['<{]lambda|::\$_\d")  # in a type's name, as each ABI spells it
_CLEAR_MAJORITY = 0.75
_MOST_FOREIGN = 0.1  # the share of its uses in other owners' functions that evidence may have


class Clue(NamedTuple):
    rows: Sequence[int]  # all that have it; with none, it is only kept as evidence
    evidence: Evidence
    rank: Rank
    name: str = ""  # the function's own, if that is certain
    can_be_inlined: bool = True


class Labels(NamedTuple):
    """The list of all evidence, and for each row what it goes by."""

    evidence: list[Evidence]
    chosen: Column  # index into `evidence`
    bases: Column
    names: dict[int, str]
    export_crates: dict[str, str]  # as a binary stores them

    def where(self, is_wanted: Callable[[Evidence], bool]) -> Mask:
        """Whether each row goes by such evidence."""
        return np.array([*map(is_wanted, self.evidence), False]).take(self.chosen)


def choose(program: Program, clues: Sequence[Clue]) -> dict[int, Clue]:
    """Inlined helpers leave their clues in their hosts, and would outvote them.

    So a first vote finds the evidence that turns up in other owners' functions, and a second is
    taken without it.
    """
    first = _vote(clues, 0)
    hosts = _hosts(program, first)
    uses: Counter[Evidence] = Counter()
    foreign: Counter[Evidence] = Counter()
    for rows, evidence, rank, _, can_be_inlined in clues:
        if can_be_inlined and Rank.DEFINITION < rank < Rank.FEATURE:
            uses[evidence] += len(rows)
            foreign[evidence] += sum(
                hosts.get(row, evidence.owner) != evidence.owner for row in rows
            )
    own = [c for c in clues if foreign[c.evidence] <= _MOST_FOREIGN * uses[c.evidence]]
    chosen = _vote(own, _CLEAR_MAJORITY)
    # The standard library is inlined everywhere, so its clues count only among one another.
    rows = sorted(filter(program.is_function.__getitem__, first), key=program.offsets.__getitem__)
    for before, row, after in zip(rows[:1] + rows, rows, rows[1:] + rows[-1:], strict=False):
        is_runtime = row in chosen and chosen[row].rank is Rank.RUNTIME
        if is_runtime and min(first[n].rank for n in (before, row, after)) < Rank.RUNTIME:
            del chosen[row]
    return chosen


def _hosts(program: Program, votes: dict[int, Clue]) -> dict[int, str]:
    """A function that has only a helper's clues stands out between two of its real owner's."""
    rows = [
        row for row, clue in votes.items() if clue.rank < Rank.RUNTIME and program.is_function[row]
    ]
    rows.sort(key=program.offsets.__getitem__)
    hosts = {row: votes[row].evidence.owner for row in rows}
    owners = list(hosts.values())
    for before, row, after in zip(owners, rows[1:], owners[2:], strict=False):
        if before == after and votes[row].rank is Rank.MENTION:
            hosts[row] = before
    return hosts


def _vote(clues: Sequence[Clue], majority: float) -> dict[int, Clue]:
    """A clue that many functions share has little weight in each."""
    by_row: dict[int, list[Clue]] = defaultdict(list)
    for clue in sorted(clues, key=lambda clue: (clue.rank, len(clue.rows))):
        for row in clue.rows:
            if not (listed := by_row[row]) or listed[0].rank is clue.rank:
                listed.append(clue)
    chosen = {}
    for row, listed in by_row.items():
        if len(listed) == 1 or listed[0].rank is Rank.EXACT:
            chosen[row] = listed[0]
            continue
        weights: dict[str, float] = defaultdict(float)
        for clue in listed:
            weights[clue.evidence.owner] += 1 / len(clue.rows)
        owner = max(weights, key=weights.__getitem__)
        # `sum` rounds differently from Python 3.12 on.
        if weights[owner] >= majority * fsum(weights.values()):
            chosen[row] = next(clue for clue in listed if clue.evidence.owner == owner)
    return chosen


def importers(program: Program, starts: tuple[str, ...]) -> Mask:
    """Whether each row uses an import whose name starts like one of these."""
    sources, _, _, imports = program.edges
    is_wanted = np.array([*(n.startswith(starts) for n in program.image.pointers.imports), False])
    found = np.zeros(program.count, bool)
    found[sources[is_wanted[imports]]] = True
    return found


def module_name(program: Program) -> str:
    """What Python imports it as, or else its file name."""
    entries = [n for n in program.image.tables.exports.names if n.startswith(PYTHON_ENTRY)]
    file = program.image.binary.path.rpartition("/")[2].partition(".")[0]
    modules = [name.removeprefix(PYTHON_ENTRY) for name in entries]
    return modules[0] if len(modules) == 1 else file  # an interpreter has many
