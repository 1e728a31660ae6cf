"""How a history branch and its dashboard grow: `python -m benchmarks.history WHEEL [COMMITS]`.

With `--once WHEEL...`, what one commit of those wheels takes.
"""

import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from hashlib import sha1
from pathlib import Path
from statistics import median

from msgspec.structs import replace
from support.browser import launched, opened  # type: ignore[import-not-found]

from benchmarks.timing import SIZEGUARD, take_turns
from sizeguard import Binary, Snapshot, measure
from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.summary import summarize
from sizeguard.history.provenance import Provenance, provenance_of
from sizeguard.history.recording import record_build
from sizeguard.history.store import open_store
from sizeguard.snapshot.model import Graph, Symbols

STORE = "git:sizes"
_PLATFORMS = (
    *("manylinux_2_28_x86_64", "manylinux_2_28_aarch64", "musllinux_1_2_x86_64"),
    *("macosx_11_0_arm64", "macosx_10_15_x86_64", "win_amd64"),
)
_BUDGETS = '[[budget]]\nname = "growth"\nmax_growth.file_size = "50%"\n'


def git(*arguments: str, feed: str | None = None) -> str:
    identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
    command = ["git", *identity, *arguments]
    return subprocess.run(command, input=feed, check=True, capture_output=True, text=True).stdout


def small_changes(snapshot: Snapshot, seed: int = 0) -> Iterator[Snapshot]:
    """Each commit adds a function to one library, resizes five, and gives it a new build id."""
    chance = random.Random(seed)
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
            replace(
                member,
                size=member.size + grown,
                compressed_size=(member.compressed_size or 0) + grown // 3,
                crc32=chance.getrandbits(32),
            )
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
        graph=binary.graph and _with_node(binary.graph, len(symbols.name) - 1),
        parts=parts,
        classes=binary.classes | {parts[text].kind: binary.classes[parts[text].kind] + grown},
        metrics=replace(binary.metrics, file_size=binary.metrics.file_size + grown),
        toolchain=replace(binary.toolchain, build_id=chance.randbytes(20).hex()),
    )
    return summarize(edited, Grouping())


def _with_node(graph: Graph, node: int) -> Graph:
    """A new function renumbers all that follows it, which git then has to store."""

    def moved(nodes: list[int]) -> list[int]:
        return [other + (other >= node) for other in nodes]

    def longer(column: list[int]) -> list[int]:
        return [*column[:node], 0, *column[node:]]

    return replace(
        graph,
        degrees=longer(graph.degrees),
        slot_sizes=longer(graph.slot_sizes),
        link_sizes=longer(graph.link_sizes),
        targets=moved(graph.targets),
        roots=moved(graph.roots),
        data_users=moved(graph.data_users),
    )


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


def branch_table(snapshot: Snapshot, wheel: Path, commits: int) -> None:
    builds = small_changes(snapshot)
    print("| Commits | Packed branch | `check --store` |\n|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        git("init", "--initial-branch", "main")
        Path("budgets.toml").write_text(_BUDGETS)
        for before, count in ((0, commits // 10), (commits // 10, commits)):
            record_commits(builds, count - before)
            git("commit", "--allow-empty", "--message", "The change under review")
            git("gc", "--quiet")
            check = [*SIZEGUARD, "check", str(wheel), "--store", STORE, "--require-base"]
            (cost,) = take_turns({"check": check}, 5, Path.cwd()).values()
            print(f"| {count:,} | {packed_size() / 2**20:.2f} MiB | {cost.seconds:.2f} s |")


def record_platform(snapshot: Snapshot, tag: str, commits: int, folder: Path) -> None:
    """The wheel under another platform's name, with changes of its own."""
    (artifact,) = snapshot.artifacts
    assert artifact.wheel
    name = f"{artifact.name.rpartition('-')[0]}-{tag}.whl"
    renamed = replace(artifact, name=name, wheel=replace(artifact.wheel, tags=[f"py3-none-{tag}"]))
    builds = small_changes(replace(snapshot, artifacts=[renamed]), _PLATFORMS.index(tag))
    store, start = open_store(str(folder)), datetime(2025, 1, 1, tzinfo=UTC)
    for number in range(commits):
        commit, date = sha1(b"%d" % number).hexdigest(), start + timedelta(hours=9 * number)
        title = f"Add function {number} and change five others"
        record_build(store, next(builds), Provenance(commit, date, "main", title))


def seconds_to_open(page: Path) -> float:
    """From asking Chromium for the file until every chart is drawn."""
    times = []
    with launched() as browser:
        for _ in range(5):
            with opened(page, browser=browser) as shown:
                shown.locator("#chart-0 .main-svg").first.wait_for()
                painted = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
                times.append(shown.evaluate(f"{painted}.then(() => performance.now())") / 1000)
    return float(median(times))


def page_table(snapshot: Snapshot, commits: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for tag in _PLATFORMS:
            record_platform(snapshot, tag, commits, folder / "store")
        command = [*SIZEGUARD, "dashboard", "--store", "store", "-o", "index.html"]
        (cost,) = take_turns({"dashboard": command}, 3, folder).values()
        page = folder / "index.html"
        print("\n| Builds | Platforms | Page | To write | To open |\n|--:|--:|--:|--:|--:|")
        size, opening = page.stat().st_size / 1e6, seconds_to_open(page)
        print(f"| {commits:,} | {len(_PLATFORMS)} | {size:.1f} MB | {cost} | {opening:.2f} s |")


def main(wheel: Path, commits: int) -> None:
    snapshot = measure(wheel, graph=True)
    branch_table(snapshot, wheel, commits)
    page_table(snapshot, commits)


def record_once(wheels: list[Path]) -> None:
    snapshot = measure(wheels, graph=True)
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
