"""Nothing that is saved or posted tells where on the machine the build was."""

import gzip
import shutil
import subprocess
from pathlib import Path

import pytest
from support import command
from support.binutils import output
from support.in_process import run
from support.paths import FIXTURE_BIN

import sizeguard
from sizeguard.formats.library_paths import stored_names

MARK = "secret_place"
BUDGETS = """
[[budget]]
name = "all"
binary = "*"
max.file_size = 1
max_growth.text_size = 0
[[budget]]
name = "unmatched"
artifact = "nothing"
max.file_size = 1
"""
# `@` is the marked folder, and `%` a new file for the output.
NAMED = "@/new/libx.so --debug-file @/debug"
FORMATTED = [
    f"report {NAMED} --by compileunit --budgets @/budgets.toml",
    "report @/new/libx.so --debug-file @/x.map --by library",
    "report @/old/libx.so @/new/libx.so @/missing.so @/bad",
    f"diff @/debug/libx.so {NAMED} --by compileunit",
    f"diff @/old/libx.so {NAMED}",
    f"why two {NAMED} @/missing.so",
    "advise @/old @/new @/bad",
    "steps @/old/libx.so @/new/libx.so @/again/new/libx.so @/bad",
    "history list --store @/store",
]
CHECKS = [
    f"{NAMED} --base @/old/libx.so --budgets @/budgets.toml",
    "@/old @/new @/bad --base @/bad --budgets @/budgets.toml",
    "@/new --store @/store --budgets @/budgets.toml",
    "@/new --store @/no-store --require-base --budgets @/budgets.toml",
    "@/new --store @/bad --budgets @/budgets.toml",
    "@/new --store git:sizes --budgets @/budgets.toml",
    "@/new --budgets @/missing.toml",
    "@/new --budgets @/bad/budgets.toml",
    "@/new --budgets @/budgets.toml --only nothing",
    "@/new --budgets @/budgets.toml --measurements @/bad/budgets.toml",
    "@/old --budgets @/budgets.toml --debug-file @/debug",
    "@/old --budgets @/budgets.toml --debug-file @/x.map",
]


def build(root):
    for name in ("old", "new", "again/new", "debug", "bad"):
        (root / name).mkdir(parents=True)
    objects = []
    for function, path in (("one", "a/util"), ("two", "b/util"), ("zed", "third_party/zed/z")):
        source = root / f"app/src/{path}.c"
        source.parent.mkdir(parents=True)
        source.write_text(
            "#include <assert.h>\nstatic void hidden(int x) { assert(x > 7); }\n"
            f"void {function}(int x) {{ hidden(x); }}"
        )
        output("gcc", "-g", "-fPIC", "-c", source, "-o", f"{source}.o")
        objects.append(f"{source}.o")
    link = ("gcc", "-shared", "-Wl,--build-id")
    output(*link, "-s", objects[0], "-o", root / "old/libx.so")
    output(*link, *objects, f"-Wl,-Map={root}/x.map", "-o", root / "debug/libx.so")
    for name in ("new", "again/new"):
        output("strip", root / "debug/libx.so", "-o", root / name / "libx.so")
    (root / "budgets.toml").write_text(BUDGETS)
    for name in ("cut.so", "budgets.toml", "sizeguard-store.json"):
        (root / "bad" / name).write_text("[")


@pytest.mark.slow
@pytest.mark.parametrize("working", ["elsewhere", MARK])
def test_no_command_writes_a_path_of_the_machine(working, tmp_path, monkeypatch):
    root, out = tmp_path / MARK, tmp_path / "out"
    build(root)
    for folder in (out, tmp_path / working):
        folder.mkdir(exist_ok=True)
    monkeypatch.chdir(tmp_path / working)
    output("git", "init", "-q")
    output("git", "-c", "user.name=a", "-c", "user.email=a@a", "commit", "--allow-empty", "-m", "a")

    def written(line):
        files = []
        words = [word.replace("@", str(root)) for word in line.split()]
        for place in (n for n, word in enumerate(words) if word == "%"):
            files.append(out / f"{len(list(out.iterdir()))}-{place}")
            words[place] = files[-1]
        result = run(*words)
        assert all(map(Path.exists, files)), (line, result.err)
        return result, files

    for store in ("@/store", "git:sizes"):
        line = f"history record @/old/libx.so {NAMED} --budgets @/budgets.toml --store {store}"
        assert written(line)[0].code == 0
    (root / "store/records/00/00").mkdir(parents=True)
    (root / "store/records/00/00/cut.record.json").write_text("{")
    for line in FORMATTED:
        pages = ["html"] * line.startswith(("report", "diff"))
        for form in ("json", "csv", "terminal", *pages):
            written(f"{line} --format {form} -o % --summary %")
    for form in ("json", "csv", "snapshot", "bencher"):
        written(f"history export --store @/store --format {form} -o %")
    written("dashboard --store @/store -o %")
    written("budget init @/old @/new --budgets %")
    for line in CHECKS:
        _, (result, *_) = written(f"check {line} --format json -o % --junit % --summary %")
        written(f"comment {result} --dry-run --summary %")
    contents = {"git": subprocess.check_output(["git", "log", "-p", "--text", "sizes"])}
    for file in filter(Path.is_file, (*out.iterdir(), *(root / "store").rglob("*"))):
        content = file.read_bytes()
        contents[file] = gzip.decompress(content) if file.suffix == ".gz" else content
    leaks = {
        str(name): content[max(0, at - 150) : at + 80]
        for name, content in contents.items()
        for word in (MARK, tmp_path.name)
        if (at := content.find(word.encode())) >= 0
    }
    assert leaks == {}


@pytest.mark.slow
def test_units_stay_apart_and_keep_their_libraries(tmp_path):
    build(tmp_path)

    def rows(by):
        (artifact,) = sizeguard.measure(tmp_path / "debug/libx.so", by=by).artifacts
        return {row.name for row in artifact.binaries[0].groups if row.named}

    assert rows("compileunit") == {"a/util.c", "b/util.c", "z.c"}
    assert "zed" in rows("library")


@pytest.mark.slow
def test_the_paths_of_assertions_keep_only_their_library(tmp_path):
    build(tmp_path)
    (artifact,) = sizeguard.measure(tmp_path / "new/libx.so").artifacts
    paths = {item.text for item in artifact.binaries[0].evidence if item.kind == "source path"}
    assert paths == {"a/util.c", "b/util.c", "third_party/zed/z.c"}


def test_unit_names_lose_only_the_machines_folders():
    names = {
        "/home/me/p/src/main.c": "main.c",
        "/home/me/p/util.c": "p/util.c",
        "util.c": "util.c",
        "/home/me/p/z.c": "z.c",
        "/home/me/p/sub/z.c": "sub/z.c",
        "../src/x.c": "../src/x.c",
        r"C:\Users\me\a\io.cpp": "a/io.cpp",
        r"z.lib(\\server\me\b\io.cpp)": "z.lib(b/io.cpp)",
        r"C:\Program Files (x86)\k\crt.obj": "crt.obj",
        "libz.a(inflate.o)": "libz.a(inflate.o)",
        "home/me/outside/y.c.o": "y.c.o",
        "(link-time optimized code)": "(link-time optimized code)",
    }
    assert stored_names(list(names)) == stored_names(list(names.values())) == list(names.values())


def test_the_api_names_no_path_either(tmp_path):
    root = tmp_path / MARK / "with a space"
    for name in "ab":
        (root / name).mkdir(parents=True)
        shutil.copy(FIXTURE_BIN / "libdep.so", root / name)
    (root / "b.toml").write_text(BUDGETS)
    snapshot = sizeguard.measure([root / "a", root / "b", root / "no.so"], keep_going=True)
    assert [artifact.name for artifact in snapshot.artifacts] == ["a/libdep.so", "b/libdep.so"]
    result = sizeguard.check(snapshot, sizeguard.load_budgets(root / "b.toml"))
    assert result.errors[0].message == "no.so does not exist"
    assert MARK.encode() not in sizeguard.to_json(result)


def test_annotations_still_point_at_the_budget_file_and_stderr_has_whole_paths(tmp_path):
    for name in ("ci", "build"):
        (tmp_path / name).mkdir()
    (tmp_path / "ci/b.toml").write_text(BUDGETS)
    result = command.run(
        *("check", FIXTURE_BIN / "libdep.so", tmp_path / "no.so"),
        *("--budgets", tmp_path / "ci/b.toml"),
        cwd=tmp_path / "build",
        env={"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": tmp_path},
    )
    assert "::error file=ci/b.toml,line=5," in result.out
    assert str(tmp_path) not in result.out
    assert f"{tmp_path}/no.so does not exist" in result.err
