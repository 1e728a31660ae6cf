"""Run every rule, rank the findings, and count each byte once."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from sizeguard.analysis.advice import code, dependencies, exports, packaging
from sizeguard.analysis.advice.result import Advice, AdviceResult
from sizeguard.analysis.advice.rules import ADVICE_RULES
from sizeguard.analysis.advice.subject import Draft, Rule, Subject, total
from sizeguard.analysis.identity import target_name
from sizeguard.errors import SizeguardError
from sizeguard.snapshot.model import Artifact, Snapshot

_FOR_EVERY_BINARY: dict[str, Rule] = {
    "unstripped": packaging.unstripped,
    "padding": packaging.padding,
}
_FOR_OWN_BINARIES: dict[str, Rule] = {
    "unused-exports": exports.unused_exports,
    "leaked-exports": exports.leaked_exports,
    "repeated-method": code.repeated_method,
    "template-copies": code.template_copies,
    "identical-code": code.identical_code,
    "thin-dependency": dependencies.thin_dependency,
}
_NOT_ABOUT_BYTES = ("upload-limit", "thin-dependency")
_NOTICEABLE = 0.002  # of an artifact's installed size


def advise(snapshot: Snapshot, *, ignore: Collection[str] = ()) -> AdviceResult:
    """Return findings, the largest saving first. `ignore` holds the ids of rules to leave out."""
    if unknown := set(ignore) - set(ADVICE_RULES):
        raise SizeguardError(f"there is no advice rule {min(unknown)}")
    subjects = _subjects(snapshot)
    drafts = [
        draft
        for artifact in snapshot.artifacts
        for draft in _noticeable(artifact, list(_drafts(artifact, subjects, ignore)))
    ]
    drafts.sort(key=lambda d: (d.advice.rule != "upload-limit", -d.advice.saving, d.advice.target))
    findings = list(_counted_once(drafts))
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
    by_target = defaultdict(list)
    for subject in subjects:
        by_target[subject.binary.format, subject.binary.arch].append(subject)
    for alike in by_target.values():
        for subject in alike:
            # Another build of the same library is never loaded beside it.
            subject.peers = [peer for peer in alike if peer.keys.isdisjoint(subject.keys)]
    return subjects


def _drafts(
    artifact: Artifact, subjects: list[Subject], ignore: Collection[str]
) -> Iterator[Draft]:
    for advice in (*packaging.upload_limit(artifact), *packaging.duplicate_files(artifact)):
        if advice.rule not in ignore:
            claims = {f"copies {advice.subject}": {0: advice.saving}}
            placed = replace(advice, target=artifact.name, artifact=artifact.name)
            yield Draft(placed, {} if advice.rule == "upload-limit" else claims)
    copies = {member.path for members in packaging.copies_in(artifact) for member in members[1:]}
    slices = Counter(binary.path for binary in artifact.binaries)
    for subject in subjects:
        binary = subject.binary
        if subject.artifact is not artifact or (
            binary.path in copies and "duplicate-file" not in ignore
        ):
            continue
        target = target_name(artifact, binary, slices[binary.path] > 1)
        rules = _FOR_EVERY_BINARY | ({} if subject.is_vendored else _FOR_OWN_BINARIES)
        for name, rule in rules.items():
            for advice, rule_claims in () if name in ignore else rule(subject):
                where = {"binary": binary.path, "format": binary.format, "arch": binary.arch}
                yield Draft(
                    replace(advice, target=target, artifact=artifact.name, **where), rule_claims
                )


def _noticeable(artifact: Artifact, drafts: list[Draft]) -> Iterator[Draft]:
    """A rule is heard if, over all the binaries, it saves a visible share of the artifact."""
    savings: Counter[str] = Counter()
    for draft in drafts:
        savings[draft.advice.rule] += draft.advice.saving
    floor = _NOTICEABLE * artifact.metrics.installed_size
    return (
        d for d in drafts if d.advice.rule in _NOT_ABOUT_BYTES or savings[d.advice.rule] >= floor
    )


def _counted_once(drafts: list[Draft]) -> Iterator[Advice]:
    taken: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)
    # A library that goes whole takes with it all that could be saved inside it.
    dropped = {
        (d.advice.artifact, kind) for d in drafts for kind in d.claims if kind.startswith("file ")
    }
    for advice, claims in drafts:
        overlap = 0
        for kind, rows in claims.items():
            earlier = taken[advice.target, kind]
            shared = {row: earlier[row] for row in rows.keys() & earlier.keys()}
            overlap += sum(min(size, rows[row]) for row, size in shared.items())
            earlier.update(rows)
            earlier.update({row: size for row, size in shared.items() if size > rows[row]})
        is_dropped = (advice.artifact, f"file {advice.binary}") in dropped
        yield replace(advice, additional=0 if is_dropped else total(claims) - overlap)
