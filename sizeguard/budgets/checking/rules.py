"""Hold one rule against one target, and against its counterpart in the baseline."""

import math
from collections.abc import Iterable
from fractions import Fraction
from itertools import compress

from msgspec.structs import replace

from sizeguard.analysis.binaries import export_difference
from sizeguard.analysis.gpu import archs_of
from sizeguard.analysis.identity import dependency_key
from sizeguard.budgets.checking.inside import at_any_level, files_of, is_on_gpu_code
from sizeguard.budgets.checking.result import Finding, FindingStatus, Reason, noted
from sizeguard.budgets.checking.target import Target
from sizeguard.budgets.model import Budget, ListRule, MaxRule, NoNewRule, Rule, StrippedRule
from sizeguard.formats import traits_of
from sizeguard.snapshot.metrics import Family, Metric, parse_metric
from sizeguard.snapshot.model import Binary, Unknown
from sizeguard.symbols.demangle import demangle, is_demangled
from sizeguard.symbols.patterns import symbol_matcher
from sizeguard.system.globs import Matcher, path_matcher, text_matcher
from sizeguard.system.wording import short_size

_MOST_OFFENDERS = 100
_GPU_SIZE = parse_metric("gpu_size")
_OBJECT_LACKS = {"dependencies": Reason.OBJECT_DEPENDENCIES, "exports": Reason.OBJECT_EXPORTS}


def judge(budget: Budget, rule: Rule, target: Target, old: Target | Reason) -> Finding:
    """`old` is the target in the baseline, or the reason why there is none."""
    finding = target.blank_finding(budget, rule)
    if isinstance(rule, StrippedRule):
        return _judge_stripped(finding, target)
    if (
        is_on_gpu_code(rule)
        and (it := target.binary)
        and it.gpu is not None
        and not it.has_known_gpu_code
    ):
        return noted(finding, Reason.GPU_NOT_MEASURED)
    if isinstance(rule, ListRule | NoNewRule) and rule.subject == "gpu_archs":
        return _judge_gpu_archs(finding, rule, target, old)
    if isinstance(rule, ListRule):
        return _judge_list(finding, rule, target)
    if isinstance(rule, NoNewRule):
        return _judge_no_new(finding, rule, target, old)
    metric = parse_metric(rule.metric)
    finding = replace(finding, metric=metric.name, unit=metric.unit(target.artifact))
    if isinstance(old, Target) and metric.unit(old.artifact) == finding.unit:
        finding = replace(finding, baseline=old.figure(metric))
        if metric == _GPU_SIZE and old.binary and not old.binary.has_known_gpu_code:
            finding = replace(finding, baseline=None)
    if isinstance(rule, MaxRule):
        finding = replace(
            finding, limit=rule.limit, reference=rule.reference, raises=[*rule.raises]
        )
    elif isinstance(old, Reason) and not (metric == _GPU_SIZE and target.figure(metric) is None):
        return noted(finding, old)
    if (figure := target.figure(metric)) is None:
        return noted(finding, target.why_unmeasured(metric))
    actual = _as_written(figure)
    if isinstance(rule, MaxRule):
        finding = _compared(finding, metric, _as_written(rule.limit), actual, budget.warn_at)
        counts_names = metric.family is Family.BUCKET and metric.is_size
        if counts_names and target.binary and not target.binary.has_all_names:
            return noted(finding, Reason.EXPORTS_ONLY)
        return finding
    if isinstance(old, Target) and old.lacks_table_for(metric):
        return noted(finding, Reason.BASELINE_UNREADABLE)
    if finding.baseline is None:
        return noted(finding, Reason.NO_BASELINE_FIGURE)
    was = _as_written(finding.baseline)
    allowed = max(rule.amount, rule.share * abs(was))
    return _compared(finding, metric, allowed, actual - was, budget.warn_at)


def _as_written(number: float) -> Fraction:
    """Go through the decimal spelling, so that 0.3 - 0.1 leaves 0.2."""
    return Fraction(str(number))


def _compared(
    finding: Finding, metric: Metric, limit: Fraction, used: Fraction, warn_at: Fraction | None
) -> Finding:
    number = float if metric.is_measurement else int
    limit = limit if metric.is_measurement else Fraction(math.floor(limit))
    status: FindingStatus = "pass"
    if used > limit:
        status = "fail"
    elif warn_at is not None and limit > 0 and used >= limit * warn_at:
        status = "warn"
    return replace(
        finding,
        status=status,
        limit=number(limit),
        actual=number(used),
        headroom=number(limit - used),
    )


def _judge_no_new(
    finding: Finding, rule: NoNewRule, target: Target, old: Target | Reason
) -> Finding:
    """A binary that is new in its artifact may need only what the artifact needed before."""
    assert target.binary is not None
    if isinstance(old, Reason):
        return noted(finding, old)
    finding = replace(finding, limit=0, unit="count")
    if target.figure(parse_metric(rule.subject)) is None:
        return noted(finding, _OBJECT_LACKS[rule.subject])
    if rule.subject == "dependencies":
        earlier = [old.binary] if old.binary else old.artifact.binaries
        known = {dependency_key(name) for binary in earlier for name in binary.dependencies}
        added = [name for name in target.binary.dependencies if dependency_key(name) not in known]
        return _with_offenders(finding, added)
    if (old.binary and old.binary.symbols is None) or target.binary.symbols is None:
        return noted(finding, Reason.NO_SYMBOLS)
    return _with_offenders(finding, export_difference(old.binary, target.binary).added)


def _judge_gpu_archs(
    finding: Finding, rule: ListRule | NoNewRule, target: Target, old: Target | Reason
) -> Finding:
    finding = replace(finding, limit=0, unit="count")
    if target.figure(_GPU_SIZE) is None:
        return noted(finding, target.why_unmeasured(_GPU_SIZE))
    archs = archs_of(target.binary)
    if isinstance(rule, ListRule):
        return _with_offenders(finding, _offenders(rule, archs, text_matcher(rule.patterns)))
    if isinstance(old, Reason):
        return noted(finding, old)
    earlier = [old.binary] if old.binary else old.artifact.binaries
    added = set(archs).difference(*map(archs_of, earlier))
    if added and any(not binary.has_known_gpu_code for binary in earlier):
        return noted(finding, Reason.NO_BASELINE_FIGURE)
    return _with_offenders(finding, [*added])


def _judge_stripped(finding: Finding, target: Target) -> Finding:
    assert target.binary is not None
    if target.binary.stripped:
        return replace(finding, status="pass", limit=True, actual=True)
    metrics = target.binary.metrics
    saving = 0 if metrics.stripped_size is None else metrics.file_size - metrics.stripped_size
    note = f"stripping would save about {short_size(saving)}" if saving > 0 else None
    return replace(finding, status="fail", limit=True, actual=False, note=note)


def _judge_list(finding: Finding, rule: ListRule, target: Target) -> Finding:
    finding = replace(finding, limit=0, unit="count")
    binary = target.binary
    if binary is None:
        return judge_files(finding, rule, files_of(target.artifact, rule))
    if rule.subject != "symbols" and target.figure(parse_metric(rule.subject)) is None:
        return noted(finding, _OBJECT_LACKS[rule.subject])
    if rule.subject == "dependencies":
        matches = _paths_of(rule, ignore_case=traits_of(binary.format).ignores_case)
        return _with_offenders(finding, _offenders(rule, binary.dependencies, matches))
    if binary.awaits_compiling:
        return noted(finding, Reason.NOT_COMPILED)
    if binary.symbols is None:
        exports = rule.subject == "exports"
        return noted(finding, Reason.NO_SYMBOLS if exports else Reason.NO_SYMBOLS_TO_MATCH)
    names: Iterable[str] = binary.symbols.name
    if rule.subject == "exports":
        names = compress(names, binary.symbols.exported)
    offenders = _offenders(rule, names, symbol_matcher(rule.patterns))
    # The names that survive stripping can prove a list broken, but never prove it kept.
    if rule.subject == "symbols" and not binary.has_all_names and not offenders:
        is_damaged = Unknown.NAMES in binary.unknown
        return noted(finding, Reason.TABLE_UNREADABLE if is_damaged else Reason.NAMES_STRIPPED)
    is_open = rule.subject == "symbols" and not offenders
    if is_open and (doubt := binary.lost_names or _other_spelling(rule, binary)):
        return replace(noted(finding, Reason.NAMES_STRIPPED), note=doubt)
    return _with_offenders(finding, [demangle(name) for name in offenders])


def _other_spelling(rule: ListRule, binary: Binary) -> str | None:
    """Maps and modules have some names only demangled, and a PDB has some without parameters."""
    names = binary.symbols.name if binary.symbols and rule.mode == "deny" else []
    if any(p.startswith("_Z") for p in rule.patterns) and any(map(is_demangled, names)):
        return "some of its names are known only demangled; write the patterns demangled"
    bare = [p.rpartition("(")[0] for p in rule.patterns if binary.format == "pe" and "(" in p]
    if bare and binary.names == "debug_file" and any(map(text_matcher(bare), names)):
        return "a local function is known only without parameters; leave them out of the pattern"
    return None


def judge_files(finding: Finding, rule: ListRule, paths: Iterable[str]) -> Finding:
    offenders = _offenders(rule, paths, at_any_level(_paths_of(rule)))
    return _with_offenders(replace(finding, limit=0, unit="count"), offenders)


def _paths_of(rule: ListRule, *, ignore_case: bool = False) -> Matcher:
    # Allowing the file `LICENSE` must not let in a folder of that name and all that it holds.
    return path_matcher(
        rule.patterns,
        ignore_case=ignore_case,
        folders=rule.mode == "deny",
        absolute=rule.subject == "dependencies",
    )


def _offenders(rule: ListRule, names: Iterable[str], matches: Matcher) -> list[str]:
    denied = rule.mode == "deny"
    return [name for name in set(names) if matches(name) == denied]


def _with_offenders(finding: Finding, names: list[str]) -> Finding:
    # Constructor variants are several symbols with one demangled name.
    finding = replace(finding, offenders=sorted(set(names))[:_MOST_OFFENDERS])
    status = "fail" if names else "pass"
    return replace(finding, status=status, actual=len(names), headroom=-len(names))
