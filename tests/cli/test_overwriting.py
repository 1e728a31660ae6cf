"""No output lands on an input, on the budget file, or on any binary or archive."""

import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from fuzzing.containers import tarred
from support import command
from support.in_process import run
from support.paths import DEMO_WHEEL, FIXTURE_BIN

from sizeguard.cli import COMMANDS, sizeguard
from sizeguard.cli.overwriting import StoreSpec, Written

RECORD = "history record dist --commit 1234567 --store"
WRITERS = [
    *(f"{start} {option}" for option in ("-o", "--summary") for start in (
        "report dist", "check dist", "diff dist dist", "why x dist", "steps dist dist",
        "advise dist", "history list --store store",
    )),
    "check dist --junit",
    "check missing.whl --junit",
    "dashboard --store store -o",
    "history export --store store -o",
    "comment result.json --dry-run --summary",
    "budget init dist --force --budgets",
    RECORD,
]  # fmt: skip


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name in ("dist", "saved", "maps"):
            os.mkdir(name)
        shutil.copy(FIXTURE_BIN / "libdep.so", "dist/a.so")
        shutil.copy(FIXTURE_BIN / "libdep.so", "dist/b.so")
        shutil.copy(DEMO_WHEEL, "wheel.txt")
        Path("tar.json.gz").write_bytes(gzip.compress(tarred({"a": b"a"})))
        Path("a.pdb").write_bytes(b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0")
        Path("maps/a.map").write_text("# Path: a.dylib\n# Arch: arm64\n# Object files:\n")
        Path("budgets.toml").write_text('[[budget]]\nname = "b"\nmax.file_size = "9 MiB"\n')
        Path("m.json").write_text('[{"name": "p", "unit": "ms", "value": 1}]')
        for line in (
            "report dist --format json -o saved/base.json",
            "check dist --format json -o result.json",
            f"{RECORD} store",
        ):
            assert run(*line.split()).code == 0
    return folder


@pytest.fixture(autouse=True)
def project(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "project"))


def assert_refused(line, saying):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before, result = files(), run(*line.split())
    assert (result.code, result.out) == (2, "")
    assert saying in result.err
    assert files() == before


@pytest.mark.parametrize("writer", WRITERS)
def test_no_option_writes_over_a_binary_or_the_budget_file(writer):
    os.symlink("dist/a.so", "link")
    for victim in ("dist/a.so", "link", "wheel.txt", "tar.json.gz", "a.pdb"):
        assert_refused(f"{writer} {victim}", f"{victim} is ")
    if "init" not in writer:
        assert_refused(f"{writer} budgets.toml", "budgets.toml is ")


@pytest.mark.parametrize(
    ("line", "what"),
    [
        ("check --junit dist/a.so dist/b.so", "a binary"),
        ("check dist --measurements m.json -o m.json", "an input"),
        ("check dist --measurements m.json --junit hard", "an input"),
        ("check dist --base saved/base.json -o dist/../saved/base.json", "an input"),
        ("check dist --base saved -o saved/base.json", "an input"),
        ("report saved -o saved/base.json", "an input"),
        ("check dist --budgets new.toml -o new.toml", "an input"),
        ("check dist --debug-file maps -o maps/a.map", "a linker map"),
        ("check dist -o out --junit ./out", "the output of"),
        ("report dist -o out --summary dangling", "the output of"),
        ("comment . --dry-run --summary result.json", "a JSON document"),
        ("check dist --store store -o store/sizeguard-store.json", "part of the store"),
        ("dashboard --store store -o store/records/x", "part of the store"),
        ("budget init dist --measurements m.json --force --budgets m.json", "an input"),
    ],
)
def test_what_a_command_reads_or_writes_otherwise_is_refused(line, what):
    os.link("m.json", "hard")
    os.symlink("out", "dangling")
    assert_refused(line, what)


@pytest.mark.slow
def test_an_export_list_does_not_replace_a_binary():
    names = ("PyInit_m", *(f"spare_{number}" for number in range(400)))
    Path("m.c").write_text("".join(f"int {name}(void) {{ return 1; }}" for name in names))
    subprocess.run(["gcc", "-shared", "-fPIC", "m.c", "-o", "m.so"], check=True)
    line = ("advise", "m.so", "--write-exports")
    assert run(*line, "lists").code == run(*line, "lists").code == 0
    (written,) = Path("lists").iterdir()
    shutil.copy("wheel.txt", written)
    assert (run(*line, "lists").code, written.read_bytes()) == (2, DEMO_WHEEL.read_bytes())


@pytest.mark.parametrize(
    "line",
    [
        "check dist --format json -o dist/result.json --junit dist/report.xml --summary dist/s.md",
        "report dist --format json -o dist/snapshot.json.gz",
        "check saved --format json -o saved/result.json",
        "dashboard --store store -o store/index.html",
        "check dist -o /dev/null --junit /dev/null",
        "budget init dist --force --budgets budgets.toml",
    ],
)
def test_our_own_earlier_output_is_replaced(line):
    assert [run(*line.split()).code for _ in range(2)] == [0, 0]


def test_a_redirected_stdout_is_added_to():
    Path("log").write_text("earlier\n")
    line = ["check", "dist", "--format", "csv", "-o", "/dev/stdout", "--junit", "/dev/stdout"]
    with open("log", "a") as log:
        program = [sys.executable, "-m", "sizeguard", *line]
        subprocess.run(program, stdout=log, env=command.environment(), check=True)
    text = Path("log").read_text()
    assert text.startswith("earlier\nbudget,")
    assert text.endswith("</testsuites>\n")


def test_every_path_option_is_a_known_input_or_has_a_type_that_writes():
    commands = [sizeguard.get_command(None, name) for name in COMMANDS]
    commands += [inner for item in commands for inner in getattr(item, "commands", {}).values()]
    unchecked = {
        option.opts[-1]
        for item in commands
        for option in item.params
        if isinstance(option, click.Option)
        and (isinstance(option.type, click.Path) or option.metavar in ("STORE", "FILE", "DIR"))
        and not isinstance(option.type, Written | StoreSpec)
    }
    assert unchecked == {"--base", "--budgets", "--debug-file", "--measurements"}
