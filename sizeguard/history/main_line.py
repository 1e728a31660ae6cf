"""The one line of history that a trend follows, out of all that a store holds."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from packaging.version import InvalidVersion, Version

from sizeguard.analysis.pairing.names import RELEASE, project_of
from sizeguard.history.base_commit import USUAL_DEFAULTS
from sizeguard.history.record import Record
from sizeguard.system.grouping import grouped


class MainLine(NamedTuple):
    records: list[Record]
    left_out: Counter[str]  # commits, by their branch or tag


def with_tags(records: Sequence[Record], known: Mapping[str, str]) -> list[Record]:
    """Give each record the tag of its commit, which may have been set after it was recorded."""
    on_branch = grouped({(r.branch, r.commit) for r in records}, lambda pair: pair[0])

    def has_tag_for_branch(record: Record) -> bool:
        """Earlier releases took the tag that started a job for its branch."""
        name = record.branch or ""
        is_tag = name == known.get(record.commit) or re.fullmatch(RELEASE, name)
        return bool(is_tag) and len(on_branch[name]) == 1

    records = [
        replace(r, branch=None, tag=r.branch) if has_tag_for_branch(r) else r for r in records
    ]
    tags = {record.commit: record.tag for record in records if record.tag} | dict(known)
    return [replace(record, tag=tags.get(record.commit)) for record in records]


def main_line(records: Sequence[Record], default: str | None) -> MainLine:
    """The default branch, with the releases and the tags that follow from it.

    If no branch is known as the default or has a usual name, the one with the most commits is.
    """
    commits = {(record.branch, record.commit): None for record in records if record.branch}
    counts = Counter(branch for branch, _ in commits)
    if default not in counts:
        usual = [branch for branch, _ in commits if branch in USUAL_DEFAULTS]
        default = usual[-1] if usual else max(counts, key=counts.__getitem__, default=None)
    # It may have been renamed.
    start = next((n for n, record in enumerate(records) if record.branch == default), 0)
    kept = {r.commit for r in records[:start] if r.branch in USUAL_DEFAULTS}
    kept |= {r.commit for r in records if r.branch == default and r.branch}
    aside = {r.commit: r.branch for r in records if r.branch and r.commit not in kept}
    rest = [record for record in records if record.commit not in aside]
    aside |= {r.commit: r.tag or "" for r in _late_fixes(rest) if r.commit not in kept}
    return MainLine([r for r in rest if r.commit not in aside], Counter(aside.values()))


def _late_fixes(records: Sequence[Record]) -> Iterator[Record]:
    """A tag tells no branch, but 1.4.3 after 2.0 was not made on the default one."""
    highest: dict[str, Version] = {}
    for record in (record for record in records if record.tag or record.backfilled):
        artifact = record.artifacts[0]
        try:
            version = Version(artifact.wheel.version if artifact.wheel else record.tag or "")
        except InvalidVersion:
            continue
        project = project_of(artifact)
        highest[project] = max(version, highest.get(project, version))
        if version < highest[project] and not record.backfilled:
            yield record
