"""Growth that was accepted: which records apply to a target, and when they lapse."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction

from sizeguard.analysis.pairing.artifacts import Candidate
from sizeguard.analysis.pairing.names import platform_of, project_of, version_of, without_version
from sizeguard.budgets.checking.target import Target
from sizeguard.budgets.model import Accepted


def target_key(target: Target) -> str:
    """The same for every version and Python, so that one record serves a whole platform."""
    artifact, binary = target.artifact, target.binary
    parts = [project_of(artifact), platform_of(artifact)]
    if binary and artifact.kind != "binary":
        parts.append(without_version(binary.path, "*"))
    return " ".join(filter(None, parts))


def ids_of(records: Iterable[Accepted]) -> Iterator[str]:
    """Growth that is taken back and accepted again on one day must not count as lapsed."""
    seen: Counter[str] = Counter()
    for record in records:
        seen[record.id] += 1
        yield record.id if seen[record.id] == 1 else f"{record.id}-{seen[record.id]}"


def in_force(records: Sequence[Accepted], target: Target, source: Candidate) -> list[Accepted]:
    """Without those that the baseline has passed, or growth could come back after a clean-up."""
    key = target_key(target)
    return [
        record
        for record, record_id in zip(records, ids_of(records), strict=True)
        if record.target == key and not _has_lapsed(record, record_id, source)
    ]


def _has_lapsed(record: Accepted, record_id: str, source: Candidate) -> bool:
    from packaging.version import InvalidVersion, Version

    if source.accepted is not None:
        return record_id in source.accepted
    # A version from git rises with each commit, whether or not that has the growth.
    version = version_of(source.artifact)
    if version and not (version.is_devrelease or version.local):
        with suppress(InvalidVersion):
            since = Version(record.since)
            # The very next release may have been made while the change was still in review.
            is_next = bool(source.previous) and Version(source.previous) <= since
            return since < version >= Version(record.version) and not is_next
    return False


def starting_point(records: Sequence[Accepted], baseline: Fraction) -> Fraction:
    """The figure that growth is counted from: the accepted one, until the baseline reaches it.

    A baseline may have moved since, or be another Python's. One that is far smaller than the
    record's is another kind of build, such as the release build beside a debug one.
    """
    start = baseline
    for record in records:
        old, new = Fraction(str(record.old)), Fraction(str(record.new))
        if baseline >= old - (new - old):
            start = max(start, min(new, baseline + new - old))
    return start
