"""Which artifacts and binaries a budget is about."""

from collections.abc import Iterable

from msgspec import Struct

from sizeguard.budgets.model import Selector
from sizeguard.snapshot.model import Artifact, Binary
from sizeguard.system.globs import path_matcher, text_matcher


class Selection(Struct, frozen=True):
    """An artifact that a selector matched, with those of its binaries that it matched."""

    artifact: Artifact
    binaries: list[Binary]


def select(selector: Selector, artifacts: Iterable[Artifact]) -> list[Selection]:
    """A selector that says anything about binaries skips the artifacts that hold none such."""
    is_artifact = path_matcher(selector.artifact or ["*"])
    is_binary = path_matcher(selector.binary or ["*"])
    selections = []
    for artifact in artifacts:
        if not (is_artifact(artifact.name) and _has_labels(artifact, selector.labels)):
            continue
        binaries = [
            binary
            for binary in artifact.binaries
            if is_binary(binary.path)
            and (not selector.format or binary.format in selector.format)
            and (not selector.arch or binary.arch in selector.arch)
            and (not selector.kind or binary.kind in selector.kind)
        ]
        if binaries or not selector.narrows_binaries:
            selections.append(Selection(artifact, binaries))
    return selections


def describe(selector: Selector) -> str:
    """The selector's conditions, as `binary 'libx.so', format 'elf'`."""
    fields = {
        "artifact": selector.artifact,
        "binary": selector.binary,
        "format": selector.format,
        "arch": selector.arch,
        "kind": selector.kind,
        **{f"labels.{name}": (pattern,) for name, pattern in selector.labels.items()},
    }
    return ", ".join(
        f"{key} " + " or ".join(f"'{value}'" for value in values)
        for key, values in fields.items()
        if values
    )


def _has_labels(artifact: Artifact, labels: dict[str, str]) -> bool:
    return all(
        name in artifact.labels and text_matcher([pattern])(artifact.labels[name])
        for name, pattern in labels.items()
    )
