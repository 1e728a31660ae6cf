import pytest
from support.builds import build, library, mangled
from support.markup import headline
from support.paths import DEMO_WHEEL, FIXTURE_BIN
from support.schemas import validate

from sizeguard import BudgetError, Measurement, check, load_budgets
from sizeguard.snapshot.model import Toolchain


@pytest.fixture
def budget(tmp_path):
    def load(rule, selector='binary = "*"'):
        (tmp_path / "budgets.toml").write_text(f'[[budget]]\nname = "b"\n{selector}\n{rule}\n')
        return load_budgets(tmp_path / "budgets.toml")

    return load


def sized(size, **fields):
    return build(library({mangled("m::f"): size}), **fields)


@pytest.mark.parametrize(
    ("limit", "old", "largest"),
    [
        ('"1 KiB"', 1000, 2024),
        ('"2%"', 1049, 1069),
        ('{ limit = "2%", floor = "1 KiB" }', 1000, 2024),
        ('{ limit = "2%", floor = "1 KiB" }', 100_000, 102_000),
        ("0", 1000, 1000),
    ],
)
def test_growth_up_to_the_limit_passes_and_one_byte_more_fails(budget, limit, old, largest):
    budgets = budget(f"max_growth.text_size = {limit}")
    statuses = [check(sized(n), budgets, base=sized(old)).status for n in (1, largest, largest + 1)]
    assert statuses == ["pass", "pass", "fail"]


@pytest.mark.parametrize(
    ("rule", "old", "new", "status"),
    [
        ('max_growth.measurements.t = "10%"', "1 ms", "1.1 ms", "pass"),
        ('max_growth.measurements.t = "10%"', "1 ms", "1.11 ms", "fail"),
        ('max_growth.measurements.t = "10%"', "8 ms", "2 s", "fail"),
        ('max_growth.measurements.t = "10%"', "2 s", "2200000 us", "pass"),
        ('max_growth.measurements.t = "10%"', "1 MiB", "2 GB", "fail"),
        ('max_growth.measurements.t = "10%"', "8 ms", "2 ticks", "error"),
        ("max_growth.measurements.t = 5", "8 ms", "2 s", "error"),
        ('max_growth.measurements.t = "5 ms"', "8 ms", "0.013 s", "pass"),
        ('max_growth.measurements.t = "5 ms"', "8 ms", "0.014 s", "fail"),
        ("max.measurements.t = 10", "8 ms", "2 s", "error"),
        ("max.measurements.t = 10", "8 us", "9 \u00b5s", "pass"),
        ('max.measurements.t = "10 ms"', None, "2 s", "fail"),
        ('max.measurements.t = "10 ms"', "2 s", "9000 us", "pass"),
        ('max.measurements.t = "10 ms"', None, "2 MB", "error"),
        ('max.measurements.t = { reference = "1 s", margin = "5 ms" }', None, "1006 ms", "fail"),
    ],
)
def test_a_measurement_in_another_unit_is_converted_or_refused(budget, rule, old, new, status):
    def measured(text):
        value, unit = text.split()
        return sized(1, measurements={"t": Measurement(float(value), unit)})

    assert check(measured(new), budget(rule), base=old and measured(old)).status == status


@pytest.mark.parametrize("base", [None, build(library({"f": 1}, arch="aarch64"))])
def test_without_a_baseline_growth_is_not_checked_unless_required(budget, base):
    budgets = budget("max_growth.text_size = 0\nmax_growth.exports = 0")
    result = check(sized(5), budgets, base=base)
    assert (result.status, {f.status for f in result.findings}) == ("pass", {"skipped"})
    assert result.warnings[0].startswith("2 growth limits not checked")
    assert check(sized(5), budgets, base=base, require_base=True).status == "error"


def test_new_exports_and_dependencies_are_named(budget):
    budgets = budget("exports.allow_new = false\ndependencies.allow_new = false")
    old = build(library({"a": 1, "b": 1}, exports=["a"], dependencies=["libz.so.1"]))
    new = build(library({"a": 1, "b": 1}, exports=["b"], dependencies=["libz.so.2", "libssl.so.3"]))
    assert [f.offenders for f in check(new, budgets, base=old).findings] == [["b"], ["libssl.so.3"]]
    assert check(old, budgets, base=old).status == "pass"


def test_a_baseline_of_another_configuration_can_be_refused(budget):
    budgets = budget("max_growth.text_size = 0")
    old, new = (build(library({"f": 1}, toolchain=Toolchain(name))) for name in ("GCC", "Clang"))
    assert "GCC -> Clang" in check(new, budgets, base=old).warnings[0]
    assert check(new, budgets, base=old, require_same_config=True).status == "error"


def test_a_failure_names_what_grew_or_else_what_is_largest(budget):
    budgets = budget("max.text_size = 1000")
    old = {mangled("big::f"): 990}
    new = build(library(old | {mangled("small::g"): 20}, entry_cost=24))
    (alone,), (compared,) = (
        check(new, budgets, base=b).findings for b in (None, build(library(old)))
    )
    assert [(cause.name, cause.delta) for cause in alone.causes] == [("big", 990), ("small", 20)]
    assert [(cause.name, cause.delta) for cause in compared.causes] == [("small", 20)]
    assert (alone.causes_are_changes, compared.causes_are_changes) == (False, True)


@pytest.mark.parametrize(
    "metric",
    "file_size compressed_size stripped_size allocated_size text_size exports dependencies "  # noqa: SIM905
    "classes.unwind classes.code classes.headers buckets.parse.bytes "
    "buckets.parse.export_bytes buckets.other.exports".split(),
)
def test_a_broken_limit_on_any_metric_has_a_cause(sizeguard, budget, metric):
    path = budget(f"max.{metric} = 0", 'binary = "libsample.so"').path
    result = sizeguard("check", DEMO_WHEEL, "--budgets", path, "--format", "json")
    validate(result.json, "check")
    (finding,) = result.json["findings"]
    assert finding["causes"]
    if metric != "compressed_size":
        assert 0 < sum(cause["delta"] for cause in finding["causes"]) <= finding["actual"]


def test_the_command_prints_the_cause_above_the_failure(sizeguard, budget):
    path = budget('max_growth.file_size = "1%"', "").path
    old, new = FIXTURE_BIN / "libdep.so", FIXTURE_BIN / "libsample.so"
    result = sizeguard("check", new, "--base", old, "--budgets", path)
    above, _, failure = result.out.partition("\nFAIL ")
    assert result.code == 1
    assert f"grew by {new.stat().st_size - old.stat().st_size:,}" in failure
    assert "\n  m +3.98 KiB (new, " in above
    assert sizeguard("check", new, "--base", "gone.json", "--budgets", path).code == 2


@pytest.mark.parametrize(
    "rule",
    [
        "max_growth.text_size = { limit = 5, floor = 1 }",
        "max_growth.txt = 1",
        "symbols.allow_new = false",
    ],
)
def test_a_wrong_growth_rule_is_refused(budget, rule):
    with pytest.raises(BudgetError, match=r"budgets\.toml:4"):
        budget(rule)


def test_a_library_that_is_new_in_its_wheel_cannot_bring_new_dependencies_unseen(budget):
    kept = library({"a": 1}, dependencies=["libc.so.6"])
    added = library(
        {"b": 1}, path="pkg/new.so", exports=["b"], dependencies=["libc.so.6", "libssl.so.3"]
    )
    budgets = budget("exports.allow_new = false\ndependencies.allow_new = false")
    result = check(build(kept, added), budgets, base=build(kept))
    assert [f.offenders for f in result.findings if f.status == "fail"] == [["b"], ["libssl.so.3"]]


@pytest.mark.parametrize("more", ["", 'max.file_size = "1 MiB"'])
def test_the_first_line_says_that_growth_was_not_checked(sizeguard, budget, more, tmp_path):
    arguments = ("check", DEMO_WHEEL, "--budgets", budget(f"max_growth.text_size = 0\n{more}").path)
    assert sizeguard(*arguments).out.startswith("PASS: growth was not checked")
    sizeguard(*arguments, "--format=json", "-o", tmp_path / "result.json")
    comment = sizeguard("comment", tmp_path / "result.json", "--dry-run").out
    assert headline(comment).startswith("### ⚠️ Growth was not checked")


def parser(exported, hidden, *, stripped):
    functions = {"parse_a": exported} | ({} if stripped else {"parse_b": hidden})
    return build(library(functions, exports=["parse_a"], stripped=stripped))


@pytest.mark.parametrize(
    ("rule", "statuses"),
    [
        ("bytes = 1000", ["pass", "error"]),
        ("bytes = 500", ["fail", "error"]),
        ("bytes = 50", ["fail", "fail"]),
        ("export_bytes = 100", ["pass", "pass"]),
        ("export_bytes = 99", ["fail", "fail"]),
    ],
)
def test_the_bytes_of_a_stripped_bucket_never_pass(budget, rule, statuses):
    budgets = budget(f"max.buckets.parse.{rule}")
    results = [check(parser(100, 900, stripped=s), budgets) for s in (False, True)]
    assert [result.status for result in results] == statuses
    assert all("export_bytes" in error.hint for error in results[1].errors)


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        (parser(100, 900, stripped=True), parser(100, 9000, stripped=True), "error"),
        (parser(100, 900, stripped=False), parser(100, 9000, stripped=True), "error"),
        (parser(100, 900, stripped=False), parser(9000, 0, stripped=True), "fail"),
        (parser(100, 900, stripped=True), parser(100, 900, stripped=False), "error"),
        (parser(100, 5, stripped=True), parser(100, 5, stripped=False), "pass"),
    ],
)
def test_the_growth_of_a_stripped_bucket_is_judged_only_if_it_is_certain(budget, old, new, status):
    assert check(new, budget("max_growth.buckets.parse.bytes = 10"), base=old).status == status
