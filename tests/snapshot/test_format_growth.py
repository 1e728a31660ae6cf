"""Snapshots of earlier and later versions share format 1: keys may be missing, and values new."""

import json

import pytest
from support.builds import build
from support.inferred import BEFORE, stripped_library
from support.paths import FIXTURE_BIN

import sizeguard
from sizeguard.snapshot.model import Basis, Evidence

LIBRARY = FIXTURE_BIN / "libsample.so"


@pytest.fixture
def edited(tmp_path):
    def save(edit):
        document = json.loads(sizeguard.to_json(sizeguard.measure(LIBRARY)))
        edit(document, document["artifacts"][0]["binaries"][0])
        (tmp_path / "saved.json").write_text(json.dumps(document))
        return tmp_path / "saved.json"

    return save


def checked(path, rules):
    budgets = path.with_name("budgets.toml")
    budgets.write_text(f'[[budget]]\nname = "b"\nbinary = "*"\n{rules}\n')
    return sizeguard.check(sizeguard.measure(path), sizeguard.load_budgets(budgets))


def test_a_class_that_is_missing_has_no_bytes(edited):
    path = edited(lambda _, binary: binary["classes"].pop("resources"))
    assert sizeguard.measure(path) == sizeguard.measure(LIBRARY)


def test_a_missing_class_that_the_parts_have_is_damage(edited):
    with pytest.raises(sizeguard.InputError, match="the parts do not add up to the classes"):
        sizeguard.measure(edited(lambda _, binary: binary["classes"].pop("code")))


def test_an_unknown_key_is_ignored(edited):
    path = edited(lambda document, binary: (document.update(x=1), binary.update(later=[{}])))
    assert sizeguard.measure(path) == sizeguard.measure(LIBRARY)


def test_an_unknown_class_keeps_its_name_and_bytes(edited):
    def rename(_, binary):
        binary["classes"]["shaders"] = binary["classes"].pop("linkage")
        for item in binary["parts"] + binary["sections"]:
            item["class"] = item["class"].replace("linkage", "shaders")

    size = sizeguard.measure(LIBRARY).artifacts[0].binaries[0].classes["linkage"]
    later = sizeguard.measure(edited(rename))
    (changes,) = sizeguard.diff(sizeguard.measure(LIBRARY), later).artifacts[0].binaries
    assert {row.name: row.delta for row in changes.groups} == {
        "[shaders]": size,
        "[linkage]": -size,
    }
    (binary,) = json.loads(sizeguard.to_json(later))["artifacts"][0]["binaries"]
    assert (binary["classes"]["shaders"], binary["classes"]["other"]) == (size, 0)


def test_an_unknown_kind_of_evidence_gives_its_owner_and_nothing_else(tmp_path):
    later = Evidence("bill of materials", "zlib", version="1.3")
    old = build(stripped_library(BEFORE))
    new = build(stripped_library([*BEFORE, ("inflate", 9000, later, Basis.EVIDENCE)]))
    (tmp_path / "saved.json").write_bytes(sizeguard.to_json(new))
    new = sizeguard.measure(tmp_path / "saved.json")
    (binary,) = new.artifacts[0].binaries
    assert later in binary.evidence
    assert {row.name: row.inferred for row in binary.groups}["zlib"] == 9000
    (changes,) = sizeguard.diff(old, new).artifacts[0].binaries
    assert (changes.groups[0].name, changes.components) == ("zlib", [])


@pytest.mark.parametrize("command", ["report", "advise", "diff"])
def test_every_command_takes_unknown_formats_and_kinds(edited, sizeguard, command):
    def rename(document, binary):
        binary.update(format="xcoff", kind="plugin", names="telepathy")
        document["by"] = "weekday"
        document["artifacts"][0].update(kind="rpm")
        document["artifacts"][0]["members"][0].update(kind="firmware")

    result = sizeguard(command, *[LIBRARY] * (command == "diff"), edited(rename))
    assert (result.code, result.err) == (0, "")


def test_an_unknown_value_never_helps_a_rule_to_pass(edited):
    deny = 'symbols.deny = ["nothing::*"]'
    assert checked(edited(lambda *_: None), deny).status == "pass"
    assert checked(edited(lambda _, binary: binary.update(names="new")), deny).status == "error"
    unknown = edited(lambda _, binary: binary.update(format="xcoff"))
    assert checked(unknown, 'format = "elf"\nmax.file_size = "1 MiB"').status == "error"
