"""The artifacts of one or more checks with their findings, and which bytes a figure counts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sizeguard.analysis.causes.overview import Overview
from sizeguard.analysis.compare.result import COMPRESSION, DOWNLOAD, INSTALLED
from sizeguard.budgets.checking.result import SEVERITY, CheckResult, Finding, FindingStatus
from sizeguard.snapshot.model import NOT_PACKED
from sizeguard.system.grouping import grouped


@dataclass(frozen=True, eq=False)
class Entry:
    """One artifact of one job."""

    title: str
    place: str  # the words of the title that not all entries share
    overview: Overview
    findings: list[Finding]

    @property
    def status(self) -> FindingStatus:
        return min((f.status for f in self.findings), key=SEVERITY.index, default="skipped")

    @property
    def is_archive(self) -> bool:
        """Only then does it have a download size beside its installed one."""
        return self.overview.kind not in NOT_PACKED

    @property
    def is_lone_binary(self) -> bool:
        return self.overview.kind == "binary"

    @property
    def has_shrunk(self) -> bool:
        return (self.overview.file_size_delta or 0) < 0

    @property
    def has_changed(self) -> bool:
        item = self.overview
        return item.changed or any(cause.name == COMPRESSION for cause in item.download or ())


class Flagged(NamedTuple):
    entry: Entry
    finding: Finding

    @property
    def measure(self) -> str:
        """Which bytes `file_size` counts, where it could be either."""
        if self.finding.metric != "file_size" or not self.entry.is_archive:
            return ""
        return INSTALLED if self.finding.binary else DOWNLOAD


def entries(results: Sequence[CheckResult]) -> list[Entry]:
    """The worst first. Jobs that built the same artifact differ in labels, or else in names."""
    found = [(result, item) for result in results for item in result.artifacts]
    namesakes = Counter(item.title for _, item in found)
    names = grouped((item for _, item in found), lambda item: (item.title, *item.labels.items()))
    titles = []
    for _, item in found:
        labels = [f"{k}={v}" for k, v in item.labels.items()] if namesakes[item.title] > 1 else []
        alike = {other.name for other in names[item.title, *item.labels.items()]}
        titles.append(" ".join([item.name if len(alike) > 1 else item.title, *labels]))
    words = Counter(word for title in titles for word in set(title.split()))
    made = [
        Entry(
            title,
            " ".join(word for word in title.split() if words[word] < len(titles)) or title,
            item,
            [finding for finding in result.findings if finding.artifact == item.name],
        )
        for title, (result, item) in zip(titles, found, strict=True)
    ]
    return sorted(
        made,
        key=lambda e: (SEVERITY.index(e.status), -abs(e.overview.file_size_delta or 0), e.title),
    )


def with_status(checked: Sequence[Entry], status: FindingStatus) -> list[Flagged]:
    return [Flagged(e, f) for e in checked for f in e.findings if f.status == status]
