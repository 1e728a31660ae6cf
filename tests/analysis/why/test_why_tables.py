"""`why` follows Windows exception tables and WebAssembly's function table."""

import random
import struct

import lief
import pytest
from support import throwing, toolchains, wasm
from support.in_process import run
from support.programs import binary_of

from sizeguard import measure, why
from sizeguard.analysis.why.reachability import network_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    return throwing.build_for_windows(tmp_path_factory.mktemp("pe"))


def chain_to(path, pattern):
    (found,) = why(measure(path, graph=True), pattern).binaries
    chain = found.chains[0]
    return chain.start, chain.links[0].name


@pytest.mark.parametrize(
    ("used", "user"),
    [
        ("in_catch", "catching"),
        ("in_filter", "filtering"),
        ("in_cleanup", "cleaning"),
        ("__C_specific_handler", "filtering"),
        ("in_compressed_catch", "compressed"),
        ("in_compressed_cleanup", "compressed"),
    ],
)
def test_a_function_keeps_what_its_exception_table_names(windows, used, user):
    assert chain_to(windows, used) == ("export", user)


def test_a_stripped_library_reaches_all_its_functions(windows, tmp_path):
    toolchains.run(tmp_path, f"llvm-strip {windows} -o bare.dll")
    network = network_of(binary_of(tmp_path / "bare.dll", graph=True))
    pieces = set(range(network.items.first_piece, network.items.count))
    assert len(pieces) >= 3
    assert not pieces & set(network.unexplained)


def test_mingw_keeps_the_type_that_a_function_catches(tmp_path):
    library = toolchains.build(
        tmp_path, "mingw", throwing.CATCHING, "void risky(int n) { if (n) throw n; }"
    )
    assert chain_to(library, "_ZTS6Caught") == ("export", "catching")
    assert chain_to(library, "__gxx_personality_seh0")[0] == "export"


def test_damaged_exception_tables_lose_chains_and_nothing_else(windows, tmp_path):
    assert not binary_of(windows, graph=True).notes
    content, damaged = windows.read_bytes(), tmp_path / "damaged.dll"
    rdata = lief.PE.parse(str(windows)).get_section(".rdata")
    magic = content.index(struct.pack("<I", 0x19930522))
    places, chance, starts = (
        range(magic, rdata.offset + rdata.virtual_size - 4),
        random.Random(1),
        [],
    )
    for place in (magic + 4, magic + 12, *chance.sample(places, 40)):  # two counts come first
        damaged.write_bytes(content[:place] + b"\xff\xff\xff\x7f" + content[place + 4 :])
        result = run("why", "in_catch", damaged, "--format", "json")
        assert result.code == 0 or "damaged.dll" in result.err
        if result.code == 0:
            starts.append(result.json["binaries"][0]["chains"][0]["start"])
            if place in (magic + 4, magic + 12):
                assert "exception tables could not be read" in result.err
    assert starts[:2] == ["unknown", "unknown"]
    assert "export" in starts


@pytest.mark.parametrize(("how", "start"), [("side", "export"), ("static", "table")])
def test_a_function_that_is_called_through_the_table_has_a_chain(tmp_path, how, start):
    module = wasm.build(tmp_path / "x.wasm", how)
    assert chain_to(module, "shapes::cube")[0] == start
    assert chain_to(module, "codec::parse")[0] == "export"
    assert "which function a call through the function table" in run("why", "shapes", module).out


def test_a_damaged_function_table_is_dropped_with_a_note(tmp_path):
    module = wasm.build(tmp_path / "x.wasm", "static")
    content, segment = module.read_bytes(), b"\x01\x00\x41\x01\x0b"  # one, that starts at slot 1
    assert content.count(segment + b"\x02") == 1
    module.write_bytes(content.replace(segment + b"\x02", segment + b"\x7f"))
    result = run("why", "shapes", module)
    assert result.code == 0
    assert "in x.wasm, its function table could not be read" in result.err
    assert chain_to(module, "codec::parse")[0] == "export"
    assert chain_to(module, "shapes::cube")[0] == "unknown"
