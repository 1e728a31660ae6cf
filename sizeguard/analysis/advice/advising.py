"""Run every rule, rank the findings, and count each byte once."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from importlib import import_module

from msgspec.structs import replace

from sizeguard.analysis.advice import ADVICE_RULES, Scope
from sizeguard.analysis.advice.result import Advice, AdviceResult, Suggestion, total
from sizeguard.analysis.advice.subject import Subject
from sizeguard.analysis.identity import target_name
from sizeguard.errors import SizeguardError
from sizeguard.snapshot.model import Artifact, Snapshot
from sizeguard.system.grouping import grouped

_NOTICEABLE = 0.002  # of an artifact's installed size


def advise(snapshot: Snapshot, *, ignore: Collection[str] = ()) -> AdviceResult:
    """Return findings, the largest saving first. `ignore` holds the ids of rules to leave out."""
    if unknown := set(ignore) - set(ADVICE_RULES):
        raise SizeguardError(f"there is no advice rule {min(unknown)}")
    subjects = _subjects(snapshot)
    suggestions = [
        suggestion
        for artifact in snapshot.artifacts
        for suggestion in _noticeable(artifact, list(_suggestions(artifact, subjects, ignore)))
    ]
    suggestions.sort(key=lambda suggestion: _rank(suggestion.advice))
    findings = list(_counted_once(suggestions))
    saved = sum(finding.additional for finding in findings)
    return AdviceResult(total=saved, findings=findings, errors=snapshot.errors)


def _subjects(snapshot: Snapshot) -> list[Subject]:
    """Objects are left out: the link decides what is left of them."""
    subjects = [
        Subject(artifact, binary)
        for artifact in snapshot.artifacts
        for binary in artifact.binaries
        if binary.kind != "object"
    ]
    by_target = grouped(subjects, lambda subject: (subject.binary.format, subject.binary.arch))
    for alike in by_target.values():
        for subject in alike:
            # Another build of the same library is never loaded beside it.
            subject.peers = [peer for peer in alike if peer.keys.isdisjoint(subject.keys)]
    return subjects


def _suggestions(
    artifact: Artifact, subjects: list[Subject], ignore: Collection[str]
) -> Iterator[Suggestion]:
    removed: set[str] = set()
    for found in _run_rules("artifact", artifact, ignore):
        removed.update(found.removed_files)
        advice = replace(found.advice, target=artifact.name, artifact=artifact.name)
        yield found._replace(advice=advice)
    slices = Counter(binary.path for binary in artifact.binaries)
    for subject in subjects:
        binary = subject.binary
        if subject.artifact is not artifact or binary.path in removed:
            continue
        target = target_name(artifact, binary, slices[binary.path] > 1)
        where = {"binary": binary.path, "format": binary.format, "arch": binary.arch}
        own = () if subject.is_vendored else _run_rules("own_binary", subject, ignore)
        for found in (*_run_rules("binary", subject, ignore), *own):
            advice = replace(found.advice, target=target, artifact=artifact.name, **where)
            yield found._replace(advice=advice)


def _run_rules(
    scope: Scope, examined: Artifact | Subject, ignore: Collection[str]
) -> Iterator[Suggestion]:
    for name, rule in ADVICE_RULES.items():
        if rule.scope == scope and name not in ignore:
            module, function = rule.function.split(".")
            yield from getattr(import_module(f"{__package__}.{module}"), function)(examined)


def _noticeable(artifact: Artifact, suggestions: list[Suggestion]) -> Iterator[Suggestion]:
    """Keep a rule's findings if together they save a noticeable share of the artifact."""
    savings: Counter[str] = Counter()
    for suggestion in suggestions:
        savings[suggestion.advice.rule] += suggestion.advice.saving
    floor = _NOTICEABLE * artifact.metrics.installed_size
    for suggestion in suggestions:
        rule = suggestion.advice.rule
        if savings[rule] >= floor or not ADVICE_RULES[rule].needs_saving:
            yield suggestion


def _rank(advice: Advice) -> tuple[bool, int, str]:
    return not ADVICE_RULES[advice.rule].is_warning, -advice.saving, advice.target


def _counted_once(suggestions: list[Suggestion]) -> Iterator[Advice]:
    taken: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    # Removing a library also saves all that could be saved inside it.
    removed = {(s.advice.artifact, path) for s in suggestions for path in s.removed_files}
    for advice, claims, _ in suggestions:
        overlap = 0
        for kind, rows in claims.items():
            earlier = taken[advice.target, kind]
            shared = {row: earlier[row] for row in rows.keys() & earlier.keys()}
            overlap += sum(min(size, rows[row]) for row, size in shared.items())
            earlier.update(rows)
            earlier.update({row: size for row, size in shared.items() if size > rows[row]})
        is_removed = (advice.artifact, advice.binary) in removed
        yield replace(advice, additional=0 if is_removed else total(claims) - overlap)
