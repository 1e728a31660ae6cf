"""The code that Cython, SWIG, pybind11 and nanobind write into a module, among the module's own."""

import numpy as np
from msgspec.structs import replace

from sizeguard.measuring.inference.clues import PYTHON_API, Labels, Mask, importers
from sizeguard.measuring.inference.libraries import Found, assign
from sizeguard.measuring.inference.library_runs import Runs
from sizeguard.measuring.inference.runtime_names import CYTHON_FILES
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE
from sizeguard.snapshot.evidence import PYTHON_METHOD
from sizeguard.snapshot.model import Basis
from sizeguard.symbols.libraries import CYTHON, SWIG

_LONGEST_GAP = 1024
_LARGEST_HELPER = 32 << 10  # what sets a module up is larger, and has helpers inlined
_DEEPEST = 4  # calls between a function with a message and the farthest that goes with it


def label_binding(runs: Runs, labels: Labels, found: Found, own: Mask) -> None:
    """`own` has the rows that are known to be the generator's, and gains the others.

    Its messages are also inlined into the module's functions, so other evidence comes first.
    """
    program, name = runs.program, found.library.name
    free = program.is_nameless & (labels.chosen == NOWHERE)
    if name == CYTHON:  # the helper that adds to a traceback names the generated C file
        free |= program.is_nameless & labels.where(lambda evidence: evidence.traits.is_file)
        free &= ~_adds_to_tracebacks(program) & (program.sizes < _LARGEST_HELPER)
    is_marked = np.zeros(program.count, bool)
    for text, rows in found.users.items():
        is_marked[rows] = True
        assign(program, labels, name, rows[free[rows]], Basis.EVIDENCE, text)
    own |= is_marked & free

    callers, callees = program.calls
    likely = free & importers(program, PYTHON_API)
    if name == CYTHON:  # a function that the user wrote would have named itself
        own |= likely & (np.bincount(callees, minlength=program.count) > 1)
    elif name == SWIG:
        is_marked[callers[own[callees]]] = True
        own |= _rename_wrappers(labels, is_marked)
    for _ in range(_DEEPEST):
        own[callees[own[callers] & likely[callees]]] = True
        if name != CYTHON:
            own[callers[own[callees] & likely[callers]]] = True
    assign(program, labels, name, np.flatnonzero(own & free), Basis.CALLERS)
    assign(program, labels, name, runs.between(own, ~free, _LONGEST_GAP), Basis.NEIGHBOURS)


def _adds_to_tracebacks(program: Program) -> Mask:
    found = np.zeros(program.count, bool)
    for text, rows in program.texts:
        if text.endswith(CYTHON_FILES):
            found[rows] = True
    return found


def _rename_wrappers(labels: Labels, uses_swig: Mask) -> Mask:
    """SWIG's wrappers are in the module's table of methods, which gave them to the module."""
    is_wrapper = uses_swig & labels.where(lambda evidence: evidence.traits is PYTHON_METHOD)
    for index in labels.chosen[is_wrapper].tolist():
        labels.evidence[index] = replace(labels.evidence[index], owner=SWIG)
    return is_wrapper
