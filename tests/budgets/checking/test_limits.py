import msgspec
import pytest
from support.paths import FIXTURE_BIN
from support.snapshots import binary, snapshot, wheel

from sizeguard import measure
from sizeguard.budgets.checking.checking import check
from sizeguard.budgets.checking.result import CheckResult
from sizeguard.errors import BudgetError
from sizeguard.snapshot.model import BucketTotals, Measurement, Problem

ALL = 'binary = "*"'


def outcomes(result):
    return [(finding.target, finding.status) for finding in result.findings]


@pytest.mark.parametrize(
    ("size", "status", "verdict"),
    [(949, "pass", "pass"), (950, "warn", "pass"), (1000, "warn", "pass"), (1001, "fail", "fail")],
)
def test_a_value_passes_up_to_its_limit_and_warns_near_it(one_budget, size, status, verdict):
    budgets = one_budget("max.file_size = 1000", 'warn_at = "95%"')
    result = check(snapshot(wheel(size=size)), budgets)
    (finding,) = result.findings
    assert (result.status, finding.status) == (verdict, status)
    assert (finding.limit, finding.actual, finding.headroom) == (1000, size, 1000 - size)
    assert (finding.rule, finding.unit, finding.line) == ("max.file_size", "bytes", 3)


@pytest.mark.parametrize(
    "glob", ["libx.so", "pkg/*.so", "**/libx.so", "pkg/**/libx.so", r"pkg\*x*"]
)
def test_a_binary_is_selected_by_path_or_file_name(one_budget, glob):
    artifact = wheel(binary("pkg/libx.so"), binary("other/liby.so"), name="w")
    result = check(snapshot(artifact), one_budget(f"binary = '{glob}'", "max.file_size = 1000"))
    assert outcomes(result) == [("w:pkg/libx.so", "pass")]


def test_a_format_without_binary_selects_the_artifacts_that_hold_one(one_budget):
    artifacts = wheel(binary(), name="linux"), wheel(binary("x.dll", format="pe"), name="win")
    budgets = one_budget('format = "pe"', "max.file_size = 4000", "max.text_size = 4000")
    result = check(snapshot(*artifacts), budgets)
    assert outcomes(result) == [("win", "fail"), ("win:x.dll", "pass")]
    assert result.warnings == ["no budget covers linux"]


def test_each_slice_is_a_target(one_budget):
    fat = wheel(binary("x", arch="x86_64"), binary("x", arch="aarch64", size=1001), name="w")
    result = check(snapshot(fat), one_budget(ALL, "max.file_size = 1000"))
    assert outcomes(result) == [("w:x (aarch64)", "fail"), ("w:x (x86_64)", "pass")]
    result = check(snapshot(fat), one_budget(ALL, 'arch = "x86_64"', "max.file_size = 1000"))
    assert outcomes(result) == [("w:x (x86_64)", "pass")]


def test_labels_select_artifacts(one_budget):
    artifacts = wheel(name="a", labels={"cc": "gcc-14"}), wheel(name="b", labels={"cc": "clang"})
    budgets = one_budget('labels.cc = "gcc*"', "max.file_count = 0")
    assert outcomes(check(snapshot(*artifacts, wheel()), budgets)) == [("a", "pass")]


def test_classes_buckets_and_measurements_take_limits(one_budget):
    artifact = wheel(
        binary(buckets={"parse": BucketTotals(3, 70)}),
        measurements={"parse_ms": Measurement(0.1, "ms")},
    )
    budgets = one_budget(
        ALL,
        "max.classes.debug = 0",
        "max.buckets.parse.exports = 2",
        "max.measurements.parse_ms = 0.3",
    )
    assert [
        (f.metric, f.headroom, f.unit) for f in check(snapshot(artifact), budgets).findings
    ] == [
        ("buckets.parse.exports", -1, "count"),
        ("classes.debug", 0, "bytes"),
        ("measurements.parse_ms", 0.2, "ms"),
    ]


def test_an_unstripped_binary_fails_and_says_what_stripping_saves(one_budget):
    artifact = wheel(binary("a", stripped=True), binary("b", metrics={"stripped_size": 400}))
    bad, good = check(snapshot(artifact), one_budget("stripped = true")).findings
    assert (bad.binary, bad.status, good.status) == ("b", "fail", "pass")
    assert "600 B" in bad.note


@pytest.mark.parametrize(
    ("rule", "target"),
    [
        ("max.compressed_size = 9999", binary(metrics={"compressed_size": None})),
        ("max.buckets.parse.bytes = 9999", binary()),
        ("max.measurements.parse_ms = 9999", binary()),
        ("exports.deny = ['x']", binary()),
        ("exports.deny = ['x']", binary(exports=[], metrics={"exports": None})),
        ("dependencies.deny = ['x']", binary(metrics={"dependencies": None})),
        ("symbols.deny = ['x']", binary(exports=["f"], stripped=True)),
        ("symbols.allow = ['f']", binary(exports=["f"], stripped=True)),
    ],
)
def test_not_measured_is_an_error_even_when_optional(one_budget, rule, target):
    result = check(snapshot(wheel(target, target)), one_budget(ALL, "optional = true", rule))
    assert result.status == "error"
    assert {(finding.status, finding.actual) for finding in result.findings} == {("error", None)}
    (problem,) = result.errors
    assert problem.message.startswith("budgets.toml:5: budget 'b': cannot check")


def test_an_incomplete_snapshot_never_passes(one_budget):
    problem = Problem("a.whl is cut short")
    for artifacts in ([wheel()], []):
        result = check(snapshot(*artifacts, errors=[problem]), one_budget("max.file_count = 9"))
        assert (result.status, result.errors) == ("error", [problem])


def test_a_budget_that_matches_nothing_is_an_error_unless_optional(one_budget):
    lines = ('binary = "liby.so"', "max.file_size = 1")
    result = check(snapshot(wheel(binary())), one_budget(*lines))
    assert (result.status, outcomes(result)) == ("error", [("", "error")])
    assert "pkg/libx.so" in result.errors[0].hint
    optional = one_budget(*lines, "optional = true")
    result = check(snapshot(wheel(binary())), optional)
    assert (result.status, outcomes(result)) == ("pass", [("", "skipped")])
    assert check(snapshot(), optional).status == "error"


def test_a_rule_on_binaries_needs_at_least_one(one_budget):
    budgets = one_budget("stripped = true")
    assert check(snapshot(wheel()), budgets).status == "error"
    assert check(snapshot(wheel(), wheel(binary(stripped=True))), budgets).status == "pass"


def test_only_leaves_budgets_out_but_must_match_one(one_budget):
    budgets = one_budget("max.file_count = 9", "[[budget]]", "name = 'c'", "stripped = true")
    assert check(snapshot(wheel()), budgets, only=["b*"]).status == "pass"
    with pytest.raises(BudgetError, match="no budget whose name matches 'd'"):
        check(snapshot(wheel()), budgets, only=["b", "d"])


def test_a_result_survives_json(one_budget):
    budgets = one_budget(ALL, "max.exports = 1", "stripped = true", "exports.allow = []")
    result = check(snapshot(wheel(binary(exports=["f"]))), budgets)
    assert msgspec.json.decode(msgspec.json.encode(result), type=CheckResult) == result


def test_buckets_follow_the_budget_file_in_the_snapshot_and_the_baseline(one_budget):
    measured = measure(FIXTURE_BIN / "libsample.so")
    rules = ("max.buckets.parse.exports", "max_growth.buckets.parse.exports")
    (library,) = measured.artifacts[0].binaries
    before, exports = library.buckets["parse"].exports, library.metrics.exports
    budgets = one_budget(
        ALL, *(f"{rule} = {before}" for rule in rules), "[buckets]", "parse = { regex = '.' }"
    )
    limit, growth = check(measured, budgets, base=measured).findings
    assert (limit.status, limit.actual) == ("fail", exports)
    assert (growth.status, growth.baseline, growth.actual) == ("pass", exports, 0)


def test_an_unknown_source_of_names_cannot_prove_a_symbol_list_kept(one_budget):
    target = msgspec.structs.replace(binary(exports=["f"]), names="later")
    assert check(snapshot(wheel(target)), one_budget("symbols.deny = ['x']")).status == "error"
