"""A name has one path of scopes, whichever short cut reads it."""

import pytest

from sizeguard.snapshot.model import Basis, Evidence
from sizeguard.symbols.names import Names
from sizeguard.symbols.scopes import evidence_scope, paths_in, scope_of, scope_path


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("_ZN1a1B3runEv.cold", "a::B::run"),
        ("inflate_fast", "inflate_fast"),
        ("GCC_except_table12", "GCC_except_table"),
        ("_ZN1a1BC2Ev", "a::B::B"),
        ("_ZN1a1BD0Ev", "a::B::~B"),
        ("_ZN1a1BC2IiEET_", "a::B::B<>"),
        ("_ZTVN1a12_GLOBAL__N_11BE", "a::B"),
        ("_ZNSt3__16vectorIiNS_9allocatorIiEEE5clearEv", "std::vector<>"),
        ("_ZN4absl12lts_202401164Cord5ClearEv", "absl::Cord::Clear"),
        ("_ZZN1a3runEvENK3$_0clEv", "a::run"),
        ("_ZNSt11regex_errorD0Ev", "std::regex"),
        ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
        (
            "_ZN4core3ptr33drop_in_place$LT$regex..Regex$GT$17h0123456789abcdefE",
            "core::ptr::drop_in_place<>",
        ),
    ],
)
def test_a_path_is_read_from_the_mangled_name(name, path):
    assert scope_path(name) == scope_of(name).path == tuple(path.split("::"))


def test_names_that_start_alike_keep_their_own_outer_scopes():
    names = ["_ZN9__gnu_cxx4IterIiE4nextEv", "_ZN9__gnu_cxx4IterISt11regex_errorE4nextEv"]
    names += [
        "_ZN1a12_GLOBAL__N_11B1fEv",
        "_ZN1a12_GLOBAL__N_11C1fEv",
        "_ZN1a1B1fEv",
        "_ZN1a1B1gEv",
    ]
    expected = ["__gnu_cxx::Iter<>", "std::regex", "a::B", "a::C", "a::B", "a::B"]
    assert ["::".join(scope_path(name)[:2]) for name in names] == expected


@pytest.mark.parametrize(
    ("owner", "scope", "by_neighbours"),
    [("re2", "regexp.cc", "re2"), ("a", "a::filesystem", "a"), ("std", "std::regex", "std::regex")],
)
def test_a_neighbour_tells_only_the_owner_or_a_feature_of_the_standard_library(
    owner, scope, by_neighbours
):
    found = Evidence("type information", owner, scope)
    assert evidence_scope(found, Basis.EVIDENCE) == scope
    assert evidence_scope(found, Basis.NEIGHBOURS) == by_neighbours


def test_names_that_share_a_head_have_the_paths_that_each_has_alone():
    mangled = [
        *("_ZN1a1B3runEv", "_ZN1a1B3runEi.cold", "_ZN1a1B3runE", "_ZN1a1BIiE3runEv", "_Z3runv"),
        *("_ZN1a1BIlE4stopEv", "_ZN1a4nameB5cxx11Ev", "_ZN1a1BC2Ev", "_ZN1a3$_0IiEEv", "run"),
        *("_ZN9__gnu_cxx4findIiEEvv", "_ZN9__gnu_cxx4findISt11regex_errorEEvv"),
        "_ZN1a3run17h0123456789abcdefE",
    ]
    names = Names(mangled)
    for namespace in set(names.namespaces):
        inside = zip(mangled, names.namespaces, strict=True)
        expected = [scope_path(name) if owner == namespace else None for name, owner in inside]
        assert paths_in(names, namespace) == expected
