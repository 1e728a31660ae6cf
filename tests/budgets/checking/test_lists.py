import pytest
from support.snapshots import binary, snapshot, wheel

from sizeguard.budgets.checking.checking import check

TEMPLATE = "_ZN1m3SumIiEET_PKS1_i"  # int m::Sum<int>(int const*, int)
RETURNS_STD = "_ZN1m4MakeIiEESt6vectorIT_Ev"  # std::vector<int> m::Make<int>()
MSVC = "?Resize@Buf@m@@QEAAXJ@Z"  # public: void __cdecl m::Buf::Resize(long)


@pytest.fixture
def offenders(one_budget):
    def offenders(rule, artifact):
        (finding,) = check(snapshot(artifact), one_budget(rule)).findings
        assert finding.status == ("fail" if finding.offenders else "pass")
        return finding.offenders

    return offenders


@pytest.mark.parametrize(
    ("pattern", "symbol", "matches"),
    [
        ("m::*", TEMPLATE, True),
        ("m::Sum", TEMPLATE, True),
        ("m::Sum<int>", TEMPLATE, True),
        ("m::Sum<int>(int const*, int)", TEMPLATE, True),
        ("int m::Sum<*", TEMPLATE, True),
        ("_ZN1m*", TEMPLATE, True),
        ("m::Sum<long>", TEMPLATE, False),
        ("m::Su", TEMPLATE, False),
        ("m::*", "_ZTVN1m4NodeE", True),
        ("vtable for m::*", "_ZTVN1m4NodeE", True),
        (" vtable\u00a0for m::* ", "_ZTVN1m4NodeE", True),
        ("m::*", MSVC, True),
        ("m::Buf::Resize(long)", MSVC, True),
        (MSVC, MSVC, True),
        ("m::Buf::operator[](*)", "_ZN1m3BufixEi", True),
        ("m::Name[abi:cxx11]()", "_ZN1m4NameB5cxx11Ev", True),
        ("std::*", RETURNS_STD, False),
        ("std::vector<*", RETURNS_STD, False),
        ("m::*", "_ZNSt6vectorIN1m6ParserEE5clearEv", False),
        ("PyInit_*", "PyInit_x", True),
    ],
)
def test_a_symbol_matches_in_any_spelling(offenders, pattern, symbol, matches):
    artifact = wheel(binary(exports=[symbol]))
    assert bool(offenders(f"exports.deny = ['{pattern}']", artifact)) is matches
    assert bool(offenders(f"exports.allow = ['{pattern}']", artifact)) is not matches


def test_symbols_cover_internal_names_and_exports_do_not(offenders):
    artifact = wheel(binary(exports=["f"], internal=[TEMPLATE]))
    assert offenders("exports.allow = ['f']", artifact) == []
    assert offenders("symbols.allow = ['f']", artifact) == ["int m::Sum<int>(int const*, int)"]


def test_a_name_that_survives_stripping_still_breaks_a_symbols_list(offenders):
    assert offenders("symbols.deny = ['f']", wheel(binary(exports=["f"], stripped=True))) == ["f"]


def test_dependencies_match_by_full_name_or_file_name(offenders):
    needed = ["/usr/lib/libc++.1.dylib", "@rpath/libz.dylib", "@rpath/libssl.dylib"]
    artifact = wheel(binary(format="macho", dependencies=needed))
    assert offenders("dependencies.allow = ['/usr/lib/*', 'libz.*']", artifact) == needed[2:]


@pytest.mark.parametrize(("format", "expected"), [("pe", []), ("elf", ["KERNEL32.dll"])])
def test_only_pe_dependencies_ignore_case(offenders, format, expected):
    artifact = wheel(binary(format=format, dependencies=["KERNEL32.dll"]))
    assert offenders("dependencies.allow = ['kernel32.dll']", artifact) == expected


def test_files_match_by_path_or_file_name(offenders):
    artifact = wheel(files=["p/a.py", "p/tests/t.bin", "p/x.pdb"])
    assert offenders("files.deny = ['x.pdb', '*/tests/*']", artifact) == [
        "p/tests/t.bin",
        "p/x.pdb",
    ]


def test_a_long_list_of_offenders_is_cut_but_counted(one_budget):
    artifact = wheel(files=[f"f{n}" for n in range(250)])
    (finding,) = check(snapshot(artifact), one_budget("files.allow = []")).findings
    assert (finding.actual, len(finding.offenders)) == (250, 100)
