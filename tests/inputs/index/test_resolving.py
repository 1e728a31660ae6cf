"""Which wheels installing one brings. The cache is filled beforehand, so pip is not started."""

import pytest
from support.index import package

import sizeguard
from sizeguard.budgets.editing.proposal import propose
from sizeguard.inputs.index import cache, resolving
from sizeguard.inputs.index.listing import Listing
from sizeguard.pipeline.dependencies import Dependencies
from sizeguard.snapshot.model import PublishedFile

LINUX = "cp312-cp312-manylinux2014_x86_64"


class Shelf:
    """An index whose wheels are all in the cache."""

    def __init__(self, folder):
        self.folder, self.files, self.listed, self.notes = folder, {}, [], []

    def add(self, name, *requires, yanked=False, listed_python="", **options):
        project, version = name.split("-")
        folder = cache.path_of(project, PublishedFile("x", version, False, "o")).parent
        wheel = package(folder, name, *requires, **options)
        file = PublishedFile(wheel.name, version, yanked, "o", listed_python)
        self.files.setdefault(project, []).append(file)

    def add_source(self, name):
        project, version = name.split("-")
        file = PublishedFile(f"{name}.tar.gz", version, False, "o")
        self.files.setdefault(project, []).append(file)

    def list_files(self, project):
        self.listed.append(project)
        return Listing(self.files.get(project, []), [])

    def install(self, *requires, tags=LINUX, extras="", like=(), **target):
        wheel = package(self.folder, "app-1.0", *requires, tags=tags)
        dependencies = Dependencies(sizeguard.measure, say=self.notes.append, **target)
        argument = wheel.with_name(wheel.name + extras)
        return dependencies.added_to(sizeguard.measure(wheel), [argument], like)

    def brought(self, *requires, **options):
        snapshot = self.install(*requires, **options)
        assert not snapshot.errors
        return " ".join(f"{d.name}-{d.version}" for d in snapshot.artifacts[0].distributions[1:])

    def refusal(self, *requires, **options):
        (error,) = self.install(*requires, **options).errors
        assert error.hint
        return error.message.partition(".whl: ")[2] or error.message


@pytest.fixture
def shelf(tmp_path, monkeypatch):
    monkeypatch.setenv("SIZEGUARD_CACHE_DIR", str(tmp_path / "cache"))
    shelf = Shelf(tmp_path)
    monkeypatch.setattr(resolving, "list_files", shelf.list_files)
    return shelf


@pytest.mark.parametrize(
    ("tags", "target", "expected"),
    [
        (LINUX, {}, "posix-1"),
        (LINUX, {"platforms": ["win_amd64"], "python": "3.9"}, "posix-1"),
        ("cp39-cp39-win_amd64", {}, "amd-1 old-1 win-1"),
        ("cp39-abi3-win32", {"python": "3.13"}, "win-1"),
        ("py3-none-any", {"platforms": ["windows-x86_64"], "python": "3.9"}, "amd-1 old-1 win-1"),
        ("cp312-cp312-macosx_10_9_universal2", {}, "arm-1 posix-1"),
        ("cp312-cp312-macosx_10_9_universal2", {"platforms": ["macos-x86_64"]}, "posix-1"),
        ("pp311-pypy311_pp73-musllinux_1_2_aarch64", {}, "posix-1 pypy-1"),
    ],
)
def test_markers_are_those_of_the_target(shelf, tags, target, expected):
    markers = {
        "win": "sys_platform == 'win32' and platform_system == 'Windows'",
        "posix": "os_name == 'posix'",
        "amd": "platform_machine == 'AMD64'",
        "arm": "platform_machine == 'arm64'",
        "old": "python_version < '3.10'",
        "pypy": "platform_python_implementation == 'PyPy'",
    }
    for name in markers:
        shelf.add(f"{name}-1")
    lines = [f"{name}; {marker}" for name, marker in markers.items()]
    assert shelf.brought(*lines, tags=tags, **target) == expected
    assert sorted(shelf.listed) == [item.removesuffix("-1") for item in expected.split()]


@pytest.mark.parametrize(
    ("tags", "platforms", "version"),
    [
        (LINUX, [], 2),
        (LINUX, ["manylinux2014_x86_64"], 1),
        ("cp312-cp312-linux_x86_64", [], 2),
        ("cp312-cp312-musllinux_1_1_x86_64", [], 3),
        ("cp313-cp313t-manylinux_2_28_x86_64", [], 4),
        ("cp312-cp312-macosx_10_9_x86_64", [], 5),
    ],
)
def test_tags_are_those_of_a_system_that_is_up_to_date(shelf, tags, platforms, version):
    shelf.add("lib-1", tags="cp38-abi3-manylinux1_x86_64")
    shelf.add("lib-2", tags="cp312-cp312-manylinux_2_34_x86_64")
    shelf.add("lib-3", tags="cp312-cp312-musllinux_1_2_x86_64")
    shelf.add("lib-4", tags="cp313-cp313t-manylinux_2_28_x86_64")
    shelf.add("lib-5", tags="cp312-cp312-macosx_14_0_universal2")
    shelf.add("lib-6", tags="cp314-abi3-manylinux_2_28_x86_64")
    assert shelf.brought("lib", tags=tags, platforms=platforms) == f"lib-{version}"


@pytest.mark.parametrize(
    ("line", "version"),
    [("lib", "1"), ("lib==2", "2"), ("lib>=1a1", "3a1"), ("lib>2", "3a1"), ("lib!=1", "3a1")],
)
def test_yanked_releases_pre_releases_and_those_for_a_later_python(shelf, line, version):
    shelf.add("lib-1")
    shelf.add("lib-2", yanked=True)
    shelf.add("lib-3a1")
    shelf.add("lib-4", listed_python=">=3.13")
    assert shelf.brought(line) == f"lib-{version}"


def test_a_later_python_that_only_the_metadata_names(shelf):
    shelf.add("lib-1")
    shelf.add("lib-2", python=">=3.13")
    assert shelf.brought("lib") == "lib-1"
    assert shelf.refusal("lib>1").startswith("lib 2, required by app 1.0, needs Python >=3.13")


def test_extras_of_the_wheel_and_of_its_dependencies(shelf):
    shelf.add("lib-1", "fast; extra == 'Speed_Up'", "docs; extra == 'docs'")
    shelf.add("lib-2", "docs; extra == 'speed-up'")
    shelf.add("fast-1")
    lines = "lib[speed-up]; extra == 'a'", "app[a]; extra == 'all'", "lib<2"
    assert shelf.brought(*lines) == "lib-1"
    assert shelf.brought(*lines, extras="[all]") == "fast-1 lib-1"
    assert shelf.refusal(*lines, extras="[al]").endswith("requires nothing for [al]")


def test_a_release_is_taken_back_when_it_does_not_go_with_the_rest(shelf):
    shelf.add("a-2", "c>=2")
    shelf.add("a-1", "c")
    shelf.add("b-1", "c<2")
    shelf.add("c-1")
    shelf.add("c-2", "only_new")
    assert shelf.brought("a", "b") == "a-1 b-1 c-1"


def test_an_older_native_wheel_stands_in_for_source_but_no_older_pure_one(shelf):
    shelf.add("native-1", tags=LINUX)
    shelf.add("placeholder-0.0.1")
    shelf.add_source("native-2")
    shelf.add_source("placeholder-2")
    assert shelf.brought("native") == "native-1"
    assert shelf.notes[-1].startswith("native 1 is measured, as 2 has no wheel for Python 3.12")
    assert "has no current wheel" in shelf.refusal("placeholder")


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("absent", "absent, required by mid 1, required by app 1.0, is on no index"),
        ("lib>5", "lib>5, required by mid 1, required by app 1.0, matches no release"),
        ("lib", "has no current wheel for Python 3.12 on linux-x86_64"),
        ("app>=2", "conflicts with this wheel's version, 1.0"),
        ("lib @ https://me:secret@example.invalid/l.whl", "app 1.0, is named by a URL"),
        ("lib (>=1", "'lib (>=1', required by mid 1, required by app 1.0, is no valid requirement"),
    ],
)
def test_what_cannot_be_met_is_named_with_its_chain(shelf, line, why):
    shelf.add("mid-1", line)
    shelf.add("lib-1", tags="cp312-cp312-win_amd64")
    assert why in (message := shelf.refusal("mid"))
    assert "secret" not in message


@pytest.mark.parametrize("line", ["lib<22", "lib[more]"])
def test_the_search_does_not_download_a_whole_history(shelf, line):
    for version in range(1, 44):
        shelf.add(f"lib-{version}", "absent" if version < 22 else "absent; extra == 'more'")
    assert "none of the 20 releases tried" in shelf.refusal(line)


def test_the_first_budget_limits_the_wheels_download_and_all_that_is_installed(shelf):
    shelf.add("lib-1", size=50_000)
    (artifact,) = shelf.install("lib").artifacts
    first = propose([artifact])[0]
    assert first.figures["installed_size"] == artifact.metrics.installed_size > 50_000
    assert first.figures["file_size"] == (shelf.folder / artifact.name).stat().st_size


def test_a_baseline_takes_the_new_versions_where_it_allows_them(shelf):
    for name in ("a-1", "a-2", "a-3", "b-1", "b-2"):
        shelf.add(name)
    new = shelf.install("a<3", "b").artifacts
    assert shelf.brought("a", "b<2", like=new) == "a-2 b-1"


def test_a_baseline_takes_the_target_that_the_new_side_was_saved_with(shelf):
    shelf.add("a-1")
    line, pure = "a; os_name == 'nt' and python_version == '3.9'", "py3-none-any"
    new = shelf.install(line, tags=pure, platforms=["win_amd64"], python="3.9").artifacts
    assert shelf.brought(line, tags=pure, like=new) == "a-1"


def test_files_lie_where_pip_puts_them_and_have_one_owner(shelf):
    places = {"purelib/p.py": "p.py", "scripts/s": "bin/s", "data/share/d": "share/d"}
    places["headers/h.h"] = "include/python/a/h.h"
    files = {f"a-1.data/{path}": b"12" for path in places}
    shelf.add("a-1", files=files | {"space/__init__.py": b"123"})
    shelf.add("b-1", files={"space/__init__.py": b"123"})
    (artifact,) = shelf.install("a", "b").artifacts
    owned = [[artifact.members[n].path for n in d.files] for d in artifact.distributions]
    assert set(places.values()) < set(owned[1])
    assert sorted(path for paths in owned for path in paths) == [m.path for m in artifact.members]
    assert artifact.metrics.installed_size == sum(member.size for member in artifact.members)
    assert artifact.metrics.file_size == sum(d.download_size for d in artifact.distributions)
