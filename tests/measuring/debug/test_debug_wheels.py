"""The wheel before stripping names the one after it."""

import shutil
import zipfile

import pytest
from elftools.elf.elffile import ELFFile
from support import real_wheels
from support.command import after, run
from support.paths import FIXTURE_BIN as BIN
from support.wheels import linux_wheel, make_wheel

from sizeguard import DebugFiles, diff, measure, shrink
from sizeguard.errors import InputError
from sizeguard.symbols.demangle import demangle

NAME, OTHER_NAME = "p-1-cp311-cp311-linux_x86_64.whl", "p-1-cp312-cp312-linux_x86_64.whl"


def content(name):
    return (BIN / name).read_bytes()


def without_build_id(name):
    """The note stays, with a type that means nothing."""
    data = content(name)
    assert data.count(b"\3\0\0\0GNU\0") == 1
    return data.replace(b"\3\0\0\0GNU\0", b"\x7f\0\0\0GNU\0")


def sizes(binary):
    return {n: s for n, s in zip(binary.symbols.name, binary.symbols.size, strict=True) if s}


def binaries(path, **options):
    return [b for artifact in measure(path, **options).artifacts for b in artifact.binaries]


@pytest.mark.parametrize(
    ("stripped", "named"),
    [
        (content("libsample-stripped.so"), content("libsample.so")),
        (without_build_id("libsample-stripped.so"), without_build_id("libsample.so")),
        (content("libsample-stripped.dylib"), content("libsample-universal2.dylib")),
    ],
    ids=["build id", "no build id", "universal"],
)
@pytest.mark.parametrize("given", [f"build/{NAME}", "build", "names.zip", "lone"])
def test_a_wheel_zip_or_folder_lends_its_names(tmp_path, stripped, named, given):
    shipped = make_wheel(tmp_path / "dist" / NAME, {"p/x.so": stripped})
    built = make_wheel(tmp_path / "build" / NAME, {"p/x.so": named, "p/a.py": b"", "p/d": b"1"})
    make_wheel(tmp_path / "build" / OTHER_NAME, {"p/x.so": content("libsample-gnu.so")})
    make_wheel(tmp_path / "names.zip", {"any name": named})
    (tmp_path / "lone").write_bytes(named)
    (bare,), (binary,) = binaries(shipped), binaries(shipped, debug_files=tmp_path / given)
    (whole,) = (b for b in binaries(built) if b.arch == binary.arch)
    assert sizes(binary) == sizes(whole) != sizes(bare)
    assert (binary.names, binary.metrics) == ("debug_file", bare.metrics)


def test_a_debug_file_that_was_dropped_from_the_wheel_still_serves(tmp_path):
    members = {"p/x.so": content("libsample-stripped.so")}
    shipped = make_wheel(tmp_path / "dist" / NAME, members)
    make_wheel(tmp_path / "build" / NAME, members | {"p/x.debug": content("libsample.so.debug")})
    assert binaries(shipped, debug_files=tmp_path / "build")[0].names == "debug_file"


@pytest.mark.parametrize("symbols", [True, False])
@pytest.mark.parametrize(
    "data",
    [content("sample.dll"), without_build_id("libsample-stripped.so"), b"print()"],
    ids=["msvc", "no build id", "pure"],
)
def test_a_wheel_of_the_same_build_without_names_is_no_error(tmp_path, data, symbols):
    shipped = make_wheel(tmp_path / "dist" / NAME, {"p/x": data})
    built = make_wheel(tmp_path / "build" / NAME, {"p/x": data}, zipfile.ZIP_STORED)
    for given in (built, built.parent):
        found = binaries(shipped, debug_files=given, symbols=symbols)
        assert [b.names for b in found] == ["exports"] * (data != b"print()")


@pytest.mark.parametrize("symbols", [True, False])
@pytest.mark.parametrize("name", [NAME, OTHER_NAME])
@pytest.mark.parametrize("stale", ["libsample-gnu.so", "sample.dll"])
def test_another_build_is_refused_although_it_bundles_the_same(tmp_path, stale, name, symbols):
    bundled = {"p.libs/libdep.so": content("libdep.so")}
    shipped = make_wheel(tmp_path / NAME, bundled | {"p/x.so": content("libsample-stripped.so")})
    make_wheel(tmp_path / "build" / name, bundled | {"p/x.abi3.so": content(stale)})
    with pytest.raises(InputError, match=r"\.whl is of another build: its p/x\.abi3\.so has"):
        measure(shipped, debug_files=tmp_path / "build", symbols=symbols)


def test_without_a_build_id_one_changed_byte_makes_another_build(tmp_path):
    with (BIN / "libsample.so").open("rb") as file:
        start = ELFFile(file).get_section_by_name(".text")["sh_offset"]
    named = bytearray(without_build_id("libsample.so"))
    named[start] ^= 1
    shipped = make_wheel(tmp_path / NAME, {"x.so": without_build_id("libsample-stripped.so")})
    built = make_wheel(tmp_path / "build" / NAME, {"x.so": bytes(named)})
    with pytest.raises(InputError, match="has other code or data"):
        measure(shipped, debug_files=built)


@pytest.fixture
def matrix(tmp_path):
    for name, suffix in ((NAME, "so"), (OTHER_NAME, "dylib")):
        make_wheel(tmp_path / "dist" / name, {"p/x.so": content(f"libsample-stripped.{suffix}")})
        make_wheel(tmp_path / "build" / name, {"p/x.so": content(f"libsample.{suffix}")})
    return tmp_path


def test_one_stale_wheel_among_the_right_ones_is_refused_without_the_machines_path(matrix):
    make_wheel(matrix / "build" / NAME, {"p/x.so": content("libsample-gnu.so")})
    (matrix / "budgets.toml").write_text('[[budget]]\nname = "b"\nmax.file_size = "1 MiB"\n')
    arguments = ("--debug-file", matrix / "build", "--format", "json", "-o", "r.json")
    assert run("check", "dist", *arguments, cwd=matrix).code == 2
    saved = (matrix / "r.json").read_text()
    assert f"debug file build/{NAME} is of another build" in saved
    assert str(matrix) not in saved


def test_a_baseline_of_the_same_name_needs_no_names(matrix):
    make_wheel(matrix / "old" / NAME, {"p/x.so": content("libsample-gnu.so")})
    done = run("diff", "old", "dist", "--debug-file", "build", cwd=matrix)
    assert done.code == 0, done.err


def test_a_damaged_wheel_is_refused_by_name(matrix):
    wheel = matrix / "build" / NAME
    data = wheel.read_bytes()
    for damaged in (data[:2000], data[:2000] + bytes(50) + data[2050:]):
        wheel.write_bytes(damaged)
        with pytest.raises(InputError, match=rf"debug file .*{NAME} .*damaged"):
            DebugFiles([matrix / "build"])


def test_a_member_that_cannot_be_read_is_passed_over_in_a_wheel_only(matrix):
    members = {"p/x.so": content("libsample.so"), "p/a.pdb": b"Microsoft C/C++ MSF 7.00\r\n\x1aDS"}
    wheel, plain = (make_wheel(matrix / "build" / name, members) for name in (NAME, "a.zip"))
    assert binaries(matrix / "dist" / NAME, debug_files=wheel)[0].names == "debug_file"
    with pytest.raises(InputError, match=r"a\.zip member p/a\.pdb is"):
        DebugFiles([plain])


@pytest.mark.parametrize(
    "setup",
    [
        "import sizeguard.system.workers as w; w.may_fork = lambda: False",
        "import sizeguard.system.files as f; f._LARGEST_IN_MEMORY = 0",
    ],
    ids=["spawned", "too large for memory"],
)
def test_workers_read_the_wheels_and_leave_no_file(matrix, setup):
    (temporary := matrix / "temporary").mkdir()
    arguments = ("report", "dist", "--debug-file", "build", "--format", "json", "-j", "2")
    done = run(*arguments, cwd=matrix, program=after(setup), env={"TMPDIR": temporary})
    assert [a["binaries"][0]["names"] for a in done.json["artifacts"]] == ["debug_file"] * 2
    assert not list(temporary.iterdir())


@pytest.mark.slow
def test_a_shrunk_wheel_gets_all_the_names_that_it_had(tmp_path):
    wheels = {
        "pillow==11.0.0": "manylinux_2_28_x86_64",  # with libraries that patchelf has changed
        "kiwisolver==1.4.8": "macosx_14_0_universal2",
        "tiktoken==0.8.0": "win_amd64",
    }
    (build := tmp_path / "build").mkdir()
    for requirement, platform in wheels.items():
        shutil.copy(real_wheels.download(requirement, platform), build)
    linux_wheel(build, {"p/x.pyd": content("sample-mingw.dll")})
    shrink(build, tmp_path / "dist", jobs=2)
    before, after = (
        {(b.path, b.arch): b for b in binaries(folder, infer=False, **options)}
        for folder, options in ((build, {}), (tmp_path / "dist", {"debug_files": build}))
    )
    assert {key: sizes(b) for key, b in after.items()} == {k: sizes(b) for k, b in before.items()}
    assert {b.format for b in after.values() if b.names == "debug_file"} == {"elf", "macho", "pe"}


@pytest.mark.slow
def test_against_a_stripped_release_no_scope_seems_gone_that_is_still_there(tmp_path):
    old, new = (
        real_wheels.download(f"tiktoken=={version}", "manylinux2014_x86_64", "3.11")
        for version in ("0.5.2", "0.8.0")
    )
    shrink(old, tmp_path / "old")
    shrink(new, tmp_path / "new")
    named = measure(tmp_path / "new", debug_files=new)
    (binary,) = diff(measure(tmp_path / "old"), named).artifacts[0].binaries
    names = "\n".join(map(demangle, named.artifacts[0].binaries[0].symbols.name))
    parts = [part for row in binary.groups for part in row.details]
    assert "regex_automata::nfa::thompson::pikevm::" in names
    assert any(part.new for part in parts)
    assert [p.name for p in parts if not p.new and f"\n{p.name}::" in names] == []
