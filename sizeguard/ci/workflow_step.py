"""The GitHub workflow step that checks what `budget init` was given."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from sizeguard.analysis.pairing.names import platform_of
from sizeguard.analysis.with_deps import requested_in
from sizeguard.budgets.editing.proposal import artifact_glob, project_glob
from sizeguard.snapshot.model import Artifact

_ACTION = "OWNER/sizeguard/.github/actions/sizeguard@COMMIT"
# What YAML reads as text without quotes: no number, date or boolean.
_PLAIN = re.compile(r"(?i)(?!(?:true|false|yes|no|on|off|null)$)[a-z/][\w./*-]*(?::[\w.-]+)?")


def workflow_step(paths: Sequence[Path], budgets: Path, artifacts: Sequence[Artifact]) -> list[str]:
    """With the words that introduce it, and indented as a job's steps usually are."""
    step = [
        f"- uses: {_ACTION}",
        "  with:",
        *(f"    {line}" for line in _inputs(paths, budgets, artifacts)),
    ]
    return [
        "Add this step to your GitHub workflow, after the build. OWNER holds your copy of",
        "sizeguard, and COMMIT is a commit id in it. The job needs pull-requests: write to",
        "comment, and contents: write to record sizes on the branch size-history.",
        "",
        *(f"      {line}" for line in step),
    ]


def _inputs(paths: Sequence[Path], budgets: Path, artifacts: Sequence[Artifact]) -> Iterator[str]:
    globs = list(dict.fromkeys(map(_for_any_release, paths))) or ["dist"]
    if globs[1:]:
        yield "paths: |"
        yield from (f"  {glob}" for glob in globs)
    else:
        yield f"paths: {_scalar(globs[0])}"
    yield f"budgets: {_scalar(_relative(budgets))}"
    if any(item.kind == "directory" for item in artifacts):
        yield "whole: true"
    if requested := [own for own in map(requested_in, artifacts) if own]:
        yield "with-deps: true"
        if extras := sorted({extra for own in requested for extra in own.extras}):
            yield f"extras: {_scalar(','.join(extras))}"
    projects = {canonicalize_name(item.wheel.distribution) for item in artifacts if item.wheel}
    if len(projects) == 1:
        yield f"base: {_scalar(f'pypi:{projects.pop()}')}  # growth counts from the last release"
    yield "store: git:size-history  # what is not released counts from the base commit"
    if len({platform_of(item) for item in artifacts if item.binaries and not item.wheel}) > 1:
        yield "# In a job that builds one platform, list its budgets in the input `only`."


def _for_any_release(path: Path) -> str:
    glob = project_glob if path.suffix == ".whl" else artifact_glob
    return _relative(path.with_name(glob(path.name)) if path.is_file() else path)


def _relative(path: Path) -> str:
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def _scalar(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else json.dumps(text, ensure_ascii=False)
