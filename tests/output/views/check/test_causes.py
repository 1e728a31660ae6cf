"""The opening sentence, and each cause once with its kind of bytes, in every form of a check."""

import random
import re
import zipfile

import pytest
from msgspec.structs import replace
from support.builds import build, library, mangled
from support.in_process import run
from support.markup import Rendered
from support.paths import FIXTURE_BIN, ROOT
from support.real_wheels import download
from support.snapshots import snapshot, wheel

from sizeguard import check, load_budgets, measure
from sizeguard.analysis.compare.result import Origin
from sizeguard.budgets.checking.result import Reason
from sizeguard.budgets.checking.saved import read_results
from sizeguard.ci.comment import comment_markdown
from sizeguard.ci.reports import annotations
from sizeguard.output.render.terminal import Terminal
from sizeguard.output.views.check.screen import check_view
from sizeguard.snapshot.model import Nested, Problem, Unread
from sizeguard.system.wording import short_size

OLD = {mangled("m::f"): 900}
THREE_LIMITS = 'binary = "*"\nmax.file_size = 1000\nmax.text_size = 1000\nmax_growth.file_size = 9'
PLATFORMS = {
    "manylinux2014_x86_64": "p/x.cpython-312-x86_64-linux-gnu.so",
    "macosx_11_0_arm64": "p/x.cpython-312-darwin.so",
    "win_amd64": "p/x.cp312-win_amd64.pyd",
}


@pytest.fixture
def checked(tmp_path):
    def run_check(rules, new, old=None):
        (path := tmp_path / "budgets.toml").write_text(f'[[budget]]\nname = "b"\n{rules}\n')
        return check(new, load_budgets(path), base=old, base_name="main")

    return run_check


@pytest.fixture
def zipped(tmp_path):
    def pack(side, files):
        (tmp_path / side).mkdir()
        with zipfile.ZipFile(path := tmp_path / side / "a.zip", "w", zipfile.ZIP_DEFLATED) as file:
            for name, data in files.items():
                file.writestr(name, data)
        return path

    return pack


def text_of(result):
    return Terminal().render(check_view(result))


def comment_of(*results):
    return comment_markdown(results, 65_535)


def with_zlib(size, **fields):
    return library(OLD | {mangled("zlib::inflate"): size} if size else OLD, **fields)


def matrix(*sizes):
    wheels = [
        wheel(with_zlib(size, path=path), name=f"p-1-cp312-cp312-{tag}.whl", size=5000 + size)
        for size, (tag, path) in zip(sizes, PLATFORMS.items(), strict=True)
    ]
    return snapshot(*wheels)


def test_one_cause_stands_once_above_the_three_limits_that_it_broke(checked):
    result = checked(THREE_LIMITS, build(with_zlib(200)), build(with_zlib(0)))
    notes = "\n".join(line for note in annotations(result) for line in note.lines)
    for text in (text_of(result), comment_of(result), notes):
        assert text.count("zlib::inflate") == 1
        assert text.count("(over by ") == 3
        assert text.index("zlib::inflate") < text.index("(over by ")
    assert notes.count("This has the same cause as b: max.file_size.") == 2


def test_a_cause_on_three_platforms_stands_once_with_its_range(checked):
    result = checked(THREE_LIMITS, matrix(200, 300, 400), matrix(0, 0, 0))
    for text in (text_of(result), comment_of(result).replace("`", "")):
        assert text.splitlines()[0].endswith("; 2 other artifacts failed likewise.")
        assert " in p/x.*:" in text
        assert text.count("zlib +200 B to +400 B installed in 3 artifacts") == 1
        assert text.count("zlib::inflate") == 1


def test_a_platform_that_shrank_is_not_in_the_range_of_those_that_grew(checked):
    text = text_of(checked("max.file_count = 9", matrix(300, 400, 0), matrix(0, 0, 100)))
    assert re.search("2 artifacts grew, .*macosx.* the most, by 400 B to download", text)
    assert "; 1 other shrank." in text
    assert re.search(r"zlib \+300 B to \+400 B installed on \S*macosx\S*, \S*manylinux", text)
    assert re.search(r"pyd -100 B installed on \S*win_amd64\S*\n +zlib -100 B installed", text)


def test_a_broken_list_is_not_folded_behind_the_size_limits(checked):
    def many(size, **fields):
        return build(*(with_zlib(size, path=f"m{n}.so", **fields) for n in range(9)))

    rules = f"{THREE_LIMITS}\ndependencies.allow = []"
    result = checked(rules, many(200, dependencies=["libssl.so"]), many(0))
    assert "libssl.so" in comment_of(result).partition("<details>")[0]


def test_download_and_installed_bytes_are_labelled_and_overhead_is_a_cause(checked, zipped):
    kept = {"keep.txt": b"k"}
    noise = random.Random(1).randbytes(20_000)
    added = {f"data/{n:03}.bin": bytes(1000) for n in range(100)} | {"noise.dat": noise}
    old, new = zipped("old", kept), zipped("new", kept | added)
    with zipfile.ZipFile(new) as file:
        packed = {item.filename: item.compress_size for item in file.infolist()}
    grown = new.stat().st_size - old.stat().st_size
    overhead = grown - sum(packed[name] for name in added)
    data = sum(size for name, size in packed.items() if name.startswith("data/"))
    for rules in ("max_growth.file_size = 9", "max.file_count = 999"):
        result = checked(rules, measure([new]), measure([old]))
        for text in (text_of(result), comment_of(result).replace("`", "")):
            opening = text.splitlines()[0]
            assert f"grew by {short_size(grown)} to download" in opening
            assert "mostly the new noise.dat." in opening
            assert f"zip overhead +{short_size(overhead)} download\n" in text
            assert f"data/ +{short_size(data)} download, +97.7 KiB installed" in text


@pytest.mark.parametrize(
    ("new", "old", "words"),
    [
        (1000, None, "is 1,000 B to download, with 50.0% left on file_size (download)."),
        (1000, 1000, "nothing changed."),
        (
            900,
            1000,
            "it shrank by 100 B (-10.0%), mostly the removed zlib (-100 B) in libx.so.",
        ),
        (
            1200,
            1000,
            "it grew by 200 B (+20.0%), mostly zlib (+200 B) in libx.so.",
        ),
    ],
)
def test_a_pass_opens_with_what_happened(checked, new, old, words):
    sides = [size and build(with_zlib(size - 900), size=size, name="pkg") for size in (new, old)]
    result = checked("max.file_size = 2000", *sides)
    for text in (text_of(result), comment_of(result).replace("`", "")):
        assert text.splitlines()[0].endswith(words)


def test_an_error_opens_with_its_cause(checked):
    result = checked("max.file_count = 9", snapshot(errors=[Problem("a.whl is cut short")]))
    assert text_of(result).startswith("ERROR: could not check; a.whl is cut short.")
    assert comment_of(result) == "### ❌ Size could not be checked: `a.whl is cut short`.\n"


def test_negligible_causes_are_only_counted(checked):
    new = library(OLD | {mangled("zlib::f"): 1000, mangled("tiny::f"): 30})
    text = text_of(checked(THREE_LIMITS, build(new), build(with_zlib(0))))
    assert "tiny" not in text
    assert "and 1 smaller" in text


def test_our_notes_are_prose_and_any_other_text_is_code(checked):
    result = checked(THREE_LIMITS, build(with_zlib(200)), build(with_zlib(0)))
    link = "https://example.com/x"
    own = Reason.EXPORTS_ONLY.note
    findings = [
        replace(f, causes=[replace(c, note=link, counts=link, new_count=7) for c in f.causes])
        for f in result.findings
    ]
    warnings = [own, f"{own} {link}", f"no budget covers {link}"]
    page = Rendered(comment_of(replace(result, findings=findings, warnings=warnings)))
    assert page.prose.count(own) == 1
    assert "no budget covers" in page.prose
    assert "example.com" not in page.prose


def test_a_result_of_the_release_has_its_sentence():
    (result,) = read_results([ROOT / "tests/data/schema-1/result.json"])
    text = comment_of(result)
    assert "grew by 679 B in `text_size`" in text.splitlines()[0]
    assert "+6.77 KiB installed, now needs `libdep.so`" in text


def test_why_and_advise_open_with_the_answer():
    why = run("why", "*Graph*", ROOT / "fixtures/bin/libsample.so").out.splitlines()[0]
    assert why == "*Graph* takes 1,013 B of libsample.so (x86_64), and is kept by its 5 exports."
    advice = run("advise", ROOT / "fixtures/demo-1.0-py3-none-linux_x86_64.whl").out.splitlines()[0]
    assert advice.startswith("3 changes would save ")
    assert advice.endswith(" installed; the largest is test-files.")


@pytest.mark.slow
def test_onnx_for_windows_tells_absl_once_in_installed_bytes(checked):
    old, new = (measure([download(f"onnx=={v}", "win_amd64")]) for v in ("1.17.0", "1.18.0"))
    rules = 'max_growth.file_size = "5%"\nmax_growth.installed_size = "5%"'
    text = comment_of(checked(rules, new, old))
    assert "grew by 1.26 MiB to download (+9.1%), mostly `onnx/backend/" in text
    assert "- zip overhead +242 KiB download\n" in text
    assert text.count("- `absl` ") == 1
    assert text.count("For names, pass --debug-file the map from linking with `/MAP`.") == 1


def test_parts_with_one_origin_name_it_once(checked):
    grown = {**OLD, mangled("n::a::f"): 5000, mangled("n::b::g"): 4000}
    result = checked(THREE_LIMITS, build(library(grown)), build(library(OLD)))

    def traced(cause):
        origin = Origin(name="m::user", inferred=False, shared=False)
        return replace(cause, details=[replace(r, pulled_in_by=origin) for r in cause.details])

    findings = [replace(f, causes=list(map(traced, f.causes))) for f in result.findings]
    text = text_of(replace(result, findings=findings))
    assert text.count("pulled in by m::user") == 1
    assert "pulled in by m::user; n::b" in text


def test_an_import_library_is_not_worth_a_warning_in_every_comment(checked):
    def warnings(kind):
        built = wheel(unopened=[Unread("pkg/x.lib", kind, 100, "was left")], nested=Nested())
        return checked("max.file_size = 9999", snapshot(built)).warnings

    assert warnings("data") == []
    assert "pkg/x.lib was left" in warnings("static_library")[0]


def test_a_universal_binary_has_one_installed_figure(checked, zipped):
    thin, both = (
        (FIXTURE_BIN / f"libsample-{kind}.dylib").read_bytes()
        for kind in ("stripped", "universal2")
    )
    old, new = zipped("old", {"p/x.so": both}), zipped("new", {"p/x.so": thin})
    text = text_of(checked('artifact = "*"\nmax.file_size = "1 MiB"', measure(new), measure(old)))
    assert f" download, -{short_size(len(both) - len(thin))} installed\n" in text
