"""Go programs built with `-s -w`, against `go tool nm` on a twin with symbols."""

import re
import subprocess

import pytest
from support import go
from support.programs import binary_of, image_of, program_of, rows_of

from sizeguard.formats.tables import as_column
from sizeguard.measuring.passes.golang import go_program
from sizeguard.measuring.program.table import Reason
from sizeguard.symbols.names import STANDARD_LIBRARY, go_package


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "mode"),
    [
        ("linux/amd64", "exe"),
        ("linux/amd64", "pie"),
        ("linux/amd64", "c-shared"),
        ("linux/arm64", "exe"),
        ("darwin/arm64", "default"),
        ("windows/amd64", "default"),
        ("windows/386", "default"),
    ],
)
def test_a_stripped_program_keeps_its_functions_packages_and_versions(tmp_path, target, mode):
    twin = go.build(tmp_path, target, "twin", f"-buildmode={mode}", "-ldflags=-w")
    path = go.build(tmp_path, target, "tool", f"-buildmode={mode}", "-ldflags=-s -w")
    if target.startswith("darwin"):  # where `-s` keeps the symbols before Go 1.22
        subprocess.run(["llvm-strip", path], check=True)
    listing = re.findall(r"(\w+) +(\d+) [Tt] (.+)", go.run(tmp_path, "tool", "nm", "-size", twin))
    true = {name.removesuffix(".abi0"): (int(at, 16), int(size)) for at, size, name in listing}
    shift = true["main.main"][0]
    sizes = dict(sorted((int(at, 16) - shift, int(size)) for at, size, _ in listing))
    names = {(int(at, 16) - shift, comparable(name)) for at, _, name in listing}

    program = program_of(path)
    rows = rows_of(program, Reason.GO_TABLE)
    shift = next(address for name, address, _ in rows if name == "main.main")
    assert len(rows) > 0.95 * len(sizes) > 900  # the rest are markers and C
    assert {(address - shift, comparable(name)) for name, address, _ in rows} - names == set()
    # Only ELF's symbols have sizes. In the other formats they run on to the next.
    assert [row for row in rows if not -32 < row[2] - sizes[row[1] - shift] < 32] == []

    binary = binary_of(path, infer=False)
    assert not binary.notes
    version = go.run(tmp_path, "env", "GOVERSION").strip()
    assert {(e.owner, e.scope, e.version) for e in binary.evidence} >= {
        ("example.com/tool", "main", "(devel)"),
        ("example.com/tool", "example.com/tool/inner", "(devel)"),
        ("example.org/yaml.v3", "example.org/yaml.v3", "v1.2.3"),
        (STANDARD_LIBRARY, "runtime", version),
    }
    modules = {"example.com/tool", "example.org/yaml.v3", STANDARD_LIBRARY}
    assert {e.owner for e in binary.evidence if e.kind == "go package"} == modules
    assert modules <= {row.name for row in binary.groups}
    assert "main.main" in binary.pieces.name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "word", "more_words"), [("linux/amd64", 8, 5), ("linux/386", 4, 2)]
)
def test_the_data_of_functions_is_found_wherever_the_module_record_points_at_it(
    tmp_path, target, word, more_words
):
    """Releases of Go add fields before that pointer, which is then among other pointers."""
    path = go.build(tmp_path, target, "tool", "-ldflags=-w")
    listing = re.findall(r"(\w+) \w (.+)", go.run(tmp_path, "tool", "nm", path))
    symbols = {name.replace("go:", "go."): int(address, 16) for address, name in listing}
    image = image_of(path)
    expected = go_program(image).records.tolist()
    assert symbols["go.func.*"] in expected

    data = bytearray(path.read_bytes())
    (record,) = image.space.locate(as_column([symbols["runtime.firstmoduledata"]])).offsets
    at = data.index(symbols["go.func.*"].to_bytes(word, "little"), record)
    another_pointer = symbols["runtime.types"].to_bytes(word, "little")
    data[at : at + word * (more_words + 1)] = another_pointer * more_words + data[at : at + word]
    (moved := tmp_path / "moved").write_bytes(data)
    assert go_program(image_of(moved)).records.tolist() == expected


def comparable(name):
    """The table has no type arguments and no ABI, and symbols are respelled."""
    return re.sub(r"\[.*\]", "[]", name.removesuffix(".abi0").lstrip("_")).replace("·", ".")


@pytest.mark.parametrize(
    ("name", "package"),
    [
        ("main.main.func1", "main"),
        ("net/http.(*Server).Serve", "net/http"),
        ("gopkg.in/yaml%2ev3.(*parser).peek", "gopkg.in/yaml.v3"),
        ("github.com/a/b.v2/c.F", "github.com/a/b.v2/c"),
        ("slices.Sort[go.shape.[]example.com/x/y.T]", "slices"),
        ("example.com/x.(*List[example.org/y.T]).Push", "example.com/x"),
        ("type:.eq.example.com/x.Pair", "example.com/x"),
        ("type..eq.example.com/x.Pair", "example.com/x"),
        ("type:.eq.[3]example.com/x.Pair", "example.com/x"),
        ("type:.hash.net/netip.Addr", "net/netip"),
        ("type:.eq.struct { a example.com/x.T; b int }", "runtime"),
        ("type:.eq.[2]interface {}", "runtime"),
        ("go:buildid", "runtime"),
        ("go.buildid", "runtime"),
        ("go.uber.org/zap.New", "go.uber.org/zap"),
        ("go%2eopencensus%2eio.Version", "go.opencensus.io"),
        ("_rt0_amd64_linux", "runtime"),
    ],
)
def test_a_function_belongs_to_the_package_that_defines_it(name, package):
    assert go_package(name) == package
