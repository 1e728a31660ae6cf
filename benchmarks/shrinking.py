"""`shrink` against the usual tools, and against the time that libdeflate alone needs."""

import os
import sys
import zipfile
from pathlib import Path

from support.real_wheels import download  # type: ignore[import-not-found]

import sizeguard
from benchmarks.markdown import head, result, row
from benchmarks.timing import SIZEGUARD, take_turns

_BY_HAND = """rm -rf tree by-hand.whl && unzip -q "$0" -d tree && cd tree &&
find . -name '*.so*' -exec strip --strip-unneeded {} + && zip -q -9 -r -D -X ../by-hand.whl ."""
_LIBDEFLATE = """import pathlib, deflate
for path in pathlib.Path("stripped").rglob("*"):
    path.is_file() and deflate.deflate_compress(path.read_bytes(), 12)"""


def table(folder: Path, rounds: int | None) -> None:
    head("Work", "sizeguard", "Against", "Its cost", "Outcome")
    wheel = download("uvloop==0.21.0", "manylinux2014_x86_64")
    shrink = (*SIZEGUARD, "shrink", "-o", "small")
    commands = {"ours": (*shrink, wheel), "theirs": ("sh", "-c", _BY_HAND, wheel)}
    ours, theirs = take_turns(commands, rounds or 9, folder).values()
    size, by_hand = (
        (folder / name).stat().st_size for name in (f"small/{wheel.name}", "by-hand.whl")
    )
    row(
        "`shrink` on uvloop",
        f"{ours}, {size:,} bytes",
        "unzip, strip and `zip -9`",
        f"{theirs}, {by_hand:,} bytes",
        f"{ours.seconds / theirs.seconds:.2f} times",
        "no slower, and smaller",
        result(ours.seconds <= theirs.seconds and size < by_hand),
    )

    cores = len(os.sched_getaffinity(0))
    wheel = download("pyarrow==18.1.0", "manylinux_2_28_x86_64")
    sizeguard.shrink(wheel, folder / "small", jobs=cores)
    with zipfile.ZipFile(folder / "small" / wheel.name) as archive:
        archive.extractall(folder / "stripped")
    commands = {"ours": (*shrink, wheel), "theirs": (sys.executable, "-c", _LIBDEFLATE)}
    ours, theirs = take_turns(commands, rounds or 1, folder).values()
    ratio = ours.seconds / (theirs.seconds / cores)
    against = f"libdeflate at level 12, divided by {cores} cores", f"{theirs.seconds / cores:.2f} s"
    row(
        "`shrink` on pyarrow",
        str(ours),
        *against,
        f"{ratio:.2f} times",
        "1.2 times",
        result(ratio <= 1.2),
    )
