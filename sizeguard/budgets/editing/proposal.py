"""Choose the few budgets that a project should start with."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.identity import ARCHITECTURES, platform_of, project_of, without_version
from sizeguard.budgets.editing.patterns import artifact_glob, dependency_glob, library_glob
from sizeguard.budgets.model import Selector
from sizeguard.budgets.selectors import select
from sizeguard.snapshot.model import Artifact

_MOST_BINARIES = 3
_LEAST_SHARE = Fraction(1, 20)  # of the binaries' bytes, for one to get its own budget


class Proposal(NamedTuple):
    name: str
    selector: Selector
    figures: dict[str, int]  # today's largest, by metric
    dependencies: list[str] | None = None


def propose(artifacts: Sequence[Artifact]) -> list[Proposal]:
    """Figures come from all that a selector matches, so that the proposals pass."""
    packages: dict[tuple[str, str], Selector] = {}
    loose: dict[str, list[Artifact]] = {}
    for artifact in artifacts:
        if artifact.kind == "binary":
            loose.setdefault(platform_of(artifact), []).append(artifact)
            continue
        glob = artifact_glob(artifact.name)
        name = "-".join(filter(None, (project_of(artifact), platform_of(artifact))))
        selector = Selector(artifact=(glob,))
        packages[name, glob] = selector if artifact.wheel else _on_platform(selector, artifact)
    proposals = []
    for (name, _), selector in sorted(packages.items()):
        proposals += [_whole(name, selector, artifacts), *_largest(name, selector, artifacts)]
    for name, group in sorted(loose.items()):
        globs = tuple(sorted({artifact_glob(artifact.name) for artifact in group}))
        selector = _on_platform(
            Selector(artifact=globs if len(globs) <= _MOST_BINARIES else ()), group[0]
        )
        whole = _whole(name, selector, artifacts)
        largest = list(_largest(name, selector, artifacts))
        if len(globs) == 1 and len(largest) == 1:
            proposals.append(largest[0]._replace(dependencies=whole.dependencies))
        else:
            proposals += [whole, *largest]
    return list(_named_apart(proposals))


def _on_platform(selector: Selector, artifact: Artifact) -> Selector:
    return replace(
        selector,
        format=tuple(sorted({binary.format for binary in artifact.binaries})),
        arch=tuple(sorted({binary.arch for binary in artifact.binaries} & set(ARCHITECTURES))),
    )


def _whole(name: str, selector: Selector, artifacts: Sequence[Artifact]) -> Proposal:
    binaries = [binary for item in select(selector, artifacts) for binary in item.binaries]
    linked = [binary for binary in binaries if binary.kind != "object"]
    metrics = [item.artifact.metrics for item in select(selector, artifacts)]
    figures = {"file_size": max(item.file_size for item in metrics)}
    if any(item.installed_size != item.file_size for item in metrics):
        figures["installed_size"] = max(item.installed_size for item in metrics)
    if not linked:
        return Proposal(name, selector, figures)
    if len(linked) < len(binaries):  # an object file has no dependencies to check
        selector = replace(selector, kind=("library", "executable"))
    allowed = {
        dependency_glob(dependency, ignore_case=binary.format == "pe")
        for binary in linked
        for dependency in binary.dependencies
    }
    return Proposal(name, selector, figures, sorted(allowed))


def _largest(name: str, selector: Selector, artifacts: Sequence[Artifact]) -> Iterator[Proposal]:
    sizes: dict[str, tuple[int, str]] = {}
    for item in select(selector, artifacts):
        for binary in item.binaries:
            if binary.kind != "object" or item.artifact.kind == "binary":
                glob = library_glob(binary.path, (other.path for other in item.binaries))
                sizes[glob] = max(sizes.get(glob, (0, "")), (binary.metrics.file_size, binary.path))
    total = sum(size for size, _ in sizes.values())
    ranked = sorted(sizes, key=sizes.__getitem__, reverse=True)
    for rank, glob in enumerate(ranked[:_MOST_BINARIES]):
        size, path = sizes[glob]
        if rank and size < total * _LEAST_SHARE:
            break
        own = replace(selector, binary=(glob,))
        metrics = [binary.metrics for item in select(own, artifacts) for binary in item.binaries]
        figures = {"file_size": max(item.file_size for item in metrics)}
        exports = [item.exports for item in metrics if item.exports is not None]
        if len(exports) == len(metrics) and any(exports):
            figures["exports"] = max(exports)
        stem = without_version(path).rpartition("/")[2].partition(".")[0]
        yield Proposal(f"{name}-{stem}", own, figures)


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
