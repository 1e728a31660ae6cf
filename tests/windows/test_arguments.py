"""What Windows and its shells leave to the program: wildcards, `~` and closed pipes."""

import shutil

import pytest
from support import pdbs

# The pipe has to be one of Windows. Its reader is gone before the command starts.
WITHOUT_A_READER = """
import os, subprocess, sys
reading, writing = os.pipe()
os.close(reading)
command = [sys.executable, "-m", "sizeguard", *sys.argv[1:]]
sys.exit(subprocess.run(command, stdout=writing, stderr=writing).returncode)
"""


@pytest.mark.parametrize(
    ("limit", "arguments", "status"),
    [
        ("1 MiB", ["check", "new 新", "-j1"], 0),
        ("10 KiB", ["check", "new 新", "-j1"], 1),
        ("1 MiB", ["--help"], 0),
    ],
)
def test_a_closed_pipe_leaves_the_verdict(windows, limit, arguments, status):
    windows.limit(limit)
    assert windows.start(windows.python, "-c", WITHOUT_A_READER, *arguments).code == status


def test_a_pattern_stays_as_it_was_typed(windows):
    pattern = r"~Parser\?f@@YAX$$QEAH@Z%OS%"
    done = windows("why", pattern, r"bin\süb 子\libsample.so", "-j", 1, status=2)
    assert pattern in done.err


def test_wildcards_are_expanded_after_an_equals_sign(windows):
    pdbs.build(windows.folder / "built")
    (windows.folder / "sym 符").mkdir()
    shutil.move(windows.folder / "built" / "demo.pdb", windows.folder / "sym 符")
    report = ("report", "--format", "json", "-j", 1)
    found = windows(*report, r"built\*.dll", r"--debug-file=sym 符\*.pdb")
    assert "my_shapes" in found.out
    expected = windows.linux(*report, "built/demo.dll", "--debug-file=sym 符/demo.pdb")
    assert found.json == expected.json


def test_the_home_folder_and_a_long_path_take_wildcards(windows):
    paths = (r"~\old\*1.0*", rf"\\?\{windows.path(windows.folder)}\new*\*.whl")
    done = windows.with_variable(
        "USERPROFILE", windows.folder, "report", *paths, "--format=json", "-j1"
    )
    assert sorted(a["name"].split("-")[1] for a in done.json["artifacts"]) == ["1.0", "2.0"]


@pytest.mark.parametrize(
    "output",
    [
        ("-o", r"old\*.whl"),
        (r"--junit=old\*1.0*",),
        ("-o", r"NEW 新\DEMO-2.0-py3-none-win_amd64.whl"),
    ],
)
def test_an_output_never_replaces_a_wheel(windows, output):
    windows.limit("1 MiB")
    before = {file: file.read_bytes() for file in windows.folder.rglob("*.whl")}
    windows("check", r"new 新\*.whl", *output, status=2)
    assert {file: file.read_bytes() for file in windows.folder.rglob("*.whl")} == before
