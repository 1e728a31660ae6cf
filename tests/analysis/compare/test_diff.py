import csv
import io

import pytest
from support.builds import build, library, mangled
from support.markup import Rendered
from support.paths import FIXTURE_BIN
from support.schemas import validate

from sizeguard import diff, measure
from sizeguard.snapshot.model import Toolchain


def changed(old, new, **options):
    return diff(build(old), build(new), **options).artifacts[0].binaries[0]


def test_a_template_is_one_row_with_both_counts():
    old, new = (library({mangled("m::f", n): 100 for n in range(count)}) for count in (10, 30))
    (row,) = changed(old, new, by="template").groups
    assert (row.name, row.old, row.new, row.old_count, row.new_count) == (
        "m::f<>",
        1000,
        3000,
        10,
        30,
    )


def test_hashes_and_clone_suffixes_change_nothing():
    def rebuilt(digit):
        rust = f"_ZN3app3run17h{digit * 16}E"
        names = [rust, f"_ZN1m1fEv.isra.{digit}", f"g.llvm.{digit}23", f"_RNvCs{digit}a_3foo3bar"]
        split = {"h": 10} if digit == "1" else {"h": 6, "h.cold": 4}
        return library(dict.fromkeys(names, 10) | split, exports=[rust])

    assert changed(rebuilt("1"), rebuilt("2"), by="symbol").status == "unchanged"


def test_code_that_grows_into_padding_shows_on_both_rows():
    result = changed(library({"f": 100}, padding=50), library({"f": 130}, padding=20))
    assert (result.metrics["file_size"].delta, result.metrics["text_size"].delta) == (0, 30)
    assert {row.name: row.delta for row in result.groups} == {"f": 30, "[padding]": -30}


def test_details_name_a_new_scope_and_a_repeated_method():
    kept = {mangled(f"m::{name}::Run"): 10 for name in "ABC"}
    added = {mangled(f"m::{name}::Copy"): 20 for name in "ABC"}
    added |= {mangled(f"m::dlpack::{name}"): 50 for name in ("To", "From")}
    (row,) = changed(library(kept), library(kept | added)).groups
    assert [(d.name, d.delta, d.new_count) for d in row.details] == [
        ("m::dlpack", 100, 2),
        ("m::*::Copy", 60, 3),
    ]


def test_exports_and_dependencies_are_listed_but_not_a_new_library_version():
    old = library({"a": 1, "b": 1}, exports=["a"], dependencies=["libz.so.1", "libold.so"])
    new = library({"a": 1, "b": 1}, exports=["b"], dependencies=["libz.so.2", "libnew.so"])
    result = changed(old, new)
    assert (result.exports.added, result.exports.removed) == (["b"], ["a"])
    assert (result.dependencies.added, result.dependencies.removed) == (
        ["libnew.so"],
        ["libold.so"],
    )


def test_another_compiler_or_label_is_warned_of():
    old = build(library({"f": 1}, toolchain=Toolchain("GCC 12")), labels={"lto": "off"})
    new = build(library({"f": 1}, toolchain=Toolchain("GCC 14")), labels={"lto": "on"})
    label, compiler = diff(old, new).warnings
    assert "lto differs: off -> on" in label
    assert "GCC 12 -> GCC 14" in compiler


@pytest.mark.parametrize("suffix", ["so", "dylib"])
def test_stripping_changes_no_named_row(sizeguard, suffix):
    paths = [FIXTURE_BIN / f"libsample{end}.{suffix}" for end in ("", "-stripped")]
    result = diff(*map(measure, paths))
    groups = result.artifacts[0].binaries[0].groups
    assert "[static_symbols]" in [row.name for row in groups[:2]]  # the dylib has stabs too
    assert not [row for row in groups if row.named]
    first_paragraph, *_ = sizeguard("diff", *paths).out.split("\n\n")
    assert "only the new build is stripped" in first_paragraph


def test_a_debug_file_serves_the_stripped_side(sizeguard):
    paths = [FIXTURE_BIN / name for name in ("libdep.so", "libsample-stripped.so")]
    options = ["--debug-file", FIXTURE_BIN / "libsample.so.debug", "--by", "symbol"]
    assert "anonymous namespace" in sizeguard("diff", *paths, *options, "--top", "99").out


def test_two_stripped_builds_say_how_to_get_names():
    old, new = (library({"f": size}, exports=["f"], stripped=True) for size in (1, 2))
    (warning,) = diff(build(old), build(new)).warnings
    assert "both builds are stripped" in warning
    assert "--debug-file" in warning


def test_every_format_has_the_same_delta(sizeguard):
    paths = [FIXTURE_BIN / name for name in ("libdep.so", "libsample.so")]
    grown = paths[1].stat().st_size - paths[0].stat().st_size
    document, table, markdown = (
        sizeguard("diff", *paths, "--format", f) for f in ("json", "csv", "markdown")
    )
    validate(document.json, "diff")
    assert document.json["artifacts"][0]["metrics"]["file_size"]["delta"] == grown
    rows = csv.DictReader(io.StringIO(table.out))
    assert sum(int(row["delta"]) for row in rows if row["kind"] == "namespace") == grown
    assert f"+{grown:,} bytes" in Rendered(markdown.out).prose


def test_an_unreadable_side_gives_no_figures(sizeguard):
    result = sizeguard("diff", "gone.so", FIXTURE_BIN / "libdep.so")
    assert (result.code, result.out) == (2, "")
    assert "gone.so" in result.err


def test_a_filter_that_matches_nothing_says_so(sizeguard):
    paths = [FIXTURE_BIN / name for name in ("libdep.so", "libsample.so")]
    assert "No changed symbol" in sizeguard("diff", *paths, "--filter", "absent").out
