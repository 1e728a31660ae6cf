"""Pointers and references, against readelf and LLVM's disassembler."""

import subprocess
from bisect import bisect_right

import numpy as np
import pytest
from support import llvm
from support.cross import BUILDS
from support.programs import binary_of, image_of, program_of

from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.tables import Addressing, as_column
from sizeguard.measuring.program.machine_code import SCANNERS
from sizeguard.measuring.program.ranges import NOWHERE

pytestmark = pytest.mark.slow

LISTED = [name for name in BUILDS if "chained" not in name]  # LLVM 14 cannot list chains
SCANNED = [name for name in LISTED if "64" in name]
FIXED = r"""
#include <stdio.h>
const char *words[] = {"first word", "second word"};
int main(int count, char **_) { return puts("a literal") + puts(words[count]); }
"""


def pointers_of(path):
    image = image_of(path)
    found = image.pointers
    assert not image.notes
    own = dict(zip(found.places.tolist(), found.targets.tolist(), strict=True))
    return own | dict(zip(found.import_places.tolist(), found.imports, strict=True))


def followed(program):
    """Each reference as the address of its source, and its target or the name of its import."""
    image, (sources, targets, imports) = program.image, program.references
    columns = (image.space.addresses_of(sources), targets, imports)
    return [
        (source, target if index == NOWHERE else image.pointers.imports[index])
        for source, target, index in zip(*(column.tolist() for column in columns), strict=True)
        if target != NO_ADDRESS or index != NOWHERE
    ]


def found_and_true(path):
    """The references from functions to other functions, data and imports: ours and LLVM's."""
    program, slots = program_of(path), llvm.pointers(path)
    image = program.image
    starts, listed = llvm.references(path, image.binary.arch == "aarch64")
    functions = set(program.table.addresses[program.is_function].tolist())
    parts = image.space.locate(as_column([to for to, _ in listed.values()])).parts
    true = set()
    for (at, (to, jumps)), part, is_data in zip(
        listed.items(), parts.tolist(), image.is_data(parts).tolist(), strict=True
    ):
        if part == NOWHERE and to in slots:
            true.add((at, slots[to]))
        elif to in functions or (is_data and not jumps):
            true.add((at, to))
    found = {(starts[bisect_right(starts, at) - 1], at, to) for at, to in followed(program)}
    # An `adrp` repeats the target of its user, and is kept only to be masked.
    data, space = image.data, image.space
    places = space.locate(as_column([at for _, at, _ in found]))
    found = {
        (start, to)
        for (start, _, to), offset, is_code in zip(
            found, places.offsets.tolist(), image.is_code(places.parts).tolist(), strict=True
        )
        if is_code and not (image.binary.arch == "aarch64" and data[offset + 3] & 0x9F == 0x90)
    }

    def leaving(pairs):
        sources = program.rows_at(as_column([at for at, _ in pairs]))
        targets = program.rows_at(as_column([-1 if isinstance(t, str) else t for _, t in pairs]))
        kept = (sources != NOWHERE) & (sources != targets)
        return {pair for pair, keep in zip(pairs, kept, strict=True) if keep}

    return leaving(found), leaving(true)


@pytest.mark.parametrize("name", LISTED)
def test_every_pointer_is_read_as_llvm_lists_it(built, name):
    expected = llvm.pointers(built(name))
    assert len(expected) > 25
    assert {"say", "thunked", "level"} <= set(expected.values())
    assert pointers_of(built(name)) == expected


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_chained_fixups_link_the_same_symbols_as_opcodes(built, arch):
    def between_symbols(path):
        program = program_of(path)
        names, (sources, targets, addresses, imports) = program.table.names, program.edges
        imported = program.image.pointers.imports
        to_code = [(names[a], names[b], "code") for a, b in zip(*program.to_code, strict=True)]
        return sorted(to_code) + sorted(
            (names[source], imported[index], "")
            if index != NOWHERE
            else (names[source], names[target], str(address - program.table.addresses[target]))
            for source, target, address, index in zip(
                sources, targets, addresses, imports, strict=True
            )
            if names[source] and (index != NOWHERE or names[target])
        )

    chained = built(f"macho-{arch}-chained")
    assert "LC_DYLD_CHAINED_FIXUPS" in llvm.output("llvm-objdump", "--macho", "-p", chained)
    found = between_symbols(chained)
    assert ("handlers", "say", "") in found
    assert ("_ZTVN6shapes4BothE", "_ZN6shapes4Both4nameEv", "code") in found
    assert found == between_symbols(built(f"macho-{arch}"))


@pytest.mark.parametrize("name", SCANNED)
def test_the_scan_finds_what_the_disassembler_does_and_no_more(built, name):
    found, true = found_and_true(built(name).with_suffix(".stripped"))
    assert len(true) > 200
    assert {"say", "level"} <= {target for _, target in true}
    assert len(found & true) >= 0.99 * len(true), sorted(true - found, key=str)
    assert len(found & true) >= 0.99 * len(found), sorted(found - true, key=str)


def test_an_executable_at_a_fixed_address_needs_no_relocations(tmp_path):
    (tmp_path / "a.c").write_text(FIXED)
    subprocess.run(["gcc", "-O2", "-fno-pie", "-no-pie", "a.c"], cwd=tmp_path, check=True)
    program = program_of(tmp_path / "a.out")
    sources, _, addresses, imports = program.edges
    texts = program.image.strings_at(addresses, 20)
    used = {
        (program.table.names[source], text if index < 0 else program.image.pointers.imports[index])
        for source, text, index in zip(sources, texts, imports, strict=True)
    }
    assert used >= {("main", "a literal"), ("main", "puts"), ("words", "second word")}
    row = program.table.names.index
    assert (row("main"), row("words")) in zip(*program.edges[:2], strict=True)


@pytest.mark.parametrize(("name", "how"), [("elf-ppc", "relocations"), ("elf-aarch64", "code")])
def test_a_binary_says_how_its_references_were_found(built, name, how):
    assert binary_of(built(name)).references == how


@pytest.mark.parametrize("start", range((1 << 16) - 3, (1 << 16) + 2))
def test_a_conditional_jump_is_found_across_the_blocks_of_a_scan(start):
    code = np.zeros(1 << 17, np.uint8)
    code[start : start + 3] = 0x0F, 0x84, 0x10
    found = SCANNERS["x86_64"].scan(code, 0, Addressing.RELATIVE)
    assert (found.places.tolist(), found.targets.tolist()) == ([start + 2], [start + 6 + 0x10])
