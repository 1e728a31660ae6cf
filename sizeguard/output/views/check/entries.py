"""The artifacts of one or more checks with their findings, and which bytes a figure counts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sizeguard.analysis.causes.overview import Overview
from sizeguard.analysis.compare.compression import COMPRESSION
from sizeguard.budgets.checking.result import SEVERITY, CheckResult, Finding, FindingStatus
from sizeguard.output.views.check.findings import complaint, subject_of
from sizeguard.output.views.common.document import Name, Span
from sizeguard.snapshot.model import NOT_PACKED
from sizeguard.system.grouping import grouped

DOWNLOAD, INSTALLED = "download", "installed"
# For results that were saved without the artifact's kind.
_ZIPS = (".whl", ".zip")
_ARCHIVES = (*_ZIPS, ".tar", ".tgz", ".gz", ".xz", ".bz2", ".zst", ".conda", ".deb")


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
        item = self.overview
        return item.kind not in NOT_PACKED if item.kind else self._ends(_ARCHIVES)

    @property
    def is_lone_binary(self) -> bool:
        kind = self.overview.kind
        return kind == "binary" if kind else not self._ends((*_ARCHIVES, ".a", ".lib"))

    @property
    def has_shrunk(self) -> bool:
        return (self.overview.file_size_delta or 0) < 0

    @property
    def has_changed(self) -> bool:
        item = self.overview
        return item.changed or any(cause.name == COMPRESSION for cause in item.download or ())

    def has_download_causes(self, compared: bool) -> bool:
        """Whether the causes of its `file_size` are download bytes. A tar's cannot be."""
        item = self.overview
        if item.kind is None:
            return self._ends(_ZIPS)
        return item.download is not None or (not compared and item.kind in ("wheel", "zip"))

    def _ends(self, suffixes: tuple[str, ...]) -> bool:
        return self.overview.name.lower().endswith(suffixes)


class Flagged(NamedTuple):
    entry: Entry
    finding: Finding

    @property
    def measure(self) -> str:
        """Which bytes `file_size` counts, where it could be either."""
        if self.finding.metric != "file_size" or not self.entry.is_archive:
            return ""
        return INSTALLED if self.finding.binary else DOWNLOAD

    @property
    def subject(self) -> tuple[Span, ...]:
        return (Name(subject_of(self.finding)), f" ({self.measure})" if self.measure else "")

    @property
    def complaint(self) -> tuple[Span, ...]:
        return complaint(self.finding, self.measure)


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
