"""Input that cannot be measured: exit 2 and one message that names the file and the cause."""

import re
import shutil
import zipfile

import pytest
from support.paths import DEMO_WHEEL, FIXTURE_BIN
from support.wheels import make_wheel

WHEEL = "pkg-1.0-py3-none-any.whl"
DAMAGED = "cut short|damaged"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 9\n" % (b"a" * 64)
LINKER_SCRIPT = b"/* GNU ld script */\nGROUP ( libx.so.6 AS_NEEDED ( ld-linux.so.2 ) )\n"
ERROR_PAGE = b"<!DOCTYPE html>\n<html><head><title>404 Not Found</title></head></html>\n"
DSYM = "libsample.dylib.dSYM/Contents/Resources/DWARF/libsample-stabs.dylib"
IMPOSTORS = {
    "empty": ("libx.so", b"", "empty"),
    "lfs": ("libx.so", LFS_POINTER, "Git LFS pointer"),
    "script": ("libx.so", LINKER_SCRIPT, "linker script"),
    "bare-script": ("libx.so", b"INPUT(libx.so.1 -ly)\n", "linker script"),
    "html": (WHEEL, ERROR_PAGE, "HTML"),
    "elf-debug": ("libx.so", (FIXTURE_BIN / "libsample.so.debug").read_bytes(), "debug"),
    "macho-debug": ("libx.dylib", (FIXTURE_BIN / DSYM).read_bytes(), "debug"),
}
BINARIES = [
    "libsample.so",
    "libsample-no-sections.so",
    "libsample.dylib",
    "libsample-universal2.dylib",
    "sample.dll",
    "sample-signed.dll",
]


def assert_refused(result, name, cause):
    assert result.code == 2, result.out + result.err
    assert "Traceback" not in result.err
    (message,) = (line for line in result.err.splitlines() if not line.startswith("hint:"))
    assert message.startswith("error:")
    assert name in message
    assert re.search(cause, message), message


def cut(path, percent):
    data = path.read_bytes()
    return data[: len(data) * percent // 100]


@pytest.mark.parametrize("impostor", IMPOSTORS)
def test_a_file_that_is_not_what_its_name_says_is_named_for_what_it_is(
    impostor, tmp_path, sizeguard
):
    name, data, cause = IMPOSTORS[impostor]
    (tmp_path / name).write_bytes(data)
    assert_refused(sizeguard("report", name, cwd=tmp_path), name, cause)


@pytest.mark.parametrize("percent", [10, 50, 90, 99])
@pytest.mark.parametrize(
    "path",
    [DEMO_WHEEL, FIXTURE_BIN / "libsample.a", *(FIXTURE_BIN / name for name in BINARIES)],
    ids=lambda path: path.name,
)
def test_a_cut_file_is_refused(path, percent, tmp_path, sizeguard):
    (tmp_path / path.name).write_bytes(cut(path, percent))
    assert_refused(sizeguard("report", path.name, cwd=tmp_path), path.name, DAMAGED)


@pytest.mark.parametrize("percent", [10, 99])
@pytest.mark.parametrize("name", BINARIES)
def test_a_cut_binary_in_a_sound_wheel_is_refused(name, percent, tmp_path, sizeguard):
    make_wheel(tmp_path / WHEEL, {f"pkg/{name}": cut(FIXTURE_BIN / name, percent)})
    result = sizeguard("report", WHEEL, cwd=tmp_path)
    assert_refused(result, f"pkg/{name}", DAMAGED)
    assert WHEEL in result.err


@pytest.mark.parametrize("member", ["pkg/libx.so", "pkg/data.txt"])
def test_a_member_with_a_bad_crc_is_refused(member, tmp_path, sizeguard):
    members = {
        "pkg/libx.so": (FIXTURE_BIN / "libsample.so").read_bytes(),
        "pkg/data.txt": b"row\n" * 50_000,
    }
    wheel = make_wheel(tmp_path / WHEEL, members, zipfile.ZIP_STORED)
    data = bytearray(wheel.read_bytes())
    data[data.index(members[member]) + len(members[member]) // 2] ^= 1
    wheel.write_bytes(data)
    assert_refused(sizeguard("report", WHEEL, cwd=tmp_path), member, DAMAGED)


@pytest.mark.parametrize(
    "bad", [cut(DEMO_WHEEL, 50), b"", ERROR_PAGE], ids=["cut", "empty", "html"]
)
def test_a_bad_wheel_beside_a_good_one_never_passes_a_check(bad, tmp_path, sizeguard):
    (tmp_path / "dist").mkdir()
    shutil.copy(DEMO_WHEEL, tmp_path / "dist")
    (tmp_path / "dist" / WHEEL).write_bytes(bad)
    (tmp_path / "budgets.toml").write_text(
        '[[budget]]\nname = "wheels"\nartifact = "*.whl"\nmax.file_size = "1 MiB"\n'
    )
    result = sizeguard("check", "dist", "--format", "json", cwd=tmp_path)
    assert_refused(result, WHEEL, f"{DAMAGED}|empty|HTML")
    assert result.json["status"] == "error"


def test_every_input_is_tried_before_the_error_is_returned(tmp_path, sizeguard):
    result = sizeguard("report", "gone.so", DEMO_WHEEL, "--format", "json", cwd=tmp_path)
    assert_refused(result, "gone.so", "(?i)not exist|no such file")
    assert [artifact["name"] for artifact in result.json["artifacts"]] == [DEMO_WHEEL.name]
