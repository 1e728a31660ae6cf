"""Time and memory on public wheels, against the tools that one would use instead."""

import csv
import io
import shutil
import subprocess
import sys
from pathlib import Path

from support.real_wheels import download  # type: ignore[import-not-found]

from benchmarks.accuracy.samples import ARROW, LINUX, LINUX_2_28, WINDOWS, Sample
from benchmarks.markdown import head, result, row
from benchmarks.timing import SIZEGUARD, Command, Cost, take_turns
from sizeguard import measure

_REPORT = (*SIZEGUARD, "report")
_BLOATY = ("bloaty", "-d", "symbols")
_BINUTILS = 'size -A "$0"; readelf --dyn-syms -W "$0"; nm -S --size-sort --demangle "$0"'
_IMPORTS = (sys.executable, "-c", "import click, rich.console, elftools.elf.elffile")
_NO_BLOATY = "`bloaty` is not on PATH"
_BUDGETS = """
[[budget]]
name = "wheel"
max.file_size = "100 MiB"
[[budget]]
name = "binaries"
binary = "*"
{limit}
max.exports = 50_000
"""


def table(folder: Path, rounds: int | None, torch: Path | None) -> None:
    """Without `rounds`, the slower a row is, the fewer it gets."""
    head("Work", "sizeguard", "Against", "Its cost", "Outcome")
    _libarrow(folder, rounds or 3)
    _torch(folder, rounds or 1, torch)
    _wheels(folder, rounds or 5)
    _small_library(folder, rounds or 15)
    for platform in (LINUX_2_28, WINDOWS):
        _inference(folder, rounds or 5, Sample("onnxruntime==1.20.1", platform))
    _source_files(folder, rounds or 9)


def _libarrow(folder: Path, rounds: int) -> None:
    work, library = "`report` on libarrow", ARROW.extracted(folder)
    commands: dict[str, Command] = {
        "ours": [*_REPORT, library],
        "binutils": ["sh", "-ec", _BINUTILS, library],
    }
    costs = take_turns(commands | _bloaty(library), rounds, folder)
    _faster_than_bloaty(work, costs, least=7)
    _ratio(work, costs["ours"], "binutils", costs["binutils"], most=0.8)
    _memory(work, costs["ours"], most=200)
    _named_share(library)


def _torch(folder: Path, rounds: int, library: Path | None) -> None:
    work, least, most = "`report` on `libtorch_cpu.so`", 10, 600
    if library is None:
        _unmeasured(work, f"{least} times faster, {most} MiB", "its path was not given")
        return
    costs = take_turns({"ours": [*_REPORT, library], **_bloaty(library)}, rounds, folder)
    _faster_than_bloaty(work, costs, least)
    _memory(work, costs["ours"], most)


def _wheels(folder: Path, rounds: int) -> None:
    old, new = (download(f"pyarrow=={version}", LINUX_2_28) for version in ("17.0.0", "18.1.0"))
    scipy = download("scipy==1.14.1", LINUX)
    passing = _check(folder, new, 'max.file_size = "100 MiB"')
    failing = _check(folder, new, 'max.text_size = "1 MiB"')
    for work, command, most in (
        ("`check` on the pyarrow wheel", passing, 0.8),
        ("The same, with a `text_size` limit of 1 MiB that many binaries break", failing, 4),
        ("`diff` of pyarrow 17.0.0 and 18.1.0", [*SIZEGUARD, "diff", old, new], 7),
        ("`report` on the scipy wheel", [*_REPORT, scipy], 3),
    ):
        commands = {"ours": command, "zip": [sys.executable, "-m", "zipfile", "-t", command[-1]]}
        costs = take_turns(commands, rounds, folder, failing=["ours"] * (command is failing))
        _ratio(work, costs["ours"], "`zipfile -t`", costs["zip"], most)


def _small_library(folder: Path, rounds: int) -> None:
    library = ARROW._replace(member="*/libarrow_dataset.so*").extracted(folder)
    subprocess.run(["strip", "--strip-unneeded", library], check=True)
    costs = take_turns({"ours": [*_REPORT, library], "imports": _IMPORTS}, rounds, folder)
    work = "`report` on a small stripped library"
    _ratio(work, costs["ours"], "three imports", costs["imports"], most=2.5)


def _inference(folder: Path, rounds: int, sample: Sample) -> None:
    report: Command = [*_REPORT, sample.extracted(folder)]
    costs = take_turns({"ours": report, "exact": [*report, "--no-infer"]}, rounds, folder)
    ours, exact = costs.values()
    ratio, more = ours.seconds / exact.seconds, ours.seconds - exact.seconds
    cells = (str(ours), "`--no-infer`", str(exact), f"{ratio:.2f} times, {more:+.2f} s")
    target = "2 times, or under 1 s more"
    row(f"`report` on {sample.title}", *cells, target, result(ratio <= 2 or more < 1))


def _source_files(folder: Path, rounds: int) -> None:
    report: Command = [*_REPORT, Sample("kiwisolver==1.4.8", LINUX).extracted(folder)]
    commands = {"ours": [*report, "--by", "sourcefile"], "plain": report}
    ours, plain = take_turns(commands, rounds, folder).values()
    _ratio("`report --by sourcefile` on kiwisolver", ours, "a plain one", plain, most=5)


def _check(folder: Path, wheel: Path, limit: str) -> Command:
    budgets = folder / f"{limit.split()[0]}.toml"
    budgets.write_text(_BUDGETS.format(limit=limit))
    return [*SIZEGUARD, "check", "--budgets", budgets, wheel]


def _bloaty(library: Path) -> dict[str, Command]:
    return {"Bloaty": [*_BLOATY, library]} if shutil.which("bloaty") else {}


def _faster_than_bloaty(work: str, costs: dict[str, Cost], least: int) -> None:
    target = f"{least} times faster"
    if "Bloaty" not in costs:
        _unmeasured(work, target, _NO_BLOATY)
        return
    times = costs["Bloaty"].seconds / costs["ours"].seconds
    cells = (str(costs["ours"]), "Bloaty", str(costs["Bloaty"]), f"{times:.1f} times faster")
    row(work, *cells, target, result(times >= least))


def _named_share(library: Path) -> None:
    work, target = "Bytes of libarrow with a symbol's name", "at least Bloaty's"
    if not shutil.which("bloaty"):
        _unmeasured(work, target, _NO_BLOATY)
        return
    ours = measure(library).artifacts[0].binaries[0].named_size or 0
    listing = subprocess.check_output([*_BLOATY, "-n", "0", "--csv", library], text=True)
    rows = csv.DictReader(io.StringIO(listing))
    theirs = sum(int(r["filesize"]) for r in rows if not r["symbols"].startswith("["))
    shares = [f"{size / library.stat().st_size:.1%}" for size in (ours, theirs)]
    cells = (shares[0], "Bloaty", shares[1], f"{ours - theirs:+,} bytes")
    row(work, *cells, target, result(ours >= theirs))


def _ratio(work: str, ours: Cost, peer: str, theirs: Cost, most: float) -> None:
    ratio = ours.seconds / theirs.seconds
    cells = (str(ours), peer, str(theirs), f"{ratio:.2f} times")
    row(work, *cells, f"{most:g} times", result(ratio <= most))


def _memory(work: str, ours: Cost, most: int) -> None:
    cells = (str(ours), "", "", f"{ours.mebibytes:.0f} MiB")
    row(work, *cells, f"{most} MiB", result(ours.mebibytes <= most))


def _unmeasured(work: str, target: str, cause: str) -> None:
    row(work, "", "", "", "", target, f"**not measured**: {cause}")
