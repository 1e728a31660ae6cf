"""Read the results that checks have saved, also those of earlier releases."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sizeguard.analysis.breakdown.files import ZIP_OVERHEAD
from sizeguard.analysis.causes.choosing import outline
from sizeguard.analysis.causes.overview import Overview
from sizeguard.analysis.compare.result import COMPRESSION, DOWNLOAD, INSTALLED, Cause, Sizes
from sizeguard.budgets.checking.result import CheckResult, Finding
from sizeguard.errors import InputError, damaged
from sizeguard.snapshot.documents import is_in_range, read_document
from sizeguard.snapshot.model import NOT_PACKED
from sizeguard.system.files import shown

_LARGEST_NUMBER = 2**64
_KINDS = {  # for results that do not have an artifact's kind
    "zip": (".whl", ".zip"),
    "tar": (".tar", ".tgz", ".gz", ".xz", ".bz2", ".zst", ".conda", ".deb"),
    "static_library": (".a", ".lib"),
}


def read_results(paths: Iterable[str | os.PathLike[str]]) -> list[CheckResult]:
    """Raise InputError for a file that is not what `check --format json` writes.

    A folder stands for the JSON files in it, at any depth.
    A file may come from a fork's build, so nothing in it is trusted.
    """
    results = []
    for path in dict.fromkeys(file for given in paths for file in _result_files(Path(given))):
        result = read_document(path, CheckResult, "check result")
        if fault := _fault(result):
            raise damaged(fault).about(shown(path))
        results.append(_upgraded(result))
    return results


def _result_files(path: Path) -> list[Path]:
    if not os.path.isdir(path):
        return [path]
    named = (file for file in path.rglob("*") if file.name.endswith((".json", ".json.gz")))
    if files := sorted(file for file in named if not file.is_dir()):
        return files
    raise InputError(
        f"{shown(path)} holds no .json or .json.gz file",
        "save a result there with `sizeguard check --format json -o FILE`",
    )


def _fault(result: CheckResult) -> str | None:
    statuses = {finding.status for finding in result.findings}
    if result.status == "pass" and (result.errors or statuses & {"fail", "error"}):
        return "it says pass, and its findings do not"
    names = {None, *(artifact.name for artifact in result.artifacts)}
    if any(finding.artifact not in names for finding in result.findings):
        return "a finding is about an artifact that it does not list"
    cures = result.next_step.cures if result.next_step else []
    if any(cure.finding >= len(result.findings) for cure in cures):
        return "its next step is about a finding that it does not list"
    if not result.findings and not result.errors:
        return "it holds no findings"
    if not is_in_range(msgspec.to_builtins(result), _LARGEST_NUMBER):
        return "a figure is out of range"
    return None


def _upgraded(result: CheckResult) -> CheckResult:
    """The causes of version 0.1 have no kind, unit or summary. Those follow from their places."""
    items = {item.name: item for item in result.artifacts}
    findings = [
        _upgraded_finding(finding, items[finding.artifact]) if finding.artifact else finding
        for finding in result.findings
    ]
    return replace(
        result, artifacts=list(map(_upgraded_overview, result.artifacts)), findings=findings
    )


def _upgraded_overview(item: Overview) -> Overview:
    item = replace(item, kind=_kind(item))
    if item.summary or item.file_size_delta is None:
        return item
    download = item.download and _files(item.download, item, DOWNLOAD)
    item = replace(item, download=download, files=_files(item.files, item, INSTALLED))
    binaries = {
        b.path: Cause(name=b.path, kind="binary", old=0, new=0, delta=b.delta, details=b.causes)
        for b in item.binaries
    }
    if item.kind == "binary" and len(binaries) == 1:
        parts = item.binaries[0].causes
    elif download is None:
        parts = [*binaries.values(), *item.files]
    else:
        parts = [replace(c, details=binaries.get(c.name, c).details) for c in download]
    return replace(item, summary=_summary(item, None, item.file_size_delta or 0, parts))


def _upgraded_finding(finding: Finding, item: Overview) -> Finding:
    if finding.summary or any(cause.kind != "part" for cause in finding.causes):
        return finding
    metric, kind = finding.metric or "", _kind(item)
    unit = INSTALLED if metric in ("file_size", "installed_size", "compressed_size") else metric
    causes = [cause.counted_in(unit) for cause in finding.causes]
    if not finding.binary and (kind != "binary" or metric == "file_count"):
        is_divided = item.download is not None or (
            kind in ("wheel", "zip") and not (item.kind and finding.causes_are_changes)
        )
        causes = _files(causes, item, DOWNLOAD if metric == "file_size" and is_divided else unit)
    summary = _summary(item, finding.binary, int(finding.growth), causes)
    return replace(finding, causes=causes, summary=summary if finding.causes_are_changes else None)


def _kind(item: Overview) -> str:
    kinds = (kind for kind, suffixes in _KINDS.items() if item.name.lower().endswith(suffixes))
    return item.kind or next(kinds, "binary")


def _files(causes: Sequence[Cause], item: Overview, unit: str) -> list[Cause]:
    """In download bytes was only the delta. Under a file, a part had lost its note and parts."""
    paths = {binary.path for binary in item.binaries}
    whole = {(c.name, c.delta): c for binary in item.binaries for c in binary.causes}

    def restored(part: Cause) -> Cause:
        found = whole.get((part.name, part.delta), part)
        return replace(part, note=found.note, details=found.details)

    return [
        replace(
            cause,
            kind="binary" if cause.details or cause.name in paths else "files",
            unit=unit,
            installed=Sizes(cause.old, cause.new, cause.new - cause.old)
            if unit == DOWNLOAD and cause.name not in (COMPRESSION, ZIP_OVERHEAD)
            else None,
            details=list(map(restored, cause.details)),
        )
        for cause in causes
    ]


def _summary(item: Overview, binary: str | None, delta: int, parts: list[Cause]) -> Cause:
    root = Cause(name=binary or item.name, old=0, new=0, delta=delta, details=parts)
    if all(part.kind == "part" for part in parts):
        return outline(replace(root, kind="binary"))
    installed = Sizes(0, 0, item.installed_size_delta or 0)
    is_packed = _kind(item) not in NOT_PACKED and delta == item.file_size_delta
    return outline(replace(root, kind="artifact", installed=installed if is_packed else None))
