"""Each rule once where it fires, and once where it must not."""

import pytest
from msgspec.structs import replace
from support import snapshots
from support.builds import build, library, mangled
from support.paths import DEMO_WHEEL, FIXTURE_BIN, ROOT
from support.schemas import validate
from support.wheels import make_wheel

from sizeguard import advise, measure
from sizeguard.analysis.advice import ADVICE_RULES
from sizeguard.analysis.advice.rules.exports import export_lists
from sizeguard.output.render.markdown import render_markdown
from sizeguard.output.views.report.artifacts import report_view
from sizeguard.output.views.report.binary import Page

BULK = {"bulk": 50_000}


def found(snapshot, rule):
    return [finding for finding in advise(snapshot).findings if finding.rule == rule]


def exporting(names, path="pkg/libx.so", **fields):
    binary = library(
        dict.fromkeys(names, 10), exports=names, path=path, dynsym=102 * len(names), **fields
    )
    return replace(binary, symbols=replace(binary.symbols, dynamic_symbols=[100] * len(names)))


def user(*names, needs="libx.so", **fields):
    return library(
        {"main": 10}, path="pkg/app", dependencies=[needs], imports={"": list(names)}, **fields
    )


def test_unstripped():
    full, stripped = (FIXTURE_BIN / f"libsample-{end}.so" for end in ("dwarf", "stripped"))
    (finding,) = found(measure(full), "unstripped")
    assert finding.saving == pytest.approx(full.stat().st_size - stripped.stat().st_size, abs=8)
    assert advise(measure(stripped)).findings == []


def test_a_format_from_a_later_version_gets_no_fix_of_another_format():
    names = [f"f{n}" for n in range(30)]
    binaries = [exporting(names), user("f1"), library(BULK, path="pkg/b.so", padding=1 << 20)]
    rules = {finding.rule for finding in advise(build(*binaries)).findings}
    assert rules == {"padding", "unused-exports", "thin-dependency", "build-settings"}
    later = build(*(replace(binary, format="later") for binary in binaries))
    assert advise(later).findings == []
    assert "later" in render_markdown(report_view(later, Page(10, in_full=True)))


def test_unused_exports():
    names = [f"f{n}" for n in range(30)]
    (finding,) = found(build(exporting([*names, "JNI_OnLoad"]), user("f1")), "unused-exports")
    assert (finding.keep, finding.saving) == (["JNI_OnLoad", "f1"], 29 * 100)
    assert "dlsym" in finding.caveat
    assert not found(build(exporting(names), user(*names)), "unused-exports")
    assert not found(build(exporting(names)), "unused-exports")
    assert not found(build(exporting(names, "pkg.libs/libx.so"), user("f1")), "unused-exports")


@pytest.mark.parametrize(
    ("form", "name", "text"),
    [
        ("elf", "map", '{\n  global:\n    "f1";\n  local: *;\n};\n'),
        ("macho", "exports", "_f1\n"),
        ("pe", "def", "EXPORTS\n    f1\n"),
    ],
)
def test_each_format_gets_its_own_list_under_a_harmless_name(form, name, text):
    library = exporting([f"f{n}" for n in range(30)], "../libx.so", format=form)
    lists = export_lists(advise(build(library, user("f1", format=form))).findings)
    assert lists == {f"_libx.so.{name}": text}


def test_leaked_exports():
    (finding,) = found(build(exporting(["PyInit_x", "_ZNSs4swapERSs"])), "leaked-exports")
    assert (finding.subject, finding.keep) == ("std", ["PyInit_x"])
    assert not found(build(exporting(["PyInit_x", "_init", "_end", "helper"])), "leaked-exports")


def test_repeated_method():
    def classes(size):
        return build(library(BULK | {mangled(f"m::C{n}::Load"): size(n) for n in range(12)}))

    (finding,) = found(classes(lambda n: 300 + n), "repeated-method")
    assert (finding.names, finding.saving) == (["Load"], sum(range(301, 312)))
    assert not found(classes(lambda n: 2**n * 8), "repeated-method")


def test_template_copies():
    def instances(names):
        return build(library(BULK | dict.fromkeys(names, 1000)))

    (finding,) = found(instances(mangled("m::f", n) for n in range(20)), "template-copies")
    assert (finding.subject, finding.saving, finding.certainty) == ("m::f<>", 20_000, "upper_bound")
    assert not found(instances(mangled("m::f", n) for n in range(3)), "template-copies")
    specialized = (f"_ZN1m6SchemaINS_5Tag{n}EEEvv" for n in range(10, 30))
    assert not found(instances(specialized), "template-copies")


@pytest.mark.parametrize(("count", "methods"), [(3000, 1), (1500, 2), (500, 7), (12, 300)])
def test_the_instances_of_a_huge_template_are_counted_from_a_sample(count, methods):
    names = [
        f"_ZN{'K' * (method % 2)}1m3BoxILi{n}EE4f{method:03}Ev"
        for n in range(count)
        for method in range(methods)
    ]
    (finding,) = found(build(library(dict.fromkeys(names, 1000))), "template-copies")
    about, counted, *_ = finding.evidence.split()
    assert (about, finding.saving) == ("About", 1000 * len(names))
    assert int(counted.replace(",", "")) == pytest.approx(count, rel=0.2)


def test_duplicate_file(tmp_path):
    one, other = ((FIXTURE_BIN / name).read_bytes() for name in ("libsample.so", "libdep.so"))
    copies = measure(make_wheel(tmp_path / "a.whl", {"x.so": one, "x.so.1": one, "x.so.1.2": one}))
    (finding,) = found(copies, "duplicate-file")
    assert (finding.saving, finding.certainty) == (2 * len(one), "exact")
    assert len(found(copies, "unstripped")) == 1
    assert not found(
        measure(make_wheel(tmp_path / "b.whl", {"x.so": one, "y.so": other})), "duplicate-file"
    )


def test_padding():
    (finding,) = found(build(library(BULK, padding=2 << 20, page_size=2 << 20)), "padding")
    assert "max-page-size=4096" in finding.fix
    assert not found(build(library(BULK, padding=120_000, arch="aarch64")), "padding")


def test_thin_dependency():
    names = [f"f{n}" for n in range(30)]
    (finding,) = found(build(exporting(names), user("f1")), "thin-dependency")
    assert (finding.names, finding.saving) == (["libx.so", "f1"], 30 * 112)
    assert "--as-needed" in found(build(user(needs="libz.so.1")), "thin-dependency")[0].fix
    assert not found(build(exporting(names), user(*names)), "thin-dependency")
    assert not found(build(user(needs="libm.so.6")), "thin-dependency")
    assert not found(build(user("unversioned", needs="libz.so.1")), "thin-dependency")


@pytest.mark.parametrize(
    ("size", "savings"), [(104_857_601, [1]), (104_857_600, [0]), (50_000_000, [])]
)
def test_upload_limit(size, savings):
    wheel = snapshots.snapshot(snapshots.wheel(size=size))
    assert [finding.saving for finding in found(wheel, "upload-limit")] == savings


def test_bytes_that_two_rules_would_save_count_once():
    names = [mangled(f"m::C{n}::Load") for n in range(40)]
    binary = library(dict.fromkeys(names, 100), exports=names, dynsym=52 * 40)
    binary = replace(binary, symbols=replace(binary.symbols, dynamic_symbols=[50] * 40))
    result = advise(build(binary, user("a", "b", "c", "d")), ignore=["thin-dependency"])
    assert [(f.rule, f.saving, f.additional) for f in result.findings] == [
        ("repeated-method", 39 * 150, 39 * 150),
        ("unused-exports", 40 * 50, 50),
    ]
    assert result.total == 39 * 150 + 50


def test_a_report_ends_with_advice_unless_the_rule_is_switched_off(sizeguard, tmp_path):
    *_, last_paragraph = sizeguard("report", DEMO_WHEEL, cwd=tmp_path).out.split("\n\n")
    assert "unstripped" in last_paragraph
    validate(sizeguard("advise", DEMO_WHEEL, "--format", "json").json, "advise")
    (tmp_path / "budgets.toml").write_text('[advice]\nignore = ["unstripped"]')
    for command in ("report", "advise"):
        assert "unstripped" not in sizeguard(command, DEMO_WHEEL, cwd=tmp_path).out


@pytest.mark.parametrize("rule", ADVICE_RULES)
def test_every_rule_is_documented(rule):
    assert f"| `{rule}` |" in (ROOT / "docs" / "advice.md").read_text()
