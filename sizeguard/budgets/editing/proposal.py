"""Choose a project's first budgets, with globs that also match its next release."""

import re
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.breakdown.gpu import archs_of
from sizeguard.analysis.pairing.names import (
    ARCHITECTURES,
    archive_without_version,
    platform_named,
    platform_of,
    project_of,
    without_version,
)
from sizeguard.analysis.with_deps import requested_in, wheel_alone
from sizeguard.budgets.checking.checking import check
from sizeguard.budgets.checking.nested import nested_targets
from sizeguard.budgets.model import (
    OTHER_PLATFORMS,
    Budget,
    BudgetFile,
    Selector,
    StrippedRule,
    named_platforms,
)
from sizeguard.formats import traits_of
from sizeguard.snapshot.knowledge import knows, unopened_in
from sizeguard.snapshot.model import Artifact, Binary, Snapshot, arch_order
from sizeguard.symbols.buckets import DEFAULT_BUCKETS
from sizeguard.system.globs import path_matcher

UPLOAD_LIMIT = 104_857_600  # PyPI's default for one file
_LINKED = ("library", "executable")
_MOST_BINARIES = 3
_LEAST_SHARE = Fraction(1, 20)  # of the binaries' bytes, for one to get its own budget
_GAP = "\0"  # no file name holds it, so it survives escaping


class Proposal(NamedTuple):
    name: str
    selector: Selector
    figures: dict[str, int]  # today's largest, by metric
    dependencies: list[str] | None = None
    gpu_archs: list[str] | None = None
    stripped: bool = False
    limits_growth: bool = False
    limits_installed_growth: bool = False  # as a new dependency leaves the download as it is
    too_large_to_upload: bool = False
    is_upload_limit: bool = False


def propose(artifacts: Sequence[Artifact]) -> list[Proposal]:
    """Figures come from all that a selector matches, so that the proposals pass."""
    installed = [artifact for artifact in artifacts if requested_in(artifact)]
    artifacts = list(map(wheel_alone, artifacts))
    packages: dict[tuple[str, str], Selector] = {}
    loose: dict[str, list[Artifact]] = {}
    proposals = []
    for artifact in artifacts:
        if artifact.distributions:
            proposals.append(_of_packages(artifact))
            continue
        if artifact.kind == "binary":
            loose.setdefault(platform_of(artifact), []).append(artifact)
            continue
        platforms = tuple(sorted(named_platforms(artifact)))
        name = "-".join(filter(None, (project_of(artifact), "+".join(platforms))))
        if artifact.wheel and all(platform_named(item) == item for item in platforms):
            selector = Selector(artifact=(project_glob(artifact.name),), platform=platforms)
        else:
            selector = Selector(artifact=(artifact_glob(artifact.name),))
            selector = selector if artifact.wheel else _on_platform(selector, artifact)
        packages[name, selector.artifact[0]] = selector
    for (name, _), selector in sorted(packages.items()):
        whole = _whole(name, selector, artifacts)
        if sizes := [item.metrics.installed_size for item in selector.candidates(installed)]:
            figures = {**whole.figures, "installed_size": max(sizes)}
            whole = whole._replace(figures=figures, limits_installed_growth=True)
        proposals += _with_stripped(whole, _largest(name, selector, artifacts), artifacts)
    for name, group in sorted(loose.items()):
        globs = tuple(sorted({artifact_glob(artifact.name) for artifact in group}))
        selector = _on_platform(
            Selector(artifact=globs if len(globs) <= _MOST_BINARIES else ()), group[0]
        )
        whole = _whole(name, selector, artifacts)
        largest = list(_largest(name, selector, artifacts))
        if len(globs) == 1 and len(largest) == 1:
            whole = largest.pop()._replace(dependencies=whole.dependencies, limits_growth=True)
        proposals += _with_stripped(whole, largest, artifacts)
    if any(proposal.selector.platform for proposal in proposals):
        selector = Selector(artifact=("*.whl",), platform=(OTHER_PLATFORMS,))
        proposals.append(Proposal("other-platforms", selector, {}, limits_growth=True))
    return list(_named_apart([*proposals, *_upload_limit(artifacts)]))


def _of_packages(artifact: Artifact) -> Proposal:
    """Their binaries are other people's, so only the whole is limited."""
    selector = Selector(artifact=(artifact_glob(artifact.name),))
    figures = {"installed_size": artifact.metrics.installed_size}
    if artifact.kind != "directory":
        figures = {"file_size": artifact.metrics.file_size, **figures}
    return Proposal(project_of(artifact), selector, figures, limits_installed_growth=True)


def too_large_to_upload(artifacts: Iterable[Artifact]) -> list[Artifact]:
    wheels = (wheel_alone(item) for item in artifacts if item.wheel)
    return [item for item in wheels if item.metrics.file_size > UPLOAD_LIMIT]


def _upload_limit(artifacts: Sequence[Artifact]) -> Iterator[Proposal]:
    """It covers every wheel, also of platforms to come, unless the project is over it already."""
    over = [item.name for item in too_large_to_upload(artifacts)]
    globs = sorted({artifact_glob(i.name) if over else "*.whl" for i in artifacts if i.wheel})
    if fitting := tuple(glob for glob in globs if not any(map(path_matcher([glob]), over))):
        yield Proposal("upload-limit", Selector(artifact=fitting), {}, is_upload_limit=True)


def _with_stripped(
    whole: Proposal, parts: Iterable[Proposal], artifacts: Sequence[Artifact]
) -> list[Proposal]:
    """The rule goes on the whole if it holds there, else on each part where it does."""
    selectors = [whole.selector]
    if whole.dependencies is not None:
        # The objects of a static library need their symbols.
        selectors.append(replace(whole.selector, kind=_LINKED))
    for selector in selectors:
        if _is_stripped(selector, artifacts):
            return [whole._replace(selector=selector, stripped=True), *parts]
    return [whole, *(p._replace(stripped=_is_stripped(p.selector, artifacts)) for p in parts)]


def _is_stripped(selector: Selector, artifacts: Sequence[Artifact]) -> bool:
    """Asks `check`, since the rule also sees nested binaries and files that were not read."""
    rule = StrippedRule(key="stripped", line=0, scope="binary")
    budget = Budget(name="stripped", line=0, selector=selector, rules=(rule,))
    file = BudgetFile(path="", budgets=(budget,), buckets=DEFAULT_BUCKETS)
    return check(Snapshot(artifacts=selector.candidates(artifacts)), file).status == "pass"


def _on_platform(selector: Selector, artifact: Artifact) -> Selector:
    return replace(
        selector,
        format=tuple(sorted({binary.format for binary in artifact.binaries})),
        arch=tuple(sorted({binary.arch for binary in artifact.binaries} & set(ARCHITECTURES))),
    )


def _binaries(selector: Selector, artifacts: Sequence[Artifact]) -> list[Binary]:
    return [binary for item in selector.select(artifacts) for binary in selector.binaries_of(item)]


def _whole(name: str, selector: Selector, artifacts: Sequence[Artifact]) -> Proposal:
    chosen, binaries = selector.select(artifacts), _binaries(selector, artifacts)
    linked = [binary for binary in binaries if binary.kind != "object"]
    metrics = [item.metrics for item in chosen]
    figures = {"file_size": max(item.file_size for item in metrics)}
    # Over loose binaries, a limit on the installed size would be about their whole folder.
    has_loose = any(item.kind == "binary" for item in chosen)
    if not has_loose and any(item.installed_size != item.file_size for item in metrics):
        figures["installed_size"] = max(item.installed_size for item in metrics)
    is_over = bool(too_large_to_upload(selector.candidates(artifacts)))
    whole = Proposal(name, selector, figures, limits_growth=True, too_large_to_upload=is_over)
    if not linked:
        return whole
    unopened = [file for item in chosen for file in item.unopened]
    # Neither an object file nor a binary in another format has dependencies to check.
    if any(file.kind == "binary" and file.format for file in unopened):
        selector = replace(selector, format=tuple(sorted({binary.format for binary in linked})))
    if len(linked) < len(binaries) or any(file.kind == "object" for file in unopened):
        selector = replace(selector, kind=_LINKED)
    allowed = {
        dependency_glob(dependency, ignore_case=traits_of(binary.format).ignores_case)
        for binary in linked
        for dependency in binary.dependencies
    }
    return whole._replace(selector=selector, dependencies=sorted(allowed))


def _largest(name: str, selector: Selector, artifacts: Sequence[Artifact]) -> Iterator[Proposal]:
    sizes: dict[str, tuple[int, str]] = {}
    for item in selector.select(artifacts):
        binaries = selector.binaries_of(item)
        for binary in binaries:
            if binary.kind != "object" or item.kind == "binary":
                glob = library_glob(binary.path, (other.path for other in binaries))
                sizes[glob] = max(sizes.get(glob, (0, "")), (binary.metrics.file_size, binary.path))
    total = sum(size for size, _ in sizes.values())
    ranked = sorted(sizes, key=sizes.__getitem__, reverse=True)
    for rank, glob in enumerate(ranked[:_MOST_BINARIES]):
        size, path = sizes[glob]
        if rank and size < total * _LEAST_SHARE:
            break
        own = replace(selector, binary=(glob,))
        metrics = [binary.metrics for binary in _binaries(own, artifacts)]
        figures = {"file_size": max(item.file_size for item in metrics)}
        exports = [item.exports for item in metrics if item.exports is not None]
        if len(exports) == len(metrics) and any(exports):
            figures["exports"] = max(exports)
        has_gpu_code = any(item.gpu_size for item in metrics)
        if known := _with_known_gpu_code(own, artifacts) if has_gpu_code else []:
            figures["gpu_size"] = max(binary.metrics.gpu_size or 0 for binary in known)
        stem = without_version(path).rpartition("/")[2].partition(".")[0]
        archs = sorted({arch for binary in known for arch in archs_of(binary)}, key=arch_order)
        yield Proposal(f"{name}-{stem}", own, figures, gpu_archs=archs)


def _with_known_gpu_code(selector: Selector, artifacts: Sequence[Artifact]) -> list[Binary]:
    """The binaries that a rule on GPU code would apply to; none if it could not be checked."""
    targets = [target.binary for target in nested_targets(selector, artifacts) if target.binary]
    targets += _binaries(selector, artifacts)
    is_unread = any(map(unopened_in, selector.candidates(artifacts)))
    return [] if is_unread or not knows(*targets).gpu_code else targets


def _named_apart(proposals: Sequence[Proposal]) -> Iterator[Proposal]:
    taken = set()
    for proposal in proposals:
        name = plain = re.sub(r"[^\w.+-]", "_", proposal.name) or "artifact"
        count = 1
        while name in taken:
            count += 1
            name = f"{plain}-{count}"
        taken.add(name)
        yield proposal._replace(name=name)


def library_glob(path: str, siblings: Iterable[str] = ()) -> str:
    gapped = without_version(path, _GAP)
    if path.endswith(".pyd"):
        # On Windows the stable ABI has no tag, so its dot may go too, unless a sibling needs it.
        loose = _glob(path, gapped, keep_marks=False)
        matched = filter(path_matcher([loose]), siblings)
        if all(without_version(other) == without_version(path) for other in matched):
            return loose
    return _glob(path, gapped, keep_marks=True)


def dependency_glob(name: str, *, ignore_case: bool) -> str:
    name = name.rpartition("/")[2] or name
    name = name.lower() if ignore_case else name
    # The parts of the Windows C runtime come and go with the functions that are called.
    return "api-ms-win-crt-*.dll" if name.startswith("api-ms-win-crt-") else library_glob(name)


def project_glob(name: str) -> str:
    """Every wheel of the project that this one is of."""
    project, *rest = name.rpartition("/")[2].split("-")
    return _escaped(f"{project}-{_GAP}.whl") if rest[3:] else artifact_glob(name)


def artifact_glob(name: str) -> str:
    """A wheel's glob leaves open its version, its Python and the oldest system it supports."""
    name = name.rpartition("/")[2]
    fields = name.removesuffix(".whl").split("-")
    if not name.endswith(".whl") or len(fields) < 5:
        return _glob(name, archive_without_version(name, _GAP), keep_marks=True)
    tag = fields[-1].rpartition(".")[2]
    versioned = r"^((?:many|musl)linux|macosx|ios|android|pyodide|(?:py)?emscripten)[\d_]*_"
    platform = re.sub(versioned, rf"\1{_GAP}_", tag)
    return _escaped(f"{fields[0]}-{_GAP}-{platform}.whl")


def _glob(name: str, gapped: str, *, keep_marks: bool) -> str:
    """The mark before a gap stays, or `lib.*.so` would also match `libarrow.so`."""
    pieces = re.split(f"{_GAP}+", gapped)
    gaps = re.fullmatch("(.+?)".join(map(re.escape, pieces)), name, re.DOTALL)
    if gaps and keep_marks:
        marks = [gap[0] if gap[0] in ".-_" else "" for gap in gaps.groups()]
        pieces = [piece + mark for piece, mark in zip(pieces, [*marks, ""], strict=True)]
    return _escaped(_GAP.join(pieces))


def _escaped(gapped: str) -> str:
    """`?` stands for what a budget file would not read back as it is."""
    text = re.sub(r"[*?\[{]", r"[\g<0>]", gapped).replace(_GAP, "*")
    text = re.sub(r"\\|^[ !]| $", "?", text)
    return "".join(character if character.isprintable() else "?" for character in text) or "*"
