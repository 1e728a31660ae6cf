"""Rows and causes by library, on literal builds."""

import pytest
from msgspec.structs import replace
from support.builds import Function, build, library, linked, mangled

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.summary import summarize, without_inference
from sizeguard.analysis.causes.tree import CauseTree
from sizeguard.analysis.compare.diff import diff
from sizeguard.formats.library_paths import library_of_source
from sizeguard.output.views.treemap.artifacts import diff_tree, report_tree
from sizeguard.snapshot.model import Evidence, Toolchain
from sizeguard.snapshot.validation import inconsistency

PARSE, WRITE = mangled("app::parse"), mangled("app::write")
RUST = "_ZN5serde2de5visit17h0123456789abcdefE"


def placed(binary, libraries):
    """Give each symbol, and then each piece, a unit of its own in these libraries."""
    units, count = list(range(len(libraries))), len(binary.symbols.name)
    return replace(
        binary,
        units=[f"{n}.o" for n in units],
        libraries=libraries,
        symbols=replace(binary.symbols, unit=units[:count]),
        pieces=binary.pieces and replace(binary.pieces, unit=units[count:]),
    )


OLD = placed(library({PARSE: 1000, "crc32": 300}), ["", "libz.a"])
NEW = placed(
    library({PARSE: 1000, WRITE: 400, "crc32": 300, "XML_Parse": 900, "doProlog": 700}),
    ["", "", "libz.a", "libexpat.a", "libexpat.a"],
)


def rows(binary):
    groups = summarize(binary, Grouping("library")).groups
    assert sum(row.size for row in groups) == binary.metrics.file_size
    return {row.name: (row.size, row.inferred) for row in groups}


def causes(old, new):
    tree = CauseTree(None, None)
    return tree.leading(tree.of_binary((old, new)))


def deltas(found):
    return [(row.name, row.delta) for row in found]


def test_the_programs_own_objects_are_one_row():
    assert rows(NEW) == {"libexpat.a": (1600, 0), "(own objects)": (1400, 0), "libz.a": (300, 0)}


def test_a_crate_is_one_row_whichever_object_holds_its_code():
    binary = library({RUST: 50, "serde_c_helper": 7, "main": 3})
    found = rows(placed(binary, ["", "libserde-0123456789abcdef.rlib", ""]))
    assert found == {"serde": (57, 0), "(own objects)": (3, 0)}
    assert rows(binary) == {"serde": (50, 0), "[unknown library]": (10, 0)}


def test_a_built_in_type_is_no_crate():
    assert rows(library({"_RNvMNtC4core3numy3pow": 9})) == {"core": (9, 0)}


def test_causes_name_a_library_and_the_namespace_of_own_growth():
    expat, own = causes(OLD, NEW)
    assert deltas([expat, own]) == [("libexpat.a", 1600), ("app", 400)]
    assert deltas(expat.details) == [("XML_Parse", 900), ("doProlog", 700)]
    assert deltas(own.details) == [("app::write", 400)]


def test_a_library_of_one_function_keeps_its_name():
    new = placed(library({PARSE: 1000, "crc32": 500}), ["", "libz.a"])
    assert deltas(causes(OLD, new)) == [("libz.a", 200)]


def test_a_baseline_without_libraries_makes_none_look_new():
    old = library({PARSE: 1000, "crc32": 300})
    assert [cause.name for cause in causes(old, NEW)] == ["XML_Parse", "doProlog", "app"]
    result = diff(build(old), build(NEW), by="library")
    assert deltas(result.artifacts[0].binaries[0].groups) == [("[unknown library]", 2000)]
    assert any("static libraries are not compared" in text for text in result.warnings)


def test_a_nameless_function_has_its_exact_library_whatever_was_inferred_or_matched():
    own, alike = Function("app", 500, 1), Function(None, 200, 2)
    old = placed(linked([own, alike]), ["", "libold.a"])
    new = placed(linked([own, alike, Function("app", 90, 3)]), ["", "libnew.a", "libnew.a"])
    assert rows(new)["libnew.a"] == (290, 0)
    for by in ("namespace", "library"):
        groups = diff(build(old), build(new), by=by).artifacts[0].binaries[0].groups
        assert deltas(groups) == [("libnew.a", 290), ("libold.a", -200)]
        assert deltas(groups[0].details) == [("1.o", 200), ("2.o", 90)]
        assert not any(row.inferred or row.hint for row in groups)


def test_inferred_libraries_are_marked_and_no_cause():
    old, new = (replace(binary, libraries_inferred=True) for binary in (OLD, NEW))
    assert rows(new)["libexpat.a"] == (1600, 1600)
    assert list(rows(without_inference(new))) == ["[unknown library]"]
    assert causes(old, new)[0].name == "XML_Parse"


def test_a_namespace_goes_to_the_folder_of_its_source_paths():
    binary = linked([Function("absl", 500, 1), Function("app", 70, 2)])
    path = Evidence("source path", "absl", "mutex.cc", "third_party/abseil/absl/mutex.cc")
    found = rows(replace(binary, evidence=[*binary.evidence, path]))
    assert (found["abseil"], found["[unknown library]"]) == ((500, 500), (70, 0))


def test_treemaps_have_a_tile_for_each_library():
    def tiles(tree):
        return {tile.name: tile.grown for tile in tree.children[0].children}

    assert tiles(report_tree(build(NEW), by="library")) == {k: v[0] for k, v in rows(NEW).items()}
    assert "libexpat.a" not in tiles(report_tree(build(NEW)))
    assert tiles(diff_tree(build(OLD), build(NEW))) == {"libexpat.a": 1600, "app": 400}


@pytest.mark.parametrize(
    ("fields", "flag"),
    [
        ({}, " -Wl,-Map=FILE"),
        ({"format": "macho"}, " -Wl,-map,FILE"),
        ({"format": "pe", "toolchain": Toolchain(linker="MSVC link 14.40")}, " /MAP"),
        ({"format": "pe", "toolchain": Toolchain(linker="GNU ld 2.40")}, " -Wl,-Map=FILE"),
        ({"toolchain": Toolchain("rustc version 1.83.0")}, " -Clink-arg=-Wl,-Map=FILE"),
    ],
)
def test_an_unnamed_cause_ends_with_the_flag_that_would_name_it(fields, flag):
    own = Function("app", 500, 1)
    old, new = (replace(linked(f), **fields) for f in ([own], [own, Function(None, 900, 2)]))
    (cause,) = causes(old, new)
    assert cause.hint.endswith(flag)
    tree = CauseTree(*(build(binary).artifacts[0] for binary in (old, new)))
    assert tree.leading(tree.of_artifact())[0].hint == cause.hint
    assert [c.hint for c in causes(placed(old, [""]), placed(new, ["", ""]))] == [None]


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/b/_deps/zstd-src/lib/common/pool.c", "zstd"),
        ("/b/xz-5.6.3/src/liblzma/common/alone.c", "xz"),
        ("/b/app-1.0/third_party/re2/re2/dfa.cc", "re2"),
        ("C:\\b\\vendor\\expat\\lib\\xmltok.c", "expat"),
        ("/b/vendor/expat/../../src/main.c", ""),
        ("/b/build/temp.linux-x86_64-3.9/ext.c", ""),
        ("/b/vendor/single.c", ""),
    ],
)
def test_a_source_path_names_a_vendored_or_released_folder(path, name):
    assert library_of_source(path) == name


def test_a_snapshot_whose_libraries_do_not_fit_is_inconsistent():
    binary = placed(linked([Function(None, 90, 1)]), ["libz.a"])
    assert inconsistency(binary) is None
    assert "libraries" in inconsistency(replace(binary, libraries=["a", "b"]))
    for unit, fault in (([1], "compile unit"), ([0, 0], "length")):
        assert fault in inconsistency(replace(binary, pieces=replace(binary.pieces, unit=unit)))
