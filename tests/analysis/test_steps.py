import json

import pytest
from support.markup import Rendered
from support.paths import DEMO_WHEEL, FIXTURE_BIN
from support.schemas import validate

BUILDS = [FIXTURE_BIN / f"libsample{end}.so" for end in ("-dwarf", "", "-stripped")]


def test_gains_are_the_differences_of_the_files(sizeguard):
    document = sizeguard("steps", *BUILDS, "--format", "json").json
    validate(document, "steps")
    a, b, c = (path.stat().st_size for path in BUILDS)
    assert [(s["name"], s["file_size"], s["gain"], s["total_gain"]) for s in document["steps"]] == [
        (BUILDS[0].name, a, None, 0),
        (BUILDS[1].name, b, a - b, a - b),
        (BUILDS[2].name, c, b - c, a - c),
    ]


def test_it_opens_with_the_whole_change_and_the_step_that_did_most(sizeguard):
    def sentence(*builds):
        return sizeguard("steps", *builds).out.splitlines()[0]

    assert sentence(*BUILDS) == (
        "In 2 steps the size shrank by 8.52 KiB (-55.3%), from 15.4 KiB to 6.88 KiB; "
        "libsample.so saved the most, 6.52 KiB."
    )
    assert sentence(*BUILDS[::-1]).endswith("; libsample-dwarf.so added the most, 6.52 KiB.")
    assert sentence(BUILDS[1], BUILDS[1]) == "After 1 step the size is the same: 9,088 bytes."


def test_each_step_has_its_own_measurements(sizeguard, tmp_path):
    options = []
    for value in (2, 3):
        (tmp_path / f"{value}.json").write_text(
            json.dumps([{"name": "t", "unit": "s", "value": value}])
        )
        options += ["--measurements", tmp_path / f"{value}.json"]
    page = Rendered(sizeguard("steps", *BUILDS[:2], *options, "--format", "markdown").out)
    assert page.rows[-1] == ["t", "s", "2", "3", "+50.0%"]
    assert sizeguard("steps", *BUILDS, *options).code == 2


def test_builds_of_one_name_are_named_by_their_folders(sizeguard, tmp_path):
    for folder, build in zip("ab", BUILDS, strict=False):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "libx.so").write_bytes(build.read_bytes())
    table = sizeguard("steps", "a/libx.so", "b/libx.so", "--format", "csv", cwd=tmp_path).out
    assert [line.split(",")[0] for line in table.splitlines()] == ["name", "a", "b"]


def test_one_binary_can_be_followed_through_wheels(sizeguard):
    result = sizeguard(
        "steps", DEMO_WHEEL, BUILDS[1], "--binary", "libsample.so", "--format", "json"
    )
    assert result.json["steps"][1]["gain"] == 0


@pytest.mark.parametrize("arguments", [["gone.so"], [BUILDS[1], "--binary", "gone*"]])
def test_a_step_that_cannot_be_measured_is_an_error(sizeguard, arguments):
    result = sizeguard("steps", BUILDS[0], *arguments)
    assert result.code == 2
    assert "gone" in result.err
