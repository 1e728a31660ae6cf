"""Inputs that are several files. The first byte says which one the rest stands in for."""

import gzip
import json
import os
import tempfile
import tomllib
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from fractions import Fraction
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple
from unittest import mock

import msgspec
from support import shrunk, tunable
from support.installed import put
from support.paths import FIXTURE_BIN, ROOT

import sizeguard
from fuzzing import containers, seeds
from fuzzing.commands import measured, use
from fuzzing.mutations import mutate_json, mutate_text
from sizeguard import SizeguardError
from sizeguard.analysis.pairing.artifacts import Hints, match_given
from sizeguard.budgets.checking.baseline import Matched
from sizeguard.budgets.checking.findings import Checker
from sizeguard.budgets.editing import adjusting
from sizeguard.budgets.editing.document import BudgetText
from sizeguard.errors import ContentError
from sizeguard.history import export
from sizeguard.history.main_line import main_line, with_tags
from sizeguard.history.store import open_store
from sizeguard.inputs.index import cache as downloads
from sizeguard.inputs.index import pip
from sizeguard.inputs.index.machine import Machine
from sizeguard.inputs.index.resolving import Index, resolve
from sizeguard.inputs.requirements import requirements_in
from sizeguard.output.render.markdown import render_markdown
from sizeguard.output.views.history.dashboard import dashboard_view
from sizeguard.output.views.history.listing import history_sheet, history_view
from sizeguard.output.views.shrinking import shrink_view
from sizeguard.snapshot.model import Snapshot, WheelInfo
from sizeguard.toolchains.compilers import GCC, RUSTC
from sizeguard.tuning import installing, timing
from sizeguard.tuning.output import OutputFolder
from sizeguard.tuning.patches import Target, patch_for
from sizeguard.tuning.project import Project
from sizeguard.tuning.result import Trial, TuneResult
from sizeguard.tuning.running import StepError

Files = dict[str, bytes]
_ACCEPTED = ROOT / "tests/data/schema-1-accepted"


class FileSet(NamedTuple):
    files: Callable[[], Files]
    read: Callable[[Files, Path], object]  # which is also given an empty folder
    names: str = ""  # a refusal has one of these words, or the name of the spoiled file
    fixed: tuple[str, ...] = ()  # the endings of files that are never spoiled

    def seeds(self) -> list[bytes]:
        return [bytes([n]) + self.files()[name] for n, name in enumerate(self._spoilable())]

    def spoil(self, random: Random, data: bytes) -> bytes:
        with suppress(ValueError, RecursionError, IndexError):  # it is no JSON, or an empty one
            if random.random() < 0.8 and isinstance(json.loads(data[1:]), dict | list):
                return data[:1] + mutate_json(random, data[1:])
        return data[:1] + mutate_text(random, data[1:])

    def parse(self, data: bytes) -> None:
        name = (names := self._spoilable())[sum(data[:1]) % len(names)]
        with _named(Path(name).name, *self.names.split()) as folder:
            self.read(self.files() | {name: data[1:]}, folder)

    def _spoilable(self) -> list[str]:
        return [name for name in self.files() if not name.endswith(self.fixed)]


@contextmanager
def _named(*names: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            yield Path(folder).resolve()
        except SizeguardError as error:
            if not any(name in error.message for name in names) or "more memory" in error.message:
                raise AssertionError(f"it is refused with: {error.message}") from error
            raise


def _encoded(texts: dict[str, str]) -> Callable[[], Files]:
    return cache(lambda: {name: text.encode() for name, text in texts.items()})


_METADATA = """Metadata-Version: 2.4
Name: p
Version: 1
Requires-Python: >=3.9
Requires-Dist: dep[fast] >=1.0, !=1.1.*, <3
Requires-Dist: old ~=1.0 ; python_version < "3.9" and (os_name == "nt" or "arm" in platform_machine)
Requires-Dist: p[more] ; sys_platform != "win32"
Requires-Dist: dep ;
 extra == "more" and python_full_version >= "3.8.1"

Requires-Dist: quoted
"""
_SBOM = """{"metadata": {"component": {"name": "p", "purl": "pkg:pypi/p@1"}}, "components": [
{"name": "memchr", "version": "2.7.4", "purl": "pkg:cargo/memchr@2.7.4", "scope": "required"},
{"name": "zlib", "version": "1.3.1", "purl": "pkg:rpm/zlib@1.3.1"}]}"""
_INFO = shrunk.INFO


@cache
def wheel_files() -> Files:
    files = {
        "p/__init__.py": b"try:\n    from .tests import (a,\n b)\nfinally:\n    import p.tests.c\n",
        "p/tests/a.py": b"from .. import tests\n",
        "p/_core.so": seeds.SIGNS.read_bytes(),
        f"{_INFO}/sboms/p.json": _SBOM.encode(),
        f"{_INFO}/METADATA": _METADATA.encode(),
        f"{_INFO}/WHEEL": b"Generator: maturin (1.7.4)\nTag: cp311-abi3.none-linux_x86_64\n",
    }
    return _with_record(files)


def _with_record(files: Files) -> Files:
    rows = "".join(shrunk.row(*file) for file in files.items() if "RECORD" not in file[0])
    return files | {f"{_INFO}/RECORD": f"{rows}{_INFO}/RECORD,,\n".encode()}


def _wheel(files: Files, folder: Path) -> None:
    """Under a name without tags, which then come from its WHEEL."""
    if files[f"{_INFO}/RECORD"] == wheel_files()[f"{_INFO}/RECORD"]:
        files = _with_record(files)
    (path := folder / "p.zip").write_bytes(content := containers.zipped(files))
    use(sizeguard.measure(path, symbols=False, mentions=True), _clean(_wheel_alone))
    shrink_wheel(content)


def shrink_wheel(content: bytes) -> None:
    """It is refused, or becomes a valid wheel in which only binaries and RECORD have changed."""
    with _named(shrunk.NAME) as folder:
        put(folder, {shrunk.NAME: content})
        render_markdown(shrink_view(sizeguard.shrink(folder / shrunk.NAME, folder / "new")))
        old, new = (_files_of(where / shrunk.NAME) for where in (folder, folder / "new"))
        assert old.keys() == new.keys()
        changed = {name for name in new if new[name] != old[name]}
        assert all(name.endswith((".so", "RECORD")) for name in changed), changed
        if f"{_INFO}/RECORD" in changed:
            shrunk.assert_valid_wheel(folder / "new" / shrunk.NAME)


def _files_of(wheel: Path) -> Files:
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name[-1:] != "/"}


@cache
def wheel_to_shrink() -> bytes:
    unstripped = {"p/_core.so": (FIXTURE_BIN / "libsample-rust-v0.so").read_bytes()}
    return containers.zipped({"p/": b""} | _with_record(wheel_files() | unstripped))


def _wheel_alone(folder: Path) -> Path:
    put(folder, {"p.zip": containers.zipped(wheel_files())})
    return folder / "p.zip"


@cache
def _clean(write: Callable[[Path], Path]) -> Snapshot:
    with tempfile.TemporaryDirectory() as folder:
        return sizeguard.measure(write(Path(folder)), symbols=False)


@cache
def _installed_files() -> Files:
    texts = {
        f"{_INFO}/INSTALLER": "pip\n",
        f"{_INFO}/REQUESTED": "",
        "dep-2.0.egg-info/PKG-INFO": "Name: dep\nVersion: 2.0\n",
        "dep-2.0.egg-info/requires.txt": 'old>=1\n\n[fast:python_version<"4"]\np\n',
        "dep-2.0.egg-info/installed-files.txt": "../dep.py\n../../../bin/dep\nPKG-INFO\n",
        "old-1.0.egg-info/top_level.txt": "old\n",
        **dict.fromkeys(("dep.py", "old/__init__.py"), "import p\n"),
    }
    unstripped = {"p/_core.so": (FIXTURE_BIN / "libsample-rust-v0.so").read_bytes()}
    files = {name: data for name, data in wheel_files().items() if "sboms" not in name}
    return _with_record(files | unstripped) | _encoded(texts)()


def _site(folder: Path, files: Files | None = None) -> Path:
    put(folder / "site", files or _installed_files())
    return folder / "site"


def _installed(files: Files, folder: Path) -> None:
    use(sizeguard.measure(site := _site(folder, files), symbols=False), _clean(_site))
    render_markdown(shrink_view(sizeguard.shrink(site, folder / "new", drop="old/")))


_SIGNS = {
    "audit": '{"packages": [{"name": "memchr", "version": "2.7.4", "kind": "runtime"}]}',
    "flags": "GNU C17 12.2.0 -O2 -Os -fno-plt -march=x86-64 -DNDEBUG -frandom-seed=1",
    "texts": " inflate 1.3.1 Copyright 1995-2024 \0attempt to add with overflow\0"
    f"/rustc/{'a' * 40}/library\0unsafe precondition(s) violated",
}


def _signs(files: Files, folder: Path) -> None:
    """The library has room for each. The list of crates is packed after it is spoiled."""
    data = seeds.SIGNS.read_bytes()
    for name, content in (files | {"audit": zlib.compress(files["audit"])}).items():
        room = f"room for {name}".encode().ljust(seeds.ROOM, b"\0")
        assert room in data
        data = data.replace(room, content[: seeds.ROOM].ljust(seeds.ROOM, b"\0"))
    put(folder, {"signs.so": data})
    use(sizeguard.measure(folder / "signs.so"), measured(seeds.SIGNS))


_PLACE = "https://example.invalid"
_INDEX = {
    "log": "12:00 1 location(s) to search for versions of dep:\n"
    f"12:00   Found link {_PLACE}/dep-2.0-1-py3-none-any.whl#sha256=0a (from {_PLACE}/) "
    "(requires-python:>=3.8), version: 2.0\n"
    f"12:00   Skipping link: No sources permitted for dep: {_PLACE}/dep-1.9.tar.gz\n"
    f"12:00   Skipping link: yanked: {_PLACE}/dep-1.1-py3-none-win32.whl (from )\n"
    f"12:00   Could not fetch URL {_PLACE}/dep/: 404 Client Error: [Errno 2] None - skipping\n",
    "own": _METADATA,
    "METADATA": 'Name: dep\nRequires-Python: >=3.8\nRequires-Dist: p ==1 ; extra == "fast"\n',
    "files.json": '[{"name": "dep-2.0-py3-none-any.whl", "version": "2.0", "yanked": false,'
    ' "origin": "0a", "requires_python": ">=3.8"}]',
}


def _index(files: Files, folder: Path) -> None:
    """pip is not run, and nothing is fetched: its log and the one wheel are given."""
    put(folder, {"own": files["own"], "published-wheels/dep/2/files.json": files["files.json"]})
    put(folder, {"dep": containers.zipped({"dep-2.0.dist-info/METADATA": files["METADATA"]})})
    with (folder / "own").open("rb") as own:
        wheel = WheelInfo("p", "1", [], requires=requirements_in(own))
    log = files["log"].decode(errors="replace")
    machine = Machine("linux-x86_64", "", "cp", (3, 11, 0), False)
    with (
        mock.patch.object(pip, "run", return_value=pip.Run(0, log, log)),
        mock.patch.object(downloads, "fetch", return_value=folder / "dep"),
        mock.patch.dict(os.environ, SIZEGUARD_CACHE_DIR=str(folder)),
    ):
        for file in downloads.remembered("dep", "2.0"):
            downloads.holds("dep", file)
            if file.is_wheel:
                machine.rank(file.name)
        resolve(wheel, [], machine, {}, Index(mock.Mock()))


_PROJECT = {
    "pyproject.toml": '[tool.scikit-build]\ncmake.source-dir = "."\n\n'
    '[tool.maturin]\nmanifest-path = "py/Cargo.toml"\nprofile = "release"\n\n'
    "[tool.cibuildwheel]\ntest-requires = \"pytest 'a >= 1' -rmore.txt\"\n\n"
    '[dependency-groups]\ntest = ["a", { include-group = "more" }]\nmore = ["-r b.txt"]\n',
    "Cargo.toml": '[workspace]\nmembers = ["py"]\n\n[profile.release]\nlto = "thin"  # ours\n'
    'debug = 1\n\n[profile.release.package."*"]\nopt-level = 3\n',
    "py/Cargo.toml": tunable.CARGO,
    "CMakeLists.txt": tunable.PROJECTS["scikit-build-core"][1]["CMakeLists.txt"],
    "meson.build": tunable.PROJECTS["meson-python"][1]["meson.build"],
}


def sdist_of(files: Files) -> bytes:
    return containers.tarred({f"p-1/{name}": content for name, content in files.items()})


def _is_toml(text: str) -> bool:
    try:
        tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError:
        return False
    return True


def patch_sdist(content: bytes) -> None:
    """For every back end. What is patched has to stay TOML, and hold the new settings."""
    with _named("p.tar", *_PROJECT) as folder:
        put(folder, {"p.tar": content})
        project = Project(folder / "p.tar", folder / "scratch", folder / "tuned")
        installing.Trying(project, folder, ["pytest"], [], isolated=False)._test_requirements()
        for back_end in tunable.PROJECTS:
            compiler = RUSTC if back_end == "maturin" else GCC
            target = Target(back_end, compiler, "linux_x86_64", ("exports.map", "{};\n"))
            patch = patch_for(project, target, compiler.steps[:4])
            assert "lto" in patch.text(project) or compiler is RUSTC
            for name, text in patch.edits.items():
                # tomlkit lets some invalid text through, which Cargo has refused by then.
                if name.endswith(".toml") and _is_toml(project.text(name) or ""):
                    profiles = tomllib.loads(text.removeprefix("\ufeff")).get("profile", {})
                    assert compiler is GCC or "'lto': 'fat'" in repr(profiles)


@cache
def _tuning_files() -> Files:
    start = Trial(name="start", outcome="start", log="logs/01-start.log")
    result = TuneResult(project="p", toolchain={}, max_slowdown=0.05, trials=[start], wheel="p.whl")
    return {
        "tune.json": sizeguard.to_json(result),
        "list": b'[{"name": "parse", "unit": "ms", "value": 1.5}, {"name": "peak_memory",'
        b' "unit": "MiB", "value": 12}, {"name": "read", "unit": "MB/s", "value": 3}]',
        "google": b'warming up\n{"benchmarks": [{"name": "a", "real_time": 2, "time_unit": "ns"}]}',
    }


def _tuning(files: Files, folder: Path) -> None:
    """What a benchmark prints, as either build's, and the result of an earlier run."""
    put(folder, {"tuned/tune.json": files["tune.json"], "p.whl": b""})
    output = OutputFolder(folder / "tuned", folder)
    output.log(1, "start")
    output.save(
        msgspec.json.decode(_tuning_files()["tune.json"], type=TuneResult), folder / "p.whl"
    )
    for name in ("list", "google"):
        try:
            old, new = (
                installing.figures_in(side[name].decode(errors="replace"), 1.0, 1 << 20)
                for side in (_tuning_files(), files)
            )
            for start, step in ((old, new), (new, old), (new, new)):
                found = timing.compared(start.copy, step.copy, 0.05, start)
                assert b"null" not in msgspec.json.encode([found[0].slowdown, found[0].noise])
        except StepError as error:
            raise ContentError(str(error)) from error


def _store(release: str) -> FileSet:
    root = ROOT / "tests/data" / release / "store"

    def files() -> Files:
        paths = sorted(filter(Path.is_file, root.rglob("*")))
        found = {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}
        return {n: gzip.decompress(data) if n[-3:] == ".gz" else data for n, data in found.items()}

    return FileSet(cache(files), _history, "store")


def _history(files: Files, folder: Path) -> None:
    """Every checksum matches, or no reader would act on a changed index or chunk."""
    put(folder / "store", files)
    with mock.patch("sizeguard.history.store.digest_of", return_value=mock.ANY):
        records, problems = (store := open_store(str(folder / "store"))).records()
        line = main_line(with_tags(records, {}), None)
        render_markdown(history_view(line, "file_size", 3))
        history_sheet(records)
        export.for_bencher(records, records[-1].commit)
        export.for_github_action_benchmark(records, records[-1].commit)
        msgspec.json.encode(view := dashboard_view(line, store, problems))
    if view.problems:
        raise SizeguardError(view.problems[0])


@cache
def _grown() -> tuple[Snapshot, Matched]:
    store = open_store(str(_ACCEPTED / "store"))
    old, new = map(store.details, store.records()[0])
    return new, Matched(match_given(old.artifacts, new.artifacts, Hints({}, [])), "old", old, [])


@cache
def _budget_files() -> Files:
    """With growth that is accepted, and with growth and limits that are still to be."""
    content = (_ACCEPTED / "budgets.toml").read_bytes()
    rules = b'[[budget]]\nname = "p"\nmax.file_size = 9\nmax_growth.file_size = "1%"\n'
    rules += b'max.file_count = 99\nrequires.deny = ["a*"]\nrequires.allow_new = false\n'
    return {"budgets.toml": content + rules}


def _edit_budgets(files: Files, folder: Path) -> None:
    file, margin = BudgetText(folder / "budgets.toml", files["budgets.toml"]), Fraction(1, 20)
    checker = Checker(*_grown(), file.budgets.buckets, [])
    judged = [item for budget in file.budgets.budgets for item in checker.judged(budget)]
    adjusting.tighten(file, judged, margin)
    adjusting.accept(file, judged, margin, "Meant", date(2026, 1, 1))


BUDGETS = FileSet(_budget_files, _edit_budgets)
WHEEL = FileSet(wheel_files, _wheel, shrunk.NAME, (".so",))
INSTALLED = FileSet(_installed_files, _installed, fixed=(".so", ".py", "REQUESTED"))
SIGNS = FileSet(_encoded(_SIGNS), _signs)
INDEX = FileSet(_encoded(_INDEX), _index, "dep required")
PROJECT = FileSet(_encoded(_PROJECT), lambda files, _: patch_sdist(sdist_of(files)), ".toml")
TUNING = FileSet(_tuning_files, _tuning, "bench tuned")
STORE, RAISES = _store("schema-1-owners"), _store("schema-1-accepted")
