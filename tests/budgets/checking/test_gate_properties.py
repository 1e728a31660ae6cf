"""The gate as a whole: whatever the wheels are called, growth fails and no change passes."""

import io
import os
import random
import shutil
import zipfile
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pytest
from support.in_process import run
from support.paths import FIXTURE_BIN
from support.repositories import commit, git
from support.wheels import make_wheel

from sizeguard import check, load_budgets, measure
from sizeguard.inputs.index.listing import Listing
from sizeguard.pipeline import published
from sizeguard.snapshot.model import PublishedFile

pytestmark = pytest.mark.mostly_slow

LIBRARY = (FIXTURE_BIN / "libdep.so").read_bytes()
# Two tags of each platform, and what the first becomes when its oldest system is dropped.
PLATFORMS = [
    ("macosx_11_0_arm64", "macosx_14_0_arm64", "macosx_12_0_arm64"),
    ("manylinux2014_x86_64", "manylinux_2_34_x86_64", "manylinux_2_28_x86_64"),
]
MEMBERS = ["p/_c.abi3.so", "p.libs/libssl-{hash}.so.1.1.1{letter}", "p/x.a", "p/x.jar", "p/data"]
LIMIT = 1000
# Wheels and members differ by more than one grows, so a wrong pair hides growth or invents it.
GROWTH, STEP = 2 * LIMIT, 4 * LIMIT


class Wheel(NamedTuple):
    folder: str
    python: str
    tag: str
    padding: int

    def write(self, root, version, rng, grown=None):
        members = {}
        for place, pattern in rng.sample(list(enumerate(MEMBERS)), len(MEMBERS)):
            path = pattern.format(hash=f"{rng.getrandbits(32):08x}", letter=rng.choice("kw"))
            padding = self.padding + place * STEP + GROWTH * (pattern == grown)
            members[path] = packed(path, LIBRARY + bytes(padding))
        name = f"p-{version}-{self.python}-{self.python}-{self.tag}.whl"
        return make_wheel(Path(root, self.folder, name), members)


def packed(path, library):
    if path.endswith(".a"):
        header = f"{'x.o/':16}{0:<12}{0:<6}{0:<6}{644:<8}{len(library):<10}`\n"
        return b"!<arch>\n" + header.encode() + library + b"\n" * (len(library) % 2)
    if path.endswith(".jar"):
        with zipfile.ZipFile(content := io.BytesIO(), "w") as jar:
            jar.writestr(zipfile.ZipInfo("native/libx.so"), library)
        return content.getvalue()
    return library if ".so" in path else bytes(len(library))


def record(*paths):
    done = run("history", "record", *paths, "--store", "store", "-j1")
    assert done.code == 0, done.err


def verdicts(folder, rng):
    def command(*args):
        return run("check", *args, "--require-base", "-j1").code

    for side in ("old", folder):
        assert run("report", side, "--format=json", "-o", f"{side}.json", "-j1").code == 0
    new, old = (measure(f"{side}.json") for side in (folder, "old"))
    rng.shuffle(new.artifacts)
    rng.shuffle(old.artifacts)
    status = check(new, load_budgets(), base=old, require_base=True).status
    return {
        "--base": command(folder, "--base", "old"),
        "--store": command(folder, "--store", "store"),
        "snapshot": command(f"{folder}.json", "--base", "old.json"),
        "API": ["pass", "fail", "error"].index(status),
    }


@pytest.mark.parametrize("seed", range(16))
def test_growth_always_fails_and_no_change_always_passes(seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.chdir(tmp_path)
    first, second, bumped = rng.choice(PLATFORMS)
    folders = rng.choice([[""], [""], ["debug", "release"]])
    kinds = list(product(folders, ["cp311", "cp312"], [first, second]))
    kinds = rng.sample(kinds, rng.randint(2, 4))
    wheels = [Wheel(*kind, place * STEP) for place, kind in enumerate(kinds)]
    rng.shuffle(wheels)
    victim, member = rng.choice(wheels), rng.choice(MEMBERS)
    rule = "file_size" if ".so" in member and rng.random() < 0.7 else "installed_size"
    selector = 'binary = "*"' if rule == "file_size" else 'artifact = "*"'
    Path("budgets.toml").write_text(
        f'[[budget]]\nname = "b"\n{selector}\nmax_growth.{rule} = {LIMIT}\n'
    )

    # Each job records its own commit, or all record one. A larger, older release lies about too.
    git(tmp_path, "init", "-b", "main")
    commit(tmp_path, "Start")
    staggered = rng.random() < 0.5
    for job, wheel in enumerate(wheels):
        wheel.write("old", "1.10", rng)
        wheel.write(f"job{job}", "1.10", rng)
        record(f"job{job}")
        if staggered:
            commit(tmp_path, f"After job {job}")
        if rng.random() < 0.5:
            wheel._replace(padding=wheel.padding + STEP).write("old", "1.9", rng)

    version = rng.choice(["1.10", "1.11", "2.0.dev1"])
    built = wheels if rng.random() < 0.5 else [victim]
    bump = built is wheels and rng.random() < 0.7
    for wheel in built:
        new = wheel._replace(tag=bumped) if bump and wheel.tag == first else wheel
        wheel.write("same", version, rng)
        new.write("grown", version, rng, member if wheel is victim else None)

    same, grown = verdicts("same", rng), verdicts("grown", rng)
    assert same == dict.fromkeys(same, 0)
    assert grown == dict.fromkeys(grown, 1)


# What is released, and the version of a build that follows it. The last release is its baseline.
HISTORIES = [
    (["1.9", "1.10"], ["1.10", "1.11", "1.10.1.dev3+g1a2b3c4", "2.0rc1", "0.1.dev1+g1a2b3c4"]),
    (["0.0.1", "0.1", "3.0"], ["0.1.dev1+g1a2b3c4", "0.0.0", "0+untagged.1.g1a2b3c4", "3.0.dev0"]),
    (["1.0a1", "1.0b1"], ["1.0b1", "1.0b2", "1.0", "0.1.dev1+g1a2b3c4"]),
]
# A released tag, and those whose users would have installed it.
SUCCESSORS = {
    "manylinux2014_x86_64": ["manylinux_2_17_x86_64", "manylinux_2_28_x86_64", "linux_x86_64"],
    "musllinux_1_1_x86_64": ["musllinux_1_1_x86_64", "musllinux_1_2_x86_64"],
    "macosx_10_9_universal2": ["macosx_10_13_universal2", "macosx_11_0_arm64"],
    "win_amd64": ["win_amd64"],
}
# The Python of a build, and the released one that is nearest.
PYTHONS = {"cp311": "cp312", "cp312": "cp312", "cp313": "cp313", "cp314": "cp313", "cp315": "cp313"}


@pytest.fixture
def index(monkeypatch, tmp_path):
    """The folder `index` answers for `pypi:`, as pip would take a second for each call."""

    def listing(project):
        wheels = Path("index").glob(f"{project}-*.whl")
        return Listing([PublishedFile(w.name, w.name.split("-")[1], False, "") for w in wheels], [])

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(published, "_listing", listing)
    monkeypatch.setattr(published.Published, "_fetch", lambda _, file: Path("index", file.name))


@pytest.mark.usefixtures("index")
@pytest.mark.parametrize("seed", range(24))
def test_whatever_the_version_python_platform_and_neighbours(seed, tmp_path):
    rng = random.Random(seed)
    releases, versions = rng.choice(HISTORIES)
    tags = rng.sample(list(SUCCESSORS), 2)
    # Each differs from any other by more than a build grows, so only the right baseline will do.
    kinds = list(product(releases, ["cp312", "cp313"], tags))
    sizes = {kind: place * STEP for place, kind in enumerate(rng.sample(kinds, len(kinds)))}

    def write(folder, version, python, tag, size, project="p"):
        members = {f"{project}/_c.so": LIBRARY + bytes(size)}
        return make_wheel(Path(folder, f"{project}-{version}-{python}-{python}-{tag}.whl"), members)

    for kind, size in sizes.items():
        write("index", *kind, size)
    git(tmp_path, "init", "-b", "main")
    commit(tmp_path, "Start")
    if rng.random() < 0.5:
        record(*Path("index").glob(f"p-{releases[-1]}-*"))
    else:
        assert run("history", "backfill", "index", "--store", "store", "-j1").code == 0
    selector, rule = rng.choice([('binary = "*"', "file_size"), ("", "installed_size")])
    Path("budgets.toml").write_text(f'[[budget]]\nname="b"\n{selector}\nmax_growth.{rule}={LIMIT}')

    version, grown = rng.choice(versions), []
    builds = rng.sample(list(product(PYTHONS, tags)), rng.randint(1, 4))
    for number, (python, tag) in enumerate(builds):
        size, own = sizes[releases[-1], PYTHONS[python], tag], rng.choice(SUCCESSORS[tag])
        write("same", version, python, own, size)
        grown.append(write("grown", version, python, own, size + GROWTH * (number == 0)))
    for folder in ("same", "grown"):
        for stray in rng.sample(["another project", "a new platform", "an old build"], seed % 4):
            if stray == "an old build":
                shutil.copy(next(Path("index").glob(f"p-{releases[0]}-*")), folder)
            else:
                is_other = stray == "another project"
                tag = tags[0] if is_other else "win_arm64"
                write(folder, version, "cp312", tag, 99 * STEP, "q" if is_other else "p")

    for baseline in (("--base", "pypi:p"), ("--base", "index"), ("--store", "store")):
        for folder, expected in (("same", set()), ("grown", {grown[0].name})):
            result = run("check", folder, *baseline, "--format=json", "-j1").json
            stale = {name for name in os.listdir(folder) if name.startswith(f"p-{releases[0]}-")}
            failed = {f["artifact"] for f in result["findings"] if f["status"] == "fail"}
            assert (failed - stale, result["errors"]) == (expected, []), (baseline, folder)
