"""A small store with growth, a raised limit, a new toolchain and an odd name."""

import json

from support.command import run
from support.paths import FIXTURE_BIN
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
