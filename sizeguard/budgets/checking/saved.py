"""Open saved check results. They may come from a fork's build, so nothing in them is trusted."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from sizeguard.budgets.checking import CheckResult
from sizeguard.errors import damaged
from sizeguard.snapshot.documents import is_in_range, read_document
from sizeguard.system.files import shown

_LARGEST_NUMBER = 2**64


def read_results(paths: Iterable[str | os.PathLike[str]]) -> list[CheckResult]:
    """Raise InputError for a file that is not what `check --format json` writes."""
    results = []
    for path in dict.fromkeys(map(Path, paths)):
        result = read_document(path, CheckResult, "check result")
        if fault := _fault(result):
            raise damaged(fault).about(shown(path))
        results.append(result)
    return results


def _fault(result: CheckResult) -> str | None:
    statuses = {finding.status for finding in result.findings}
    if result.status == "pass" and (result.errors or statuses & {"fail", "error"}):
        return "it says pass, and its findings do not"
    names = {None, *(artifact.name for artifact in result.artifacts)}
    if any(finding.artifact not in names for finding in result.findings):
        return "a finding is about an artifact that it does not list"
    if not result.findings and not result.errors:
        return "it holds no findings"
    if not is_in_range(msgspec.to_builtins(result), _LARGEST_NUMBER):
        return "a figure is out of range"
    return None
