"""What `shrink` reads, where it writes, and that no mishap costs a file."""

import os
import shutil
import signal
import subprocess

import pytest
from support import command
from support.loaders import loaded
from support.paths import FIXTURE_BIN
from support.shrunk import NAME, assert_valid_wheel, recorded
from support.wheels import make_wheel

LIBRARY = FIXTURE_BIN / "libsample-dwarf.so"


@pytest.fixture
def wheel(tmp_path):
    return make_wheel(tmp_path / "build" / NAME, recorded({"p/a.so": LIBRARY.read_bytes()}))


@pytest.fixture
def run(tmp_path, sizeguard):
    return lambda *arguments, **options: sizeguard("shrink", *arguments, cwd=tmp_path, **options)


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def test_a_folder_stands_for_its_wheels_wherever_they_lie(run, wheel, tmp_path):
    make_wheel(wheel.parent / "mac" / "q-1-py3-none-any.whl", recorded({}))
    shutil.copy(LIBRARY, wheel.parent)
    (wheel.parent / "p-1.tar.gz").touch()
    for _ in range(2):  # the second time, the results lie in the input folder
        result = run("build", "-o", "build/small")
        assert (result.code, result.err) == (
            0,
            "warning: p-1.tar.gz is not a wheel, and was not copied\n",
        )
    assert sorted(files(wheel.parent / "small")) == [NAME, "q-1-py3-none-any.whl"]


def test_a_folder_stands_for_all_its_own_wheels_and_no_others(run, wheel, tmp_path):
    for path in ("build/U.WHL", "far/linked.whl", "build/.tox/t.whl", "build/env/lib/pip.whl"):
        make_wheel(tmp_path / path, recorded({}))
    (wheel.parent / "env" / "pyvenv.cfg").touch()
    (wheel.parent / "._p.whl").write_bytes(b"what macOS leaves on other file systems")
    (wheel.parent / "mac").symlink_to("../far")
    assert run("build", "-o", "out").code == 0
    assert sorted(files(tmp_path / "out")) == ["U.WHL", "linked.whl", NAME]


def test_binaries_do_not_stand_in_for_wheels_that_lie_in_the_output(run, wheel, tmp_path):
    shutil.copy(LIBRARY, tmp_path)
    result = run(".", "-o", "build")
    assert (result.code, os.listdir(wheel.parent)) == (2, [NAME])
    assert "holds no wheel but those in build" in result.err


def test_the_parts_of_a_wheel_are_not_copied_to_where_it_was_built(run, wheel, tmp_path):
    (tmp_path / "parts").mkdir()
    shutil.copy(LIBRARY, tmp_path / "parts")
    result = run("parts", "-o", "build")
    assert (result.code, os.listdir(wheel.parent)) == (2, [NAME])
    assert f"parts holds no wheel, and build/{NAME} is not shrunk" in result.err
    assert [run("build", "parts", "-o", "dist").code for _ in range(2)] == [0, 0]


def test_a_link_that_is_not_copied_is_named(run, tmp_path):
    (tmp_path / "lib").mkdir()
    shutil.copy(LIBRARY, tmp_path / "lib" / "libx.so.1.2")
    (tmp_path / "lib" / "a.h").touch()
    (tmp_path / "lib" / "libx.so.1").symlink_to("libx.so.1.2")
    assert "not 2 other files and links, such as lib/libx.so.1\n" in run("lib", "-o", "out").err


def test_a_keep_that_protects_nothing_is_told(run, wheel):
    keep = ("--keep", "p/a.so", "--keep", "p/b.so", "--keep", LIBRARY.name)
    result = run("build", LIBRARY, "-o", "out", *keep)
    assert result.err == "warning: --keep p/b.so matches no file\n"


@pytest.mark.parametrize("name", ["a.zip", NAME])
def test_data_around_a_zip_is_not_lost(run, wheel, tmp_path, name):
    plain = wheel.read_bytes()
    for content, cause in ((plain * 2, "before its first"), (plain + b"seal", "after its end")):
        (tmp_path / name).write_bytes(content)
        result = run(name, "-o", "out")
        assert (result.code, f"{name} has data {cause}" in result.err) == (2, True)
    (tmp_path / name).write_bytes(plain + bytes(99))
    assert run(name, "-o", "out").code == 0


def test_lone_binaries_keep_their_places_and_modes(run, tmp_path):
    (tmp_path / "tree" / "lib").mkdir(parents=True)
    os.chmod(shutil.copy(LIBRARY, tmp_path / "tree" / "lib" / "a.so"), 0o4750)
    shutil.copy(FIXTURE_BIN / "libsample.a", tmp_path / "tree")
    for _ in range(2):
        result = run("tree", "-o", "out")
        assert (result.code, "because it is a static library" in result.out) == (0, True)
    written = files(tmp_path / "out")
    assert written["libsample.a"] == (FIXTURE_BIN / "libsample.a").read_bytes()
    assert loaded(written["lib/a.so"]) == loaded(LIBRARY.read_bytes())
    assert len(written["lib/a.so"]) < LIBRARY.stat().st_size
    assert (tmp_path / "out" / "lib" / "a.so").stat().st_mode & 0o7777 == 0o750


def test_an_earlier_result_is_replaced(run, wheel, tmp_path):
    run("build", "-o", "dist")
    make_wheel(wheel, recorded({"p/new.py": b""}))
    assert run("build", "-o", "dist").code == 0
    assert b"p/new.py" in (tmp_path / "dist" / NAME).read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("build -o build", "is an input"),
        ("build -o link", "is an input"),
        ("dist -o build", "is there already"),
        ("dist/a.so -o build", "is there already"),
        ("build dist -o out", "would both be written"),
        (f"dist -o build/{NAME}", "is a file"),
        (f"dist -o out --summary build/{NAME}", "would write over it"),
    ],
)
def test_nothing_that_is_needed_is_written_over(run, wheel, tmp_path, arguments, message):
    (tmp_path / "link").symlink_to("build")
    run("build", shutil.copy(LIBRARY, wheel.parent / "a.so"), "-o", "dist")
    before = files(tmp_path)
    result = run(*arguments.split())
    assert (result.code, message in result.err, files(tmp_path)) == (2, True, before), result.err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LIBRARY.read_bytes()[:999], "is cut short"),
        (b'{"schema": 1}', "is not a wheel, a zip or a binary"),
        (b"", "is empty"),
    ],
    ids=["cut", "json", "empty"],
)
def test_another_input_is_refused_by_name(run, tmp_path, content, message):
    (tmp_path / "a.so").write_bytes(content)
    result = run("a.so", "-o", "out")
    assert (result.code, f"a.so {message}" in result.err) == (2, True), result.err
    assert not (tmp_path / "out").exists()


@pytest.mark.mostly_slow
@pytest.mark.parametrize("room", [100, 2500, 9000, 40_000])
def test_a_full_disk_leaves_no_partial_wheel(run, tmp_path, room):
    """No file may grow beyond `room`. The largest is the result, which fails last of all."""
    sources = [
        path for path in sorted(FIXTURE_BIN.glob("libs*.so")) if path.stat().st_size < 30_000
    ]
    members = {f"p/{n}/{path.name}": path.read_bytes() for path in sources for n in range(2)}
    make_wheel(tmp_path / "build" / NAME, recorded(members))
    (tmp_path / "scratch").mkdir()
    before = files(tmp_path)
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    env = {"TMPDIR": tmp_path / "scratch", "PYTHONDONTWRITEBYTECODE": 1}
    result = run("build", "-o", "dist", program=command.after(limit), env=env)
    assert (result.code, files(tmp_path), os.listdir(tmp_path / "scratch")) == (2, before, [])
    cause = "cannot be written" if room == 40_000 else "cannot be unpacked to"
    assert (cause in result.err, "Traceback" in result.err) == (True, False), result.err


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize(
    "moment", ["open:.batch", "open:.deflated", "open:.record", "os.rename:.tmp"]
)
def test_a_kill_leaves_the_input_and_no_partial_wheel(wheel, tmp_path, moment, number):
    """The signal comes as any of its processes first touches a file of each step."""
    event, suffix = moment.split(":")
    setup = f"""import os, sys
parent, sent = os.getpid(), []
def watch(event, details):
    if event == {event!r} and str(details[0]).endswith({suffix!r}) and not sent:
        sent.append(True)
        os.kill(parent, {int(number)})
sys.addaudithook(watch)"""
    (scratch := tmp_path / "scratch").mkdir()
    before, line = wheel.read_bytes(), [*command.after(setup), "shrink", "build", "-o", "dist"]
    done = subprocess.run(
        line, cwd=tmp_path, env=command.environment({"TMPDIR": scratch}), capture_output=True
    )
    assert (done.returncode in (-number, 128 + number), wheel.read_bytes()) == (True, before)
    assert list(tmp_path.glob("dist/*.whl")) == []
    if number == signal.SIGTERM:
        assert [*scratch.iterdir(), *tmp_path.glob("dist/*")] == []
    assert command.run("shrink", "build", "-o", "dist", cwd=tmp_path).code == 0
    assert_valid_wheel(tmp_path / "dist" / NAME)
