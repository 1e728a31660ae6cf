"""Run every rule, and rank the findings: by download bytes where those are known."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from importlib import import_module

from msgspec.structs import replace

from sizeguard.analysis.advice import ADVICE_RULES, Scope
from sizeguard.analysis.advice.commands import Locations, located, shrink_command
from sizeguard.analysis.advice.counting import counted_once, priced
from sizeguard.analysis.advice.download import Prices
from sizeguard.analysis.advice.installed import on_packages
from sizeguard.analysis.advice.result import Advice, AdviceResult, Suggestion, total
from sizeguard.analysis.advice.rules.upload_limit import with_plan
from sizeguard.analysis.advice.subject import Subject
from sizeguard.analysis.pairing.names import target_name
from sizeguard.analysis.releases import Release, releases_in
from sizeguard.analysis.with_deps import wheel_alone
from sizeguard.errors import SizeguardError
from sizeguard.snapshot.model import Artifact, Snapshot
from sizeguard.system.globs import Matcher, path_matcher
from sizeguard.system.grouping import grouped

_NOTICEABLE = 0.002  # of an artifact's installed or download size
_Rules = Mapping[str, Matcher]  # those to run, each with a test for the paths that it passes over


def advise(
    snapshot: Snapshot,
    *,
    ignore: Collection[str] = (),
    ignore_paths: Mapping[str, Collection[str]] | None = None,
    locations: Locations | None = None,
) -> AdviceResult:
    """Return findings, the largest saving first.

    `ignore` holds the ids of rules to leave out, and `ignore_paths` has, by rule, the patterns of
    paths that it is not to look at. `locations` has, by an artifact's name, the path to print for
    it in a command.
    """
    paths = ignore_paths or {}
    if unknown := {*ignore, *paths} - set(ADVICE_RULES):
        raise SizeguardError(f"there is no advice rule {min(unknown)}")
    chosen = (rule for rule in ADVICE_RULES if rule not in ignore)
    rules = {rule: path_matcher(paths.get(rule, ()), folders=True) for rule in chosen}
    # A wheel with its dependencies is the user's own work, and other people's.
    own = [wheel_alone(a) for a in snapshot.artifacts if a.wheel or a.distributions is None]
    subjects = _subjects(own)
    found = [(artifact, _suggestions(artifact, subjects, rules)) for artifact in own]
    found += [(a, _on_others(a, rules)) for a in snapshot.artifacts if a.distributions is not None]
    findings = [
        replace(finding, fix=located(finding.fix, artifact, locations or {}))
        for artifact, suggestions in found
        for finding in _findings(artifact, suggestions)
    ]
    for release in releases_in(snapshot.artifacts):
        findings += (item.as_advice() for item in _run_rules("release", release, rules))
    downloads = [f.download_additional for f in findings if f.download_additional is not None]
    return AdviceResult(
        total=sum(finding.additional for finding in findings),
        download_total=sum(downloads) if downloads else None,
        findings=sorted(findings, key=_rank),
        errors=snapshot.errors,
    )


def droppable_files(
    artifact: Artifact, rules: Iterable[str], ignore_paths: Mapping[str, Collection[str]]
) -> dict[str, set[str]]:
    """For each of these rules, the members that it would leave out, however small they are."""
    found: dict[str, set[str]] = {rule: set() for rule in rules}
    silenced = {rule: path_matcher(ignore_paths.get(rule, ()), folders=True) for rule in found}
    for suggestion in _run_rules("files", artifact, silenced):
        if suggestion.certainty == "exact":
            found[suggestion.rule].update(suggestion.removed_files)
    return found


def _findings(artifact: Artifact, found: Iterable[Suggestion]) -> list[Advice]:
    prices = Prices(artifact)
    ranked = sorted(_noticeable(artifact, [priced(item, prices) for item in found]), key=_rank)
    return [with_plan(item, ranked, prices).as_advice() for item in counted_once(ranked, prices)]


def _on_others(artifact: Artifact, rules: _Rules) -> Iterator[Suggestion]:
    yield from on_packages(artifact, rules)
    if not artifact.wheel:  # how a zip of them is packed is up to the user
        packing = {rule: rules[rule] for rule in ("uncompressed", "recompress") if rule in rules}
        for found in _run_rules("artifact", artifact, packing):
            yield replace(found, target=artifact.name, artifact=artifact.name)


def _subjects(artifacts: Iterable[Artifact]) -> list[Subject]:
    """Objects are left out: the link decides what is left of them."""
    subjects = [
        Subject(artifact, binary)
        for artifact in artifacts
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
    artifact: Artifact, subjects: list[Subject], rules: _Rules
) -> Iterator[Suggestion]:
    removed: set[str | tuple[str, str]] = set()
    for scope in ("files", "artifact"):
        for found in _run_rules(scope, artifact, rules):
            if scope == "artifact" and found.subject in removed:
                continue
            if found.certainty != "upper_bound":
                removed.update(found.removed_files, found.removed_slices)
            fix = _fix(artifact, found)
            yield replace(found, fix=fix, target=artifact.name, artifact=artifact.name)
    slices = Counter(binary.path for binary in artifact.binaries)
    staying = [
        subject
        for subject in subjects
        if subject.artifact is artifact
        and not removed & {subject.binary.path, (subject.binary.path, subject.binary.arch)}
    ]
    own_ones = [subject for subject in staying if not subject.tools.is_vendored]
    for siblings in grouped(own_ones, lambda s: (s.binary.format, s.binary.arch)).values():
        for subject in siblings:
            subject.siblings = siblings
    for subject in staying:
        binary = subject.binary
        target = target_name(artifact, binary, slices[binary.path] > 1)
        where = {"binary": binary.path, "format": binary.format, "arch": binary.arch}
        own = () if subject.tools.is_vendored else _run_rules("own_binary", subject, rules)
        for found in (*_run_rules("binary", subject, rules), *own):
            yield replace(found, target=target, artifact=artifact.name, **where)
    for found in _run_rules("own_binaries", own_ones, rules):
        yield replace(found, target=artifact.name, artifact=artifact.name)


def _fix(artifact: Artifact, found: Suggestion) -> str:
    drops = ADVICE_RULES[found.rule].is_droppable and found.removed_files
    if drops and found.certainty == "exact" and (command := shrink_command(artifact, found.rule)):
        return f"{command} leaves them out. Or {found.fix[0].lower()}{found.fix[1:]}"
    return found.fix


def _run_rules(
    scope: Scope, examined: Artifact | Subject | list[Subject] | Release, rules: _Rules
) -> Iterator[Suggestion]:
    for name, is_silenced in rules.items():
        rule = ADVICE_RULES[name]
        if rule.scope != scope:
            continue
        module, function = rule.function.split(".")
        run = getattr(import_module(f"{__package__}.rules.{module}"), function)
        if scope == "files":
            found = run(examined, is_silenced)
        elif isinstance(examined, list):
            found = run([item for item in examined if not is_silenced(item.binary.path)])
        elif isinstance(examined, Subject):
            found = () if is_silenced(examined.binary.path) else run(examined)
        else:
            found = (item for item in run(examined) if not is_silenced(item.subject))
        yield from (replace(item, rule=name, saving=total(item.claims)) for item in found)


def _noticeable(artifact: Artifact, suggestions: list[Suggestion]) -> Iterator[Suggestion]:
    """Keep a rule's findings if together they save a noticeable share of the artifact."""
    metrics = artifact.metrics
    for rule, alike in grouped(suggestions, lambda suggestion: suggestion.rule).items():
        installed = sum(suggestion.saving for suggestion in alike)
        download = sum(suggestion.download_saving or 0 for suggestion in alike)
        if (
            installed >= _NOTICEABLE * metrics.installed_size
            or download > _NOTICEABLE * metrics.file_size
            or not ADVICE_RULES[rule].needs_saving
        ):
            yield from alike


def _rank(advice: Advice) -> tuple[bool, bool, int, int, str]:
    rule = ADVICE_RULES[advice.rule]
    return not rule.is_warning, rule.is_trial, -advice.weight, -advice.saving, advice.target
