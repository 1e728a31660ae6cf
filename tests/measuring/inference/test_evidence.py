"""The rules of inference, on programs small enough to read."""

from types import SimpleNamespace

import numpy as np
import pytest

from sizeguard.measuring.inference.clues import Clue, Labels, choose
from sizeguard.measuring.inference.cpp import function_names, without_rust_literals
from sizeguard.measuring.inference.runtime_names import cython_functions
from sizeguard.measuring.inference.rust import crate_of
from sizeguard.measuring.inference.source_paths import source_paths
from sizeguard.measuring.inference.spreading import spread
from sizeguard.measuring.program.program import Edges, Program
from sizeguard.snapshot.evidence import Rank
from sizeguard.snapshot.model import Evidence
from sizeguard.symbols.libraries import NO_OWNERS


def program(count, *, size=100, calls=(), texts=(), base=0, exports=()):
    """Nameless functions of one size, in the order of their rows."""
    fake = Program.__new__(Program)
    callers, callees = np.array(calls, np.int64).reshape(-1, 2).T
    vars(fake).update(
        count=count,
        sizes=np.full(count, size),
        offsets=np.arange(count) * size,
        is_function=np.ones(count, bool),
        is_nameless=np.ones(count, bool),
        is_symbol=np.zeros(count, bool),
        table=SimpleNamespace(names=[""] * count),
        edges=Edges(*[callers[:0]] * 4),
        to_code=(callers, callees),
        texts=list(texts),
        image=SimpleNamespace(
            pointers=SimpleNamespace(imports=[]),
            tables=SimpleNamespace(base=base, exports=SimpleNamespace(names=exports)),
        ),
    )
    return fake


def clue(owner, rows, rank=Rank.MENTION, scope="file"):
    return Clue(rows, Evidence("test", owner, scope), rank)


def chosen(count, *clues):
    found = choose(program(count), clues)
    return " ".join(found[row].evidence.owner if row in found else "." for row in range(count))


def test_a_definition_outranks_any_number_of_mentions():
    mentions = [clue("b", [0], scope=scope) for scope in "xyz"]
    assert chosen(1, *mentions, clue("a", [0], Rank.DEFINITION)) == "a"


def test_the_rarer_clue_wins():
    assert chosen(20, clue("helper", range(20)), clue("host", [0])).startswith("host helper")


def test_a_function_with_sound_evidence_of_two_owners_gets_no_label():
    assert chosen(23, clue("a", range(12)), clue("b", range(11, 23))) == "a " * 11 + "." + " b" * 11


def test_a_helper_seen_in_others_functions_labels_none():
    assert chosen(3, clue("host", [0], Rank.DEFINITION), clue("helper", [0, 2])) == "host . ."


def test_the_crate_that_was_built_is_never_taken_for_a_helper():
    built = clue("built", [0, 2])._replace(can_be_inlined=False)
    assert chosen(3, clue("host", [0], Rank.DEFINITION), built) == "host . built"


def test_the_standard_library_labels_only_among_its_own():
    assert chosen(4, clue("a", [0]), clue("core", [1, 2, 3], Rank.RUNTIME)) == "a . core core"


def spread_over(layout, **options):
    """`layout` has a word for each function: its owner, or a dot."""
    words = layout.split()
    owners = sorted(set(words) - {"."})
    texts = {"zlib": "inflate.c", "task": "task::Job<a::run()::'lambda'()>"}
    evidence = [Evidence("test", owner, text=texts.get(owner, "")) for owner in owners]
    labels = np.array([owners.index(word) if word != "." else -1 for word in words])
    bases = np.zeros(len(words), np.int64)
    spread(program(len(words), **options), Labels(evidence, labels, bases, {}, {}), NO_OWNERS)
    return " ".join(owners[n] if n >= 0 else "." for n in labels)


@pytest.mark.parametrize(
    ("layout", "options", "expected"),
    [
        (". a . . a . b .", {}, ". a a a a . b ."),
        ("a . std . a", {}, "a a std a a"),
        ("a . task . task . a", {}, "a a task a task a a"),
        ("a . b", {"calls": [(2, 1)]}, "a b b"),
        ("a . b", {"calls": [(0, 1), (2, 1)]}, "a . b"),
        ("a . b c", {"calls": [(3, 1)]}, "a . b c"),
        ("a . . a", {"size": 10_000}, "a . . a"),
        ("zlib . . zlib", {"size": 10_000}, "zlib zlib zlib zlib"),
    ],
    ids=[
        "between two that agree",
        "across the standard library",
        "across wrappers of lambdas",
        "from the only caller",
        "not from one of two callers",
        "not from a distant caller",
        "not from C++ into a long run of C",
        "from C into it",
    ],
)
def test_owners_spread(layout, options, expected):
    assert spread_over(layout, **options) == expected


def test_neighbours_lend_nothing_where_the_linker_shuffled_the_functions():
    shuffled = "a b " * 20 + "a . a"
    assert spread_over(shuffled) == shuffled


@pytest.mark.parametrize(
    ("path", "owners"),
    [
        ("third_party/re2/re2/dfa.cc", ["re2"]),
        ("D:\\a\\_deps\\onnx-src\\onnx\\defs\\old.cc", ["onnx"]),
        ("/tmp/zlib-1.3.1/contrib/minizip/zip.c", ["zlib"]),
        ("/home/ci/engine/src/core/plan.cpp", ["engine"]),
        ("inflate.c", ["inflate.c"]),
        ("plan.cpp", []),
        ("include/engine/plan.h", []),
        ("package.module.Class.c", []),
        ("6666666666666666ssl/record.c", []),
    ],
)
def test_a_source_path_names_its_library(path, owners):
    clues = source_paths(program(1, texts=[(path, [0])]), [])
    assert [found.evidence.owner for found in clues if found.rows] == owners


@pytest.mark.parametrize(("scope", "owner"), [("db::Table", "db"), ("db", "engine")])
def test_a_folder_goes_by_its_namespace_but_not_by_a_global_class(scope, owner):
    texts = [("engine/table.cc", [0]), ("engine/index.cc", [1])]
    clues = source_paths(program(2, texts=texts), [clue("db", [0], Rank.DEFINITION, scope)])
    assert [found.evidence.owner for found in clues] == ["db", owner]


@pytest.mark.parametrize(
    ("text", "base", "owners"),
    [
        ("void db::Table::add(const T&) [with T = int]", 0, ["db"]),
        ("db::Table::add", 1 << 32, ["db"]),
        ("db::Table::add", 0, []),
        ("vector::reserve", 1 << 32, []),
        ("basic_string::_M_create", 1 << 32, []),
    ],
)
def test_a_function_name_gives_its_namespace(text, base, owners):
    clues = function_names(program(1, texts=[(text, [0])], base=base))
    assert [found.evidence.owner for found in clues] == owners


@pytest.mark.parametrize(
    ("others", "owners"),
    [
        ({"panic location": "app", "type information": "type_info"}, ["db"]),
        ({"panic location": "app", "type information": "std"}, ["db"]),
        ({"panic location": "app", "type information": "Signer"}, ["Signer", "db"]),
        ({"type information": "type_info"}, ["Signer", "db"]),
    ],
    ids=["Rust", "Rust beside other C++", "Rust beside that class", "C++"],
)
def test_a_literal_of_rust_is_no_function_name(others, owners):
    texts = [("Signer::version" * 20, [0]), ("void db::Table::add(int)", [0])]
    clues = [Clue([], Evidence(*other), Rank.MENTION) for other in others.items()]
    clues += function_names(program(1, texts=texts, base=1 << 32))
    assert [found.evidence.owner for found in without_rust_literals(clues) if found.rows] == owners


def test_what_sets_a_cython_module_up_is_not_named_after_a_function_in_it():
    texts = [("pkg/demo.pyx", [0, 1, 2]), ("init pkg.demo", [1]), ("pkg.demo.run", [0, 1])]
    fake = program(3, texts=texts + [(f"Table.method{n}", [2]) for n in range(50)])
    fake.image.tables.exports = SimpleNamespace(names=["PyInit_demo"])
    fake.image.binary = SimpleNamespace(path="pkg/demo.so")
    found = choose(fake, list(cython_functions(fake)))
    scopes = [found[row].evidence.scope for row in range(3)]
    assert scopes == ["demo.run", "demo.<module>", "demo.<module>"]


@pytest.mark.parametrize(
    ("path", "crate", "version"),
    [
        ("/root/.cargo/registry/src/index-6f17/utf-8-0.7.6/src/lib.rs", "utf_8", "0.7.6"),
        ("C:\\cargo\\registry\\src\\x\\toml-0.9.0-rc.1\\src\\de.rs", "toml", "0.9.0-rc.1"),
        ("/rustc/90b35a62/library/core/src/fmt/mod.rs", "core", ""),
        ("std/src/../../backtrace/src/symbolize/mod.rs", "std", ""),
        ("/c/git/checkouts/salsa-0123456789abcdef/254c749/src/id.rs", "salsa", "254c749"),
        ("crates/my-parser/src/lexer.rs", "my_parser", ""),
        ("/work/project/src/rust/project-x509/src/name.rs", "project_x509", ""),
        ("src/rust/src/keys.rs", "module", ""),
        ("src/lib.rs", "module", ""),
    ],
)
def test_a_panic_location_names_its_crate(path, crate, version):
    found = crate_of(path, "module")
    assert (found.owner, found.version) == (crate, version)
