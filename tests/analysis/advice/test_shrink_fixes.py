"""The fixes that print `sizeguard shrink`, run as printed."""

import re
import shlex
import zipfile

import pytest
from support import in_process
from support.paths import FIXTURE_BIN
from support.toolchains import build, call
from support.wheels import linux_wheel, make_wheel, unpacked

from sizeguard import advise, measure

FULL = (FIXTURE_BIN / "libsample-dwarf.so").read_bytes()
TEXT = "".join(f"def f{n}(x):\n    return x + {n * n}\n" for n in range(9000)).encode()


@pytest.fixture(autouse=True)
def in_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def advice(path):
    return advise(measure(path, deflate=True, mentions=True))


def followed(path, rule):
    """The finding, and the file that its command writes."""
    finding = next(item for item in advice(path).findings if item.rule == rule)
    assert finding.fix.startswith("`sizeguard shrink ")
    result = in_process.run(*shlex.split(finding.fix.split("`")[1])[1:])
    assert result.code == 0, result.err
    after = path.parent / "shrunk" / path.name
    assert not {rule, "recompress"} & {item.rule for item in advice(after).findings}
    return finding, after


def gain(old, new):
    return old.stat().st_size - new.stat().st_size


def installed(path):
    return measure(path, symbols=False).artifacts[0].metrics.installed_size


@pytest.mark.parametrize("name", ["x.so", "it's $HOME; x.so", "-x.so"])
def test_stripping_a_lone_library_of_any_name(tmp_path, name):
    (path := tmp_path / name).write_bytes(FULL)
    finding, after = followed(path, "unstripped")
    assert gain(path, after) == pytest.approx(finding.saving, rel=0.1)


def test_a_name_cannot_end_the_command(tmp_path):
    (path := tmp_path / "a`b.so").write_bytes(FULL)
    assert advice(path).findings[0].fix.startswith("`sizeguard shrink FILE -o shrunk`")


def printed(*arguments):
    """The words after `sizeguard` of each shrink command on the screen."""
    lines = in_process.run(*arguments).out.splitlines()
    found = (re.search(r"sizeguard (shrink .*? -o \w+)", line) for line in lines)
    return [shlex.split(match[1]) for match in found if match]


@pytest.mark.parametrize("verb", ["advise", "report"])
@pytest.mark.parametrize(
    "typed", ["dist", "dist/sub/x.so", "dist other", "{}/dist", "../far", "{}/../far", "shrunk"]
)
def test_the_command_runs_from_where_it_was_printed(tmp_path, monkeypatch, verb, typed):
    for folder in ("here/dist/sub", "here/other/sub", "here/shrunk", "far"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "x.so").write_bytes(FULL)
    monkeypatch.chdir(here := tmp_path / "here")
    commands = printed(verb, *(word.format(here) for word in typed.split()))
    assert len({command[1] for command in commands}) == len(typed.split())
    for number, command in enumerate(commands):
        assert in_process.run(*command).code == 0
        written = (here / command[-1] / "x.so").rename(tmp_path / f"{number}.so")
        assert written.stat().st_size < len(FULL)


def test_a_long_command_is_not_cut_short(tmp_path):
    (path := tmp_path / ("folder" * 20) / "x.so").parent.mkdir()
    path.write_bytes(FULL)
    assert printed("advise", ".") == [["shrink", f"{path.parent.name}/x.so", "-o", "shrunk"]]


@pytest.mark.parametrize("format", ["json", "markdown", "csv"])
def test_what_is_saved_has_no_path_of_the_machine(tmp_path, monkeypatch, format):
    for file in ("here/dist/x.so", "far/y.so"):
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).write_bytes(FULL)
    monkeypatch.chdir(tmp_path / "here")
    paths = (str(tmp_path / folder) for folder in ("here/dist", "far"))
    text = in_process.run("advise", *paths, "--format", format).out
    assert "sizeguard shrink dist/x.so " in text
    assert "sizeguard shrink y.so " in text
    assert tmp_path.name not in text


def test_recompressing(tmp_path):
    path = linux_wheel(tmp_path, {"p/a.py": TEXT})
    finding, after = followed(path, "recompress")
    assert gain(path, after) == pytest.approx(finding.download_saving, rel=0.1)
    assert (unpacked(after) / "p/a.py").read_bytes() == TEXT


def test_recompressing_gains_nothing_on_files_that_go(tmp_path):
    path = linux_wheel(tmp_path, {"p/a.py": TEXT, "p/tests/test_a.py": TEXT})
    _, after = followed(path, "test-files")
    result = advice(path)
    (finding,) = (item for item in result.findings if item.rule == "recompress")
    assert finding.download_additional == pytest.approx(finding.download_saving / 2, rel=0.02)
    assert gain(path, after) == pytest.approx(result.download_total, rel=0.03)


def test_deflating_stored_members(tmp_path):
    path = make_wheel(tmp_path / "p.zip", {"a.py": TEXT}, zipfile.ZIP_STORED)
    finding, after = followed(path, "uncompressed")
    assert gain(path, after) == pytest.approx(finding.download_saving, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["development-files", "unloaded-library"])
def test_the_module_works_without_what_nothing_uses(tmp_path, rule):
    def library(name, source, flags=""):
        return build(tmp_path, "gcc-bfd", source, link_flags=f"-s {flags}", name=name).read_bytes()

    source = """#include <dlfcn.h>
    extern "C" int linked(int);
    EXPORT int entry(int x) {
        return ((int (*)(int))dlsym(dlopen("libopened.so", RTLD_NOW), "opened"))(linked(x));
    }"""
    members = {
        f"p/lib{name}.so": library(f"lib{name}", f"EXPORT int {name}(int x) {{ return x + 1; }}")
        for name in ("linked", "opened", "spare")
    }
    members["p/m.abi3.so"] = library("m", source, "-L. -llinked -Wl,-rpath,$ORIGIN")
    members["p/include/p.h"] = b"int entry(int);\n" * 1000
    path = linux_wheel(tmp_path, members)
    finding, after = followed(path, rule)
    assert installed(path) - installed(after) == pytest.approx(finding.saving, rel=0.1)
    assert call(unpacked(after) / "p/m.abi3.so") == 5


@pytest.mark.slow
def test_dropping_a_debug_twin(tmp_path):
    runtime = "EXPORT int check(int x) { return x; }"
    build(tmp_path, "clang-pe", runtime, name="ucrtbased")
    debug = 'extern "C" int check(int); EXPORT int entry(int x) { return check(x); }'
    members = {
        "p/x.dll": build(tmp_path, "clang-pe", runtime, name="x"),
        "p/x_d.dll": build(tmp_path, "clang-pe", debug, link_flags="ucrtbased.lib", name="x_d"),
    }
    path = linux_wheel(tmp_path, {name: file.read_bytes() for name, file in members.items()})
    finding, after = followed(path, "debug-build")
    assert finding.names == ["p/x_d.dll"]
    assert [file.name for file in unpacked(after).glob("p/*")] == ["x.dll"]
