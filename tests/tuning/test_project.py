"""What is copied, and what `tune` refuses before it builds anything."""

import io
import tarfile

import pytest
from support.paths import DEMO_WHEEL
from support.repositories import git
from support.tunable import write_project

from sizeguard.tuning.project import Project

LEFT_OVER = ("build/temp.linux/a.o", "cmake-out/CMakeCache.txt", "env/pyvenv.cfg", "tuned/a.log")


def copied(tmp_path):
    return Project(tmp_path / "p", tmp_path / "scratch", tmp_path / "p" / "tuned").copy_to(
        tmp_path / "copy", {}
    )


def test_what_builds_have_left_is_not_copied(tmp_path):
    write_project(tmp_path / "p", "setuptools", dict.fromkeys([*LEFT_OVER, "build/script.py"], ""))
    copy = copied(tmp_path)
    assert [name for name in LEFT_OVER if (copy / name).exists()] == []
    assert (copy / "build" / "script.py").exists()


def test_a_repository_keeps_its_tags_and_unsaved_work_and_loses_what_it_ignores(tmp_path):
    project = write_project(
        tmp_path / "p", "setuptools", {".gitignore": "*.so\n", "quill/old.so": ""}
    )
    for line in ("init", "add .", "commit -m Start", "tag v7"):
        git(project, *line.split())
    (project / "new.c").write_text("int a;")
    (project / "chain.c").unlink()
    copy = copied(tmp_path)
    assert [(copy / n).exists() for n in ("new.c", "chain.c", "quill/old.so")] == [
        True,
        False,
        False,
    ]
    assert git(copy, "describe", "--tags").strip() == "v7"


def test_no_link_of_the_copy_leads_back(tmp_path):
    project = write_project(tmp_path / "p", "setuptools", {"../outside/a.h": "int a;"})
    (project / "own").symlink_to(project / "quill")
    (project / "vendored").symlink_to("../outside")
    copy = copied(tmp_path)
    assert all(path.resolve().is_relative_to(copy) for path in copy.rglob("*"))
    assert (copy / "own" / "__init__.py").exists()
    assert (copy / "vendored" / "a.h").read_text() == "int a;"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pypi:ujson -o out", "pypi:ujson is not built"),
        (f"{DEMO_WHEEL} -o out", "is neither a folder nor a whole sdist"),
        ("missing -o out", "missing does not exist"),
        ("p/quill -o out", "quill has neither pyproject.toml nor setup.py"),
        ("up.tar.gz -o out", "has a member that would lie outside of it"),
        ("broken -o out", "pyproject.toml is not valid TOML"),
        ("p -o p", "is the project itself"),
        ("p -o taken", "tune.patch is no earlier result"),
        ("p -o out --max-slowdown 5", "is neither a percentage"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(tmp_path, sizeguard, arguments, message):
    write_project(tmp_path / "p", "setuptools", {"../taken/tune.patch": "mine"})
    write_project(tmp_path / "broken", "setuptools", {"pyproject.toml": "[a"})
    with tarfile.open(tmp_path / "up.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("p-1/../../a"), io.BytesIO())
    before = sorted(tmp_path.rglob("*"))
    result = sizeguard("tune", *arguments.split(), cwd=tmp_path)
    assert (result.code, message in result.err) == (2, True), result.err
    assert sorted(tmp_path.rglob("*")) == before
