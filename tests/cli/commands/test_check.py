"""`sizeguard check`, run as a user runs it."""

import csv
import io
import shutil

import pytest
from support.paths import DEMO_BUDGETS, DEMO_WHEEL, FIXTURE_BIN
from support.wheels import make_wheel

LIBRARY = FIXTURE_BIN / "libsample.so"
SIZE = LIBRARY.stat().st_size


@pytest.fixture
def check(sizeguard, tmp_path):
    """`check(rules, *args)` runs with a budget file that holds the budget "b"."""

    def check(rules, *args):
        (tmp_path / "budgets.toml").write_text(f'[[budget]]\nname = "b"\n{rules}\n')
        return sizeguard("check", *args, cwd=tmp_path)

    return check


def test_decimal_and_binary_units_differ_and_a_bare_prefix_is_refused(check, tmp_path):
    path = tmp_path / "big-1.0-py3-none-any.whl"
    overhead = make_wheel(path, {"data": b""}, compression=0).stat().st_size
    make_wheel(path, {"data": bytes(102_000_000 - overhead)}, compression=0)
    decimal, binary, bare = (
        check(f'max.file_size = "{limit}"', path) for limit in ("100 MB", "100 MiB", "100M")
    )
    path.unlink()
    assert (decimal.code, binary.code, bare.code) == (1, 0, 2)
    assert "102,000,000 > 100,000,000" in decimal.out
    assert "ambiguous" in bare.err


def test_quantities_are_read_as_meant(check):
    limits = {
        "file_size": '"1.2MiB"',
        "text_size": '"1.2 mib"',
        "allocated_size": '"1,258,291"',
        "stripped_size": "1_258_291",
        "classes.code": '"1_258_291"',
        "classes.data": '{ reference = 1_198_373, margin = "5 %" }',
    }
    rules = "\n".join(f"max.{metric} = {limit}" for metric, limit in limits.items())
    result = check(f'binary = "*"\n{rules}', LIBRARY, "--format", "json")
    assert [finding["limit"] for finding in result.json["findings"]] == [1_258_291] * len(limits)


def test_a_decimal_comma_is_refused_by_name(check):
    result = check('max.file_size = "1,2 MiB"', LIBRARY)
    assert (result.code, result.out) == (2, "")
    assert '"1,2 MiB"' in result.err
    assert '"1.2 MiB"' in result.err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same_result(sizeguard, tmp_path, encoding):
    text = DEMO_BUDGETS.read_text(encoding="utf-8")
    results = []
    for data in (text.encode(), text.replace("\n", "\r\n").encode(encoding)):
        (tmp_path / "budgets.toml").write_bytes(data)
        results.append(sizeguard("check", DEMO_WHEEL, "--format", "json", cwd=tmp_path))
    assert results[0].code == 0
    assert results[1] == results[0]


def test_three_bytes_over_shows_both_numbers_and_the_overage(check):
    result = check(f"max.file_size = {SIZE - 3}", LIBRARY)
    assert result.code == 1
    assert f"{SIZE:,} > {SIZE - 3:,}  (over by 3 bytes)" in result.out


def test_an_empty_directory_is_exit_2(check, tmp_path):
    (tmp_path / "dist").mkdir()
    result = check("max.file_size = 1\noptional = true", "dist")
    assert result.code == 2
    assert "dist" in result.err


def test_a_renamed_library_is_exit_2_and_the_new_name_is_offered(check, tmp_path):
    shutil.copy(LIBRARY, tmp_path / "libsample2.so")
    result = check('binary = "libsample.so"\nmax.exports = 999', "libsample2.so")
    assert result.code == 2
    assert "matches nothing" in result.err
    assert "libsample2.so" in result.err


def test_every_input_is_reported_before_the_worst_status(check, tmp_path):
    (tmp_path / "cut.so").write_bytes(LIBRARY.read_bytes()[: SIZE // 2])
    result = check("max.file_size = 1", "cut.so", LIBRARY, "--format", "json")
    assert (result.code, result.json["status"]) == (2, "error")
    assert [finding["status"] for finding in result.json["findings"]] == ["fail"]
    assert result.err.count("cut.so") == 1


@pytest.mark.parametrize("name", ["libsample.so", "libsample.dylib", "sample.dll"])
def test_exports_and_own_buckets_are_checked_in_every_format(check, name):
    rules = """binary = "*"
        exports.deny = ["m::Buf::*"]
        max.buckets.prints.exports = 0
        [buckets]
        prints = ["fingerprint"]"""
    result = check(rules, FIXTURE_BIN / name, "--format", "json")
    denied, bucket = result.json["findings"]
    assert (result.code, denied["actual"], bucket["actual"]) == (1, 1, 1)
    assert "m::Buf::Resize(long)" in denied["offenders"][0]


def test_only_and_label_select(check):
    rules = "labels.cc = 'gcc'\nmax.file_count = 1\n[[budget]]\nname = 'c'\nmax.file_size = 1"
    assert check(rules, LIBRARY, "--label", "cc=gcc").code == 1
    assert check(rules, LIBRARY, "--label", "cc=gcc", "--only", "b").code == 0
    assert check(rules, LIBRARY, "--only", "b").code == 2


def test_a_saved_snapshot_checks_as_its_wheel_does(sizeguard, tmp_path):
    sizeguard("report", DEMO_WHEEL, "--format", "json", "-o", tmp_path / "saved.json")
    direct, saved = (
        sizeguard("check", path, "--budgets", DEMO_BUDGETS, "--format", "json")
        for path in (DEMO_WHEEL, tmp_path / "saved.json")
    )
    assert saved.code == 0
    assert saved.json == direct.json


def test_csv_is_exact_and_the_summary_is_appended(check, tmp_path):
    (tmp_path / "summary.md").write_text("before\n")
    result = check("max.file_size = 1", LIBRARY, "--format", "csv", "--summary", "summary.md")
    (row,) = csv.DictReader(io.StringIO(result.out))
    assert (row["status"], row["limit"], row["actual"]) == ("fail", "1", str(SIZE))
    summary = (tmp_path / "summary.md").read_text(encoding="utf-8")
    assert summary.startswith("before\n")
    assert "FAIL" in summary


@pytest.mark.parametrize(
    ("text", "cause"), [(None, "no budget file"), ("[buckets]\nx = ['y']", "has no budgets")]
)
def test_no_budgets_is_exit_2(sizeguard, tmp_path, text, cause):
    if text:
        (tmp_path / "budgets.toml").write_text(text)
    result = sizeguard("check", LIBRARY, cwd=tmp_path)
    assert result.code == 2
    assert cause in result.err
