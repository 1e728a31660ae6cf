"""How a history branch grows: `python -m benchmarks.history WHEEL [COMMITS]`.

With `--once WHEEL...`, what one commit of those wheels takes.
"""

import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from msgspec.structs import replace

from benchmarks.timing import SIZEGUARD, take_turns
from sizeguard import Binary, Snapshot, measure
from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.summary import summarize
from sizeguard.history.provenance import provenance_of
from sizeguard.history.recording import record_build
from sizeguard.history.store import open_store
from sizeguard.snapshot.model import Symbols

STORE = "git:sizes"
_BUDGETS = '[[budget]]\nname = "growth"\nmax_growth.file_size = "50%"\n'


def git(*arguments: str, feed: str | None = None) -> str:
    identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
    command = ["git", *identity, *arguments]
    return subprocess.run(command, input=feed, check=True, capture_output=True, text=True).stdout


def small_changes(snapshot: Snapshot) -> Iterator[Snapshot]:
    """Each commit adds a function to one library, resizes five, and gives it a new build id."""
    chance = random.Random(0)
    (artifact,) = snapshot.artifacts
    while True:
        binaries = list(artifact.binaries)
        index = chance.randrange(len(binaries))
        before, binaries[index] = binaries[index], _edited(binaries[index], chance)
        grown = binaries[index].metrics.file_size - before.metrics.file_size
        metrics = replace(
            artifact.metrics,
            file_size=artifact.metrics.file_size + grown // 3,
            installed_size=artifact.metrics.installed_size + grown,
        )
        members = [
            replace(member, size=member.size + grown, crc32=chance.getrandbits(32))
            if member.path == before.path
            else member
            for member in artifact.members
        ]
        artifact = replace(artifact, binaries=binaries, members=members, metrics=metrics)
        yield replace(snapshot, artifacts=[artifact])


def _edited(binary: Binary, chance: random.Random) -> Binary:
    assert binary.symbols
    symbols = Symbols(*(list(getattr(binary.symbols, name)) for name in Symbols.__struct_fields__))
    text = next(index for index, part in enumerate(binary.parts) if part.section == ".text")
    name = f"_ZN9wireproto9Added{chance.getrandbits(16):04x}Ev"
    added = {"name": name, "part": text, "size": 40, "exported": False}
    for field in Symbols.__struct_fields__:
        if column := getattr(symbols, field):
            column.append(added.get(field, 0))
    code = [row for row, part in enumerate(symbols.part) if part == text]
    for row in chance.choices(code, k=5):
        symbols.size[row] += chance.randrange(1, 30)
        symbols.fingerprint[row] = chance.getrandbits(32)
    grown = sum(symbols.size) - sum(binary.symbols.size)
    parts = list(binary.parts)
    parts[text] = replace(parts[text], size=parts[text].size + grown)
    edited = replace(
        binary,
        symbols=symbols,
        parts=parts,
        classes=binary.classes | {parts[text].kind: binary.classes[parts[text].kind] + grown},
        metrics=replace(binary.metrics, file_size=binary.metrics.file_size + grown),
        toolchain=replace(binary.toolchain, build_id=chance.randbytes(20).hex()),
    )
    return summarize(edited, Grouping())


def record_commits(builds: Iterator[Snapshot], count: int) -> None:
    """Commit and record in the repository of the working directory."""
    store = open_store(STORE)
    for _ in range(count):
        git("commit", "--allow-empty", "--message", "A small change")
        record_build(store, next(builds), provenance_of())


def packed_size() -> int:
    """The pack that a clone of the branch would get."""
    with tempfile.TemporaryDirectory() as folder:
        git("pack-objects", "--revs", f"{folder}/branch", feed=STORE.removeprefix("git:") + "\n")
        return sum(path.stat().st_size for path in Path(folder).glob("*.pack"))


def main(wheel: Path, commits: int) -> None:
    builds = small_changes(measure(wheel))
    print(
        "| Commits | Packed branch | `check --store` | `dashboard` | Page |\n|--:|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        git("init", "--initial-branch", "main")
        Path("budgets.toml").write_text(_BUDGETS)
        for before, count in ((0, commits // 10), (commits // 10, commits)):
            record_commits(builds, count - before)
            git("commit", "--allow-empty", "--message", "The change under review")
            git("gc", "--quiet")
            commands = {
                "check": [*SIZEGUARD, "check", str(wheel), "--store", STORE, "--require-base"],
                "dashboard": [*SIZEGUARD, "dashboard", "--store", STORE, "-o", "index.html"],
            }
            costs = take_turns(commands, 5, Path.cwd())
            sizes = [
                f"{size / 2**20:.2f} MiB"
                for size in (packed_size(), Path("index.html").stat().st_size)
            ]
            times = " | ".join(f"{cost.seconds:.2f} s" for cost in costs.values())
            print(f"| {count:,} | {sizes[0]} | {times} | {sizes[1]} |", flush=True)


def record_once(wheels: list[Path]) -> None:
    snapshot = measure(wheels)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        git("init", "--initial-branch", "main")
        record_commits(iter([snapshot]), 1)
        rows = git("ls-tree", "-r", "--long", STORE.removeprefix("git:")).splitlines()
        blobs = [int(row.split()[3]) for row in rows]
        sizes = [f"{size / 2**20:.1f} MiB" for size in (max(blobs), sum(blobs), packed_size())]
    print("| Files | Largest | Together | Packed branch |\n|--:|--:|--:|--:|")
    print(f"| {len(blobs):,} | {' | '.join(sizes)} |")


if __name__ == "__main__":
    if sys.argv[1] == "--once":
        record_once([Path(argument) for argument in sys.argv[2:]])
    else:
        main(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if sys.argv[2:] else 1000)
