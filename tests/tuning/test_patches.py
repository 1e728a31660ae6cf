"""Each patch applies with git, however the project's files were saved."""

import tomllib

import pytest
from support.repositories import git
from support.tunable import CARGO, PROJECTS, write_project

from sizeguard import InputError
from sizeguard.toolchains.compilers import GCC, RUSTC
from sizeguard.tuning.patches import Target, patch_for
from sizeguard.tuning.project import Project


@pytest.fixture
def patched(tmp_path):
    """Applies the patch of all steps up to the first level, and returns the project's folder."""

    def patched(back_end, files=(), tag="linux_x86_64", below="", tracked=False):
        top = tmp_path / "top"
        folder = write_project(top / below, back_end, files)
        if tracked:
            git(top, "init")
            git(top, "add", ".")
            git(top, "commit", "-m", "Start")
        project = Project(folder, tmp_path / "scratch", tmp_path / "tuned")
        compiler = RUSTC if back_end == "maturin" else GCC
        target = Target(back_end, compiler, tag, ("python-exports.map", "{};\n"))
        patch = patch_for(project, target, compiler.steps[:4])
        (tmp_path / "p").write_bytes(patch.text(project).encode(errors="surrogateescape"))
        git(top if tracked else folder, "apply", tmp_path / "p")
        for name, text in patch.edits.items():
            root = top if tracked else folder
            assert (root / name).read_bytes() == text.encode(errors="surrogateescape")
        return folder

    return patched


@pytest.mark.parametrize("tracked", [False, True])
@pytest.mark.parametrize("back_end", PROJECTS)
def test_line_ends_stay_and_a_last_one_may_be_missing(patched, back_end, tracked):
    files = {n: text.replace("\n", "\r\n").rstrip() for n, text in PROJECTS[back_end][1].items()}
    folder = patched(back_end, files, below="a b", tracked=tracked)
    for name in files.keys() & {"CMakeLists.txt", "meson.build", "Cargo.toml"}:
        content = (folder / name).read_bytes()
        assert b"lto" in content
        assert content.count(b"\n") == content.count(b"\r\n")


def test_flags_follow_the_real_call_of_project(patched):
    text = '#[[ project(no) ]]\nset(A "project(no)" project)\nPROJECT(\n  a # b)\n) # c\nrest()\n'
    settings = '[tool.scikit-build]\ncmake.source-dir = "native"\n'
    folder = patched(
        "scikit-build-core", {"native/CMakeLists.txt": text, "pyproject.toml": settings}
    )
    before, _, after = (folder / "native" / "CMakeLists.txt").read_text().partition("\n# These")
    assert (before, after.endswith("endif()\nrest()\n")) == (text.removesuffix("rest()\n"), True)
    assert "${CMAKE_CURRENT_SOURCE_DIR}/../python-exports.map" in after


def test_a_build_file_without_that_call_is_named(patched):
    with pytest.raises(InputError, match=r"CMakeLists\.txt has no call of project"):
        patched("scikit-build-core", {"CMakeLists.txt": "include(all.cmake)\n"})


@pytest.mark.parametrize(
    ("tag", "select"),
    [
        ("linux_aarch64", "*-manylinux_aarch64"),
        ("manylinux_2_28_x86_64", "*-manylinux_x86_64"),
        ("musllinux_1_2_x86_64", "*-musllinux_x86_64"),
        ("macosx_11_0_arm64", "*-macosx_arm64"),
        ("win_amd64", "*-win_amd64"),
    ],
)
def test_cibuildwheel_keeps_its_environment_and_gains_one_platforms(patched, tag, select):
    settings = '[tool.cibuildwheel]\nenvironment = {A = "1"}\n'
    settings += '[[tool.cibuildwheel.overrides]]\nselect = "x"'
    folder = patched("setuptools", {"pyproject.toml": settings}, tag)
    table = tomllib.loads((folder / "pyproject.toml").read_text())["tool"]["cibuildwheel"]
    theirs, ours = table["overrides"]
    assert (table["environment"], theirs, ours["select"]) == ({"A": "1"}, {"select": "x"}, select)
    assert ours["inherit"] == {"environment": "append"}
    assert ours["environment"]["LDFLAGS"].startswith("$LDFLAGS -s ")


def test_the_profile_is_that_of_the_workspace_and_keeps_its_comments(patched):
    workspace = (
        '[workspace]\nmembers = ["py"]\n\n[profile.release]\ndebug = 1  # for us\nlto = "thin"\n'
    )
    folder = patched("maturin", {"../Cargo.toml": workspace}, below="py", tracked=True)
    text = (folder.parent / "Cargo.toml").read_text()
    expected = {"debug": 1, "lto": "fat", "strip": True, "codegen-units": 1, "opt-level": "s"}
    assert (tomllib.loads(text)["profile"]["release"], "# for us" in text) == (expected, True)
    assert (folder / "Cargo.toml").read_text() == CARGO
