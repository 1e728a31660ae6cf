"""What a reader of `report` sees first, and the one document for a proto library."""

import csv
import io
import re
import subprocess
import zipfile
from collections import Counter

import pytest
from support.markup import Rendered
from support.paths import DEMO_WHEEL, FIXTURE_BIN
from support.real_wheels import download
from support.toolchains import build, run
from support.wheels import make_wheel

from sizeguard import measure
from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.parts_of_row import opened
from sizeguard.analysis.breakdown.rows import Breakdown
from sizeguard.symbols.scopes import scope_of
from sizeguard.system.wording import short_size

SAMPLE = FIXTURE_BIN / "libsample.so"
SCREEN = 50
LIMITS = """
[[budget]]
name = "core"
binary = "*"
max.text_size = "1 MiB"
max.buckets.parse.exports = 100
max.buckets.print.bytes = 0
max_growth.file_size = "1%"
dependencies.deny = ["libprotobuf*"]

[[budget]]
name = "elsewhere"
binary = "libother.so"
max.file_size = 1
"""


def rows_of(text, header):
    """The cells of a terminal table's rows."""
    lines = text[text.index(f"  {header}  ") :].split("\n\n")[0].splitlines()[1:]
    return [re.split(r"\s{2,}", line.strip()) for line in lines]


def only_binary(path):
    return measure(path).artifacts[0].binaries[0]


@pytest.fixture
def budgets(tmp_path):
    (tmp_path / "budgets.toml").write_text(LIMITS)
    return tmp_path


def test_a_wheel_opens_with_both_sizes_and_what_most_of_it_is(sizeguard):
    with zipfile.ZipFile(DEMO_WHEEL) as wheel:
        installed = sum(member.file_size for member in wheel.infolist())
        data = sum(m.compress_size for m in wheel.infolist() if "/tests/data/" in m.filename)
    size = DEMO_WHEEL.stat().st_size
    assert sizeguard("report", DEMO_WHEEL).out.splitlines()[0] == (
        f"{DEMO_WHEEL.name} is {short_size(size)} to download and {short_size(installed)} "
        f"installed; {data / size:.1%} of the download is demo/tests/data/."
    )


def test_the_rows_of_a_wheel_add_up_to_its_download(sizeguard):
    rows = csv.DictReader(io.StringIO(sizeguard("report", DEMO_WHEEL, "--format", "csv").out))
    sizes = {row["name"]: int(row["value"]) for row in rows if row["kind"] == "download"}
    assert sum(sizes.values()) == DEMO_WHEEL.stat().st_size
    with zipfile.ZipFile(DEMO_WHEEL) as wheel:
        # A local header, an entry in the directory, and the end record.
        headers = sum(30 + 46 + 2 * len(name) for name in wheel.namelist()) + 22
    assert sizes["[zip overhead]"] == headers
    shown = rows_of(sizeguard("report", DEMO_WHEEL, "--top", 1).out, "Contents")
    assert ["[zip overhead]", short_size(headers)] in [row[:2] for row in shown]


@pytest.mark.slow
def test_a_tar_archive_claims_no_download_for_its_files(sizeguard, tmp_path):
    run(tmp_path, f"tar czf a.tar.gz -C {FIXTURE_BIN} libsample.so libdep.so")
    text = sizeguard("report", tmp_path / "a.tar.gz").out
    assert "of its files is libsample.so" in text.splitlines()[0]
    assert "Download" not in text
    assert "zip overhead" not in text


def test_a_folder_that_dominates_opens_into_types_and_crumbs_are_folded(sizeguard, tmp_path):
    noise = DEMO_WHEEL.read_bytes()
    files = {"p/data/a.bin": noise, "p/data/b.bin": noise[::-1], "p/data/c.png": noise[:9000]}
    files |= {f"p/m{n}/x.py": b"x" for n in range(6)}
    text = sizeguard("report", make_wheel(tmp_path / "p-1-py3-none-any.whl", files)).out
    labels = [row[0] for row in rows_of(text, "Contents")]
    assert labels[:3] == ["p/data/ 3 files", "↳ .bin 2 files", "↳ .png 1 file"]
    assert labels[-1] == "5 more"


@pytest.mark.slow
def test_a_namespace_opens_past_the_scope_that_holds_it_all(tmp_path):
    def function(name, size):
        return f'KEEP void {name}() {{ asm volatile(".fill {size}, 1, 0x90"); }}'

    source = f"""namespace google {{ namespace protobuf {{
        namespace io {{ {function("a", 30000)} {function("b", 30000)} }}
        namespace {{ struct Hidden {{ static void c(); }}; {function("Hidden::c", 20000)} }}
        namespace {{ struct Other {{ static void d(); }}; {function("Other::d", 10000)} }}
        void use() {{ Hidden::c(); Other::d(); }}
    }} }}"""
    binary = only_binary(build(tmp_path, "gcc-lld", source, compile_flags="-O0"))
    parts = opened(binary, binary.groups[0], Grouping())
    names = [part.name.removeprefix("google::protobuf::") for part in parts]
    assert names[:3] == ["io", "Hidden", "Other"]
    assert [part.size for part in parts[:3]] == pytest.approx([60000, 20000, 10000], rel=0.02)


@pytest.mark.slow
def test_unnamed_bytes_open_into_their_sections(sizeguard, tmp_path):
    source = r"""
    asm(".section .weights,\"a\"; .fill 300000, 1, 7; .section .tables,\"a\"; .fill 100000, 1, 9");
    asm(".text");
    EXPORT const char* entry(int) { return "a literal that its user is charged for"; }"""
    library = build(tmp_path, "gcc-lld", source, link_flags="-s")
    rows = rows_of(sizeguard("report", library).out, "Namespace")
    assert [row[0] for row in rows[:3]] == ["[unnamed rodata]", "↳ .weights", "↳ .tables"]
    assert [row[1] for row in rows[1:3]] == [short_size(300000), short_size(100000)]


@pytest.mark.slow
def test_unnamed_functions_open_into_their_code_and_the_data_that_they_use(sizeguard, tmp_path):
    source = """
    static const char table[300000] = {1, 2, 3};
    __attribute__((noinline)) static int look_up(int n) { return table[n]; }
    EXPORT int entry(int n) { return look_up(n) + 1; }"""
    library = build(tmp_path, "gcc-lld", source, link_flags="-s")
    rows = rows_of(sizeguard("report", library, "--no-infer").out, "Namespace")
    assert [row[0] for row in rows[:2]] == ["[unnamed functions]", "↳ their rodata"]
    assert rows[1][1] == short_size(300000)


@pytest.mark.slow
def test_opening_a_row_agrees_with_demangling_every_name():
    binary = only_binary(download("onnx==1.18.0", "manylinux2014_x86_64"))
    breakdown, expected = Breakdown(binary, Grouping()), Counter()
    for name, size in breakdown.names_in(breakdown.in_row("onnx")):
        expected["::".join(scope_of(name).path[:2])] += size
    del expected["onnx"]
    assert {p.name: p.size for p in opened(binary, binary.groups[0], Grouping())} == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("requirement", "platform"),
    [("onnx==1.18.0", "win_amd64"), ("pydantic-core==2.27.2", "manylinux2014_x86_64")],
)
def test_a_real_wheel_fits_a_screen(sizeguard, requirement, platform):
    lines = sizeguard("report", download(requirement, platform)).out.splitlines()
    assert len(lines) <= SCREEN
    assert " to download and " in lines[0]


def test_the_rest_is_an_option_away(sizeguard):
    short, whole = (sizeguard("report", SAMPLE, *option).out for option in ((), ("--all",)))
    for title in ("Section ", "Class ", "Dynamic symbols:", "Largest symbols", "Compiler:"):
        assert title in whole
        assert title not in short
    assert "--all" in short


def test_markdown_has_each_limit_beside_its_figure(sizeguard, budgets):
    result = sizeguard("report", SAMPLE, "--format", "markdown", cwd=budgets)
    binary = only_binary(SAMPLE)
    text, exports = binary.metrics.text_size, binary.buckets["parse"].exports
    assert f"| {short_size(text)} | 1.00 MiB | {short_size(2**20 - text)} (" in result.out
    assert f"(limit 100, headroom {100 - exports})" in result.out
    assert re.search(r"`file_size growth` .* needs a baseline", result.out)
    assert "Rules that hold: `dependencies.deny`" in result.out
    page = Rendered(result.out)
    assert {".text", ".dynsym"} <= set(page.code)
    assert f"Dynamic symbols: {binary.metrics.exports} exports" in page.prose
    assert any("Parse" in name and "(" in name for name in page.code)


def test_a_broken_limit_is_shown_and_leaves_the_exit_status_alone(sizeguard, budgets):
    assert sizeguard("check", SAMPLE, "--only", "core", cwd=budgets).code == 1
    short = sizeguard("report", SAMPLE, cwd=budgets)
    whole = sizeguard("report", SAMPLE, "--all", cwd=budgets)
    assert (short.code, whole.code) == (0, 0)
    assert "Limits: 1 broken (buckets.print.bytes)" in short.out
    assert re.search(r"buckets\.print\.bytes .* broken", whole.out)


@pytest.mark.slow
@pytest.mark.parametrize("bucket", ["parse", "size", "other"])
def test_a_bucket_is_listed_in_full_and_adds_up_to_its_figures(sizeguard, bucket):
    out = sizeguard("report", SAMPLE, "--bucket", bucket, "--format", "csv").out
    rows, totals = list(csv.DictReader(io.StringIO(out))), only_binary(SAMPLE).buckets[bucket]
    exports = [row for row in rows if row["exported"] == "1"]
    assert (len(exports), sum(int(r["size"]) for r in rows)) == (totals.exports, totals.bytes)
    by_nm = subprocess.check_output(["nm", "-D", "--defined-only", SAMPLE], text=True)
    assert {row["symbol"] for row in exports} <= set(by_nm.split())
    listed = rows_of(
        sizeguard("report", SAMPLE, "--bucket", bucket, env={"COLUMNS": 40}).out, "Bytes"
    )
    assert [row[1] for row in listed[: len(exports)]] == [row["name"] for row in exports] != []
    assert sum(int(row[0].replace(",", "")) for row in listed) == totals.bytes


def test_an_unknown_bucket_is_an_error_that_names_the_others(sizeguard):
    result = sizeguard("report", SAMPLE, "--bucket", "prase")
    assert result.code == 2
    assert "parse, serialize, size, print, other" in result.err


def test_rows_by_bucket_say_why_they_differ_from_the_buckets(sizeguard):
    assert (
        "The rows above add overhead" in sizeguard("report", SAMPLE, "--by", "bucket", "--all").out
    )


def test_negligible_buckets_stay_out_unless_a_budget_names_them(
    sizeguard, budgets, tmp_path_factory
):
    library, elsewhere = FIXTURE_BIN / "libdep.so", tmp_path_factory.mktemp("no-budgets")
    assert "ucket" not in sizeguard("report", library, "--all", cwd=elsewhere).out
    named = sizeguard("report", library, "--all", cwd=budgets).out
    assert re.findall(r"^Bucket (\w+):", named, re.MULTILINE) == ["parse", "print", "other"]


def test_a_pinned_count_is_not_called_the_least_headroom(sizeguard, tmp_path):
    limits = f"max.exports = {only_binary(SAMPLE).metrics.exports}\nmax.text_size = 99_999"
    (tmp_path / "budgets.toml").write_text(f'[[budget]]\nname = "b"\nbinary = "*"\n{limits}')
    assert re.search(
        r"2 checks pass; .* on text_size", sizeguard("report", SAMPLE, cwd=tmp_path).out
    )
