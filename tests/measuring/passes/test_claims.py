"""The claim passes, on literal tables. Code lies at address 1000, and at offset 100 of the file."""

import random
import subprocess

import numpy as np
import pytest
from msgspec.structs import replace
from support import snapshots
from support.paths import FIXTURE_BIN

from sizeguard import measure
from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.summary import summarize
from sizeguard.formats.tables import Functions, Relocations, SymbolEntries, Tables
from sizeguard.measuring.attribution import attribute
from sizeguard.measuring.parts import Span
from sizeguard.measuring.program.image import Image
from sizeguard.measuring.program.ranges import RangeMap
from sizeguard.snapshot.model import ByteClass, Part, class_sizes

PARTS = [
    Part(".text", ByteClass.CODE, 200),
    Part(".data", ByteClass.DATA, 100),
    Part(".eh_frame", ByteClass.UNWIND, 60),
    Part(".rela.dyn", ByteClass.RELOCATIONS, 72),
    Part(".symtab", ByteClass.STATIC_SYMBOLS, 68),
]
SPANS = [Span(1000, 1200, 0, 100), Span(5000, 5100, 1, 300)]


def columns(rows, count):
    return [np.array([row[n] for row in rows], np.int64) for n in range(-count, 0)]


def entries(rows, cost=0, **fields):
    return SymbolEntries([r[0] for r in rows], *columns([(*r, cost) for r in rows], 3), **fields)


def attributed(static, exports=(), functions=(), relocations=(), cost=0, **fields):
    """Symbols are (name, address, size), and functions (address, size, cost)."""
    tables = Tables(
        exports=entries(exports),
        static=entries(static, cost, **fields),
        functions=Functions(*columns(functions, 3)),
        relocations=[Relocations(np.array(relocations, np.int64), 24)],
    )
    empty = replace(snapshots.binary(size=500), parts=PARTS, classes=class_sizes(PARTS))
    data = memoryview(random.Random(1).randbytes(500))
    return summarize(attribute(Image(empty, data, tables, SPANS), None, True), Grouping("symbol"))


def owned(*args, **fields):
    symbols = attributed(*args, **fields).symbols
    return dict(zip(symbols.name, symbols.size, strict=True))


def test_of_two_symbols_that_overlap_the_earlier_keeps_the_shared_bytes():
    assert owned([("b", 1030, 40), ("a", 1000, 50)]) == {"a": 50, "b": 20}


def test_a_symbol_inside_another_owns_nothing():
    assert owned([("outer", 1000, 100), ("inner", 1020, 10)]) == {"outer": 100, "inner": 0}


def test_a_symbol_stops_at_the_end_of_its_section_and_owns_nothing_outside_all():
    assert owned([("a", 1150, 50_000), ("bss", 9000, 8)]) == {"a": 50, "bss": 0}


@pytest.mark.parametrize("order", [1, -1])
def test_of_aliases_the_longest_wins_then_an_export_then_the_first_name(order):
    assert owned([("a", 1000, 8), ("z", 1000, 9)][::order]) == {"a": 0, "z": 9}
    pair = [("a", 1000, 8), ("z", 1000, 8)][::order]
    assert owned(pair, exports=[("z", 1000, 8)]) == {"a": 0, "z": 8}
    assert owned(pair) == {"a": 8, "z": 0}


def test_a_symbol_without_a_size_takes_its_functions_or_runs_to_the_next():
    static, functions = [("a", 1000, 0), ("b", 1040, 0)], [(1000, 24, 0)]
    assert owned(static, functions=functions) == {"a": 24, "b": 0}
    assert owned(static, functions=functions, contiguous=True) == {"a": 24, "b": 160}


def test_an_unnamed_function_gets_only_what_the_symbols_leave():
    functions = [(1000, 80, 20), (1050, 30, 24), (1100, 10, 16)]
    binary = attributed([("a", 1050, 30)], functions=functions)
    assert {row.name: (row.own, row.overhead) for row in binary.groups if row.count} == {
        "[unnamed functions]": (60, 36),
        "a": (30, 24),
    }


def test_a_relocation_is_charged_to_the_symbol_whose_bytes_it_patches():
    static = [("a", 5000, 16), ("b", 5016, 16)]
    binary = attributed(static, relocations=[5000, 5008, 5032])
    assert binary.symbols.relocations == [48, 0]
    assert {row.name: row.size for row in binary.groups}["[relocations]"] == 24


def test_costs_that_exceed_their_class_are_left_unowned_and_reported():
    assert not attributed([("a", 1000, 8), ("b", 1008, 8)], cost=34).notes
    binary = attributed([("a", 1000, 8), ("b", 1008, 8)], cost=35)
    assert binary.symbols.static_symbols == [0, 0]
    assert binary.notes == [
        "static_symbols has no owners: its entries add up to 70 bytes, and the file has 68"
    ]


def test_a_range_map_agrees_with_painting_byte_by_byte():
    generator = random.Random(5)
    for _ in range(300):
        ranges, painted = RangeMap(), [-1] * 80
        for first in (0, 10, 20):
            starts = generator.choices(range(60), k=generator.randrange(6))
            claims = [(s, s + generator.randrange(20), first + n) for n, s in enumerate(starts)]
            ranges = ranges.claim(*columns(claims, 3))
            for start, end, owner in sorted(claims, key=lambda claim: claim[0]):
                painted[start:end] = [owner if was < 0 else was for was in painted[start:end]]
        assert ranges.owners_at(np.arange(80)).tolist() == painted
        assert ranges.sizes(30).tolist() == [painted.count(owner) for owner in range(30)]


@pytest.mark.slow
def test_real_symbols_are_charged_what_binutils_lists():
    library = FIXTURE_BIN / "libsample.so"

    def listed(*command):
        text = subprocess.check_output([*command, library], text=True)
        return [line.split() for line in text.splitlines()]

    symbols = measure(library).artifacts[0].binaries[0].symbols
    sized = {f[3]: (int(f[0], 16), int(f[1], 16)) for f in listed("nm", "-S") if len(f) == 4}
    patched = [int(f[0], 16) for f in listed("readelf", "-rW") if f[2:] and f[2].startswith("R_")]
    records = {
        int(f[5][3:].partition(".")[0], 16): int(f[1], 16) + 4
        for f in listed("readelf", "-wf")
        if f[3:4] == ["FDE"]
    }
    extras = []
    for row, name in enumerate(symbols.name):
        if symbols.size[row] and name in sized:
            address, size = sized[name]
            assert symbols.size[row] == size
            assert symbols.relocations[row] == 24 * sum(0 <= p - address < size for p in patched)
            if address in records:  # each also has 8 bytes in the search table
                extras.append(symbols.unwind[row] - records[address] - 8)
    assert max(symbols.relocations) >= 48
    assert len(extras) > 10
    sections = measure(library).artifacts[0].binaries[0].sections
    assert min(extras) == 0
    assert sum(extras) == sum(s.file_size for s in sections if s.name == ".gcc_except_table")


@pytest.mark.parametrize("by", ["namespace", "template", "symbol", "bucket"])
def test_no_row_of_a_fixture_is_negative_and_no_cost_is_dropped(by):
    for artifact in measure(FIXTURE_BIN, by=by).artifacts:
        for binary in artifact.binaries:
            assert min(min(row.own, row.overhead) for row in binary.groups) >= 0
            assert not binary.notes, binary.path
