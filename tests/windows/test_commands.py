"""Each command gives on Windows what it gives on Linux."""

import gzip
import json
import shutil
from xml.etree import ElementTree

import pytest
from support.forge import PULL, Forge
from support.index import isolated
from support.paths import DEMO_WHEEL, FIXTURE_BIN, FIXTURES
from support.shrunk import NAME, recorded
from support.wheels import make_wheel

OLD = r"old\demo-1.1-py3-none-win_amd64.whl"
NEW = r"new 新\demo-2.0-py3-none-win_amd64.whl"
GROWTH = '[[budget]]\nname = "growth"\nartifact = "*.whl"\nmax_growth.file_size = "5%"\n'


def test_this_is_windows_with_a_legacy_code_page(windows):
    code = "import locale, sys; print(sys.platform, locale.getencoding(), sys.stdout.encoding)"
    assert windows.start(windows.python, "-c", code).out.split() == ["win32", "cp1252", "cp1252"]


def test_report_with_several_workers(windows):
    shutil.copy(FIXTURES / "gpu" / "gpu.dll", windows.folder / "bin")
    shutil.copy(DEMO_WHEEL, windows.folder / "bin")
    found = windows.as_on_linux("report", "bin\\", NEW, "-j", 3, "--label", "who=Zoë 李")
    assert len(found["artifacts"]) == 6


@pytest.mark.parametrize("form", ["csv", "html"])
def test_report_writes_the_same_bytes(windows, form):
    arguments = ("report", "bin", "-j", 1, "--format", form, "-o")
    windows(*arguments, r"out 出\windows.gz")
    windows.linux(*arguments, r"out 出\linux.gz")
    ours, theirs = (gzip.decompress(f.read_bytes()) for f in (windows.folder / "out 出").iterdir())
    assert form == "html" or "süb 子" in ours.decode()  # the page packs its data
    assert ours == theirs


def test_the_terminal_gets_what_the_code_page_has_and_escapes_for_the_rest(windows):
    out = windows("report", "bin", "-j", 1).out.encode(errors="surrogateescape").decode("cp1252")
    assert r"süb \u5b50" in out


def test_an_error_names_the_file(windows):
    assert "größe.dll does not exist" in windows("report", r"bin\größe.dll", status=2).err


def test_check_passes(windows):
    windows.limit("1 MiB")
    windows.as_on_linux("check", "new 新")


def test_check_fails_and_writes_its_reports(windows):
    windows.limit("10 KiB")
    windows.as_on_linux("check", NEW, "--base", OLD, "-j", 2, status=1)
    github = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": windows.path(windows.folder)}
    github["GITHUB_STEP_SUMMARY"] = windows.path(windows.folder / "summary.md")
    done = windows("check", NEW, "--junit", r"out 出\junit.xml", env=github, status=1)
    assert "::error file=budgets.toml," in done.out + done.err
    assert "wheel-大" in (windows.folder / "summary.md").read_text("utf-8")
    assert ElementTree.parse(windows.folder / "out 出" / "junit.xml").find(".//failure") is not None


def test_a_saved_result_has_no_path_of_the_machine(windows):
    budgets, here = windows.path(windows.limit("1 MiB")), windows.path(windows.folder)
    (windows.folder / "cut.dll").write_bytes((FIXTURES / "gpu" / "gpu.dll").read_bytes()[:600])
    paths = (rf"{here}\{NEW}", rf"{here}\cut.dll", "--base", rf"{here}\{OLD}")
    done = windows("check", *paths, "--budgets", budgets, "--format", "json", "-j", 1, status=2)
    assert "cut.dll" in done.json["errors"][0]["message"]
    assert windows.folder.parent.name not in done.out


def test_a_budget_selects_by_a_path_with_either_slash(windows):
    budgets = [
        f"[[budget]]\nname = 'b{number}'\nartifact = '{pattern}'\nmax.file_size = 1\n"
        for number, pattern in enumerate([r"süb 子\*.dll", "süb 子/*.so"])
    ]
    (windows.folder / "ci").mkdir()
    (windows.folder / "ci" / "b.toml").write_text("".join(budgets), "utf-16")  # as PowerShell does
    windows.as_on_linux("check", "bin", "--budgets", r"ci\b.toml", "-j", 1, status=1)


def test_diff(windows):
    for side, name in (("old", "libgpu-old.so"), ("new 新", "libgpu.so")):
        members = {"ü/libgpu.so": (FIXTURES / "gpu" / name).read_bytes()}
        make_wheel(windows.folder / side / "gpu-1-py3-none-any.whl", members)
    wheels = [rf"{side}\gpu-1-py3-none-any.whl" for side in ("old", "new 新")]
    assert "ü/libgpu.so" in json.dumps(
        windows.as_on_linux("diff", *wheels, "-j", 2), ensure_ascii=False
    )


def test_why(windows):
    assert windows.as_on_linux("why", "*parse*", r"bin\süb 子\libsample.so")["binaries"]


def test_steps(windows):
    assert len(windows.as_on_linux("steps", OLD, NEW, "-j", 2)["steps"]) == 2


def test_advise(windows):
    shutil.copy(DEMO_WHEEL, windows.folder / "bin")
    assert windows.as_on_linux("advise", "bin", "-j", 2)["findings"]


def test_budget_init(windows):
    file = windows.folder / "budgets.toml"
    windows.linux("budget", "init", "new 新", r"bin\süb 子")
    written = file.read_bytes()
    file.unlink()
    windows("budget", "init", "new 新", r"bin\süb 子", "-j", 2)
    assert file.read_bytes() == written


@pytest.mark.parametrize(
    ("limit", "command"),
    [("1 MiB", ["tighten"]), ("10 KiB", ["accept", "--reason", "Größe 大 costs $$5 ~ 100%%"])],
)
def test_budget_edits_keep_line_ends_and_text(windows, limit, command):
    file = windows.limit(limit)
    before = file.read_bytes()
    windows.linux("budget", *command, NEW)
    expected = file.read_bytes()
    file.write_bytes(before)
    windows("budget", *command, NEW, "-j", 1)
    assert before != file.read_bytes() == expected
    assert expected.count(b"\n") == expected.count(b"\r\n")


def test_comment(windows):
    windows.limit("10 KiB")
    windows("check", NEW, "--format", "json", "-o", r"results 果\a.json", "-j", 1, status=1)
    with Forge() as ours, Forge() as theirs:
        windows("comment", "results 果", "--pr", PULL, env=ours.env)
        windows.linux("comment", "results 果", "--pr", PULL, env=theirs.env)
    assert "wheel-大" in ours.comments[0]["body"]
    assert ours.comments == theirs.comments


def test_a_published_baseline_and_its_cache(windows):
    (windows.folder / "budgets.toml").write_text(GROWTH)
    cache = windows.folder / "cäche 存"
    links = (windows.folder / "old").as_uri()
    ours = isolated(windows.path(cache), no_index=1, find_links=links.replace("///", "///Z:/"))
    ours |= {"PIP_CONFIG_FILE": "nul", "NETRC": "nul"}
    theirs = isolated(windows.folder / "linux-cache", no_index=1, find_links=links)
    check = ("check", NEW, "--base", "pypi:demo", "--format", "json", "-j", 1)
    found = windows(*check, env=ours, status=1).json
    assert found == windows.linux(*check, env=theirs, status=1).json
    assert [file.name for file in cache.rglob("*.whl")] == ["demo-1.1-py3-none-win_amd64.whl"]
    assert windows("cache", "--clear", env=ours).out.startswith("Deleted 1 wheel")
    assert not list(cache.rglob("*.whl"))


def test_shrink_writes_the_same_wheel_and_leaves_no_scratch_file(windows):
    members = {"p/größe.dll": (FIXTURE_BIN / "sample-mingw.dll").read_bytes()}
    members["p/a.so"] = (FIXTURE_BIN / "libsample-dwarf.so").read_bytes()
    make_wheel(windows.folder / "in 入" / NAME, recorded(members))
    (scratch := windows.folder / "scratch").mkdir()
    arguments = ("shrink", "in 入", "bin", "--drop", "*.txt", "-o")
    for jobs in (2, 1):  # the second run replaces the results of the first
        windows.with_variable("TMPDIR", scratch, *arguments, "windows", "-j", jobs)
    windows.linux(*arguments, "linux")
    ours, theirs = (
        {p.name: p.read_bytes() for p in (windows.folder / name).rglob("*.*")}
        for name in ("windows", "linux")
    )
    assert (ours, NAME in ours, list(scratch.iterdir())) == (theirs, True, [])
