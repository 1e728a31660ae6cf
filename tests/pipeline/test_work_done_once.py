"""What makes archives quick changes no result, and does its work once."""

import io
import json
import pickle
import random
import tarfile
import zipfile
from collections import Counter

import msgspec
import pytest
from elftools.elf.elffile import ELFFile
from support import command
from support.paths import FIXTURE_BIN
from support.wheels import make_wheel

from sizeguard import check, load_budgets, measure
from sizeguard.symbols.names import names_of

LIBRARY = (FIXTURE_BIN / "libsample.so").read_bytes()
OTHER = (FIXTURE_BIN / "libsample-gnu.so").read_bytes()
PADDING = bytes(2 << 20)  # which gives a member a task of its own
WITHOUT_ISAL = command.after("import sys; sys.modules['isal'] = None")
# Forked workers inherit the wrapper, and append to one file.
LOGGING = """
import {module} as module
inner = module.{function}
def logged(*args, **options):
    with open({log!r}, "a") as log:
        log.write({line} + "\\n")
    return inner(*args, **options)
module.{function} = logged
"""


def logging(log, module, function, line, setup=""):
    code = LOGGING.format(module=module, function=function, log=str(log), line=line)
    return command.after(code + setup)


def failing_check(folder, artifact, jobs, setup=""):
    """Its result, and how often each member was unpacked."""
    (folder / "budgets.toml").write_text(
        '[[budget]]\nname = "small"\nbinary = "*"\nmax.text_size = 1\n'
    )
    (log := folder / "log").write_text("")
    program = logging(log, "sizeguard.inputs.members", "read_member", "args[1].path", setup)
    arguments = ("check", artifact, "--jobs", jobs, "--format", "json")
    result = command.run(*arguments, cwd=folder, program=program)
    assert result.code == 1, result.err
    return result.out, Counter(log.read_text().split())


@pytest.fixture
def members():
    return {"p/a.so": LIBRARY + PADDING, "p/b.so": OTHER + PADDING, "p/c.so": LIBRARY, "p/x": b"x"}


@pytest.mark.slow
def test_a_failing_check_unpacks_once_while_it_has_room(tmp_path, members):
    wheel = make_wheel(tmp_path / "p.zip", members)
    room = "import sizeguard.pipeline.scheduling as p; p.MOST_IN_MEMORY = {}".format
    in_memory, counts = failing_check(tmp_path, wheel, 2)
    assert counts == dict.fromkeys(members, 1)
    assert '"counts":"symbol"' in in_memory.replace(" ", "")
    assert failing_check(tmp_path, wheel, 1, room(1 << 20)) == (in_memory, counts)  # on disk
    without_room, counts = failing_check(tmp_path, wheel, 1, room(1))
    assert (without_room, counts["p/a.so"]) == (in_memory, 2)


def test_a_failing_check_unpacks_a_tar_once(tmp_path):
    with tarfile.open(tmp_path / "p.tar.gz", "w:gz") as archive:
        archive.add(FIXTURE_BIN / "libsample.so", "a.so")
    assert failing_check(tmp_path, "p.tar.gz", 2)[1] == {"a.so": 1}


@pytest.mark.parametrize(
    ("rule", "explained"),
    [
        ('binary = "c.so"\nmax.text_size = 1', ["p/c.so"]),
        ("max.installed_size = 1", ["p/a.so", "p/b.so"]),
    ],
)
def test_a_failing_check_reads_symbols_only_where_it_explains(tmp_path, members, rule, explained):
    wheel, log = make_wheel(tmp_path / "p.zip", members), tmp_path / "log"
    (budgets := tmp_path / "budgets.toml").write_text(f'[[budget]]\nname = "small"\n{rule}\n')
    program = logging(log, "sizeguard.measuring.attribution", "attribute", "args[0].binary.path")
    result = command.run("check", wheel, "--format", "json", cwd=tmp_path, program=program)
    assert sorted(log.read_text().split()) == explained
    whole = check(measure(wheel), load_budgets(budgets))
    assert result.json["findings"] == json.loads(msgspec.json.encode(whole.findings))


def test_a_failing_check_still_meets_damage_in_a_binary_that_it_does_not_explain(tmp_path):
    table, damaged = ELFFile(io.BytesIO(LIBRARY)).get_section_by_name(".symtab"), bytearray(LIBRARY)
    last = table["sh_offset"] + table["sh_size"] - table["sh_entsize"]
    damaged[last : last + 4] = b"\xff\xff\xff\x7f"
    wheel = make_wheel(tmp_path / "p.zip", {"a.so": LIBRARY, "b.so": bytes(damaged)})
    budget = '[[budget]]\nname = "b"\nbinary = "a.so"\nmax.text_size = 1\n'
    (tmp_path / "budgets.toml").write_text(budget)
    result = command.run("check", wheel, cwd=tmp_path)
    assert result.code == 2
    assert "b.so is damaged: a symbol's name lies outside" in result.err


def test_only_a_rule_on_names_makes_a_check_look_for_lost_ones(tmp_path):
    library, counts = FIXTURE_BIN / "libsample.so", []
    for rule in ("max.text_size = 1", 'symbols.deny = ["absent"]'):
        (tmp_path / "budgets.toml").write_text(f'[[budget]]\nname = "b"\nbinary = "*"\n{rule}\n')
        (log := tmp_path / "log").write_text("")
        program = logging(log, "sizeguard.measuring.attribution", "lost_names", "'x'")
        command.run("check", library, "--jobs", 1, cwd=tmp_path, program=program)
        counts.append(len(log.read_text().split()))
    assert counts == [0, 1]


def with_same_checksum(content):
    """Adding a multiple of its polynomial leaves a CRC-32 as it is."""
    return content[:-5] + bytes(
        a ^ b for a, b in zip(content[-5:], b"\x41\x06\x71\xdb\x01", strict=True)
    )


def test_equal_binaries_are_measured_once_and_a_checksum_does_not_make_them_equal(tmp_path):
    content = LIBRARY + PADDING
    members = {"a.so": content, "a.so.1": content, "a.so.2": with_same_checksum(content)}
    old, new = (make_wheel(tmp_path / name, members) for name in ("old.zip", "new.zip"))
    with zipfile.ZipFile(old) as archive:
        assert len({archive.getinfo(name).CRC for name in members}) == 1
    log = tmp_path / "log"
    program = logging(log, "sizeguard.pipeline.binaries", "measure_images", "args[1]")
    result = command.run("diff", old, new, "--jobs", 2, "--format", "json", program=program)
    (artifact,) = result.json["artifacts"]
    assert {b["path"]: b["status"] for b in artifact["binaries"]} == dict.fromkeys(
        members, "unchanged"
    )
    measured = log.read_text().split()
    assert len(measured) == 2
    assert "a.so.2" in measured


def test_a_copy_gets_what_it_would_get_alone(tmp_path):
    content = (FIXTURE_BIN / "libsample-stripped.so").read_bytes() + PADDING
    names = ("a.so", "a.so.1", "b.so")
    (together,) = command.measure(make_wheel(tmp_path / "all.zip", dict.fromkeys(names, content)))
    alone = command.measure(*(make_wheel(tmp_path / f"{n}.zip", {n: content}) for n in names))
    assert together["binaries"] == [artifact["binaries"][0] for artifact in alone]


def test_a_diff_is_the_same_for_any_number_of_workers(tmp_path, members):
    old = make_wheel(tmp_path / "old.zip", members)
    swapped = members | {"p/a.so": members["p/b.so"], "p/b.so": members["p/a.so"]}
    new = make_wheel(tmp_path / "new.zip", swapped)
    one, three = (command.run("diff", old, new, "--format", "json", "--jobs", n) for n in (1, 3))
    assert one == three
    assert sum(bool(binary["groups"]) for binary in one.json["artifacts"][0]["binaries"]) == 2


def test_either_inflater_gives_the_same_sizes_and_errors(tmp_path):
    chance = random.Random(1)
    sound = make_wheel(tmp_path / "sound.zip", {"a.so": LIBRARY + PADDING}).read_bytes()
    for number in range(20):
        spoiled = bytearray(sound)
        spoiled[chance.randrange(40, len(sound) // 2)] ^= 1 << chance.randrange(8)
        (tmp_path / f"{number}.zip").write_bytes(spoiled)
    quick = command.run("report", tmp_path, "--format", "json")
    assert quick == command.run("report", tmp_path, "--format", "json", program=WITHOUT_ISAL)
    assert "sound.zip" in [artifact["name"] for artifact in quick.json["artifacts"]]
    assert len(quick.json["errors"]) > 15


def test_a_brief_report_has_the_rows_of_a_binary_that_is_not_the_largest_file(tmp_path):
    wheel = make_wheel(tmp_path / "p.zip", {"a.so": LIBRARY, "zeros": PADDING})
    brief = command.run("report", wheel.name, cwd=tmp_path)
    # A summary needs the rows of every binary.
    assert brief == command.run("report", wheel.name, "--summary", "summary.md", cwd=tmp_path)
    assert "have a named owner" in brief.out


def test_the_code_is_scanned_once_also_when_lost_names_are_looked_for(tmp_path):
    counts = []
    for setup in (
        "",
        "\nimport sizeguard.measuring.attribution as a\na.lost_names = lambda _: None",
    ):
        (log := tmp_path / "log").write_text("")
        program = logging(log, "sizeguard.measuring.program.references", "_scanned", "'x'", setup)
        assert command.run("report", FIXTURE_BIN / "sample-mingw.dll", program=program).code == 0
        counts.append(len(log.read_text().split()))
    assert counts[0] == counts[1] > 0


def test_what_a_worker_learnt_from_the_names_comes_back_with_them():
    symbols = measure(FIXTURE_BIN / "libsample.so", jobs=0).artifacts[0].binaries[0].symbols
    sent = pickle.loads(pickle.dumps(symbols))
    assert sent == symbols
    assert names_of(sent).known()["namespaces"] == names_of(symbols).namespaces
    assert names_of(sent).mangled is sent.name
