"""Whatever string a binary holds is only text, in every command and every format."""

import csv
import io
import json
import re
import shutil

import pytest
from fuzzing import seeds
from support.in_process import run
from support.markup import Rendered
from support.paths import DEMO_WHEEL, FIXTURE_BIN, FIXTURES

from sizeguard import measure, to_json

MARK = "qzq"
# It starts as a formula does, and has each kind of markup with the mark in it.
ODD = f"={MARK}\x1b[2J\n::{MARK} ##[{MARK}]<{MARK}>|*{MARK}*`@{MARK}"
# The keys of a snapshot whose strings are taken from a binary.
_KEYS = (
    *("name", "names", "section", "dependencies", "soname", "compiler", "linker", "owner", "scope"),
    *("text", "texts", "version", "begins", "library", "target", "units", "libraries", "imports"),
)
_BUDGETS = """
[buckets]
all = { regex = '.' }

[[budget]]
name = "any"
binary = "*"
max.file_size = 1
max_growth.file_size = 1
exports.deny = ["*"]
symbols.deny = ["*"]
dependencies.deny = ["*"]
"""
_INPUTS = {
    "stripped": (seeds.PATHS[0], ()),
    "windows": (seeds.PATHS[3], ()),
    "wasteful": (seeds.WASTEFUL[0], ()),
    "dwarf": (FIXTURE_BIN / "libsample-dwarf.so", ()),
    "gpu": (FIXTURES / "gpu/libgpu.so", ()),
    DEMO_WHEEL.name: (DEMO_WHEEL, ()),
    "pdb": (seeds.PDB_IMAGE, seeds.PDB),
}
_GROUPINGS = ("namespace", "template", "symbol", "section")
COMMANDS = [
    *(f"report new.json --by {by}" for by in _GROUPINGS),
    *(f"diff old.json new.json --by {by}" for by in _GROUPINGS),
    "report new.json --all",
    "report new.json --bucket all",
    "report new.json --evidence ROW",
    "diff new.json old.json",
    "why * new.json",
    "advise new.json",
    "check new.json --base old.json",
    # One binary alone opens with a sentence about its largest row.
    *(f"report {name}.json" for name in ("stripped", "gpu", "pdb")),
    "diff stripped.json wasteful.json",
    "diff pdb.json gpu.json",
]


def marked(value, is_taken=False):
    if isinstance(value, dict):
        return {key: marked(item, key in _KEYS) for key, item in value.items()}
    if isinstance(value, list):
        return [marked(item, is_taken) for item in value]
    if not (is_taken and isinstance(value, str)) or value in (
        "",
        "exports",
        "symbols",
        "debug_file",
    ):
        return value
    # A mangled name has to stay one, so the odd text becomes its outermost scope.
    return f"_ZN{len(ODD)}{ODD}{value[3:]}" if value.startswith("_ZN") else ODD + value


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("strings")
    old, new = [], []
    for name, (path, debug) in _INPUTS.items():
        for artifacts, source, names in ((new, path, debug), (old, FIXTURE_BIN / "libdep.so", ())):
            copy = shutil.copyfile(source, folder / name)
            snapshot = measure(copy, debug_files=names, compile_units=True, graph=True)
            (artifact,) = (document := json.loads(to_json(snapshot)))["artifacts"]
            artifacts.append(artifact | {"binaries": marked(artifact["binaries"])})
    for name, artifacts in {"old": old, "new": new, **{a["name"]: [a] for a in new}}.items():
        (folder / f"{name}.json").write_text(json.dumps(document | {"artifacts": artifacts}))
    (folder / "budgets.toml").write_text(_BUDGETS)
    return folder


@pytest.fixture
def output(folder, monkeypatch):
    def of(command, format):
        arguments = [ODD + "demo" if word == "ROW" else word for word in command.split()]
        result = run(*arguments, "--format", format)
        assert result.code in (0, 1), result.err
        assert_inert(result.err)
        return result.out

    monkeypatch.chdir(folder)
    return of


def assert_inert(log):
    assert "\x1b" not in log
    assert "##[" not in log
    assert not re.search(r"(?m)^\s*::", log)


@pytest.mark.parametrize("command", COMMANDS)
def test_in_a_terminal_and_a_ci_log(output, command):
    assert_inert(text := output(command, "terminal"))
    assert MARK in text


def assert_in_code_spans(text):
    """Escapes would not do: GitHub still links an address, and notifies whom it mentions."""
    assert_inert(text)
    page = Rendered(text)
    assert any(MARK in code for code in page.code)
    assert [line for line in page.prose.splitlines() if MARK in line] == []
    assert MARK not in page.tags


@pytest.mark.parametrize("command", COMMANDS)
def test_in_markdown(output, command):
    assert_in_code_spans(output(command, "markdown"))


def test_in_a_comment(output, tmp_path):
    (tmp_path / "result.json").write_text(output("check new.json --base old.json", "json"))
    assert_in_code_spans(run("comment", tmp_path / "result.json", "--dry-run").out)


@pytest.mark.parametrize("command", [c for c in COMMANDS if "--evidence" not in c])
def test_in_csv(output, command):
    assert_inert(text := output(command, "csv"))
    header, *rows = csv.reader(io.StringIO(text))
    assert {len(row) for row in rows} == {len(header)}
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith("=")]


@pytest.mark.parametrize("command", ["report new.json", "diff old.json new.json"])
def test_in_html_it_opens_no_tag(output, command):
    assert f"<{MARK}" not in output(command, "html")


def test_in_an_error_about_a_section(sizeguard, tmp_path):
    content = (FIXTURE_BIN / "sample.dll").read_bytes()
    (tmp_path / "cut.dll").write_bytes(content.replace(b".text\0\0\0", b"\x1b\n::##[x")[:1100])
    result = sizeguard("report", tmp_path / "cut.dll")
    assert (result.code, "[x" in result.err) == (2, True)
    assert_inert(result.err)
