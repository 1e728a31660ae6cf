"""The JSON of a command depends on its inputs alone, not on workers or the order of sets."""

import json
import zipfile

import pytest
from support.command import run
from support.paths import FIXTURE_BIN
from support.real_wheels import download

pytestmark = pytest.mark.slow

COMMANDS = ("report", "diff", "check", "advise", "why")
BUDGETS = """
[[budget]]
name = "binaries"
binary = "*"
max.file_size = "4 KiB"
max_growth.text_size = 0
"""
# Members of the old and the new wheel.
FIXTURES = {
    "libsample.so": ("libsample-stripped.so", "libsample-gnu.so"),
    "libarm.so": ("libsample-aarch64.so", "libsample-aarch64.so"),
    "librust.so": ("libsample-rust-legacy.so", "libsample-rust-v0.so"),
    "libsample.dylib": ("libsample.dylib", "libsample-stripped.dylib"),
    "sample.dll": ("sample.dll", "sample-mingw.dll"),
    "copy.dll": ("sample-delay.dll", "sample-mingw.dll"),
}


def assert_always_the_same(command, old, new, pattern, folder, jobs_and_seeds):
    (folder / "budgets.toml").write_text(BUDGETS)
    arguments = {"diff": (old, new), "check": (new, "--base", old), "why": (pattern, new)}
    words = (command, *arguments.get(command, (new,)), "--format", "json")
    first, *others = (
        run(*words, "--jobs", jobs, cwd=folder, env={"PYTHONHASHSEED": seed})
        for jobs, seed in jobs_and_seeds
    )
    assert first.code == (command == "check"), first.err
    assert json.loads(first.out)["schema"]
    for other in others:
        assert other.out.splitlines(keepends=True) == first.out.splitlines(keepends=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_fixtures_give_the_same_json_for_any_jobs_and_hash_seed(command, tmp_path):
    wheels = [tmp_path / f"demo-{version}-py3-none-any.whl" for version in (1, 2)]
    for side, path in enumerate(wheels):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
            for member, names in FIXTURES.items():
                wheel.write(FIXTURE_BIN / names[side], f"demo/{member}")
    assert_always_the_same(command, *wheels, "*a*", tmp_path, [(1, 0), (3, 1)])


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("package", "versions", "platform", "pattern"),
    [
        ("orjson", ("3.10.7", "3.10.15"), "manylinux2014_x86_64", "orjson*"),
        ("google-re2", ("1.1.20240601", "1.1.20240702"), "win_amd64", "re2"),
    ],
    ids=["linux", "windows"],
)
def test_stripped_wheels_give_the_same_json_for_any_jobs_and_hash_seed(
    command, package, versions, platform, pattern, tmp_path
):
    old, new = (download(f"{package}=={version}", platform) for version in versions)
    assert_always_the_same(command, old, new, pattern, tmp_path, [(1, 0), (3, 1)])
