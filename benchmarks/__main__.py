"""`python -m benchmarks [LIBRARY...]` prints the tables of docs/performance.md.

Any libraries given, such as torch's `libtorch_cpu.so`, join the table of large libraries.
"""

import csv
import io
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from benchmarks.generated import generated_library
from benchmarks.timing import SIZEGUARD, Command, take_turns
from sizeguard import Binary, measure

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 7
LIBARROW_SYMBOLS = 115_000
_BINUTILS = 'size -A "$0"; readelf --dyn-syms -W "$0"; nm -S --size-sort --demangle "$0"'
_BUDGETS = """
[[budget]]
name = "wheel"
max.file_size = "100 MiB"
[[budget]]
name = "binaries"
binary = "*"
max.file_size = "100 MiB"
max.exports = 50_000
"""


def compare(work: str, ours: Command, peers: dict[str, tuple[Command, float]], cwd: Path) -> None:
    """Each peer comes with the largest ratio of our time to its time that meets the target."""
    costs = take_turns({"": ours} | {name: peer[0] for name, peer in peers.items()}, ROUNDS, cwd)
    for name, (_, most) in peers.items():
        ratio = costs[""].seconds / costs[name].seconds
        figures = [
            f"{cost.seconds:.2f} s, {cost.mebibytes:.0f} MiB" for cost in (costs[""], costs[name])
        ]
        row(
            work,
            figures[0],
            name,
            figures[1],
            f"{ratio:.2f}",
            f"{most:g}",
            "met" if ratio <= most else "**missed**",
        )


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def table(*headers: str) -> None:
    print()
    row(*headers)
    print("|---" * len(headers) + "|")


def against_peers(folder: Path) -> Path:
    """Return libarrow, which it unpacks."""
    sys.path.insert(0, str(ROOT / "tests"))
    from support.real_wheels import download  # type: ignore[import-not-found]

    platforms = ("manylinux_2_28_x86_64", "macosx_12_0_arm64", "win_amd64")
    linux, macos, windows = (download("pyarrow==18.1.0", platform) for platform in platforms)
    scipy = download("scipy==1.14.1", "manylinux2014_x86_64")
    with zipfile.ZipFile(linux) as wheel:
        libarrow, small = (
            Path(wheel.extract(f"pyarrow/lib{name}.so.1801", folder))
            for name in ("arrow", "arrow_dataset")
        )
    subprocess.run(["strip", "--strip-unneeded", small], check=True)
    (folder / "limits.toml").write_text(_BUDGETS)

    report, python = (*SIZEGUARD, "report"), sys.executable
    native: dict[str, tuple[Command, float]] = {"binutils": (["sh", "-c", _BINUTILS, libarrow], 1)}
    if shutil.which("bloaty"):
        native["Bloaty"] = (["bloaty", "-d", "symbols", libarrow], 0.2)
    imports = [python, "-c", "import click, rich.console, elftools.elf.elffile"]
    table("Work", "sizeguard", "Against", "Its cost", "Ratio", "At most", "Target")
    compare("`report` on libarrow", [*report, libarrow], native, folder)
    for work, command, wheel_path, most in (
        (
            "`check` on the pyarrow wheel",
            (*SIZEGUARD, "check", "--budgets", "limits.toml"),
            linux,
            1.5,
        ),
        ("`report` on the scipy wheel", report, scipy, 4),
    ):
        unzipping = [python, "-m", "zipfile", "-t", wheel_path]
        compare(work, [*command, wheel_path], {"`zipfile -t`": (unzipping, most)}, folder)
    compare(
        "`report` on a stripped library", [*report, small], {"three imports": (imports, 2)}, folder
    )
    for system, other in (("macOS", macos), ("Windows", windows)):
        compare(
            f"`report` on pyarrow for {system}",
            [*report, other],
            {"the Linux wheel": ([*report, linux], 2)},
            folder,
        )
    return libarrow


def at_scale(libraries: list[Path], folder: Path) -> None:
    table("Library", "Symbols", "Time", "Memory", "For each symbol")
    costs = take_turns({path.name: [*SIZEGUARD, "report", path] for path in libraries}, 3, folder)
    for path in libraries:
        symbols = _binary(path).symbols
        count, cost = len(symbols.name) if symbols else 1, costs[path.name]
        each = f"{cost.seconds / count * 1e6:.1f} µs, {cost.mebibytes * 2**20 / count:,.0f} bytes"
        row(
            f"`{path.name}`",
            f"{count:,}",
            f"{cost.seconds:.2f} s",
            f"{cost.mebibytes:.0f} MiB",
            each,
        )


def named_shares(library: Path) -> None:
    binary = _binary(library)
    named = {"sizeguard": binary.named_size or 0}
    if shutil.which("bloaty"):
        command = ["bloaty", "-d", "symbols", "-n", "0", "--csv", str(library)]
        rows = csv.DictReader(io.StringIO(subprocess.check_output(command, text=True)))
        named["Bloaty"] = sum(int(r["filesize"]) for r in rows if not r["symbols"].startswith("["))
    table("Tool", f"Bytes of `{library.name}` with a symbol's name")
    for tool, size in named.items():
        row(tool, f"{size / binary.metrics.file_size:.1%}")


def _binary(path: Path) -> Binary:
    return measure(path).artifacts[0].binaries[0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        libarrow = against_peers(Path(scratch))
        named_shares(libarrow)
        generated = [
            generated_library(ROOT / ".cache" / "generated", n * LIBARROW_SYMBOLS) for n in (1, 10)
        ]
        at_scale(
            [libarrow, *generated, *(Path(name).resolve() for name in sys.argv[1:])], Path(scratch)
        )
