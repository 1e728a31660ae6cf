"""Give the code of well-known libraries their names, in place of what weaker evidence suggests."""

import re
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from sizeguard.formats.tables import as_column
from sizeguard.measuring.inference.bindings import label_binding
from sizeguard.measuring.inference.clues import PYTHON_API, Clue, Labels, Mask, importers
from sizeguard.measuring.inference.libraries import (
    TABLE,
    Found,
    assign,
    libraries_in,
    returned_versions,
    stated_versions,
)
from sizeguard.measuring.inference.library_runs import Runs
from sizeguard.measuring.inference.source_paths import source_files
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE
from sizeguard.snapshot.evidence import (
    CYTHON_FUNCTION,
    EXPORT,
    GO_PACKAGE,
    LIBRARY,
    PANIC_LOCATION,
    PYTHON_METHOD,
)
from sizeguard.snapshot.model import Basis, Evidence
from sizeguard.symbols.libraries import CYTHON, Library, Owners
from sizeguard.symbols.names import RUNTIMES, namespaces_of
from sizeguard.system.arrays import among, distinct

_START_UP = (
    "__cxa_finalize",
    "__libc_start_main",
)  # its callers lie before the first object's code
_CPP = ("_Z", "?", "_R", "__cxa_begin_catch", "__cxa_throw", "__cxa_guard", "_CxxThrow")
_OF_USERS = {kind.name for kind in (PANIC_LOCATION, GO_PACKAGE, PYTHON_METHOD, CYTHON_FUNCTION)}
_OTHER = -2  # in place of a library's number: the row has an owner that is none of them
_FAIR_PART = 1 / 3


def name_libraries(
    program: Program, clues: Sequence[Clue], labels: Labels, with_code: bool
) -> Owners:
    """Add the libraries and their versions to the evidence, and if `with_code`, label that."""
    found = libraries_in(program, clues)
    libraries = [library for library, _ in found]
    owners = Owners(libraries)
    stated = list(stated_versions(program.image, libraries))
    labels.evidence.extend([*stated, *(Evidence(LIBRARY.name, it.name) for it in libraries)])
    if with_code and found:
        _rename_scopes(labels.evidence, owners)
        _Labeller(program, clues, labels, found, owners).label()
    versioned = {version.owner for version in stated}
    others = [library for library in libraries if library.number and library.name not in versioned]
    labels.evidence.extend(returned_versions(program, labels, others))
    return owners


def _rename_scopes(evidence: list[Evidence], owners: Owners) -> None:
    """The classes and namespaces of a library go by its name."""
    names = {owner: owners.of_scope(owner) for owner in {found.owner for found in evidence}}
    for index, found in enumerate(evidence):
        if name := names[found.owner]:
            if found.traits.component == "namespace" or found.text.endswith((".cc", ".cpp")):
                evidence[index] = replace(found, owner=name)
        elif found.text.startswith("View.MemoryView.") and found.traits is CYTHON_FUNCTION:
            evidence[index] = replace(found, owner=CYTHON)


class _Labeller:
    """Takes the libraries of one binary in turn, and keeps what is known of each row."""

    def __init__(
        self,
        program: Program,
        clues: Sequence[Clue],
        labels: Labels,
        found: list[Found],
        owners: Owners,
    ) -> None:
        self.program, self.labels, self.found = program, labels, found
        self.numbers = {library.name: number for number, (library, _) in enumerate(found)}
        self.files = source_files(program)
        folders: dict[str, int] = {}
        of_evidence = [
            folders.setdefault(evidence.owner, len(folders)) if evidence.traits.is_file else NOWHERE
            for evidence in labels.evidence
        ]
        # For each row, the number of its source path's owner: a folder, or else the bare file.
        self.folders = as_column([*of_evidence, NOWHERE])[labels.chosen]
        self.has_folder = labels.where(lambda e: e.owner != e.scope) & (self.folders != NOWHERE)
        # For each row, the number of its library, _OTHER or NOWHERE.
        of_evidence = [self.numbers.get(evidence.owner, _OTHER) for evidence in labels.evidence]
        self.known = as_column([*of_evidence, NOWHERE])[labels.chosen]
        self.is_standard = labels.where(lambda evidence: evidence.owner in RUNTIMES)
        self.is_scoped = labels.where(
            lambda e: not (e.text.endswith(".c") or e.kind == EXPORT.name)
        )
        self._read_names(owners)
        self.foreign = self._foreign(clues)
        has_cpp = any(library.is_cpp for library, _ in found)
        self.runs = Runs(program, ~self.foreign[has_cpp] | (self.known >= 0))

    def _read_names(self, owners: Owners) -> None:
        """A function's symbol or export says more than its evidence."""
        program = self.program
        symbols = np.flatnonzero(program.is_function & program.is_symbol).tolist()
        names = {row: program.table.names[row] for row in symbols}
        names |= {row: name for row, name in self.labels.names.items() if "." not in name}
        rows = as_column(list(names))
        self.known[rows] = _OTHER
        self.is_scoped[rows] = [name.startswith(_CPP) for name in names.values()]
        # Parsing the names of C++ takes long, and tells nothing of a library in C.
        if not any(library.namespaces for library, _ in self.found):
            rows = rows[~self.is_scoped[rows]]
        namespaces = namespaces_of((names[row] for row in rows.tolist()), owners)
        self.known[rows] = [self.numbers.get(namespace, _OTHER) for namespace in namespaces]
        self.is_standard[rows] = [namespace in RUNTIMES for namespace in namespaces]

    def _foreign(self, clues: Sequence[Clue]) -> dict[bool, Mask]:
        """The functions that can be no part of a library, by whether that is written in C++."""
        is_user = importers(self.program, (*PYTHON_API, *_START_UP))
        is_user[[row for c in clues if c.evidence.kind in _OF_USERS for row in c.rows]] = True
        is_user |= self.is_scoped & ~self.is_standard & (self.known == _OTHER)
        is_cpp = self.is_scoped | importers(self.program, _CPP)
        return {True: self._with_callers(is_user), False: self._with_callers(is_user | is_cpp)}

    def _with_callers(self, rows: Mask) -> Mask:
        callers, callees = self.program.calls
        found = rows & self.program.is_function
        found[callers[found[callees]]] = True
        return found

    def label(self) -> None:
        linked = [item for item in self.found if not item.library.is_binding]
        for item in linked:
            self._anchor(item)
        libraries = [library for library, _ in linked]
        # A library takes its code before those that use it can.
        uses = {it.name: self._libraries_used(it) if linked[1:] else set() for it in libraries}
        anchored = self.known.copy()
        for library in sorted(libraries, key=lambda library: len(uses[library.name])):
            # Of a library that this one does not use, even the callers are foreign.
            used = [*uses[library.name], self.numbers[library.name], NOWHERE, _OTHER]
            self._grow(library, self._with_callers(~among(anchored, as_column(used))))
        for item in self.found:
            if item.library.is_binding:
                label_binding(self.runs, self.labels, item, self._own(item.library))

    def _own(self, library: Library) -> Mask:
        return np.asarray((self.known == self.numbers[library.name]) & self.program.is_function)

    def _anchor(self, found: Found) -> None:
        """Label the functions that use its marks or name its source files."""
        library, program = found.library, self.program
        free = ~self.foreign[library.is_cpp] & (self.known < 0)
        has_inner_tables = any(entry.has_inner_tables for entry in library.lineage())
        for text, rows in found.users.items():
            if has_inner_tables and text.startswith(TABLE):
                rows = distinct(rows, program.calls[0][among(program.calls[1], rows)])
            self.known[rows := rows[free[rows]]] = self.numbers[library.name]
            assign(program, self.labels, library.name, rows, Basis.EVIDENCE, text)
        for pattern in (re.compile(entry.paths) for entry in library.lineage() if entry.paths):
            own = [rows for path, rows in self.files if pattern.search(path)]
            rows = as_column([row for rows in own for row in rows])
            # Its C++ files may have told of their folders, and so look like others' C++.
            rows = rows[free[rows] | (self.folders[rows] != NOWHERE)]
            self.known[rows] = self.numbers[library.name]

    def _libraries_used(self, library: Library) -> set[int]:
        own = self._own(library)
        reached = self.runs.reached(np.flatnonzero(own), ~self.foreign[library.is_cpp])
        return set(self.known[reached | own].tolist()) - {NOWHERE, _OTHER}

    def _grow(self, library: Library, unrelated: Mask) -> None:
        program, labels, own = self.program, self.labels, self._own(library)
        foreign = (self.foreign[library.is_cpp] | (self.known >= 0) | unrelated) & ~own
        anchors, doubtful = np.flatnonzero(own), self.known == _OTHER
        if not len(anchors):
            return
        amid = self.runs.amid(anchors, foreign)
        # A folder that never turns up among its marks is another library's.
        foreign |= self.has_folder & doubtful & ~among(self.folders, self.folders[amid])
        if library.is_cpp:
            doubtful &= ~self.is_standard
        bases = self.runs.grown(anchors, amid, foreign, doubtful)
        if (cleared := doubtful & self._in_folders_of(bases != Basis.NONE)).any():
            bases = self.runs.grown(anchors, amid, foreign, doubtful & ~cleared)
        self.known[own := bases != Basis.NONE] = self.numbers[library.name]
        for index in set(labels.chosen[own & (self.folders != NOWHERE)].tolist()):
            if labels.evidence[index].traits.is_file:
                labels.evidence[index] = replace(labels.evidence[index], owner=library.name)
        for basis in (Basis.EVIDENCE, Basis.NEIGHBOURS, Basis.CALLERS):
            assign(program, labels, library.name, np.flatnonzero(bases == basis), basis)

    def _in_folders_of(self, own: Mask) -> Mask:
        """The rows with a source path in a folder of which a fair part is among `own`."""
        every = np.bincount(self.folders + 1)
        taken = np.bincount(self.folders[own] + 1, minlength=len(every))
        is_own = taken >= _FAIR_PART * every
        return np.asarray(is_own[self.folders + 1] & (self.folders != NOWHERE))
