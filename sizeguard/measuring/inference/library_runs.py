"""From the few functions that show a library to all of its code.

The linker keeps a library's objects together, and a library does not call its users. So what it
calls in its stretch of the code is its own, and so is what lies between two of its functions.
"""

import numpy as np

from sizeguard.formats.tables import Column
from sizeguard.measuring.inference.clues import Mask, importers
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE, expanded
from sizeguard.snapshot.model import Basis
from sizeguard.system.arrays import distinct

_MOST_ROUNDS = 12
_TINY = 64
_MOST_FOREIGN = 256 << 10  # bytes of other code between two marks in one stretch of a library
_MOST_PASSED = 16  # functions of other owners, between the library's marks and more of its code
_LONGEST_GAP = 64 << 10  # that is filled although nothing in it calls the library


class Runs:
    """The functions of one binary in file order, and the references that lead on from a row."""

    def __init__(self, program: Program, passable: Mask) -> None:
        """Only the references from `passable` rows are followed."""
        self.program = program
        functions = np.flatnonzero(program.is_function)
        self._functions = functions[np.argsort(program.offsets[functions])]
        self._imports = importers(program, ("",))
        sources, targets = [], []
        self._is_used_by_others = np.zeros(program.count + 1, bool)
        for users, used in (program.to_code, program.edges[:2]):
            is_kept = passable[users]
            self._is_used_by_others[used[~is_kept]] = True
            is_kept &= used != NOWHERE
            sources.append(users[is_kept])
            targets.append(used[is_kept])
        order = np.argsort(np.concatenate(sources), kind="stable")
        self._sources, self._targets = (
            np.concatenate(sources)[order],
            np.concatenate(targets)[order],
        )
        self._firsts = np.searchsorted(self._sources, np.arange(program.count + 1))

    def reached(self, rows: Column, allowed: Mask) -> Mask:
        """What `rows` refer to, directly or through others that are allowed."""
        found = np.zeros(len(allowed), bool)
        while len(rows):
            firsts = self._firsts[rows]
            which, within = expanded(self._firsts[rows + 1] - firsts)
            rows = self._targets[firsts[which] + within]
            found[rows := distinct(rows[allowed[rows] & ~found[rows]])] = True
        return found

    def amid(self, anchors: Column, foreign: Mask) -> Mask:
        """The anchors, and the functions between two that are not far apart.

        A library that is compiled in one file with its user is mixed with the user's functions.
        But its rarely run parts lie before all other code, and must not bring that in.
        """
        is_anchor = np.zeros(len(foreign), bool)
        is_anchor[anchors] = True
        rows, gaps = self._gaps(is_anchor)
        foreign_bytes = np.bincount(gaps, self.program.sizes[rows] * foreign[rows])
        is_anchor[rows[foreign_bytes[gaps] <= _MOST_FOREIGN]] = True
        return is_anchor

    def grown(self, anchors: Column, amid: Mask, foreign: Mask, doubtful: Mask) -> Column:
        """The basis of each row, which is NONE outside the library.

        It takes no `foreign` function, and a `doubtful` one only if it calls that.
        """
        program = self.program
        inside = program.is_function & ~foreign & (amid | self._near(anchors, foreign, 0))
        allowed = inside | ~program.is_function
        if program.image.tables.base:
            # Microsoft's linker puts what was written in assembly before all the compiler's code.
            is_earlier = program.offsets < program.offsets[anchors].min()
            allowed |= is_earlier & ~foreign & ~self._imports
        # Beyond its ends, what others use too is a part of the runtime, such as `memcpy`.
        allowed &= amid | ~self._is_used_by_others[:-1]
        bases = self._spread(anchors, allowed, ~inside | doubtful)
        # A table can seem to run on into the next, and lead far into another owner's code.
        if (passed := doubtful & (bases == Basis.NONE)).any():
            bases[inside & ~amid & ~self._near(anchors, passed, _MOST_PASSED)] = Basis.NONE
        return bases

    def _spread(self, anchors: Column, allowed: Mask, barred: Mask) -> Column:
        """By calls and by neighbours in turn, until neither finds more."""
        program, functions = self.program, self._functions
        bases = np.full(program.count, Basis.NONE, np.int8)
        bases[anchors] = Basis.EVIDENCE
        # The linker may have folded a tiny function into its twin in other code, so one that is
        # only called does not show where the library lies.
        new, is_tiny = anchors, program.sizes <= _TINY
        for _ in range(_MOST_ROUNDS):
            allowed[new] = False
            reached = self.reached(new, allowed)
            bases[reached & program.is_function], allowed[reached] = Basis.CALLERS, False
            is_free, is_stray = bases == Basis.NONE, (bases == Basis.CALLERS) & is_tiny
            own = ~is_free & ~is_stray
            calling = self._sources[own[self._targets]]
            new = self.between(own, barred & is_free, _LONGEST_GAP, calling)
            if not len(new := new[is_free[new]]):
                break
            bases[new] = Basis.NEIGHBOURS
        is_own = np.pad(bases[functions] != Basis.NONE, 1)
        bases[functions[is_stray[functions] & ~is_own[:-2] & ~is_own[2:]]] = Basis.NONE
        return bases.astype(np.int64)

    def _near(self, anchors: Column, marked: Mask, most: int) -> Mask:
        """The functions with at most that many marked ones between them and an anchor."""
        counts = np.zeros(len(marked), np.int64)
        counts[self._functions] = np.cumsum(marked[self._functions])
        is_near = np.zeros(counts.max() + 1, bool)
        around = distinct(counts[anchors])[:, None] + np.arange(-most, most + 1)
        is_near[around.clip(0, len(is_near) - 1)] = True
        return is_near[counts]

    def between(
        self, own: Mask, barred: Mask, longest: int, linked: Column | None = None
    ) -> Column:
        """The functions in the gaps between two of `own`, except in a gap with a barred one.

        A gap of over `longest` bytes counts only if one of the rows `linked` is in it.
        """
        rows, gaps = self._gaps(own)
        is_filled = np.bincount(gaps, self.program.sizes[rows]) <= longest
        if linked is not None:
            is_linked = np.zeros(len(own), bool)
            is_linked[linked] = True
            is_filled[gaps[is_linked[rows]]] = True
        is_filled[gaps[barred[rows]]] = False
        return rows[is_filled[gaps]]

    def _gaps(self, own: Mask) -> tuple[Column, Column]:
        """The other functions between the first and last of `own`, and the number of each's gap."""
        places = np.flatnonzero(own[self._functions])
        functions = self._functions[places[0] : places[-1]] if len(places) else places
        is_own = own[functions]
        return functions[~is_own], np.cumsum(is_own, dtype=np.int64)[~is_own]
