import re

import pytest
from support import binutils
from support.real_wheels import download

from sizeguard import measure
from sizeguard.symbols.buckets import bucket_rows, words_of
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.names import namespace_of, namespaces_of
from sizeguard.symbols.qualified import family_of, owner_of, qualified_name

HASH = "17h0123456789abcdefE"
OWNERS = [
    ("_ZN1m5Graph5ParseEv", "m::Graph::Parse", "m"),
    ("_ZN1m1fIiEENSt6vectorIT_EEv", "m::f", "m"),
    ("_ZN1m1gIiEEPFT_iEv", "m::g", "m"),
    ("_ZN1m1hIiEEDTcl1xIT_EEEv", "m::h", "m"),
    # The return type is a class inside a function, as g++ and clang-cl spell it.
    ("_ZN3lib4makeIZN3app1fEvE5LocalEET_S3_", "lib::make", "lib"),
    ("_ZN3lib3refIZN3app1fEvE5LocalEERKT_S5_", "lib::ref", "lib"),
    ("_ZN3lib2fpIZN3app1fEvE5LocalEEPFT_iES3_", "lib::fp", "lib"),
    ("_ZN3lib4makeIZNKR3app1K1mEiE1LEET_S4_", "lib::make", "lib"),
    ("_ZN3lib4makeIZN3app1KclEvEUt_EET_S4_", "lib::make", "lib"),
    ("_ZN3lib3BoxclIZN3app1fEvE5LocalEET_S4_", "lib::Box::operator()", "lib"),
    ("_ZZN3lib11with_lambdaIZN3app1fEvE5LocalEET_S3_ENKUlvE_clEv", "lib::with_lambda", "lib"),
    ("??$make@UM@?1??main@@9@@lib@@YA?AUM@?1??main@@9@U1?1??2@9@@Z", "lib::make", "lib"),
    (
        "??$make@ULocal@?1??f@app@@YAHXZ@@lib@@YA?AULocal@?1??f@app@@YAHXZ@U1?1??23@YAHXZ@@Z",
        "lib::make",
        "lib",
    ),
    # The members of such a class stay with the function.
    ("_ZZN3app1fEvEN5LocalcvPKcEv", "app::f", "app"),
    ("_ZZN3app1fEvEN5LocalcvT_IiEEv", "app::f", "app"),
    ("_ZZN3app1fEvENKUlT_iE_clIZNS_1fEvE5LocalEEDaS0_i", "app::f", "app"),
    ("_ZN1m1fB5cxx11Ev", "m::f", "m"),
    ("_ZN1mltIiEEbT_S1_", "m::operator<", "m"),
    ("_ZN1mlsERNS_1AEi", "m::operator<<", "m"),
    ("_ZN1mlsIiEEbT_S1_", "m::operator<<", "m"),
    ("_ZN1m1AIiEptEv", "m::A::operator->", "m"),
    ("_ZN1m1AIiEgtEi", "m::A::operator>", "m"),
    ("_ZN1m1AclEi", "m::A::operator()", "m"),
    ("_ZN1m1AcvSt6vectorIiEEv", "m::A::operator std::vector", "m"),
    ("_ZN1m9operatorsEv", "m::operators", "m"),
    ("_ZN1m12_GLOBAL__N_11fEv", "m::(anonymous namespace)::f", "m"),
    ("_ZN12_GLOBAL__N_11fEv", "(anonymous namespace)::f", "(anonymous namespace)"),
    ("_ZZN1m1fEvENKUliE_clEi", "m::f", "m"),
    ("_ZNK1m1xMUliE_clEi", "m::x", "m"),
    ("_ZGVZN1m1fEvE5table", "m::f", "m"),
    ("_ZThn8_N1m1B1fEv", "m::B::f", "m"),
    ("_ZTv0_n24_N1m1B1fEv", "m::B::f", "m"),
    ("_ZTVN1m1BE", "m::B", "m"),
    ("_ZTV5Shape", "Shape", "Shape"),
    ("_ZTCN1m1BE0_NS_1AE", "m::B", "m"),
    ("_ZTIPKN1m1AE", "m::A", "m"),
    ("_ZTSPFN1m1AEiE", "m::A", "m"),
    ("DW.ref._ZTIN1m1AE", "m::A", "m"),
    ("_ZN1m1fEv.isra.0.cold", "m::f", "m"),
    ("_ZN1m1xE$tlv$init", "m::x", "m"),
    ("_ZNSs4swapERSs", "std::string::swap", "std"),
    ("_ZN1m1fIlEENSt9enable_ifIXsrSt11is_integralIT_E5valueEiE4typeES3_S9_", "m::f", "m"),
    ("?f@Foo@m@@W7EAAXXZ", "m::Foo::f", "m"),
    ("??_7Foo@m@@6B@", "m::Foo", "m"),
    ("??_R0?AVFoo@m@@@8", "m::Foo", "m"),
    ("??__Ex@m@@YAXXZ", "m::x", "m"),
    ("??R<lambda_1>@?0??f@m@@YAHXZ@QEBAHXZ", "m::f", "m"),
    ("?f@?A0x1234@m@@YAHXZ", "m::(anonymous namespace)::f", "m"),
    ("??6A@m@@QEBA?AV01@I@Z", "m::A::operator<<", "m"),
    ("?g@m@@YAP6AHH@ZXZ", "m::g", "m"),
    (f"_ZN4core3fmt5write{HASH}.llvm.123", "core::fmt::write", "core"),
    (f"_ZN3app3run28_$u7b$$u7b$closure$u7d$$u7d${HASH}", "app::run", "app"),
    (f"_ZN45_$LT$app..Item$u20$as$u20$core..fmt..Show$GT$3fmt{HASH}", "app::Item::fmt", "app"),
    ("_RNCNvCs99_3foo3bar0B3_", "foo::bar", "foo"),
    ("_RNvMs_NtCs1234_5alloc3vecINtB4_3VecpE4push", "alloc::vec::Vec::push", "alloc"),
    ("ZSTD_compress", "ZSTD_compress", "ZSTD"),
    ("sqlite3VdbeExec.part.0", "sqlite3VdbeExec", "sqlite3"),
    ("_RC4_set_key", "_RC4_set_key", "RC4"),
    ("f", "f", "f"),
    ("net/http.(*Server).Serve", "net/http.(*Server).Serve", "net/http"),
    ("GCC_except_table12", "GCC_except_table", "(compiler-generated)"),
]


@pytest.mark.parametrize(("mangled", "owner", "namespace"), OWNERS)
def test_a_symbol_goes_with_its_owner(mangled, owner, namespace):
    assert qualified_name(mangled) == owner
    assert namespace_of(mangled) == namespace
    assert namespaces_of([mangled, mangled]) == [namespace, namespace]


@pytest.mark.parametrize("name", ["libsample.so", "libsample.dylib", "libsample-rust-legacy.so"])
def test_the_shortcuts_agree_with_demangling(fixture_bin, name):
    names = measure(fixture_bin / name).artifacts[0].binaries[0].symbols.name
    assert namespaces_of(names) == [namespace_of(name) for name in names]
    owners = ["::".join(owner_of(name).path).replace("<>", "") for name in names]
    assert list(map(qualified_name, names)) == owners


def test_namespaces_that_share_a_long_start_stay_apart():
    names = [f"_ZN41{'a' * 40}{letter}1fEv" for letter in "xy"]
    assert namespaces_of(names) == ["a" * 40 + "x", "a" * 40 + "y"]


def test_the_arguments_of_a_local_return_type_do_not_tell_instances_apart():
    name = "_ZN3lib3getIZN3app1fIiEEvvE1LEET_v"
    assert family_of(name) == ("lib::get<>", "<void app::f<int>()::L>")


def test_a_family_is_the_outermost_template_and_knows_its_instance():
    assert family_of("_ZNSt6vectorIiE5clearEv") == ("std::vector<>", "<int>")
    assert family_of("_ZN1m1fIlEENSt6vectorIiEEv") == ("m::f<>", "<long>")
    assert family_of("_ZN1m1fEi") == ("m::f", "")


def test_deeply_nested_templates_keep_their_owner():
    assert qualified_name("_ZN1m1AI" + "1BI" * 150 + "i" + "E" * 151 + "1fEv") == "m::A::f"


def test_hashes_and_clone_suffixes_are_not_part_of_a_name():
    assert demangle(f"_ZN3app3run{HASH}") == "app::run"
    assert demangle("_ZN1m1fEv.constprop.3") == "m::f()"


def test_words_split_at_case_changes_and_separators():
    assert words_of("m::JSONParser::read_int32") == ["m", "json", "parser", "read", "int", "32"]


def test_a_bucket_may_be_a_regular_expression_or_an_abbreviated_word():
    names = ["_ZN1m7EncryptEv", "_ZNSs4swapERSs", "_Znwm", "other"]
    rules = {"crypto": re.compile("^m::En"), "strings": ["string"]}
    assert bucket_rows(names, rules) == {"crypto": [0], "strings": [1]}
    assert bucket_rows(names, {"heap": ["operator new"]}) == {"heap": [2]}


def test_the_wrapper_of_a_cuda_lambda_is_read():
    name = (
        "_ZN25__nv_hdl_create_wrapper_tILb0ELb0EiE23__nv_hdl_create_wrapperIfEE"
        "DTclsrN27__nv_hdl_helper_trait_outerILb0EE21__nv_hdl_helper_traitIT_EE3getfp_EEi"
    )
    as_cxxfilt = "__nv_hdl_create_wrapper_t<false, false, int>::__nv_hdl_create_wrapper<float>(int)"
    assert demangle(name).endswith(as_cxxfilt)


@pytest.mark.slow
def test_a_scope_that_is_spelled_as_a_type_reads_as_with_cxxfilt():
    name = (
        "_ZN1m4takeIdEENSt9enable_ifIXsrSt17integral_constantIbXsrNS_6TraitsIT_EE4freeEE5valueEbE4type"
        "EPS4_RKS5_"
    )
    assert demangle(name) == binutils.output("c++filt", name).strip()
    assert qualified_name(name) == "m::take"


@pytest.mark.slow
def test_buckets_pass_over_no_name_that_demangling_would_give_them():
    wheel = download("pyarrow==18.1.0", "manylinux_2_28_x86_64")
    names = measure(wheel, jobs=2).artifacts[0].binaries[0].symbols.name
    spelled = [f" {' '.join(words_of(qualified_name(name)))} " for name in names]
    for word in ("size", "parse", "type", "visit", "impl"):
        rows = [row for row, words in enumerate(spelled) if f" {word} " in words]
        assert bucket_rows(names, {word: [word]}) == {word: rows} != {word: []}


def test_a_name_that_cannot_be_demangled_still_has_a_readable_anonymous_namespace():
    name = "_ZN1m12_GLOBAL__N_15VisitIXsr!EEvv"
    assert demangle(name) == name
    assert owner_of(name).path == ("m", "(anonymous namespace)", "Visit<>")
