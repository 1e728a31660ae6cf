"""Allow and deny lists."""

from collections.abc import Iterable
from itertools import compress

from msgspec.structs import replace

from sizeguard.budgets.checking.result import Finding
from sizeguard.budgets.checking.target import NO_SYMBOLS, Target
from sizeguard.budgets.model import ListRule
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.patterns import symbol_matcher
from sizeguard.system.globs import Matcher, path_matcher

MOST_OFFENDERS = 100


def judge_list(finding: Finding, rule: ListRule, target: Target) -> Finding:
    finding = replace(finding, limit=0, unit="count")
    binary = target.binary
    if binary is None:
        paths = (member.path for member in target.artifact.members)
        return with_offenders(finding, _offenders(rule, paths, path_matcher(rule.patterns)))
    if rule.subject != "symbols" and getattr(binary.metrics, rule.subject) is None:
        return replace(finding, note=f"an object file has no {rule.subject}")
    if rule.subject == "dependencies":
        matches = path_matcher(rule.patterns, ignore_case=binary.format == "pe")
        return with_offenders(finding, _offenders(rule, binary.dependencies, matches))
    if binary.symbols is None:
        return replace(finding, note=NO_SYMBOLS)
    names: Iterable[str] = binary.symbols.name
    if rule.subject == "exports":
        names = compress(names, binary.symbols.exported)
    offenders = _offenders(rule, names, symbol_matcher(rule.patterns))
    # The names that survive stripping can prove a list broken, but never prove it kept.
    if rule.subject == "symbols" and binary.names == "exports" and not offenders:
        return replace(finding, note="a stripped binary has lost the names of its internal symbols")
    return with_offenders(finding, [demangle(name) for name in offenders])


def _offenders(rule: ListRule, names: Iterable[str], matches: Matcher) -> list[str]:
    denied = rule.mode == "deny"
    return [name for name in set(names) if matches(name) == denied]


def with_offenders(finding: Finding, offenders: list[str]) -> Finding:
    return replace(
        finding,
        status="fail" if offenders else "pass",
        actual=len(offenders),
        headroom=-len(offenders),
        # Constructor variants are several symbols with one demangled name.
        offenders=sorted(set(offenders))[:MOST_OFFENDERS],
    )
