"""A cycle or a long chain in any graph that a binary holds ends, and needs no deep recursion."""

import struct
from types import SimpleNamespace

import numpy as np
import pytest
from fuzzing.seeds import PATHS
from support.in_process import run
from support.programs import image_of

from sizeguard import measure, why
from sizeguard.analysis.why.tracing import Tracer
from sizeguard.errors import ContentError
from sizeguard.formats import read_image
from sizeguard.formats.macho.symbols import walk_trie
from sizeguard.formats.pdb.types import Types
from sizeguard.formats.tables import as_column
from sizeguard.formats.wasm import PREAMBLE
from sizeguard.measuring.passes.data import users_of
from sizeguard.measuring.passes.type_info import types_of
from sizeguard.symbols.demangle import demangle

LONG = 5000  # five times Python's limit on recursion


def number(value):
    """As a LEB128 number of three bytes."""
    return bytes([value & 0x7F | 0x80, value >> 7 & 0x7F | 0x80, value >> 14])


def sized(content):
    return number(len(content)) + content


def vector(entries):
    return number(len(entries)) + b"".join(entries)


def module(bodies, imports=(), exported=b"f0"):
    """Its functions are named f0, f1 and so on, and the first is exported."""
    names = [number(n) + sized(b"f%d" % n) for n in range(len(bodies))]
    sections = {
        2: vector(imports),
        3: vector([b"\0"] * len(bodies)),
        7: vector([sized(exported) + b"\0\0"]),
        10: vector([sized(b"\0" + body + b"\x0b") for body in bodies]),
        0: sized(b"name") + b"\1" + sized(vector(names)),
    }
    return PREAMBLE + b"".join(bytes([kind]) + sized(part) for kind, part in sections.items())


def test_why_follows_a_long_ring_of_calls(tmp_path):
    ring = tmp_path / "ring.wasm"
    ring.write_bytes(module([b"\x10" + number((n + 1) % LONG) for n in range(LONG)]))
    (found,) = why(measure(ring, graph=True), "f1").binaries
    assert found.matches[0].dominated_size >= (LONG - 1) * 9
    result = run("why", f"f{LONG - 1}", ring)
    assert result.code == 0
    assert len(result.out) < 5000
    assert run("advise", ring).code == 0


def test_why_does_not_walk_a_long_chain_again_for_each_match_beside_it(tmp_path, monkeypatch):
    # f0 calls f2 and f1, f2 calls f4 and f3, and so on. The odd ones call nothing.
    calls = [b"\x10" + number((n + 2) % LONG) + b"\x10" + number(n + 1) for n in range(LONG)]
    comb = tmp_path / "comb.wasm"
    comb.write_bytes(module([b"" if n % 2 else calls[n] for n in range(LONG)]))
    asked, name_of = [], Tracer.name_of
    monkeypatch.setattr(Tracer, "name_of", lambda self, n: asked.append(n) or name_of(self, n))
    (found,) = why(measure(comb, graph=True), "f*1", top=1).binaries
    assert found.chain_count == LONG // 10
    assert len(asked) < 5 * LONG


def test_data_is_charged_64_pointers_far_and_a_ring_of_it_has_no_user():
    rows = np.arange(LONG)
    sources, targets = np.append(rows[:-3], [LONG - 2, LONG - 1]), np.append(rows[1:-2], [-1, -2])
    users = users_of(sources, targets % LONG, rows > 0, rows).users
    assert users.tolist() == [0] * 65 + [-1] * (LONG - 65)


def test_a_class_that_is_its_own_base_has_16_ancestors():
    sound, image = types_of(image_of(PATHS[0])), image_of(PATHS[0])
    records = sound.addresses[[name.startswith("_ZTI") for name in sound.names]]
    bases = np.isin(image.pointers.places, records + 16) & np.isin(image.pointers.targets, records)
    image.pointers.targets[bases] = image.pointers.places[bases] - 16
    assert (sound.depths.max() < 16, types_of(image).depths.max()) == (True, 16)


def test_a_pdb_type_that_leads_back_to_itself_has_no_size():
    def const(index):
        return struct.pack("<HHIH2x", 10, 0x1001, index, 1)

    # The first is `const int`, and the others form a ring.
    records = const(0x74) + b"".join(const(0x1001 + (n + 1) % LONG) for n in range(LONG))
    stream = memoryview(struct.pack("<4xII4xI", 20, 0x1000, len(records)) + records)
    types = Types(SimpleNamespace(read=lambda _: stream))
    assert types.sizes(as_column([0x1000, 0x1001])).tolist() == [4, 0]


@pytest.mark.parametrize("named", [True, False])
def test_an_export_trie_may_be_deep_but_has_no_loop(named):
    nodes = b"".join(b"\0\1a\0" + number(7 * (n + 1)) for n in range(LONG))
    ((name, _, cost),) = walk_trie(nodes + b"\2\0\0\0", named=named)
    assert (name, cost) == (b"a" * LONG * named, len(nodes) + 4)
    with pytest.raises(ContentError, match="has a loop"):
        walk_trie(nodes + b"\0\1a\0\0", named=named)


def test_a_long_chain_of_clone_suffixes_takes_linear_time():
    name = "f" + ".1" * 200_000 + "x"
    assert demangle(name) == name
    assert demangle("f.part.1.cold") == "f"


def pointers_of(content):
    return read_image("wasm", memoryview(content), tables=True).tables.read_pointers()


def test_the_calls_of_an_import_share_one_copy_of_its_name():
    imports = [sized(b"host") + sized(b"n" * LONG) + b"\0\0"]
    names = pointers_of(module([b"\x10\0" * 10], imports)).imports
    assert (len(names), len(set(map(id, names))), len(names[0])) == (10, 1, 4096)


@pytest.mark.parametrize(("doublings", "places"), [(3, [8]), (LONG, [])])
def test_a_sum_that_keeps_doubling_is_no_address(doublings, places):
    base = sized(b"env") + sized(b"__memory_base") + b"\3\x7f\0"
    double, store = b"\x20\0\x20\0\x6a\x21\0", b"\x23\0\x20\0\x6a\x23\0\x36\2\0"
    code = b"\x41\1\x21\0" + double * doublings + store
    found = pointers_of(module([code], [base], b"__wasm_apply_data_relocs"))
    assert found.places.tolist() == places
