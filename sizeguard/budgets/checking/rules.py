"""Hold one rule against one target, and against its counterpart in the baseline."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import compress

from msgspec.structs import replace

from sizeguard.analysis.breakdown.gpu import archs_of
from sizeguard.analysis.compare.binaries import export_difference
from sizeguard.analysis.compare.distributions import chains_in
from sizeguard.analysis.pairing.names import dependency_key, distribution_key
from sizeguard.budgets.checking.accepted import starting_point
from sizeguard.budgets.checking.nested import at_any_level, files_of
from sizeguard.budgets.checking.result import Finding, FindingStatus, Reason, noted
from sizeguard.budgets.checking.target import Target
from sizeguard.budgets.model import (
    Accepted,
    Budget,
    GrowthRule,
    ListRule,
    MaxRule,
    NoNewRule,
    Rule,
    StrippedRule,
)
from sizeguard.budgets.quantities import converted
from sizeguard.formats import traits_of
from sizeguard.snapshot.knowledge import knows
from sizeguard.snapshot.metrics import Metric, parse_metric
from sizeguard.snapshot.model import Artifact, Binary, Unknown
from sizeguard.symbols.demangle import demangle, is_demangled
from sizeguard.symbols.patterns import symbol_matcher
from sizeguard.system.globs import Matcher, path_matcher, text_matcher
from sizeguard.system.wording import short_size

_GPU_SIZE = parse_metric("gpu_size")
_OBJECT_LACKS = {"dependencies": Reason.OBJECT_DEPENDENCIES, "exports": Reason.OBJECT_EXPORTS}
_NAME_KEYS = {"dependencies": dependency_key, "requires": distribution_key}


def judge(
    budget: Budget,
    rule: Rule,
    target: Target,
    old: Target | Reason,
    accepted: Sequence[Accepted] = (),
) -> Finding:
    """`old` is the target in the baseline, or the reason why there is none."""
    finding = target.blank_finding(budget, rule)
    if isinstance(rule, StrippedRule):
        return _judge_stripped(finding, target)
    if isinstance(rule, ListRule | NoNewRule):
        if rule.subject == "gpu_archs":
            finding = _judge_gpu_archs(finding, rule, target, old)
        elif rule.subject == "requires":
            return _judge_requires(finding, rule, target.artifact, old, accepted)
        elif isinstance(rule, ListRule):
            finding = _judge_list(finding, rule, target)
        else:
            finding = _judge_no_new(finding, rule, target, old)
        return _without_accepted(finding, accepted)
    metric = parse_metric(rule.metric)
    finding = replace(finding, metric=metric.name, unit=rule.unit or metric.unit(target.artifact))
    if isinstance(rule, MaxRule):
        return _judge_max(finding, budget, rule, target, old)
    return _judge_growth(finding, budget, rule, target, old, accepted)


def _judge_max(
    finding: Finding, budget: Budget, rule: MaxRule, target: Target, old: Target | Reason
) -> Finding:
    metric = parse_metric(rule.metric)
    finding = replace(finding, limit=rule.limit, reference=rule.reference, raises=[*rule.raises])
    if isinstance(actual := _figure(target, metric, finding.unit), Reason):
        return noted(finding, actual)
    if isinstance(old, Target) and bool(old.binary) == bool(target.binary):
        if not isinstance(was := _figure(old, metric, finding.unit), Reason):
            finding = replace(finding, baseline=_number(was, metric))
        if not rule.unit and _changed_unit(metric, old, target):
            return noted(finding, Reason.LIMIT_WITHOUT_UNIT)
    judged = _compared(finding, metric, Fraction(str(rule.limit)), actual, budget.warn_at)
    if target.has_only_part_of(metric):  # which can show that the limit is broken, and no more
        return noted(judged if judged.status == "fail" else finding, Reason.EXPORTS_ONLY)
    return judged


def _judge_growth(
    finding: Finding,
    budget: Budget,
    rule: GrowthRule,
    target: Target,
    old: Target | Reason,
    accepted: Sequence[Accepted],
) -> Finding:
    metric = parse_metric(rule.metric)
    actual = _figure(target, metric, finding.unit)
    if isinstance(old, Reason) and not (metric == _GPU_SIZE and isinstance(actual, Reason)):
        return noted(finding, old)
    if isinstance(actual, Reason):
        return noted(finding, actual)
    assert isinstance(old, Target)
    if old.lacks_table_for(metric):
        return noted(finding, Reason.BASELINE_UNREADABLE)
    is_new = target.binary and not old.binary and not metric.is_measurement
    was = Fraction(0) if is_new else _figure(old, metric, finding.unit)
    if isinstance(was, Reason):
        return noted(finding, was if was is Reason.OTHER_UNIT else Reason.NO_BASELINE_FIGURE)
    if rule.amount and not rule.unit and _changed_unit(metric, old, target):
        return noted(finding, Reason.LIMIT_WITHOUT_UNIT)
    start = starting_point(accepted, was)
    used = [record for record in accepted if starting_point([record], was) == start > was]
    finding = replace(finding, baseline=_number(was, metric), accepted=used[:1])
    allowed = start - was + max(rule.amount, rule.share * abs(start))
    judged = _compared(finding, metric, allowed, actual - was, budget.warn_at)
    if used and judged.status == "warn" and actual <= start:
        judged = replace(judged, status="pass")
    # Lost names can only hide growth of the build, and only invent it for the baseline.
    may_be_invented = old.has_only_part_of(metric) and judged.status == "fail"
    if target.has_only_part_of(metric) and (judged.status != "fail" or may_be_invented):
        return noted(finding, Reason.EXPORTS_ONLY)
    if may_be_invented:
        return noted(finding, Reason.BASELINE_EXPORTS_ONLY)
    return judged


def _figure(target: Target, metric: Metric, unit: str) -> Fraction | Reason:
    if (figure := target.figure(metric)) is None:
        return target.why_unmeasured(metric)
    exact = converted(figure, metric.unit(target.artifact), unit)
    return Reason.OTHER_UNIT if exact is None else exact


def _changed_unit(metric: Metric, old: Target, new: Target) -> bool:
    units = (metric.unit(side.artifact) for side in (old, new))
    return old.figure(metric) is not None and converted(1, *units) != 1


def _number(figure: Fraction, metric: Metric) -> int | float:
    return float(figure) if metric.is_measurement else int(figure)


def _without_accepted(finding: Finding, accepted: Sequence[Accepted]) -> Finding:
    """A library's version is no part of its name."""
    key = _NAME_KEYS.get(finding.rule.partition(".")[0], str)
    offenders = set(map(key, finding.offenders))
    used = [record for record in accepted if not offenders.isdisjoint(map(key, record.names))]
    if not used:
        return finding
    known = {key(name) for record in used for name in record.names}
    left = [name for name in finding.offenders if key(name) not in known]
    return _with_offenders(replace(finding, accepted=used), left)


def _compared(
    finding: Finding, metric: Metric, limit: Fraction, used: Fraction, warn_at: Fraction | None
) -> Finding:
    limit = limit if metric.is_measurement else Fraction(math.floor(limit))
    status: FindingStatus = "pass"
    if used > limit:
        status = "fail"
    elif warn_at is not None and limit > 0 and used >= limit * warn_at:
        status = "warn"
    return replace(
        finding,
        status=status,
        limit=_number(limit, metric),
        actual=_number(used, metric),
        headroom=_number(limit - used, metric),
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
    earlier = [old.binary] if old.binary else old.artifact.all_binaries
    added = set(archs).difference(*map(archs_of, earlier))
    if added and not knows(*earlier).gpu_code:
        return noted(finding, Reason.NO_BASELINE_FIGURE)
    return _with_offenders(finding, [*added])


def _judge_requires(
    finding: Finding,
    rule: ListRule | NoNewRule,
    new: Artifact,
    old: Target | Reason,
    accepted: Sequence[Accepted],
) -> Finding:
    """What is known can break the rule, but only knowing all can show that it holds."""
    from sizeguard.budgets.checking.requirements import brought_by

    finding = replace(finding, limit=0, unit="count")
    if new.wheel is None and new.distributions is None:
        return noted(finding, Reason.NOT_INSTALLABLE)
    tags = new.wheel.tags if new.wheel else []
    names, is_whole = brought_by(new, tags)
    doubt = None if is_whole else Reason.REQUIRES_UNKNOWN
    if isinstance(rule, ListRule):
        offenders = _offenders(rule, names, text_matcher(rule.patterns))
    elif isinstance(old, Reason):
        return noted(finding, doubt or old)
    else:
        # Under this wheel's tags, or the baseline of another Python would make some look new.
        before = brought_by(old.artifact, tags, only_own=new.distributions is None)
        if names and not before.is_whole:
            return noted(finding, Reason.BASELINE_REQUIRES_UNKNOWN)
        if names and new.distributions is not None and old.artifact.distributions is None:
            names = brought_by(new, tags, only_own=True).names
            doubt = doubt or Reason.BASELINE_WITHOUT_DEPS
        offenders = [*names - before.names]
    judged = _without_accepted(_with_offenders(finding, offenders), accepted)
    if doubt and not judged.offenders:
        return noted(finding, doubt)
    chains = chains_in(new)
    return replace(judged, required_by={n: chains[n] for n in judged.offenders if n in chains})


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
        return replace(noted(finding, Reason.NAMES_LOST), note=doubt)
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
    finding = replace(finding, offenders=sorted(set(names)))
    status = "fail" if names else "pass"
    return replace(finding, status=status, actual=len(names), headroom=-len(names))
