"""The smallest input for each kind of fault that was found by spoiling one file among others."""

import tarfile

import pytest
from fuzzing import file_sets
from fuzzing.file_sets import INDEX, PROJECT, RAISES, STORE, TUNING
from support.installed import put

from sizeguard import SizeguardError
from sizeguard.inputs.index import cache
from sizeguard.toolchains.compilers import RUSTC
from sizeguard.tuning.installing import figures_in
from sizeguard.tuning.output import OutputFolder
from sizeguard.tuning.patches import Target, patch_for
from sizeguard.tuning.project import Project

ENDLESS = b"9" * 400


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("Cargo.toml", "[workspace]\n[", "Cargo.toml cannot be read"),
        ("py/Cargo.toml", "profile = 1", "py/Cargo.toml cannot be read: Expected `object`"),
        ("py/Cargo.toml", "profile = {dev = {}}", "py/Cargo.toml cannot be added to"),
        ("pyproject.toml", "a = " + "[" * 2000, "pyproject.toml is not valid TOML"),
        ("pyproject.toml", "tool.maturin.profile = [1]", "tool.maturin.profile in the project's"),
        ("pyproject.toml", 'tool.maturin.manifest-path = "\\u0000"', "manifest-path in the"),
        ("pyproject.toml", 'tool.maturin.manifest-path = ".."', "pyproject.toml leads out of"),
        ("pyproject.toml", 'tool.scikit-build.cmake.source-dir = "a"', "has no a/CMakeLists.txt"),
        ("py", "", "p.tar cannot be unpacked: p-1/py"),
        ("a" * 300, "", "p.tar cannot be unpacked: p-1/aaa"),
        ("pyproject.toml", "tool.cibuildwheel.test-requires = 'a\"'", "No closing quotation"),
        ("pyproject.toml", "dependency-groups.test = [1]", "dependency-groups.test in the"),
    ],
    ids=lambda value: value[:40],
)
def test_a_build_file_that_tune_cannot_use_is_named(tmp_path, name, text, cause):
    with pytest.raises(SizeguardError, match=cause):
        PROJECT.read(PROJECT.files() | {"Cargo.toml": b"", name: text.encode()}, tmp_path)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("release", "\ufeff[profile.release]\n", "\ufeff[profile.release]\nstrip = true\n"),
        (
            "release",
            "a = {\n b = 1,\n}\n",
            "a = {\n b = 1,\n}\n\n[profile.release]\nstrip = true\n",
        ),
        ("a.b", "", '[profile."a.b"]\nstrip = true\n'),
    ],
    ids=["byte order mark", "TOML 1.1", "dot in the name"],
)
def test_a_manifest_that_cargo_takes_is_patched(tmp_path, name, old, new):
    settings = f'tool.maturin.profile = "{name}"'
    files = {"pyproject.toml": settings.encode(), "Cargo.toml": old.encode()}
    put(tmp_path, {"p.tar": file_sets.sdist_of(files)})
    project = Project(tmp_path / "p.tar", tmp_path / "scratch", tmp_path / "tuned")
    patch = patch_for(project, Target("maturin", RUSTC, "", ("", "")), RUSTC.steps[:1])
    assert patch.edits == {"Cargo.toml": new}


def header(kind, size=0):
    entry = tarfile.TarInfo("p-1/a")
    entry.type, entry.size, entry.linkname = kind, size, "a"
    return entry.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize(
    "content",
    [
        header(tarfile.REGTYPE),
        header(tarfile.REGTYPE, 1 << 70) + bytes(1024),
        header(tarfile.DIRTYPE) + header(tarfile.REGTYPE, -512) + bytes(1024),
        header(tarfile.SYMTYPE) + bytes(1024),
    ],
    ids=["cut after a member", "endless member", "walks back", "link to itself"],
)
def test_a_damaged_sdist_is_refused(content):
    with pytest.raises(SizeguardError, match=r"p\.tar is (cut|damaged|neither|refused)"):
        file_sets.patch_sdist(content)


def test_a_benchmark_may_print_anything_but_a_figure_that_cannot_be_compared(tmp_path):
    assert figures_in("[" * 2000, 1.5, 0)["time"].value == 1.5
    with pytest.raises(SizeguardError, match="gives a a value that is out of range"):
        TUNING.read(TUNING.files() | {"list": b'{"name": "a", "value": 5e-324}'}, tmp_path)


@pytest.mark.parametrize("name", [b"\\u0000.whl", ENDLESS + b".whl", b"notes.txt"], ids=len)
def test_an_earlier_result_that_names_no_wheel_is_not_taken_for_ours(tmp_path, name):
    put(tmp_path, {"tune.json": TUNING.files()["tune.json"].replace(b"p.whl", name)})
    with pytest.raises(SizeguardError, match=r"tune\.json is no earlier result"):
        OutputFolder(tmp_path, tmp_path / "p")


@pytest.mark.parametrize(("old", "new"), [(b"0a", b"\xff"), (b"0a", b".."), (b'"2.0"', b'"x"')])
def test_a_damaged_list_of_cached_files_is_forgotten(tmp_path, monkeypatch, old, new):
    monkeypatch.setenv("SIZEGUARD_CACHE_DIR", str(tmp_path))
    sound = INDEX.files()["files.json"]
    for content, count in ((sound, 1), (sound.replace(old, new), 0)):
        put(cache.folder(), {"dep/2/files.json": content})
        assert len(cache.remembered("dep", "2.0")) == count


@pytest.mark.parametrize(
    ("store", "part", "old", "new", "cause"),
    [
        (RAISES, ".record.", b'"file_size":', b'"file_size":' + ENDLESS, "out of range"),
        (RAISES, ".artifact.", b'"file_size":', b'"file_size":' + ENDLESS, "out of range"),
        (STORE, "-owners.", b'["",', b'["",' + ENDLESS, "out of range"),
        (RAISES, ".record.", b'"path":"', b'"path":"x', "is of another build than the record"),
    ],
    ids=["record", "chunk", "owners", "another binary"],
)
def test_a_file_of_a_store_that_cannot_be_true_is_named(tmp_path, store, part, old, new, cause):
    files = store.files()
    name = next(name for name in files if part in name)
    content = files[name].replace(b'": ', b'":').replace(old, new)
    with pytest.raises(SizeguardError, match=rf"store.*\.json(\.gz)? .*{cause}"):
        store.read(files | {name: content}, tmp_path)


@pytest.mark.parametrize(
    "rest", [b"==" + b"9" * 5000, b";" + b"(" * 2000, b';"a" in extras'], ids=len
)
def test_a_requirement_that_cannot_be_judged_is_named(tmp_path, rest):
    metadata = b"Requires-Python: >" + b"9" * 5000 + b"\nRequires-Dist: p" + rest
    with pytest.raises(SizeguardError, match=r"required by dep.* is no valid requirement"):
        INDEX.read(INDEX.files() | {"METADATA": metadata}, tmp_path)
