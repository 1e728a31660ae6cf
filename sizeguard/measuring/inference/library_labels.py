"""Give the code of well-known libraries their names, in place of what weaker evidence suggests."""

import re
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from sizeguard.formats.tables import as_column
from sizeguard.measuring.inference.bindings import label_binding
from sizeguard.measuring.inference.clues import PYTHON_API, Clue, Labels, Mask, importers
from sizeguard.measuring.inference.libraries import (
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
from sizeguard.snapshot.evidence import CYTHON_FUNCTION, EXPORT, LIBRARY, PYTHON_METHOD
from sizeguard.snapshot.model import Basis, Evidence
from sizeguard.symbols.libraries import CYTHON, Library, Owners
from sizeguard.symbols.names import RUNTIMES, namespaces_of
from sizeguard.system.arrays import among

_START_UP = (
    "__cxa_finalize",
    "__libc_start_main",
)  # its callers lie before the first object's code
_CPP = ("_Z", "?", "_R", "__cxa_begin_catch", "__cxa_throw", "__cxa_guard", "_CxxThrow")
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
    names = {owner: owners.of_scope(owner) for owner in {found.owner for found in evidence}}
    for index, found in enumerate(evidence):
        is_scope = found.traits.component == "namespace" or found.text.endswith((".cc", ".cpp"))
        if (name := names[found.owner]) and is_scope:
            evidence[index] = replace(found, owner=name)
        elif found.traits is CYTHON_FUNCTION and found.text.startswith("View.MemoryView."):
            evidence[index] = replace(found, owner=CYTHON)


class _Labeller:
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
        symbols = np.flatnonzero(program.is_function & program.is_symbol).tolist()
        names = {row: program.table.names[row] for row in symbols}
        names |= {row: name for row, name in labels.names.items() if "." not in name}
        # Parsing the names of C++ takes long, and tells nothing of a library in C.
        has_scopes = any(library.namespaces for library, _ in found)
        parsed = {row: n for row, n in names.items() if has_scopes or not n.startswith(_CPP)}
        namespaces = dict(zip(parsed, namespaces_of(parsed.values(), owners), strict=True))

        # For each row, the number of its library, _OTHER or NOWHERE.
        of_evidence = [self.numbers.get(evidence.owner, _OTHER) for evidence in labels.evidence]
        self.known = as_column([*of_evidence, NOWHERE])[labels.chosen]
        self.known[list(names)] = _OTHER
        self.known[list(parsed)] = [self.numbers.get(n, _OTHER) for n in namespaces.values()]

        is_scoped = labels.where(lambda e: not (e.text.endswith(".c") or e.traits is EXPORT))
        is_scoped[list(names)] = [name.startswith(_CPP) for name in names.values()]
        is_standard = labels.where(lambda evidence: evidence.owner in RUNTIMES)
        is_standard[list(parsed)] = [namespace in RUNTIMES for namespace in namespaces.values()]
        self.is_standard = is_standard
        folders: dict[str, int] = {}
        of_evidence = [
            folders.setdefault(evidence.owner, len(folders)) if evidence.traits.is_file else NOWHERE
            for evidence in labels.evidence
        ]
        self.folders = as_column([*of_evidence, NOWHERE])[
            labels.chosen
        ]  # of each row's source path
        self.has_folder = labels.where(lambda e: e.traits.is_file and e.owner != e.scope)
        self.files = source_files(program)
        is_user = importers(program, (*PYTHON_API, *_START_UP))
        for rows, evidence, *_ in clues:
            kind = evidence.traits
            if kind.language in ("rust", "go") or kind in (PYTHON_METHOD, CYTHON_FUNCTION):
                is_user[list(rows)] = True
        # What is no part of a library in C++, and of one in C. C++ can be behind a name of C's.
        is_user |= is_scoped & ~is_standard & (self.known == _OTHER)
        self.foreign = {
            True: self._with_callers(is_user),
            False: self._with_callers(is_user | is_scoped | importers(program, _CPP)),
        }
        has_cpp = any(library.is_cpp for library, _ in found)
        self.runs = Runs(program, ~self.foreign[has_cpp] | (self.known >= 0))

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
            self._grow(library, self._with_callers(~np.isin(anchored, used)))
        for item in self.found:
            if item.library.is_binding:
                label_binding(self.runs, self.labels, item, self._own(item.library))

    def _own(self, library: Library) -> Mask:
        return np.asarray((self.known == self.numbers[library.name]) & self.program.is_function)

    def _anchor(self, found: Found) -> None:
        """Label the functions that use its marks or name its source files."""
        library, program = found.library, self.program
        free = ~self.foreign[library.is_cpp] & (self.known < 0)
        for text, rows in found.users.items():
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
        if len(anchors):
            # A folder that never turns up among its marks is another library's.
            first, last = program.offsets[anchors].min(), program.offsets[anchors].max()
            seen = self.folders[(program.offsets >= first) & (program.offsets <= last)]
            foreign |= self.has_folder & doubtful & ~among(self.folders, seen)
        if library.is_cpp:
            doubtful &= ~self.is_standard
        bases = self.runs.grown(anchors, foreign, doubtful)
        if (cleared := doubtful & self._in_folders_of(bases != Basis.NONE)).any():
            bases = self.runs.grown(anchors, foreign, doubtful & ~cleared)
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
        return np.asarray(
            (taken >= _FAIR_PART * every)[self.folders + 1] & (self.folders != NOWHERE)
        )
