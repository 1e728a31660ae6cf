"""The treemap's tiles, their sums, and the commands that write it."""

import sys

import pytest
from msgspec.structs import replace
from support import snapshots
from support.builds import build, library, mangled
from support.command import run
from support.inferred import AFTER, BEFORE, GO, stripped_library, text_blob
from support.treemaps import embedded, embedded_tiles, walk

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.summary import summarize
from sizeguard.analysis.compare.diff import diff
from sizeguard.analysis.compare.row_parts import BOTH
from sizeguard.analysis.compare.row_parts import NEW as ONLY_NEW
from sizeguard.analysis.compare.row_parts import OLD as ONLY_OLD
from sizeguard.errors import InputError
from sizeguard.output.pages.treemap import diff_page
from sizeguard.output.views.treemap.artifacts import diff_tree, report_tree
from sizeguard.snapshot.documents import to_json
from sizeguard.snapshot.model import Member

GROWS, SHRINKS = mangled("app::grows"), mangled("app::shrinks")
INSTANCES = {mangled("lib::make", n): 100 + n for n in range(40)}
FILES = ["pkg/a/b/one.py", "pkg/a/b/two.py", "top.txt"]
OLD = build(library({GROWS: 1000, SHRINKS: 5000, **INSTANCES}, padding=900, entry_cost=8))
NEW = build(
    library({GROWS: 5000, SHRINKS: 1000, **INSTANCES}, padding=900, entry_cost=8), files=FILES
)


def checked(tile):
    """Every tile by name, once each parent has proved to be the sum of its children."""
    if tile.children:
        assert tile.grown == sum(child.grown for child in tile.children)
        assert tile.shrunk == sum(child.shrunk for child in tile.children)
    return {tile.name: tile} | {k: v for child in tile.children for k, v in checked(child).items()}


def saved(path, snapshot):
    path.write_bytes(to_json(snapshot))
    return path


def inside(tile):
    return {child.name: child.kind for child in tile.children}


def test_an_artifact_has_its_installed_size_and_every_symbol_a_tile():
    root = report_tree(NEW)
    tiles = checked(root)
    assert root.area == NEW.artifacts[0].metrics.installed_size
    assert tiles["[padding]"].area == 900
    assert tiles["lib::make<>"].area == sum(INSTANCES.values()) + 40 * 8
    assert len(tiles["lib::make<>"].children) == 40


def test_namespaces_and_classes_nest():
    names = [*map(mangled, ["a::io::File::read", "a::io::open", "a::only::one::f", "a::g"])]
    names += ["_ZTVN1a2io4FileE", "_ZN1a2io4FileC2Ev", "_ZN1a2io4FileC2Ei", "_ZN1a2io4FileD0Ev"]
    names += ["_ZN1a2io12_GLOBAL__N_14helpEv", "_ZN1a12lts_202401162io4seekEv"]
    tiles = checked(report_tree(build(library(dict.fromkeys(names, 10)))))
    assert inside(tiles["a"]) == {
        "a::g()": "symbol",
        "a::io": "scope",
        "a::only::one::f()": "symbol",
    }
    assert inside(tiles["a::io"]) == {
        "a::io::help": "scope",
        "a::io::File": "scope",
        "a::io::open()": "symbol",
        "a::io::seek": "scope",
    }
    assert inside(tiles["a::io::File"]) == {
        "a::io::File::File": "overloads",
        "a::io::File::read()": "symbol",
        "a::io::File::~File()": "symbol",
        "vtable for a::io::File": "symbol",
    }


def test_only_what_one_build_lacks_is_new_or_gone():
    kept = ["a::kept::f", "a::kept::same"]
    old = dict.fromkeys(map(mangled, [*kept, "a::old::f", "a::old::g"]), 10)
    new = dict.fromkeys(map(mangled, [*kept, "a::kept::g", "a::kept::h", "b::f", "b::g"]), 10)
    new[mangled("a::kept::f") + ".cold"] = 5
    before = build(library(old), files=["d/same.py", "gone.py"])
    after = build(library(new), files=["d/same.py", "d/x.py", "d/y.py"])
    builds = {name: tile.builds for name, tile in checked(diff_tree(before, after)).items()}
    assert {builds[name] for name in ("a", "a::kept", "a::kept::f()", "d/")} == {BOTH}
    assert {builds[name] for name in ("b", "b::f()", "a::kept::g()", "x.py")} == {ONLY_NEW}
    assert {builds[name] for name in ("a::old", "a::old::f()", "gone.py")} == {ONLY_OLD}


@pytest.mark.parametrize("user", [0, -1])
def test_a_report_keeps_large_data_in_the_row_that_the_text_has_it_in(user):
    binary = stripped_library(AFTER, blobs=[replace(text_blob("Licence"), user=user)])
    if user < 0:
        pieces = replace(binary.pieces, rodata=[0] * len(AFTER))
        binary = summarize(replace(binary, pieces=pieces), Grouping())
    rows = checked(report_tree(build(binary)))["pkg/libx.so"].children
    assert {row.name: row.area for row in rows} == {row.name: row.size for row in binary.groups}
    (holder,) = (row.name for row in rows if 'text "Licence…"' in inside(row))
    assert holder == ("[unnamed rodata]" if user < 0 else "app")


def test_a_diff_lists_the_dependencies_that_changed():
    old = build(stripped_library(BEFORE, dependencies=["liba.so", "libc.so"]))
    new = build(stripped_library(AFTER, dependencies=["libb.so", "libc.so"]))
    assert dict(embedded(diff_page(old, new, diff(old, new)))["dependencies"]) == {
        "Now loads": ["libb.so"],
        "No longer loads": ["liba.so"],
        "~Traces of crates only in the new build": ["idna 1.0.3"],
    }


def test_other_files_go_by_directory():
    directory = checked(report_tree(NEW))["pkg/a/b/"]
    assert [tile.name for tile in directory.children] == ["one.py", "two.py"]


def test_a_fat_file_has_its_slices_and_its_container():
    wheel = snapshots.wheel(library({GROWS: 30}), library({GROWS: 50}, arch="arm64"))
    fat = replace(wheel, members=[Member("pkg/libx.so", "binary", 100, None, None)])
    tiles = checked(report_tree(snapshots.snapshot(fat)))
    parts = ("(x86_64)", "(arm64)", "[container]")
    assert [tiles[f"pkg/libx.so {part}"].area for part in parts] == [30, 50, 20]


def test_a_filter_or_a_glob_leaves_the_rest_out():
    assert report_tree(NEW, "grows").area == 5008
    assert diff_tree(OLD, NEW, "shrinks").area == 4000
    assert "Other files" not in checked(report_tree(NEW, binary_glob="*.so"))
    with pytest.raises(InputError, match="no binary matches"):
        report_tree(NEW, binary_glob="*.dll")


def test_growth_and_shrinkage_do_not_cancel():
    tiles = checked(diff_tree(OLD, NEW))
    assert (tiles["app"].grown, tiles["app"].shrunk) == (4000, 4000)
    assert "lib" not in tiles


def test_a_renumbered_clone_is_no_change():
    old, new = (build(library({f"{GROWS}.constprop.{n}": 70})) for n in (1, 2))
    assert diff_tree(old, new).area == 0


def test_stripping_is_compared_as_in_the_text_diff():
    old = build(library({GROWS: 100, SHRINKS: 60}, exports=[GROWS], entry_cost=8))
    new = build(library({GROWS: 130}, exports=[GROWS], stripped=True))
    tiles = checked(diff_tree(old, new))
    found = {tile.name: tile.grown - tile.shrunk for tile in tiles["pkg/libx.so"].children}
    assert found == {row.name: row.delta for row in diff(old, new).artifacts[0].binaries[0].groups}


def test_a_stripped_binary_adds_up_and_keeps_its_inferred_bytes():
    binary = stripped_library(AFTER)
    root = report_tree(build(binary))
    checked(root)
    assert (root.area, root.inferred) == (binary.metrics.file_size, binary.inferred_size)


def test_an_inferred_owner_opens_into_its_scopes():
    tiles = checked(report_tree(build(stripped_library(AFTER))))
    inferred = {tile.name: tile.inferred for tile in tiles["idna"].children}
    assert inferred == {"idna::uts46": 30_000, "[rest of idna]": 15_000}
    assert tiles["[unnamed functions]"].inferred == 0


def test_go_goes_by_module_package_and_function():
    (package,) = checked(report_tree(build(stripped_library(GO))))["example.org/kit"].children
    assert (package.name, package.inferred) == ("example.org/kit/log", 0)
    assert [tile.name for tile in package.children] == sorted(name for name, *_ in GO)


def test_stripped_builds_are_compared_as_in_the_text_diff():
    rebuilt = [("main", 5100, *BEFORE[0][2:]), *AFTER[1:]]
    old = build(stripped_library(BEFORE))
    new = build(stripped_library(rebuilt, blobs=[text_blob("Licence")]))
    tiles = checked(diff_tree(old, new))
    found = {tile.name: tile.grown - tile.shrunk for tile in tiles["pkg/libx.so"].children}
    assert found == {row.name: row.delta for row in diff(old, new).artifacts[0].binaries[0].groups}
    assert found == {"idna": 45_000, 'text "Licence…" used by app::main': 8000, "app": 100}


def test_a_snapshot_without_symbols_is_compared_by_class():
    tiles = checked(diff_tree(build(snapshots.binary(size=10)), build(library({GROWS: 30}))))
    assert tiles["[code]"].grown == 20


def test_both_commands_write_a_page_and_a_summary(tmp_path):
    old, new = saved(tmp_path / "old.json", OLD), saved(tmp_path / "new.json", NEW)
    for arguments in (["report", new], ["diff", old, new]):
        summary = tmp_path / f"{arguments[0]}.md"
        result = run(*arguments, "--format=html", "--filter=grows", "--summary", summary)
        assert result.code == 0, result.err
        symbols = [tile.name for tile in walk(embedded_tiles(result.out)) if not tile.children]
        assert symbols == ["app::grows()"]
        assert "`app`" in summary.read_text()


def without(module):
    code = f"import sys; sys.modules[{module!r}] = None; from sizeguard.cli import main; main()"
    return sys.executable, "-c", code


def test_only_the_dashboard_needs_plotly(tmp_path):
    new = saved(tmp_path / "new.json", NEW)
    for arguments in (["report", new], ["diff", new, new]):
        assert run(*arguments, "--format=html", program=without("plotly")).code == 0
    options = ["--store", tmp_path / "absent", "-o", tmp_path / "page.html"]
    result = run("dashboard", *options, program=without("plotly"))
    assert result.code == 2
    assert "html extra" in result.err


def test_other_formats_import_no_html_code(tmp_path):
    new = saved(tmp_path / "new.json", NEW)
    for arguments in (["report", new], ["diff", new, new]):
        assert run(*arguments, program=without("sizeguard.output.pages")).code == 0
