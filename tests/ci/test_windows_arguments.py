"""Windows shells pass wildcards on as they are."""

import shutil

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
        ("check --only=* --base a* -- b*", "check --only=* --base a.whl -- b.whl"),
        ("budget tighten --only a* a*", "budget tighten --only a* a.whl"),
        ("report --filter .* --binary * c*", "report --filter .* --binary * c*"),
        ("diff *.whl", "diff a.whl b.whl"),
        ("report x --debug-file *.whl", "report x --debug-file a.whl --debug-file b.whl"),
        ("unknown *.whl --only", "unknown *.whl --only"),
        ("check --only", "check --only"),
    ],
)
def test_only_paths_are_expanded(tmp_path, monkeypatch, given, expected):
    monkeypatch.chdir(tmp_path)
    for name in ("a.whl", "b.whl"):
        (tmp_path / name).touch()
    assert with_paths_expanded(commands, given.split()) == expected.split()
