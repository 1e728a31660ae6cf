"""What the evidence does not settle is not stated, or is marked."""

import pytest
from msgspec.structs import replace
from support.builds import Function, linked

from sizeguard.analysis.causes.choosing import lead_of, outline
from sizeguard.analysis.compare.result import NOT_ATTRIBUTABLE, Cause
from sizeguard.analysis.compare.settings import Rebuild
from sizeguard.output.document import Name, names_apart
from sizeguard.output.views.common.notes import prose
from sizeguard.output.views.common.sentence import why
from sizeguard.snapshot.model import BuildSigns

GCC, CLANG = "GCC: (GNU) 12.2.0", "clang version 14.0.6"
TEXTS = range(100)


def binary(size=100, texts=TEXTS, compiler=None, linker=None, **fields):
    made = linked([Function("app", size, size + n) for n in range(20)])
    signs = BuildSigns(
        rust_compiler=None,
        rust_checks=[],
        aligned_percent=None,
        texts=list(texts),
        text_count=len(texts),
    )
    toolchain = replace(made.toolchain, compiler=compiler, linker=linker)
    return replace(made, toolchain=toolchain, build_signs=signs, **fields)


def row(name, delta, **fields):
    return Cause(name=name, old=100, new=100 + delta, delta=delta, **fields)


@pytest.mark.parametrize(
    ("was", "now", "compiler", "said"),
    [
        ("libstdc++.so.6", "libc.so.6", GCC, ["libstdc++ is now linked statically"]),
        ("libstdc++.so.6", "libc.so.6", CLANG, ["libstdc++ seems to be now linked statically"]),
        ("libstdc++.so.6", "libc++.so.1", CLANG, []),
        ("VCRUNTIME140.dll", "msvcrt.dll", GCC, []),
    ],
)
def test_another_shared_runtime_is_not_a_static_one(was, now, compiler, said):
    old = binary(100, compiler=GCC, dependencies=[was])
    new = binary(200, compiler=compiler, dependencies=[now])
    assert [change.words for change in Rebuild(old, new).changes] == said


def test_another_make_of_compiler_may_bring_more_texts_than_another_version():
    def explanation(compiler):
        new = binary(120, texts=range(110), compiler=compiler)
        return Rebuild(binary(compiler=GCC), new).explanation()

    assert explanation(CLANG)[:2] == ("the compiler changed from GCC 12.2.0 to clang 14.0.6", True)
    assert explanation("GCC: (GNU) 12.3.0") is None


def test_a_new_linker_stands_for_a_compiler_that_is_not_recorded():
    old = binary(linker="ld 820.1")
    words = Rebuild(old, binary(120, linker="ld 1053.12")).explanation().words
    assert prose(words) == ("the compiler seems to have changed, along with the linker",)
    assert "settings" in Rebuild(old, binary(120, linker="ld 820.1")).explanation().words


@pytest.mark.parametrize(("note", "leader"), [(None, "app"), ("alike", "[unknown owners]")])
def test_nameless_code_leads_if_something_is_known_of_it(note, leader):
    rows = [row(NOT_ATTRIBUTABLE, 60, named=False, note=note), row("app", 40, inferred=40)]
    assert lead_of(outline(row("x.so", 100, kind="binary", details=rows))).leader.name == leader


def test_several_tables_are_not_told_as_one():
    tables = row("table of integers", 90, kind="data", counts="table", old_count=1, new_count=5)
    words = why(row("x.so", 100, kind="binary", details=[tables]))
    assert "".join(names_apart(words)).endswith("table of integers (5 such tables together)")


def test_the_text_of_uncalled_code_stays_a_name():
    words = prose("about 2 more functions that nothing seems to call, one with the text @all *x*")
    assert Name("@all *x*") in words


def test_rewritten_code_without_a_sign_of_other_settings_may_be_an_edit():
    (words,) = prose(Rebuild(binary(), binary(120)).explanation().words)
    assert words.endswith("or LTO, or else a widely used type")
