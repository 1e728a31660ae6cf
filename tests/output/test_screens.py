"""Whole screens, against the files in `screens`. `make screens` writes those again."""

import shutil
import zipfile
from pathlib import Path

import pytest
from support import command
from support.paths import DEMO_BUDGETS, DEMO_WHEEL, FIXTURE_BIN, FIXTURES
from support.repositories import NO_IDENTITY
from support.wheels import make_wheel

FOLDER = Path(__file__).with_name("screens")
SUFFIXES = {"terminal": "txt", "markdown": "md"}
OLD, NEW = (f"pkg-{version}-py3-none-linux_x86_64.whl" for version in ("1.0", "2.0"))
BUDGETS = """
[[budget]]
name = "wheel"
artifact = "pkg-*.whl"
max.file_size = "64 KiB"
max_growth.installed_size = "10%"

[[budget]]
name = "core"
binary = "libcore.so"
max.text_size = 600
max.exports = 30
dependencies.allow_new = false
"""
# The name of each screen, its command line and its exit status.
SCREENS = {
    "report-wheel": (f"report {DEMO_WHEEL.name}", 0),
    "report-stripped": ("report libsample-stripped.so", 0),
    "report-windows": ("report sample.dll", 0),
    "report-gpu": ("report libgpu.so", 0),
    "diff-wheels": (f"diff {OLD} {NEW}", 0),
    "diff-stripping": ("diff libsample.so libsample-stripped.so", 0),
    "diff-gpu": ("diff libgpu-old.so libgpu.so", 0),
    "check-pass": (f"check {DEMO_WHEEL.name} --budgets {DEMO_BUDGETS.name}", 0),
    "check-fail": (f"check {NEW} --base {OLD}", 1),
    "why": ("why *Graph* libsample.so", 0),
    "advise": (f"advise {DEMO_WHEEL.name}", 0),
    "steps": ("steps libdep.so libsample.so libsample-stripped.so", 0),
    "history-list": ("history list --store store", 0),
}
CASES = {
    f"{name}.{suffix}": (f"{line} --format {format}", status)
    for name, (line, status) in SCREENS.items()
    for format, suffix in SUFFIXES.items()
} | {
    f"comment-{verdict}.md": (f"comment {verdict}.json --dry-run", 0)
    for verdict in ("pass", "fail")
}


def run(folder, line, status=0):
    result = command.run(*line.split(), cwd=folder, env=NO_IDENTITY)
    assert result.code == status, result.err
    return result.out


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("screens")
    names = ("libdep.so", "libsample.so", "libsample-stripped.so", "sample.dll")
    libraries = [*(FIXTURE_BIN / name for name in names), *FIXTURES.glob("gpu/*.so")]
    for path in (DEMO_WHEEL, DEMO_BUDGETS, *libraries):
        shutil.copy(path, folder)
    (folder / "budgets.toml").write_text(BUDGETS)
    for number, (wheel, library) in enumerate([(OLD, "libdep.so"), (NEW, "libsample.so")], 1):
        members = {
            "pkg/__init__.py": b"from . import core\n",
            "pkg/libcore.so": (folder / library).read_bytes(),
            "pkg/data/table.csv": b"1,2\n" * 200 * number,
        }
        make_wheel(folder / wheel, members, zipfile.ZIP_STORED)  # the same size with any zlib
        when = f"--commit {str(number) * 40} --date 2024-0{number}-01"
        run(folder, f"history record {wheel} --store store {when}")
    for verdict in ("pass", "fail"):
        line, status = SCREENS[f"check-{verdict}"]
        run(folder, f"{line} --format json -o {verdict}.json", status)
    return folder


@pytest.mark.parametrize("name", CASES)
def test_the_screen_is_as_committed(name, folder, pytestconfig):
    screen = run(folder, *CASES[name])
    if pytestconfig.getoption("--write-screens"):
        (FOLDER / name).write_text(screen, "utf-8")
    expected = (FOLDER / name).read_text("utf-8")
    assert screen == expected, "if the change is meant, run `make screens` and read `git diff`"


def test_every_file_belongs_to_a_screen():
    assert {path.name for path in FOLDER.iterdir()} <= set(CASES)
