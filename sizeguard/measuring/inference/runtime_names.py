"""Names that a program keeps for its own use at run time: Go's, Python's and Cython's."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from sizeguard.formats.tables import Column
from sizeguard.measuring.inference.clues import PYTHON_API, Clue, module_name
from sizeguard.measuring.passes.golang import go_program
from sizeguard.measuring.program.program import Program
from sizeguard.measuring.program.ranges import NOWHERE
from sizeguard.measuring.program.table import Reason
from sizeguard.snapshot.evidence import CYTHON_FUNCTION, EXPORT, GO_PACKAGE, PYTHON_METHOD, Rank
from sizeguard.snapshot.model import Evidence
from sizeguard.symbols.libraries import Owners
from sizeguard.symbols.names import STANDARD_LIBRARY, go_package, namespaces_of

# METH_VARARGS, with keywords, METH_NOARGS, METH_O, METH_FASTCALL, with keywords, and as a method.
_CONVENTIONS, _BINDING_FLAGS = (0x1, 0x3, 0x4, 0x8, 0x80, 0x82, 0x282), 0x70
_DOTTED = re.compile(r"[A-Za-z_]\w*(?:\.(?:\w+|<\w+>))+")
_MOST_INLINED = 32  # functions, in one of Cython's
CYTHON_FILES = (".pyx", ".pxd", ".pxi", ".py", "stringsource", "<stringsource>")


def go_packages(program: Program) -> Iterator[Clue]:
    """A package belongs to the module with the longest path that it starts with."""
    go = go_program(program.image)
    packages: dict[str, Evidence] = {}
    for package in dict.fromkeys(map(go_package, go.names)):
        module = next(iter(go.modules), package) if package == "main" else package
        while module and module not in go.modules:
            module = module.rpartition("/")[0]
        is_standard = not module and package != "main" and "." not in package.partition("/")[0]
        owner = STANDARD_LIBRARY if is_standard else module or package
        version = go.version if is_standard else go.modules.get(module, "")
        packages[package] = Evidence(GO_PACKAGE.name, owner, package, version=version)
        yield Clue([], packages[package], GO_PACKAGE.rank)
    for row in np.flatnonzero(program.table.reasons == Reason.GO_TABLE).tolist():
        name = program.table.names[row]
        yield Clue([row], packages[go_package(name)], GO_PACKAGE.rank, name=name)


def python_methods(program: Program) -> Iterator[Clue]:
    """A `PyMethodDef` is a name, a function, flags and a docstring."""
    image, word = program.image, program.image.word_size
    uses_python = any(name.startswith(PYTHON_API) for name in image.pointers.imports)
    if not (uses_python and program.is_nameless.any()):
        return
    rows = _starting_at(program, image.pointers.targets)
    places, rows = image.pointers.places[rows != NOWHERE], rows[rows != NOWHERE]
    flags = image.numbers_at(places + word, 4) & ~_BINDING_FLAGS
    kept = np.isin(flags, _CONVENTIONS) & ~image.has_pointer(places + word)
    kept &= image.has_pointer(places + 2 * word) | (image.numbers_at(places + 2 * word, word) == 0)
    names = image.strings_at(image.pointers_at(places[kept] - word), 256)
    module = module_name(program)
    for row, name in sorted(zip(rows[kept].tolist(), names, strict=True)):
        if name.isidentifier():
            dotted = f"{module}.{name}"
            evidence = Evidence(PYTHON_METHOD.name, module, dotted)
            yield Clue([row], evidence, PYTHON_METHOD.rank, name=dotted)


def sizeless_exports(program: Program) -> Iterator[Clue]:
    """Where no unwind record gives an export its size, the function found there is it."""
    exports = program.image.tables.exports
    rows = _starting_at(program, exports.addresses)
    found = sorted((exports.names[n], int(rows[n])) for n in np.flatnonzero(rows != NOWHERE))
    if not found:
        return
    owners = namespaces_of((name for name, _ in found), Owners.of_table(exports.names))
    for (name, row), owner in zip(found, owners, strict=True):
        yield Clue([row], Evidence(EXPORT.name, owner), EXPORT.rank, name)


def cython_functions(program: Program) -> Iterator[Clue]:
    """Each hands its dotted name and its file to the helper that adds to a traceback."""
    if not any(text.endswith(CYTHON_FILES[:2]) for text, _ in program.texts):
        return
    module, kind = module_name(program), CYTHON_FUNCTION
    with_file = {row for text, rows in program.texts if text.endswith(CYTHON_FILES) for row in rows}
    dotted = [
        (text, rows)
        for text, rows in program.texts
        if _DOTTED.fullmatch(text) and not text.endswith(CYTHON_FILES)
    ]
    # What sets the module up holds the names of many functions, and is none of them.
    counts = Counter(row for _, rows in dotted for row in rows if row in with_file)
    setting_up = {row for row, count in counts.items() if count > _MOST_INLINED}
    is_start = re.compile(rf"init (?:\w+\.)*{re.escape(module)}").fullmatch
    setting_up.update(row for text, rows in program.texts if is_start(text) for row in rows)
    if setting_up:
        evidence = Evidence(kind.name, module, f"{module}.<module>", f"init {module}")
        yield Clue(sorted(setting_up), evidence, kind.rank)
    for text, rows in dotted:
        _, inside, name = f".{text}".partition(f".{module}.")
        evidence = Evidence(kind.name, module, f"{module}.{name}" if inside else text, text)
        if users := [row for row in rows if (inside or row in with_file) and row not in setting_up]:
            yield Clue(users, evidence, kind.rank if inside else Rank.MENTION)


def _starting_at(program: Program, addresses: Column) -> Column:
    """The nameless function that starts at each address, or NOWHERE."""
    rows = program.rows_at(addresses)
    starts_there = np.append(program.table.addresses, 0)[rows] == addresses
    return np.where(program.has(program.is_nameless, rows) & starts_there, rows, NOWHERE)
