"""Windows shells pass wildcards on as they are."""

import shutil

import click
import pytest
from support.command import after, run
from support.paths import DEMO_WHEEL

from sizeguard.cli import sizeguard as commands
from sizeguard.cli.wildcards import with_paths_expanded

# Only for the two modules that ask, since pathlib would refuse to work.
AS_ON_WINDOWS = """
import os, types, click.core, sizeguard.cli
click.core.os = sizeguard.cli.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
"""


def test_a_path_is_expanded_and_a_pattern_stays(tmp_path):
    (tmp_path / "linux-build").mkdir()
    shutil.copy(DEMO_WHEEL, tmp_path / "linux-build")
    (tmp_path / "budgets.toml").write_text('[[budget]]\nname = "linux-x"\nmax.file_size = 1\n')
    done = run("check", "*/*.whl", "--only", "linux-*", cwd=tmp_path, program=after(AS_ON_WINDOWS))
    assert done.code == 1, done.err


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("check --require-base *.whl --only *", "check --require-base a.whl b.whl --only *"),
        ("check --only=* --base a* -- b*", "check --only * --base a.whl -- b.whl"),
        ("budget tighten --only a* a*", "budget tighten --only a* a.whl"),
        ("report --filter .* --binary * c*", "report --filter .* --binary * c*"),
        ("diff *.whl", "diff a.whl b.whl"),
        ("report x --debug-file *.whl", "report x --debug-file a.whl --debug-file b.whl"),
        ("report x --debug-file=*.whl", "report x --debug-file a.whl --debug-file b.whl"),
        ("why ~Parser a*", "why ~Parser a.whl"),
        ("why ?f@@YAX$$QEAH@Z a$$b ~root", "why ?f@@YAX$$QEAH@Z a$$b ~root"),
        ("budget accept --reason=$PATH --label a=~", "budget accept --reason $PATH --label a=~"),
        ("report a* -o [a].whl -j2", "report a.whl -o [a].whl -j 2"),
        ("unknown *.whl --only", "unknown *.whl --only"),
        ("check --only", "check --only"),
    ],
)
def test_only_paths_are_expanded(tmp_path, monkeypatch, given, expected):
    monkeypatch.chdir(tmp_path)
    for name in ("a.whl", "b.whl"):
        (tmp_path / name).touch()
    assert with_paths_expanded(commands, given.split()) == expected.split()


@pytest.mark.parametrize(
    "given",
    [
        "report x -o a*",
        "report x -oa*",
        "report x --output=?.whl",
        "report x --summary a*",
        "check x --junit a*",
        "advise x --write-exports a*",
        "budget init x --force --budgets a*",
        "history export -o a*",
        "dashboard -o a*",
    ],
)
def test_a_wildcard_never_chooses_what_is_written(tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.whl").touch()
    with pytest.raises(click.BadParameter, match="has a wildcard"):
        with_paths_expanded(commands, given.split())


def test_further_baselines_do_not_become_artifacts(tmp_path):
    for name in ("a.whl", "b.whl"):
        (tmp_path / name).touch()
    with pytest.raises(click.BadParameter, match="matches 2 files"):
        with_paths_expanded(commands, ["check", "x", "--base", f"{tmp_path}/*.whl"])


def test_brackets_and_dashes_in_names_mean_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("-oa.whl", "[x]a.zip", "xa.zip"):
        (tmp_path / name).touch()
    expanded = with_paths_expanded(commands, ["report", "*.whl", "[x]*.zip"])
    assert expanded == ["report", "./-oa.whl", "[x]a.zip"]
