"""Ordinary changes are named in words that their author would know."""

import pytest
from support.builds import Function, build, library, linked, mangled
from support.in_process import run
from support.wheels import make_wheel

from sizeguard import diff
from sizeguard.output.views.common.changes import remark
from sizeguard.symbols.names import namespace_of, namespaces_of


def rows(old, new, **options):
    result = diff(build(library(old)), build(library(new)), **options)
    return result.artifacts[0].binaries[0].groups


def test_a_group_of_one_shows_its_symbol():
    assert [row.name for row in library({"_ZL9kMessages": 900}).groups] == ["kMessages"]
    assert [row.name for row in rows({"f": 1}, {"f": 1, "_ZL9kMessages": 900})] == ["kMessages"]


def test_a_prefix_that_gains_a_second_symbol_stays_one_row():
    old = {"json_parse": 50}
    assert [(r.name, r.delta) for r in rows(old, old | {"json_dump": 70})] == [("json", 70)]


@pytest.mark.parametrize(
    ("old", "new", "name", "detail"),
    [
        ("THRUST_200600_500_NS", "THRUST_200800_500_1000_NS", "THRUST", "THRUST::sort"),
        ("thrust::THRUST_200600_500_NS", "thrust::THRUST_200800_500_NS", "thrust", "thrust::sort"),
        ("absl::lts_20230125", "absl::lts_20240116", "absl", "absl::sort"),
        ("icu_66", "icu_73", "icu", "icu::sort"),
    ],
)
def test_a_new_version_of_a_namespace_is_one_row(old, new, name, detail):
    before, after = (
        {mangled(f"{scope}::sort"): size, mangled(f"{scope}::find"): 40}
        for scope, size in ((old, 100), (new, 130))
    )
    (row,) = rows(before, after)
    assert (row.name, row.old, row.new) == (name, 140, 170)
    assert [(d.name, d.delta) for d in row.details] == [(detail, 30)]
    assert [(r.name, r.delta) for r in rows(before, after, by="template")] == [(detail, 30)]


@pytest.mark.parametrize(
    "name", ["sha_256", "v10", "utf_16", "x86_64", "base_64", "aes_128_gcm", "iso_8859_1", "c10"]
)
def test_a_number_that_is_no_version_stays_in_the_name(name):
    symbol = mangled(f"{name}::run")
    assert [namespace_of(symbol), *namespaces_of([symbol])] == [name, name]
    kept = {mangled("m::f"): 500}
    (row,) = rows(kept, kept | {mangled(f"m::{name}::run"): 50})
    assert row.details[0].name == f"m::{name}"


def test_instances_of_a_rust_generic_are_counted():
    kept = {f"_ZN3app4main17h{'f' * 16}E": 500}
    copies = {f"_ZN3app6encode17h{n:016x}E": 100 for n in range(10)}
    (row,) = rows(kept, kept | copies)
    assert [(d.name, remark(d)) for d in row.details] == [("app::encode<>", "new, 10 instances")]
    assert [row.new_count for row in rows(kept, kept | copies, by="template")] == [10]


def test_a_large_new_namespace_is_explained_by_its_largest_scopes():
    scopes = {"X86": 60, "orc": 40, "sys": 20}
    llvm = {
        mangled(f"llvm::{s}::f{s}{n}"): 100 for s, count in scopes.items() for n in range(count)
    }
    (row,) = rows({"f": 1}, {"f": 1, mangled("llvm::largest"): 480} | llvm)
    assert [(d.name, d.delta) for d in row.details[:3]] == [
        ("llvm::X86", 6000),
        ("llvm::orc", 4000),
        ("llvm::sys", 2000),
    ]


@pytest.mark.parametrize(("shift", "statuses"), [(1, ["changed"]), (9, ["added", "removed"])])
def test_a_renamed_module_is_paired_if_most_of_its_code_stayed(shift, statuses):
    old = linked([Function("m", 200, code) for code in range(10)], path="p/_old.abi3.so")
    new = linked([Function("m", 200, code) for code in range(shift, 12)], path="p/_new.abi3.so")
    binaries = diff(build(old), build(new)).artifacts[0].binaries
    assert sorted(binary.status for binary in binaries) == statuses


def test_the_type_of_added_files_is_named(tmp_path):
    kept = {"pkg/__init__.py": b"x"}
    sources = {f"pkg/module{n}.c": b"y" * 1000 for n in range(18)}
    old = make_wheel(tmp_path / "pkg-1.0-py3-none-any.whl", kept)
    new = make_wheel(tmp_path / "pkg-1.1-py3-none-any.whl", kept | sources)
    budgets = tmp_path / "budgets.toml"
    budgets.write_text('[[budget]]\nname = "w"\nmax_growth.installed_size = 0\n')
    assert "+18 files, *.c" in run("diff", old, new).out
    assert "+18 files, *.c" in run("check", new, "--base", old, "--budgets", budgets).out
