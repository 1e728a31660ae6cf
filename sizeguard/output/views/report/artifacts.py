"""What is in the artifacts: one sentence, then the heaviest contents, then binaries in detail."""

from collections.abc import Iterator, Sequence

from sizeguard.analysis.breakdown.files import Place, folder_with_most, places_in, zip_overhead
from sizeguard.analysis.breakdown.summary import chosen_binaries, main_owner
from sizeguard.analysis.releases import PYPI_PROJECT_LIMIT, releases_in
from sizeguard.output.document import (
    Block,
    Details,
    Heading,
    Line,
    Name,
    Row,
    Sheet,
    Table,
    Toned,
    Words,
    listed,
)
from sizeguard.output.views.common.marks import mark, with_legend
from sizeguard.output.views.report.binary import Page, binary_blocks, binary_sentence, findings_on
from sizeguard.output.views.report.files import contents_table, file_details, unread_line
from sizeguard.output.views.report.limits import limit_summary, limit_table
from sizeguard.snapshot.metrics import artifact_figures, binary_figures
from sizeguard.snapshot.model import NOT_PACKED, Artifact, Binary, Snapshot
from sizeguard.system.wording import counted, exact, percent, readable, short_size

_DETAILED = 3


def report_view(snapshot: Snapshot, page: Page, binary_glob: str | None = None) -> list[Block]:
    """`binary_glob` chooses the binaries shown in detail."""
    artifacts = sorted(snapshot.artifacts, key=lambda artifact: -artifact.metrics.file_size)
    blocks: list[Block] = []
    if snapshot.errors:
        missing = counted(len(snapshot.errors), "input")
        blocks.append(Line(Toned(f"Incomplete: {missing} could not be measured.", "bad")))
    chosen = chosen_binaries(snapshot, binary_glob)
    if len(artifacts) > 1:
        blocks += _overview(artifacts)
        blocks += [] if snapshot.errors else _quota(artifacts)
    for artifact in artifacts[: None if binary_glob else page.top]:
        most = _DETAILED if page.in_full and len(artifacts) == 1 else 1
        matching = [binary for holder, binary in chosen if holder is artifact]
        shown = matching if binary_glob else _detailed(artifact, page, most)
        blocks += _artifact(artifact, shown, page, binary_glob)
    return with_legend(blocks + unread_line("Passed over", snapshot.passed_over))


def opening(snapshot: Snapshot, page: Page, binary_glob: str | None = None) -> list[Words]:
    """The first headings of `report_view`, down to that of the first binary."""
    artifacts = sorted(snapshot.artifacts, key=lambda artifact: -artifact.metrics.file_size)
    first, alone = artifacts[0], _is_lone(artifacts[0])
    said = [_overall_sentence(artifacts)] if artifacts[1:] else []
    said += [] if alone else [_sentence(first, places_in(first), page)]
    matching = [b for holder, b in chosen_binaries(snapshot, binary_glob) if holder is first]
    shown = (matching if binary_glob else _detailed(first, page, 1))[:1]
    return said + [binary_sentence(b, first, page.grouping, 1 if alone else 2) for b in shown]


def report_sheet(snapshot: Snapshot) -> Sheet:
    rows: list[Sequence[str | float | None]] = []
    for artifact in snapshot.artifacts:
        whole = (artifact.name, "", "")
        rows += [(*whole, "metric", *figure) for figure in artifact_figures(artifact).items()]
        places = places_in(artifact) if zip_overhead(artifact) is not None else []
        rows += [(*whole, "download", place.name, place.download) for place in places]
        if artifact.distributions:
            owned = (place for place in places_in(artifact) if place.files)
            rows += [(*whole, "distribution", place.name, place.installed) for place in owned]
        rows += [(*whole, "directory", g.name, g.size) for g in artifact.contents.directories]
        rows += [(*whole, "file_type", g.name, g.size) for g in artifact.contents.types]
        for binary in artifact.binaries:
            where = (artifact.name, binary.path, binary.arch)
            rows += [
                (*where, "metric", *figure) for figure in binary_figures(binary, artifact).items()
            ]
            rows += [(*where, "gpu", code.arch, code.size) for code in binary.gpu or ()]
            rows += [(*where, snapshot.by, g.name, g.size, g.inferred) for g in binary.groups]
    return Sheet(("artifact", "binary", "arch", "kind", "name", "value", "inferred"), rows)


def _detailed(artifact: Artifact, page: Page, most: int) -> list[Binary]:
    binaries = artifact.binaries
    if page.grouping.filter:
        binaries = sorted(binaries, key=lambda binary: -sum(group.size for group in binary.groups))
        return ([binary for binary in binaries if binary.groups] or binaries[:1])[:_DETAILED]
    # A binary with limits of its own is what the reader came for, however small.
    limited = [
        b for b in binaries if any(f.metric for f in findings_on(b, artifact, page.findings))
    ]
    return limited[:_DETAILED] if limited and page.in_full else binaries[:most]


def _is_lone(artifact: Artifact) -> bool:
    return artifact.kind == "binary" and len(artifact.binaries) == 1


def _overall_sentence(artifacts: list[Artifact]) -> Words:
    size = short_size(sum(artifact.metrics.file_size for artifact in artifacts))
    size += " to download" * all(artifact.kind != "binary" for artifact in artifacts)
    title = f"{counted(len(artifacts), 'artifact')} are {size} in all; the largest is "
    return title, Name(artifacts[0].name), "."


def _overview(artifacts: list[Artifact]) -> list[Block]:
    packed = all(artifact.kind != "binary" for artifact in artifacts)
    rows: list[Row] = [
        (
            Name(artifact.name),
            short_size(artifact.metrics.file_size),
            short_size(artifact.metrics.installed_size),
            exact(artifact.metrics.file_count),
            exact(len(artifact.binaries)),
        )
        for artifact in artifacts
    ]
    headers = ("Artifact", "Download" if packed else "File size", "Installed", "Files", "Binaries")
    return [Heading(_overall_sentence(artifacts), 1), Table(headers, "lrrrr", rows)]


def _quota(artifacts: Sequence[Artifact]) -> list[Block]:
    releases = releases_in(artifacts)
    if len(releases) != 1 or len(releases[0].wheels + releases[0].sdists) < 2:
        return []
    (release,) = releases
    files = f"{counted(len(release.wheels), 'wheel')} and {'its' if release.sdists else 'no'} sdist"
    fitting = counted(PYPI_PROJECT_LIMIT // release.size, "such release fits", "such releases fit")
    said = f" is {short_size(release.size)}, in {files}: {fitting} PyPI's default quota of 10 GiB."
    return [Line(("The release ", Name(f"{release.project} {release.version}"), said))]


def _artifact(
    artifact: Artifact, shown: Sequence[Binary], page: Page, glob: str | None
) -> Iterator[Block]:
    alone = _is_lone(artifact)
    drilling = bool(page.grouping.filter or glob)
    limits = [finding for finding in page.findings if finding.artifact == artifact.name]
    told = {id(f) for binary in shown for f in findings_on(binary, artifact, limits)}
    others = [finding for finding in limits if page.in_full and id(finding) not in told]
    if not alone:
        yield from _files(artifact, page, drilling)
        yield from limit_table(others, page.top)
    for binary in shown:
        yield from binary_blocks(binary, artifact, page, 1 if alone else 2)
    yield from limit_table(others * alone, page.top) if page.in_full else limit_summary(limits)
    yield from _user_figures(artifact)
    ways = []
    if not glob and (left := len(artifact.binaries) - len(shown)):
        ways.append(f"{counted(left, 'more binary', 'more binaries')}: choose with --binary GLOB.")
    if not page.in_full and not drilling:
        ways.append("--all adds sections, symbols and more.")
    if ways:
        yield Line(Toned(" ".join(ways), "dim"))


def _sentence(artifact: Artifact, places: Sequence[Place], page: Page) -> Words:
    size = f" is {short_size(artifact.metrics.file_size)}"
    if artifact.kind not in NOT_PACKED:
        size += f" to download and {short_size(artifact.metrics.installed_size)} installed"
    return Name(artifact.name), size, *_main_part(artifact, places, page), "."


def _files(artifact: Artifact, page: Page, drilling: bool) -> Iterator[Block]:
    metrics, places = artifact.metrics, places_in(artifact)
    yield Heading(_sentence(artifact, places, page), 1)
    files = counted(metrics.file_count, "file")
    binaries = counted(len(artifact.binaries), "binary", "binaries")
    if artifact.distributions:
        files = f"{counted(len(artifact.distributions), 'distribution')} · {files}"
    yield Line(Toned(f"{exact(metrics.file_size)} bytes · {files} · {binaries}", "dim"))
    if places and not drilling:
        yield contents_table(artifact, places, page.top)
        yield from unread_line("Not opened", artifact.unopened)
        if page.in_full and (details := list(file_details(artifact, page.top))):
            yield Details("More on its files", details)


def _main_part(artifact: Artifact, places: Sequence[Place], page: Page) -> Words:
    total = sum(place.weight for place in places)
    if not total or len(places) < 2:
        return ()
    place = folder_with_most(artifact, places[0], total)
    whole = "its files" if place.download is None else "the download"
    name = place.name if place.name.endswith(("/", "*")) else place.name.rpartition("/")[2]
    spans: Words = (f"; {percent(place.weight, total)} of {whole} is ", Name(name))
    for binary in [binary for binary in artifact.binaries if binary.path == place.name][:1]:
        if owner := main_owner(binary, page.grouping):
            spans += (f", mostly {mark(owner)}", Name(owner.name))
    return spans


def _user_figures(artifact: Artifact) -> Iterator[Block]:
    if artifact.labels:
        pairs = [f"{key}={value}" for key, value in artifact.labels.items()]
        yield Line((Toned("Labels: ", "dim"), *listed(pairs, len(pairs))))
    if artifact.measurements:
        rows: list[Row] = [
            (Name(name), readable(item.value, ""), Name(item.unit) if item.unit else "")
            for name, item in artifact.measurements.items()
        ]
        yield Table(("Measurement", "Value", "Unit"), "lrl", rows)
