"""Advice on other people's packages, by distribution: only what their user can do."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from sizeguard.analysis.advice.commands import shrink_command
from sizeguard.analysis.advice.result import Suggestion, total
from sizeguard.analysis.advice.rules.packaging import unstripped
from sizeguard.analysis.advice.rules.shipping import bytecode, file_claims, shipped_tests
from sizeguard.analysis.advice.subject import Subject
from sizeguard.analysis.breakdown.files import BYTECODE, NO_DISTRIBUTION, by_distribution
from sizeguard.snapshot.model import Artifact
from sizeguard.system.globs import Matcher
from sizeguard.system.grouping import grouped
from sizeguard.system.portable_paths import folders_of
from sizeguard.system.wording import counted


def on_packages(artifact: Artifact, rules: Mapping[str, Matcher]) -> Iterator[Suggestion]:
    """`rules` are those to run, each with the paths that it passes over."""
    owners = {m.path: name for name, files in by_distribution(artifact).items() for m in files}
    own = artifact.wheel.distribution if artifact.wheel else None
    found: list[Suggestion] = []
    if "test-files" in rules:
        found += _tests(artifact, owners, rules["test-files"])
    gone = {path for item in found for path in item.removed_files}
    if "bytecode" in rules:
        is_silenced = rules["bytecode"]
        found += (
            replace(item, rule="bytecode", subject=BYTECODE, fix=_fix(artifact, "bytecode"))
            for item in bytecode(artifact, lambda p: is_silenced(p) or owners[p] == own)
        )
    if "unstripped" in rules:
        found += _symbols(artifact, owners, lambda path: path in gone or rules["unstripped"](path))
    for item in found:
        if item.subject != own:
            yield replace(
                item,
                saving=total(item.claims),
                target=f"{artifact.name}:{item.subject}",
                artifact=artifact.name,
                distribution=item.subject,
            )


def _tests(
    artifact: Artifact, owners: Mapping[str, str], is_silenced: Matcher
) -> Iterator[Suggestion]:
    sizes = {member.path: member.size for member in artifact.members}
    names = {item.name for item in artifact.distributions or ()}
    for whole in shipped_tests(artifact, is_silenced):
        for name, (places, files) in _shares(whole, owners, names).items():
            yield replace(
                whole,
                rule="test-files",
                subject=name,
                claims=file_claims({path: sizes[path] for path in files}),
                removed_files=files,
                evidence=f"It ships tests and their data, in {counted(len(files), 'file')}:",
                names=places,
                fix=_fix(artifact, "test-files"),
                caveat="Those that other modules import stay. Run your own tests on the copy.",
            )


def _shares(
    whole: Suggestion, owners: Mapping[str, str], names: Iterable[str]
) -> dict[str, tuple[list[str], list[str]]]:
    """Each distribution's places and files. Bytecode goes with the folder that it lies in."""
    known, places, shares = set(names), set(whole.names), dict[str, tuple[list[str], list[str]]]()
    inside = grouped(
        whole.removed_files, lambda path: next((f for f in folders_of(path) if f in places), path)
    )
    for place in whole.names:
        name = next((owners[p] for p in inside[place] if owners[p] in known), NO_DISTRIBUTION)
        its_places, its_files = shares.setdefault(name, ([], []))
        its_places.append(place)
        its_files += inside[place]
    return shares


def _symbols(
    artifact: Artifact, owners: Mapping[str, str], is_passed_over: Matcher
) -> Iterator[Suggestion]:
    subjects = (Subject(artifact, binary) for binary in artifact.binaries)
    found = (
        item
        for subject in subjects
        if subject.binary.kind != "object" and not is_passed_over(subject.binary.path)
        if subject.tools.linker and subject.tools.linker.is_shrinkable
        for item in unstripped(subject)
    )
    for name, items in grouped(found, lambda item: owners[item.subject]).items():
        files = grouped(items, lambda item: item.subject)
        # `shrink` moves segments only by whole pages, so gaps between them mostly stay.
        savings = {path: sum(i.claims["static"][0] for i in some) for path, some in files.items()}
        yield Suggestion(
            rule="unstripped",
            subject=name,
            claims={f"static {path}": {0: saving} for path, saving in savings.items()},
            evidence="It ships symbols or debug information that the loader never reads, in "
            f"{counted(len(files), 'binary', 'binaries')}:",
            names=sorted(savings, key=lambda path: -savings[path]),
            fix=_fix(artifact),
            caveat="Debuggers and native backtraces then show no names for them.",
        )


def _fix(artifact: Artifact, drop: str = "") -> str:
    does = "writes a copy without them." if drop else "writes a copy with them stripped."
    if artifact.wheel:
        folder = replace(artifact, name="FOLDER", kind="directory")
        return f"Once it is installed into a folder, {shrink_command(folder, drop)} {does}"
    return f"{shrink_command(artifact, drop)} {does}"
