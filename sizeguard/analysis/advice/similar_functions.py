"""Which functions are instances of one template, or one method of different classes."""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from sizeguard.analysis.advice.subject import Subject
from sizeguard.analysis.breakdown.items import Column, symbol_column
from sizeguard.analysis.breakdown.rows import coded
from sizeguard.symbols.demangle import is_demangled, is_rust
from sizeguard.symbols.names import Names, names_of
from sizeguard.symbols.qualified import family_of, head_matcher, owner_of
from sizeguard.system.arrays import distinct
from sizeguard.system.grouping import grouped

_MOST_DEMANGLED = 2000  # of one template
_SAMPLES, _FEWEST_CHANGES = 400, 10
_STRIDE = 2_654_435_761  # a prime, so that samples fall in step with no period of the names


class Similarity(NamedTuple):
    """For each symbol, numbers that it shares with those like it; 0 if it is no such function."""

    templates: Column
    methods: Column
    classes: Column


def similarity_of(names: Names) -> Similarity:
    return names.once(_similarity)


def heavy_templates(subject: Subject, floor: int) -> Iterator[tuple[int, list[int]]]:
    """The bytes and the rows of each template that has at least `floor` bytes of code."""
    templates, sizes = similarity_of(names_of(subject.symbols)).templates, _code_sizes(subject)
    totals = np.bincount(templates, sizes)
    for number in np.flatnonzero(totals[1:] >= floor) + 1:
        yield int(totals[number]), np.flatnonzero((templates == number) & (sizes > 0)).tolist()


def common_methods(subject: Subject, fewest: int) -> Iterator[list[list[int]]]:
    """For each method that so many classes have, the rows of each class."""
    _, methods, classes = similarity_of(names_of(subject.symbols))
    rows = np.flatnonzero(methods * _code_sizes(subject))
    counts = np.bincount(distinct(methods[rows] << 32 | classes[rows]) >> 32)
    rows = rows[counts[methods[rows]] >= fewest]
    found = zip(rows.tolist(), methods[rows].tolist(), classes[rows].tolist(), strict=True)
    for alike in grouped(found, lambda entry: entry[1]).values():
        by_class = grouped(alike, lambda entry: entry[2])
        yield [[entry[0] for entry in entries] for entries in by_class.values()]


def instances_of(functions: list[str]) -> tuple[list[str], int, bool]:
    """Of one template: the arguments seen, sorted, the number of instances, and if that is exact.

    Demangling very many takes seconds, so those are counted from a sample. Sorted by what follows
    the template's name, the functions of an instance stand together. The share of neighbours that
    differ then tells the number of instances.
    """
    heads = list(map(head_matcher(), functions)) if len(functions) > _MOST_DEMANGLED else [None]
    if not all(heads) or is_rust(functions[0]):
        seen = sorted(set(map(_instance, functions)))
        return seen, len(seen), True
    ordered = sorted((head.string[head.end() :], head.string) for head in heads if head)
    places = (n * _STRIDE % (len(ordered) - 1) for n in range(_SAMPLES))
    pairs = [(_instance(ordered[n][1]), _instance(ordered[n + 1][1])) for n in places]
    seen = sorted({instance for pair in pairs for instance in pair})
    changes = sum(first != second for first, second in pairs)
    estimate = changes * len(ordered) // _SAMPLES if changes >= _FEWEST_CHANGES else 0
    return seen, int(float(f"{max(estimate, len(seen)):.2g}")), False


def _instance(mangled: str) -> str:
    """Legacy Rust names hold no arguments, and tell instances apart by a hash."""
    return family_of(mangled)[1] or mangled


def _code_sizes(subject: Subject) -> Column:
    is_code = np.zeros(len(subject.binary.parts) + 1, bool)
    is_code[list(subject.code_parts)] = True
    return symbol_column(subject.symbols, "size") * is_code[symbol_column(subject.symbols, "part")]


def _similarity(names: Names) -> Similarity:
    # A name from C is an identifier, but for a suffix such as `.cold`.
    is_wanted = [
        head[:2] in ("_Z", "_R") or not head.replace(".", "_").isidentifier()
        for head in names.heads
    ]
    codes, heads = coded(list(compress(names.heads, is_wanted)))
    numbers, match = {"": 0}, head_matcher()
    templates, methods, classes = by_head = [[0] * len(heads) for _ in range(3)]
    for row, name in enumerate(heads):
        # Every legacy Rust name ends in a hash of 17 characters.
        if (found := match(name)) and not ("17h" in name and is_rust(name)):
            scope, method, following = found.groups()
            if following != "I" and len(scope) == len(method):
                continue
            method *= following != "I"
        elif name.startswith("_Z") and "17h" not in name:
            continue
        elif name.startswith("?") or is_rust(name) or is_demangled(name):
            scope, method = _scope_and_method(name)
        else:
            continue
        if method:
            methods[row] = numbers.setdefault(method, len(numbers))
        (classes if method else templates)[row] = numbers.setdefault(scope, len(numbers))
    columns = np.zeros((3, len(is_wanted)), np.int64)
    columns[:, np.array(is_wanted, bool)] = np.array(by_head, np.int64).take(codes, axis=1)
    return Similarity(*columns)


def _scope_and_method(name: str) -> tuple[str, str]:
    """A template and "", or a class and its method. The slow way, for names not Itanium's."""
    if name.startswith("??") and "?$" not in name:  # constructors, operators and tables
        return "", ""
    path = owner_of(name).path
    family, brackets, _ = "::".join(path).partition("<>")
    if brackets or is_rust(name):
        return family, ""
    return (family, path[-1]) if len(path) > 1 and not name.startswith("??") else ("", "")
