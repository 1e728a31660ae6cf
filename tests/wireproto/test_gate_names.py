"""The gate names the functions of the stripped libraries from their linker maps."""

import pytest
from support import ladder, llvm
from support.command import measure_binary
from support.paths import ROOT

pytestmark = pytest.mark.slow


def test_the_map_gives_each_function_the_size_in_the_twins_symbol_table():
    library = ladder.stage("split")
    binary = measure_binary(library, "--debug-file", library.with_name("maps"))
    twin = llvm.symbols(library.with_name("unstripped") / library.name)
    symbols = binary["symbols"]
    found = {
        name: size
        for name, part, size in zip(symbols["name"], symbols["part"], symbols["size"], strict=True)
        if size and binary["parts"][part]["class"] == "code"
    }
    assert (binary["stripped"], binary["names"]) == (True, "debug_file")
    assert found == {name: twin[name][1] for name in found}
    assert sum(found.values()) > 0.95 * binary["metrics"]["text_size"]


def test_the_wheel_passes_the_gate_with_its_maps(sizeguard):
    maps = ladder.stage("split").with_name("maps").relative_to(ROOT)
    assert f"--debug-file {maps}" in (ROOT / "Makefile").read_text()
    result = sizeguard("check", ladder.wheel(), "--debug-file", maps, cwd=ROOT)
    assert result.code == 0, result.out + result.err


def test_the_comment_of_a_failing_gate_names_hidden_functions(sizeguard):
    base, grown = ladder.stage("split"), ladder.stage("size-flags")
    check = ("check", grown, "--base", base, "--only", "wireproto-core", "--format", "markdown")
    maps = [part for path in (base, grown) for part in ("--debug-file", path.with_name("maps"))]
    named = sizeguard(*check, *maps, cwd=ROOT)
    assert named.code == 1, named.err
    assert "`wireproto::Printer::Fields` +" in named.out
    assert "inferred" not in named.out
    assert "Printer::Fields" not in sizeguard(*check, cwd=ROOT).out
