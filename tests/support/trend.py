"""Small stores: growth with odd names, published releases, and raised limits."""

import json
import shutil
from contextlib import chdir

from support import in_process
from support.command import run
from support.paths import FIXTURE_BIN
from support.real_wheels import download
from support.wheels import make_wheel

ODD = "<img src=x onerror=alert(1)>%{y}"
COMMITS = [digit * 40 for digit in "123"]
LIBRARIES = [FIXTURE_BIN / name for name in ("libdep.so", "libsample.so", "libsample-gnu.so")]
_BUDGET = '[[budget]]\nname = "core"\nbinary = "libx*"\nmax.file_size = "4 KiB"\n'


def record_trend(folder):
    """Three releases of one wheel, the last one beside a wheel for Windows. Returns the store."""
    (folder / "budgets.toml").write_text(_BUDGET)
    for number, (commit, library) in enumerate(zip(COMMITS, LIBRARIES, strict=True), 1):
        dist = folder / f"dist{number}"
        members = {
            f"pkg/libx-{str(number) * 8}.so.{number}": library.read_bytes(),
            ODD: b"x" * 900 * number,
        }
        make_wheel(dist / f"pkg-{number}.0-cp31{number}-abi3-linux_x86_64.whl", members)
        if number == 3:
            make_wheel(
                dist / "pkg-3.0-py3-none-win_amd64.whl",
                {"x.dll": (FIXTURE_BIN / "sample.dll").read_bytes()},
            )
        (folder / "figures.json").write_text(
            json.dumps([{"name": ODD, "unit": "<b>", "value": number}])
        )
        results = [
            run("budget", "accept", dist, "--reason", f"<b>graphs</b> {number}", cwd=folder),
            run(
                *("history", "record", dist, "--store", "store", "--measurements", "figures.json"),
                *("--commit", commit, "--date", f"2024-0{number}-01T00:00:00Z"),
                cwd=folder,
                env={
                    "GITHUB_ACTIONS": "true",
                    "GITHUB_SERVER_URL": "https://git.example",
                    "GITHUB_REPOSITORY": "o/r",
                },
            ),
        ]
        assert [result.code for result in results] == [0, 0], results
    return folder / "store"


# Small stripped wheels. The last is left out for macOS, which is then no longer built.
RELEASES = {
    "manylinux2014_x86_64": ("3.9.15", "3.10.12", "3.10.15"),
    "win_amd64": ("3.9.15", "3.10.12", "3.10.15"),
    "macosx_10_15_universal2": ("3.9.15", "3.10.12"),
}


def release(version, platform):
    return download(f"orjson=={version}", platform)


def record_releases(folder):
    """Backfills orjson. Returns the store."""
    (wheels := folder / "wheels").mkdir()
    for platform, versions in RELEASES.items():
        for version in versions:
            shutil.copy(release(version, platform), wheels)
    result = run("history", "backfill", wheels, "--store", folder / "store")
    assert result.code == 0, result.err
    return folder / "store"


LONG_REASON = (
    "The parser for graphs now ships in the core library, because every one of our bindings "
    "needs it and loading it separately cost more than it saved."
)


def _budget(limit, *raises):
    table = (
        '[[budget.raises]]\nrule = "max.file_size"\ndate = {}\nold = {}\nnew = {}\nreason = "{}"\n'
    )
    head = f'[[budget]]\nname = "core"\nbinary = "libx*"\nmax.file_size = {limit}\n'
    return head + "".join(table.format(*item) for item in raises)


def record_raises(folder):
    """A lone library. One commit has two raises, the next drops them, and the last tells none."""
    budgets = [
        _budget(4000),
        _budget(
            9500,
            ("2024-01-20", 4000, 6000, "Room for tensors"),
            ("2024-01-21", 6000, 9500, LONG_REASON),
        ),
        _budget(12000),
    ]
    with chdir(folder):
        for number, (commit, library, budget) in enumerate(
            zip(COMMITS, LIBRARIES, budgets, strict=True), 1
        ):
            shutil.copy(library, "libx.so")
            (folder / "budgets.toml").write_text(budget)
            when = ("--commit", commit, "--date", f"2024-0{number}-01")
            result = in_process.run("history", "record", "libx.so", "--store", "store", *when)
            assert result.code == 0, result.err
    return folder / "store"
